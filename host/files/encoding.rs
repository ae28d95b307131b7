//! How elements are spelt in files.

use std::fmt;

use crate::error::Result;
use crate::grid::Field;
use crate::tensor::{Element, Tensor, Type, View};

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

    /// The values of little-endian `bytes`. This must [convert](Self::converts_to) to `T`.
    pub fn decode<T: Element>(self, bytes: &[u8]) -> Vec<T> {
        let element = |bytes: &[u8]| {
            let (first, second) = bytes.split_at(self.part.size());
            T::from_wide([self.widen(first), self.widen(second)])
        };
        bytes.chunks_exact(self.bytes()).map(element).collect()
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
    let mut bytes = bytemuck::cast_slice(&values.to_vec()?).to_vec();
    if cfg!(target_endian = "big") {
        Encoding::of::<T>().swap_bytes(&mut bytes);
    }
    Ok(bytes)
}

impl<T: Element, const N: usize> Field<T, N> {
    /// This rank's interior, little-endian and with the first axis fastest.
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        to_bytes(self.local())
    }

    /// Replaces this rank's interior by `values`, which have the first axis fastest. Collective.
    pub(super) fn fill_with(&mut self, values: Vec<T>) -> Result<()> {
        let grid = self.grid().clone();
        let source =
            grid.world()
                .agree(Tensor::from_vec(grid.device(), grid.local_shape(), values))?;
        grid.world()
            .agree(self.edit_local(|mut interior| interior.assign(&source)))
    }
}
