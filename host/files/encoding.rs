//! How elements are spelt in files.

use std::fmt;

use crate::error::{Result, err};
use crate::tensor::{Element, Order, Tensor, Type, View, ViewMut};

/// An element type, as a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Encoding {
    pub part: Type,
    /// Two for a complex number.
    pub parts: usize,
    is_bool: bool,
}

impl Encoding {
    pub const fn of<T: Element>() -> Self {
        Self {
            part: T::TYPE,
            parts: T::PARTS,
            is_bool: T::IS_BOOL,
        }
    }

    /// The type that NumPy calls `code`, such as `f8`.
    pub fn from_code(code: &str) -> Option<Self> {
        use num_complex::Complex;
        let all = [
            Self::of::<f32>(),
            Self::of::<f64>(),
            Self::of::<i32>(),
            Self::of::<i64>(),
            Self::of::<u8>(),
            Self::of::<bool>(),
            Self::of::<Complex<f32>>(),
            Self::of::<Complex<f64>>(),
        ];
        all.into_iter().find(|encoding| encoding.code() == code)
    }

    pub fn code(self) -> String {
        let class = match self.part {
            _ if self.is_bool => 'b',
            _ if self.parts == 2 => 'c',
            Type::F32 | Type::F64 => 'f',
            Type::I32 | Type::I64 => 'i',
            Type::U8 => 'u',
        };
        format!("{class}{}", self.bytes())
    }

    /// The code with NumPy's mark for little-endian, which is how files are written.
    pub fn descriptor(self) -> String {
        let order = if self.bytes() == 1 { '|' } else { '<' };
        format!("'{order}{}'", self.code())
    }

    pub fn bytes(self) -> usize {
        self.part.size() * self.parts
    }

    /// Whether a field of `other` can be read from this: it is the same, but for float precision.
    pub fn converts_to(self, other: Self) -> bool {
        self == other
            || (self.part.is_float() && other.part.is_float() && self.parts == other.parts)
    }

    /// Reverses the byte order of every number.
    pub fn swap_bytes(self, bytes: &mut [u8]) {
        bytes
            .chunks_exact_mut(self.part.size())
            .for_each(<[u8]>::reverse);
    }

    /// The value of one element's little-endian `bytes`. This must [convert](Self::converts_to)
    /// to `T`.
    #[inline]
    fn decode<T: Element>(self, bytes: &[u8]) -> T {
        // Widening and narrowing again would change the bits of a signalling NaN.
        if self == Self::of::<T>() && !T::IS_BOOL && cfg!(target_endian = "little") {
            // SAFETY: the slice is as long as a `T`, and any bits are a number.
            return unsafe {
                bytes[..size_of::<T>()]
                    .as_ptr()
                    .cast::<T>()
                    .read_unaligned()
            };
        }
        let (first, second) = bytes.split_at(self.part.size());
        T::from_wide([self.widen(first), self.widen(second)])
    }

    /// Fills `view` from the little-endian bytes of its `elements`, which come in `order`.
    pub fn store<'a, T: Element, const N: usize>(
        self,
        mut view: ViewMut<'_, T, N>,
        order: Order,
        elements: impl Iterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let mut values = with_room(view.len())?;
        values.extend(elements.map(|bytes| self.decode::<T>(bytes)));
        let dense = Tensor::builder(view.device(), view.shape()).order(order);
        view.assign(&dense.from_slice(&values)?)
    }

    /// The bits of a number as `f64` or `i64`, or 0 if `bytes` is empty.
    #[inline]
    fn widen(self, bytes: &[u8]) -> u64 {
        let bits = match self.part {
            Type::F32 => bytes
                .first_chunk()
                .map(|&b| f64::from(f32::from_le_bytes(b)).to_bits()),
            Type::I32 => bytes
                .first_chunk()
                .map(|&b| i64::from(i32::from_le_bytes(b)) as u64),
            Type::F64 | Type::I64 => bytes.first_chunk().map(|&b| u64::from_le_bytes(b)),
            Type::U8 => bytes.first().map(|&b| b.into()),
        };
        bits.unwrap_or(0)
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts {
            _ if self.is_bool => f.write_str("bool"),
            1 => f.write_str(self.part.name()),
            _ => write!(f, "Complex<{}>", self.part.name()),
        }
    }
}

/// The elements, little-endian and with the first axis fastest.
pub(super) fn to_bytes<T: Element, const N: usize>(values: View<'_, T, N>) -> Result<Vec<u8>> {
    let mut bytes = with_room(values.len() * size_of::<T>())?;
    bytes.extend_from_slice(bytemuck::cast_slice(&values.to_vec()?));
    if cfg!(target_endian = "big") {
        Encoding::of::<T>().swap_bytes(&mut bytes);
    }
    Ok(bytes)
}

/// An empty vector that takes `len` values without growing, which could abort the process.
pub(super) fn with_room<T>(len: usize) -> Result<Vec<T>> {
    let (mut values, bytes) = (Vec::new(), len * size_of::<T>());
    match values.try_reserve_exact(len) {
        Ok(()) => Ok(values),
        Err(_) => Err(err!(
            OutOfMemory,
            "the host has no room for {bytes} bytes of a file"
        )),
    }
}
