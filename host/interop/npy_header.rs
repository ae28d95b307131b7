//! The header of a `.npy` file.

use std::io::{self, Read};

use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use crate::tensor::{Type, element_count};
use crate::{Complex, Element, Order};

/// NumPy's own limit on the length of a header.
const MAX_LENGTH: usize = 10_000;

/// NumPy's mark for the byte order that is not this machine's.
const OTHER_BYTE_ORDER: &str = if cfg!(target_endian = "little") {
    ">"
} else {
    "<"
};

/// The header for elements `T` in this machine's byte order.
pub(super) fn header_for<T: Element>(shape: &[usize], order: Order) -> Header {
    let type_descriptor = match (T::TYPE, T::PARTS) {
        _ if T::IS_BOOL => bool::type_descriptor(),
        (Type::U8, _) => u8::type_descriptor(),
        (Type::I32, _) => i32::type_descriptor(),
        (Type::I64, _) => i64::type_descriptor(),
        (Type::F32, 1) => f32::type_descriptor(),
        (Type::F64, 1) => f64::type_descriptor(),
        (Type::F32, _) => Complex::<f32>::type_descriptor(),
        (Type::F64, _) => Complex::<f64>::type_descriptor(),
    };
    let layout = match order {
        Order::ColumnMajor => Layout::Fortran,
        Order::RowMajor => Layout::Standard,
    };
    Header {
        type_descriptor,
        layout,
        shape: shape.to_vec(),
    }
}

/// What a header says, once it is known to describe the wanted array.
pub(super) struct Contents {
    pub(super) shape: Vec<usize>,
    pub(super) order: Order,
    /// Whether the byte order is not this machine's.
    pub(super) swapped: bool,
}

impl Contents {
    /// Reads the header of a file of `file_size` bytes, and checks it against that size and
    /// against the type and rank of `wanted`.
    pub(super) fn read(
        file: &mut dyn Read,
        file_size: u64,
        wanted: &Header,
        element_size: usize,
    ) -> io::Result<Self> {
        let bytes = header_bytes(file)?;
        let Header {
            type_descriptor: found,
            layout,
            shape,
        } = Header::from_reader(&mut bytes.as_slice()).map_err(io::Error::other)?;

        let (rank, wanted) = (wanted.shape.len(), &wanted.type_descriptor);
        let codes = [&found, wanted].map(|code| code.as_string()?.split_at_checked(1));
        let swapped = match codes {
            [
                Some((order @ ("<" | ">" | "|" | "="), found)),
                Some((_, wanted)),
            ] if found == wanted => order == OTHER_BYTE_ORDER,
            _ => {
                return refuse(format!(
                    "it holds elements of NumPy type {found}, not {wanted}: read it as its own \
                     type, then `cast`"
                ));
            }
        };
        if shape.len() != rank {
            let found = shape.len();
            return refuse(format!("its shape {shape:?} has rank {found}, not {rank}"));
        }
        let needed =
            element_count(&shape).map_err(io::Error::other)? as u128 * element_size as u128;
        let present = file_size.saturating_sub(bytes.len() as u64);
        if needed != present.into() {
            return refuse(format!(
                "its shape {shape:?} needs {needed} bytes of data, but it has {present}: the file \
                 is truncated or damaged"
            ));
        }
        let order = if layout.is_fortran() {
            Order::ColumnMajor
        } else {
            Order::RowMajor
        };
        Ok(Self {
            shape,
            order,
            swapped,
        })
    }
}

/// The bytes up to the data. The parser would allocate whatever length a file claims, and
/// recurses on brackets, so both are bounded here.
pub(crate) fn header_bytes(file: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(12).read_to_end(&mut bytes)?;
    let (start, length) = match *bytes.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, _, _] => (10, u16::from_le_bytes([a, b]).into()),
        [_, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return refuse("it does not start as a .npy file does".into()),
    };
    if length > MAX_LENGTH {
        return refuse(format!(
            "its header claims {length} bytes, and the limit is {MAX_LENGTH}"
        ));
    }
    file.take((start + length).saturating_sub(12) as u64)
        .read_to_end(&mut bytes)?;
    if bytes.len() < start + length {
        return refuse("it ends within its header: the file is truncated".into());
    }
    if bytes[start..]
        .iter()
        .filter(|byte| b"([{".contains(byte))
        .count()
        > 2
    {
        return refuse("its header does not describe a plain array of numbers".into());
    }
    Ok(bytes)
}

fn refuse<T>(reason: String) -> io::Result<T> {
    Err(io::Error::other(reason))
}
