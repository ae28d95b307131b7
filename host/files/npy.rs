//! NumPy's `.npy` files.

use std::path::Path;

use ndarray::{ArrayD, Axis, ShapeBuilder};
use ndarray_npy::npy::header::{Header, Layout};

use super::encoding::Encoding;
use super::part::Part;
use super::shared::{Input, Output, cannot};
use crate::comm::World;
use crate::error::Result;
use crate::grid::{Field, Grid};
use crate::interop::header_bytes;
use crate::tensor::Element;

/// How a file's indices map to a grid's.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Indexing {
    /// `a[i, j, k]`
    Field,
    /// `a[w, k, j, i]`, for this many fields.
    Stack(usize),
}

impl Indexing {
    /// NumPy's shape, and the order in which the grid's first axis is the fastest.
    fn array(self, part: &Part) -> (Vec<usize>, Layout) {
        match self {
            Self::Field => (part.whole_shape(), Layout::Fortran),
            Self::Stack(count) => (
                part.clone().stacked(count).reversed().whole_shape(),
                Layout::Standard,
            ),
        }
    }

    fn count(self) -> usize {
        match self {
            Self::Field => 1,
            Self::Stack(count) => count,
        }
    }
}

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
    pub fn write_npy_stack<'a, T: Element>(
        &self,
        path: impl AsRef<Path>,
        fields: impl IntoIterator<Item = &'a Field<T, N>>,
    ) -> Result<()> {
        let fields = Vec::from_iter(fields);
        self.write_arrays(path.as_ref(), Indexing::Stack(fields.len()), &fields)
    }

    /// Reads all the fields of an array `a[w, k, j, i]`, with the freedoms and errors of
    /// [`Field::read_npy`]. Collective.
    pub fn read_npy_stack<'a, T: Element>(
        &self,
        path: impl AsRef<Path>,
        fields: impl IntoIterator<Item = &'a mut Field<T, N>>,
    ) -> Result<()> {
        let fields = Vec::from_iter(fields);
        self.read_arrays(path.as_ref(), Indexing::Stack(fields.len()), fields)
    }

    fn write_arrays<T: Element>(
        &self,
        path: &Path,
        indexing: Indexing,
        fields: &[&Field<T, N>],
    ) -> Result<()> {
        self.world()
            .agree(fields.iter().try_for_each(|field| self.check_owns(field)))?;
        let bytes = |index: usize| fields[index].to_bytes();
        write(
            self.world(),
            path,
            &Part::of(self.lattice()),
            indexing,
            Encoding::of::<T>(),
            &bytes,
        )
    }

    fn read_arrays<T: Element>(
        &self,
        path: &Path,
        indexing: Indexing,
        fields: Vec<&mut Field<T, N>>,
    ) -> Result<()> {
        self.world()
            .agree(fields.iter().try_for_each(|field| self.check_owns(field)))?;
        let input = Input::open(self.world(), path)?;
        let share = self.world().agree(read(
            &input,
            &Part::of(self.lattice()),
            indexing,
            Encoding::of::<T>(),
        ))?;

        let values = share.encoding.decode::<T>(&share.bytes);
        drop(share.bytes);
        let values = ArrayD::from_shape_vec(share.part.shape().f(), values);
        let values = values.map_err(|cause| input.error(cause))?;
        // Now `[w, k, j, i]`, so that the standard layout has the grid's first axis fastest.
        let values = if share.transposed {
            values
        } else {
            values.reversed_axes()
        };
        for (field, values) in fields.into_iter().zip(values.axis_iter(Axis(0))) {
            field.fill_with(
                values
                    .as_standard_layout()
                    .into_owned()
                    .into_raw_vec_and_offset()
                    .0,
            )?;
        }
        Ok(())
    }
}

fn write(
    world: &World,
    path: &Path,
    part: &Part,
    indexing: Indexing,
    encoding: Encoding,
    bytes: &dyn Fn(usize) -> Result<Vec<u8>>,
) -> Result<()> {
    world.require_same("the fields to write", &(indexing, encoding.code()))?;
    let (shape, layout) = indexing.array(part);
    let order = if encoding.bytes() == 1 { '|' } else { '<' };
    let type_descriptor = format!("'{order}{}'", encoding.code())
        .parse()
        .expect("a Python string");
    let header = Header {
        type_descriptor,
        layout,
        shape,
    }
    .to_bytes();
    let header = header.map_err(|cause| cannot("write", path, cause))?;

    let offset = |index: usize| {
        header.len() as u64 + index as u64 * part.whole_len() * encoding.bytes() as u64
    };
    let mut output = Output::create(world, path, offset(indexing.count()))?;
    output.write_once(0, &header)?;
    for index in 0..indexing.count() {
        output.write_part(offset(index), part, &world.agree(bytes(index))?)?;
    }
    output.commit()
}

/// A rank's share of all the fields of a file, little-endian and in the file's order.
struct Share {
    bytes: Vec<u8>,
    encoding: Encoding,
    part: Part,
    /// Whether the grid's first axis is the file's slowest.
    transposed: bool,
}

fn read(input: &Input, part: &Part, indexing: Indexing, wanted: Encoding) -> Result<Share> {
    let (header, offset) = read_header(input)?;
    let descriptor = header
        .type_descriptor
        .as_string()
        .map_or("", String::as_str);
    let encoding = Encoding::from_code(descriptor.trim_start_matches(['<', '>', '|', '=']));
    let Some(encoding) = encoding.filter(|encoding| encoding.converts_to(wanted)) else {
        return Err(input.error(format_args!(
            "its elements are {}, but the field's are {wanted}; convert it with `astype('{}')`",
            header.type_descriptor,
            wanted.code()
        )));
    };
    let (shape, layout) = indexing.array(part);
    if header.shape != shape {
        let advice = match indexing {
            _ if header.shape.iter().rev().eq(&shape) => "save its transpose",
            Indexing::Field => "that is the grid's shape, without ghosts",
            Indexing::Stack(_) => {
                "that is the number of fields, then the grid's axes from last to first"
            }
        };
        let found = &header.shape;
        return Err(input.error(format_args!(
            "its shape is {found:?}, but {shape:?} is needed; {advice}"
        )));
    }

    let transposed = header.layout.is_fortran() != layout.is_fortran();
    let part = part.clone().stacked(indexing.count());
    let part = if transposed { part.reversed() } else { part };
    input.require_len(offset + part.whole_len() * encoding.bytes() as u64)?;
    let mut bytes = input.read_part(offset, &part, encoding.bytes())?;
    if descriptor.starts_with('>') || (cfg!(target_endian = "big") && !descriptor.starts_with('<'))
    {
        encoding.swap_bytes(&mut bytes);
    }
    Ok(Share {
        bytes,
        encoding,
        part,
        transposed,
    })
}

/// The header, and its length.
fn read_header(input: &Input) -> Result<(Header, u64)> {
    let bytes = input.read_start(header_bytes)?;
    let header = Header::from_reader(&mut &bytes[..]).map_err(|cause| input.error(cause))?;
    Ok((header, bytes.len() as u64))
}
