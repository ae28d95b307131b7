//! Reading and writing NumPy's `.npy` files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use ndarray_npy::npy::header::Header;

use super::npy_header::{Contents, header_for};
use crate::error::err;
use crate::{Device, Element, Order, Result, Tensor, View, ViewMut};

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Reads a `.npy` file of this element type and rank, in either memory order and either byte
    /// order. Elements have the indices that they have in NumPy, and the tensor has the default
    /// order.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("u.npy");
    /// let device = Device::auto()?;
    /// let u = Tensor::from_vec(&device, [2, 2], vec![11.0, 21.0, 12.0, 22.0])?;
    /// u.write_npy(&path)?;
    /// assert_eq!(Tensor::<f64, 2>::read_npy(&device, &path)?, u);
    /// assert!(Tensor::<f32, 2>::read_npy(&device, &path).is_err());
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, or has another element type or rank.
    pub fn read_npy(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (Contents { shape, order, .. }, values) = read::<T>(path, N)
            .map_err(|reason| err!(File, "cannot read {}: {reason}", path.display()))?;
        let mut shape: [usize; N] = shape.try_into().expect("the rank was checked");
        if order == Order::ColumnMajor {
            return Self::from_vec(device, shape, values);
        }
        shape.reverse();
        Self::from_expr(device, Self::from_vec(device, shape, values)?.transpose())
    }
}

macro_rules! writers {
    ($($source:ty),*) => {$(
        impl<T: Element, const N: usize> $source {
            /// Writes a `.npy` file, in the order nearest to the elements' own. An existing file
            /// is replaced only once the new one is complete.
            ///
            /// # Errors
            ///
            /// If the folder cannot be written to, or `path` is read-only or not a regular file.
            pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
                self.write_npy_in(self.layout().order(), path)
            }

            /// Like [`write_npy`](Self::write_npy), with the file's elements in `order`.
            pub fn write_npy_in(&self, order: Order, path: impl AsRef<Path>) -> Result<()> {
                let (path, values) = (path.as_ref(), self.to_vec_in(order)?);
                let header = header_for::<T>(&self.shape(), order);
                replace(path, &header, bytemuck::cast_slice(&values))
                    .map_err(|reason| err!(File, "cannot write {}: {reason}", path.display()))
            }
        }
    )*};
}
writers!(Tensor<T, N>, View<'_, T, N>, ViewMut<'_, T, N>);

fn read<T: Element>(path: &Path, rank: usize) -> io::Result<(Contents, Vec<T>)> {
    let size = regular_file(path)?.len();
    let mut file = File::open(path)?;
    let wanted = header_for::<T>(&vec![0; rank], Order::default());
    let contents = Contents::read(&mut file, size, &wanted, size_of::<T>())?;

    let count = contents.shape.iter().product();
    let mut values = Vec::<T>::new();
    values.try_reserve_exact(count).map_err(|_| {
        io::Error::other(format!("its {size} bytes do not fit in the host's memory"))
    })?;
    // SAFETY: the capacity holds `count` elements, whose bytes are set before they are borrowed.
    let bytes = unsafe {
        values.as_mut_ptr().write_bytes(0, count);
        std::slice::from_raw_parts_mut(values.as_mut_ptr().cast::<u8>(), count * size_of::<T>())
    };
    file.read_exact(bytes)?;
    if contents.swapped {
        bytes
            .chunks_exact_mut(T::TYPE.size())
            .for_each(<[u8]>::reverse);
    }
    if T::IS_BOOL {
        bytes
            .iter_mut()
            .for_each(|byte| *byte = (*byte != 0).into());
    }
    // SAFETY: any bytes are a number, and each `bool` is now 0 or 1.
    unsafe { values.set_len(count) };
    Ok((contents, values))
}

fn regular_file(path: &Path) -> io::Result<fs::Metadata> {
    let metadata = fs::metadata(path)?;
    match metadata.is_file() {
        true => Ok(metadata),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// Writes beside `path` and then renames, so that a failure leaves an earlier file as it was.
fn replace(path: &Path, header: &Header, data: &[u8]) -> io::Result<()> {
    // Through a symbolic link, it is the link's target that gets replaced.
    let (path, permissions) = match regular_file(path) {
        Ok(earlier) => (fs::canonicalize(path)?, Some(earlier.permissions())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => (std::path::absolute(path)?, None),
        Err(error) => return Err(error),
    };
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    let folder = path.parent().unwrap_or(&path);
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    header.write(&mut draft).map_err(io::Error::other)?;
    draft.write_all(data)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(())
}
