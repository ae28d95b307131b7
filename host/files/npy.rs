//! Tensors, fields and stacks of fields as NumPy's `.npy` files.

use std::path::Path;

use super::encoding::{Encoding, to_bytes};
use super::npy_format::{NpyFile, write};
use super::spread::Spread;
use crate::comm::World;
use crate::device::Device;
use crate::error::Result;
use crate::grid::{Field, Grid};
use crate::tensor::{Element, Order, Tensor, View, ViewMut};

/// How a file's indices map to a grid's.
#[derive(Clone, Copy, PartialEq)]
enum Indexing {
    /// `a[i, j, k]`
    Field,
    /// `a[w, k, j, i]`
    Stack,
}

impl Indexing {
    /// NumPy's shape for `count` fields, and the order in which the grid's first axis is the fastest.
    fn array(self, shape: &[usize], count: usize) -> (Vec<usize>, Order) {
        let stacked = [&count].into_iter().chain(shape.iter().rev());
        match self {
            Self::Field => (shape.to_vec(), Order::ColumnMajor),
            Self::Stack => (stacked.copied().collect(), Order::RowMajor),
        }
    }
}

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
        let file = NpyFile::open(
            &World::single(),
            path.as_ref(),
            "tensor",
            Encoding::of::<T>(),
        )?;
        let Ok(shape) = file.shape[..].try_into() else {
            let (shape, rank) = (&file.shape, file.shape.len());
            let cause = format!("its shape {shape:?} has rank {rank}, not {N}");
            return Err(file.reader.error(cause));
        };
        let mut tensor = Self::zeros(device, shape)?;
        let bytes = file.share(&Spread::alone(&[tensor.len()]), 0, 1)?;
        let elements = bytes.chunks(file.encoding.bytes());
        file.encoding
            .store(tensor.view_mut(), file.order, elements)?;
        Ok(tensor)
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
                let view = match order {
                    Order::ColumnMajor => View::from(self),
                    Order::RowMajor => View::from(self).transpose(),
                };
                let header = (self.shape().to_vec(), order, Encoding::of::<T>());
                let spread = Spread::alone(&view.shape());
                write(path.as_ref(), header, (&spread, 1), &|_| to_bytes(view))
            }
        }
    )*};
}
writers!(Tensor<T, N>, View<'_, T, N>, ViewMut<'_, T, N>);

impl<T: Element, const N: usize> Field<T, N> {
    /// Writes the whole field, without ghosts, as an array that NumPy indexes as `a[i, j, k]`.
    /// Each rank writes its own part, and an earlier file stays until the new one is whole.
    /// Collective.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let (world, folder) = (World::single(), tempfile::tempdir().unwrap());
    /// # let path = folder.path().join("u.npy");
    /// let grid = Grid::builder([Axis::periodic(8, 0.0..1.0); 2]).build(&world, &world.device()?)?;
    /// grid.field_from(grid.uniform::<f64>(1))?.write_npy(&path)?;
    ///
    /// let mut u = grid.field::<f64>()?;
    /// u.read_npy(&path)?;
    /// assert_eq!((&u - grid.uniform::<f64>(1)).abs().max()?, 0.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    /// On every rank, if the file cannot be written. An earlier one is then unchanged.
    #[track_caller]
    pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.grid()
            .write_arrays(path.as_ref(), Indexing::Field, &[self])
    }

    /// Reads the field from an array `a[i, j, k]` of the grid's global shape, in C or Fortran order
    /// and either byte order. Floats may have the other precision. The ghosts become stale.
    /// Collective.
    ///
    /// # Errors
    /// On every rank, if the file is missing or damaged, or has another shape or element type.
    /// The field is then unchanged.
    #[track_caller]
    pub fn read_npy(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.grid()
            .clone()
            .read_arrays(path.as_ref(), Indexing::Field, vec![self])
    }
}

impl<const N: usize> Grid<N> {
    /// Writes several fields as one array that NumPy indexes as `a[w, k, j, i]`: the field first,
    /// then the axes from last to first, as C codes store them. So `a[w].T` is what
    /// [`Field::write_npy`] gives for field `w`. Collective.
    ///
    /// # Errors
    /// On every rank, if a field is of another grid, or the file cannot be written.
    #[track_caller]
    pub fn write_npy_stack<'a, T: Element>(
        &self,
        path: impl AsRef<Path>,
        fields: impl IntoIterator<Item = &'a Field<T, N>>,
    ) -> Result<()> {
        let fields = Vec::from_iter(fields);
        self.write_arrays(path.as_ref(), Indexing::Stack, &fields)
    }

    /// Reads all the fields of an array `a[w, k, j, i]`, with the freedoms and errors of
    /// [`Field::read_npy`]. Collective.
    #[track_caller]
    pub fn read_npy_stack<'a, T: Element>(
        &self,
        path: impl AsRef<Path>,
        fields: impl IntoIterator<Item = &'a mut Field<T, N>>,
    ) -> Result<()> {
        let fields = Vec::from_iter(fields);
        self.read_arrays(path.as_ref(), Indexing::Stack, fields)
    }

    #[track_caller]
    fn write_arrays<T: Element>(
        &self,
        path: &Path,
        indexing: Indexing,
        fields: &[&Field<T, N>],
    ) -> Result<()> {
        (self.world()).agree(fields.iter().try_for_each(|field| self.check_owns(field)))?;
        let spread = Spread::of(self.lattice());
        let (shape, order) = indexing.array(&spread.shape, fields.len());
        let header = (shape, order, Encoding::of::<T>());
        let share = |index: usize| to_bytes(fields[index].local());
        write(path, header, (&spread, fields.len()), &share)
    }

    #[track_caller]
    fn read_arrays<T: Element>(
        &self,
        path: &Path,
        indexing: Indexing,
        fields: Vec<&mut Field<T, N>>,
    ) -> Result<()> {
        let (world, spread, count) = (self.world(), Spread::of(self.lattice()), fields.len());
        world.agree(fields.iter().try_for_each(|field| self.check_owns(field)))?;
        let file = NpyFile::open(world, path, "field", Encoding::of::<T>())?;
        let (shape, natural) = indexing.array(&spread.shape, count);
        if file.shape != shape {
            let advice = match indexing {
                _ if file.shape.iter().rev().eq(&shape) => "save its transpose",
                Indexing::Field => "that is the grid's shape, without ghosts",
                Indexing::Stack => {
                    "that is the number of fields, then the grid's axes from last to first"
                }
            };
            let found = &file.shape;
            let cause = format!("its shape is {found:?}, but {shape:?} is needed; {advice}");
            return Err(file.reader.error(cause));
        }

        // In the other order the grid's last axis is the fastest, and fields alternate at each point.
        let (spread, order, width) = match file.order == natural {
            true => (spread, Order::ColumnMajor, 1),
            false => (spread.reversed(), Order::RowMajor, count.max(1)),
        };
        let shares = (0..count / width).map(|index| file.share(&spread, index, width));
        let shares: Vec<_> = world.agree(shares.collect())?;
        for (index, field) in fields.into_iter().enumerate() {
            let elements = shares[index / width].chunks(file.encoding.bytes());
            let elements = elements.skip(index % width).step_by(width);
            world.agree(field.edit_local(|view| file.encoding.store(view, order, elements)))?;
        }
        Ok(())
    }
}
