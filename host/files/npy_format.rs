//! The bytes of a `.npy` file: a header, and then one array or a stack of them.

use std::path::Path;

use ndarray_npy::npy::header::{Header, Layout};

use super::draft::Draft;
use super::encoding::Encoding;
use super::reader::{Reader, cannot};
use super::spread::Spread;
use crate::comm::World;
use crate::error::Result;
use crate::tensor::{Order, element_count};

/// NumPy's own limit on the length of a header.
const MAX_HEADER_BYTES: usize = 10_000;

/// Writes `count` arrays, one after the other, under a header with NumPy's `shape` and `order`.
/// `share` gives this rank's bytes of each. Collective.
#[track_caller]
pub(super) fn write(
    path: &Path,
    (shape, order, encoding): (Vec<usize>, Order, Encoding),
    (spread, count): (&Spread, usize),
    share: &dyn Fn(usize) -> Result<Vec<u8>>,
) -> Result<()> {
    let world = &spread.world;
    world.require_same("the fields to write", &(&shape, encoding.code()))?;
    let header = Header {
        type_descriptor: encoding.descriptor().parse().expect("a Python string"),
        layout: match order {
            Order::ColumnMajor => Layout::Fortran,
            Order::RowMajor => Layout::Standard,
        },
        shape,
    };
    let header = (header.to_bytes()).map_err(|cause| cannot("write", path, cause))?;
    let array_bytes = spread.len() * encoding.bytes() as u64;
    let offset = |index: usize| header.len() as u64 + index as u64 * array_bytes;

    let draft = Draft::create(world, path, offset(count))?;
    draft.write_once(0, &header)?;
    for index in 0..count {
        draft.write_share(offset(index), spread, &world.agree(share(index))?)?;
    }
    draft.commit()
}

/// An open file, which has as much data as its header says.
pub(super) struct NpyFile {
    pub reader: Reader,
    pub shape: Vec<usize>,
    pub order: Order,
    pub encoding: Encoding,
    is_big_endian: bool,
    /// Where the data starts.
    offset: u64,
}

impl NpyFile {
    /// Opens a file for a tensor or a field, as `owner` says, whose elements are `wanted`.
    /// Collective.
    #[track_caller]
    pub fn open(world: &World, path: &Path, owner: &str, wanted: Encoding) -> Result<Self> {
        world.agree(Self::parse(Reader::open(world, path)?, owner, wanted))
    }

    fn parse(reader: Reader, owner: &str, wanted: Encoding) -> Result<Self> {
        let start = reader.bytes_at(0, 12 + MAX_HEADER_BYTES)?;
        let (header, offset) = parse_header(&start).map_err(|cause| reader.error(cause))?;
        let (found, shape) = (header.type_descriptor, header.shape);

        let descriptor = found.as_string().map_or("", String::as_str);
        let encoding = Encoding::from_code(descriptor.trim_start_matches(['<', '>', '|', '=']));
        let fits =
            |&found: &Encoding| found == wanted || owner == "field" && found.converts_to(wanted);
        let Some(encoding) = encoding.filter(fits) else {
            return Err(reader.error(format_args!(
                "its elements are {found}, but the {owner}'s are {wanted} ({}); convert it with \
                 NumPy's `astype('{}')`",
                wanted.descriptor(),
                wanted.code()
            )));
        };

        let count = element_count(&shape).map_err(|cause| reader.error(cause))?;
        let needed = count as u128 * encoding.bytes() as u128;
        let present = u128::from(reader.len - offset);
        if needed != present {
            let state = if needed > present {
                "cut short"
            } else {
                "damaged"
            };
            return Err(reader.error(format_args!(
                "it is {state}: its shape {shape:?} needs {needed} bytes of data, but it has {present}"
            )));
        }
        Ok(Self {
            reader,
            shape,
            order: match header.layout {
                Layout::Fortran => Order::ColumnMajor,
                Layout::Standard => Order::RowMajor,
            },
            encoding,
            is_big_endian: descriptor.starts_with('>')
                || (cfg!(target_endian = "big") && !descriptor.starts_with('<')),
            offset,
        })
    }

    /// This rank's little-endian bytes of the array `index`, which has `width` elements a point.
    pub fn share(&self, spread: &Spread, index: usize, width: usize) -> Result<Vec<u8>> {
        let point_bytes = width * self.encoding.bytes();
        let offset = self.offset + index as u64 * spread.len() * point_bytes as u64;
        let mut bytes = self.reader.share(offset, spread, point_bytes)?;
        if self.is_big_endian {
            self.encoding.swap_bytes(&mut bytes);
        }
        Ok(bytes)
    }
}

/// The header at the `start` of a file, and its length. The parser would allocate whatever length
/// a file claims, and recurses on brackets, so both are bounded first.
fn parse_header(start: &[u8]) -> Result<(Header, u64), String> {
    let (before, len) = match *start.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]).into()),
        [_, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err("it does not start as a .npy file does".into()),
    };
    if len > MAX_HEADER_BYTES {
        return Err(format!(
            "its header claims {len} bytes, and the limit is {MAX_HEADER_BYTES}"
        ));
    }
    let Some(text) = start.get(before..before + len) else {
        return Err("it is cut short: it ends within its header".into());
    };
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err("its header does not describe a plain array of numbers".into());
    }
    let header = Header::from_reader(&mut &*start).map_err(|cause| cause.to_string())?;
    Ok((header, (before + len) as u64))
}
