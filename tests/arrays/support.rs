//! Devices, sample data and bit-for-bit comparison.

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ndarray::{Array, ArrayRef, Dimension, ShapeBuilder};

pub use crate::errors::refused;

pub const ORDERS: [Order; 2] = [Order::ColumnMajor, Order::RowMajor];
pub const MEMORIES: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned];

/// The device under test, which `FERROGRID_DEVICE` names.
pub fn device() -> Device {
    Device::auto().unwrap()
}

pub fn vector<T: Element>(values: &[T]) -> Tensor<T, 1> {
    Tensor::from_slice(&device(), [values.len()], values).unwrap()
}

/// The values of an operand on the device under test, first axis fastest.
#[track_caller]
pub fn values<'a, T: Element, const N: usize>(operand: impl Operand<'a, N, Element = T>) -> Vec<T> {
    evaluate(operand.into_expr()).unwrap()
}

pub fn evaluate<T: Element, const N: usize>(expr: Expr<'_, T, N>) -> Result<Vec<T>> {
    Tensor::from_expr(&device(), expr)?.to_vec()
}

/// An element that tests can make up and compare.
pub trait Sample: Element {
    /// A value of moderate size, from 64 random bits.
    fn from_noise(noise: u64) -> Self;

    /// Whether the bits agree, counting every NaN as the same.
    fn same(self, other: Self) -> bool {
        self == other
    }
}

macro_rules! samples {
    (floats: $($float:ty),*; integers: $($integer:ty),*) => {
        $(impl Sample for $float {
            fn from_noise(noise: u64) -> Self {
                (noise as i64 as f64 / (1_u64 << 61) as f64) as Self
            }

            fn same(self, other: Self) -> bool {
                self.to_bits() == other.to_bits() || (self.is_nan() && other.is_nan())
            }
        })*
        $(impl Sample for $integer {
            fn from_noise(noise: u64) -> Self {
                (noise as i64 >> 54) as Self
            }
        })*
    };
}
samples!(floats: f32, f64; integers: i32, i64, u8);

impl Sample for bool {
    fn from_noise(noise: u64) -> Self {
        noise >> 63 == 1
    }
}

impl<T: Real + Sample> Sample for Complex<T> {
    fn from_noise(noise: u64) -> Self {
        Self::new(T::from_noise(noise), T::from_noise(noise.rotate_left(32)))
    }

    fn same(self, other: Self) -> bool {
        self.re.same(other.re) && self.im.same(other.im)
    }
}

/// Seeded values that owe nothing to the library's own generator. Floats lie within ±4.
pub fn noise<T: Sample>(count: usize, seed: u64) -> Vec<T> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut next = || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        T::from_noise(state)
    };
    (0..count).map(|_| next()).collect()
}

/// The same noise in a tensor and in an array, both with the first axis contiguous.
pub fn pair<T: Sample, const N: usize>(
    shape: [usize; N],
    seed: u64,
) -> (Tensor<T, N>, Array<T, ndarray::Dim<[usize; N]>>)
where
    ndarray::Dim<[usize; N]>: Dimension,
{
    let values = noise(shape.iter().product(), seed);
    let tensor = Tensor::from_slice(&device(), shape, &values).unwrap();
    let array = Array::from_shape_vec(shape.as_slice().f(), values).unwrap();
    (tensor, array.into_dimensionality().unwrap())
}

#[track_caller]
pub fn assert_same<T: Sample>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len(), "the lengths differ");
    let mut wrong = (0..found.len()).filter(|&i| !found[i].same(expected[i]));
    if let Some(i) = wrong.next() {
        let (more, len) = (wrong.count(), found.len());
        panic!(
            "element {i} of {len} is {:?}, not {:?}; {more} more differ",
            found[i], expected[i]
        );
    }
}

/// The elements of an array, first axis fastest.
pub fn flat<T: Copy, D: Dimension>(array: &ArrayRef<T, D>) -> Vec<T> {
    array.t().iter().copied().collect()
}

/// Asserts that an operand has the shape and the bits of an array.
#[track_caller]
pub fn assert_is<'a, T: Sample, D: Dimension, const N: usize>(
    found: impl Operand<'a, N, Element = T>,
    expected: &ArrayRef<T, D>,
) {
    let found = found.into_expr();
    assert_eq!(found.shape().unwrap().as_slice(), expected.shape());
    assert_same(&evaluate(found).unwrap(), &flat(expected));
}

/// Like [`assert_is`], by way of a copy to the host instead of an expression.
#[track_caller]
pub fn assert_holds<'a, T: Sample, D: Dimension, const N: usize>(
    found: impl Into<View<'a, T, N>>,
    expected: &ArrayRef<T, D>,
) {
    let found = found.into();
    assert_eq!(found.shape().as_slice(), expected.shape());
    assert_same(&found.to_vec().unwrap(), &flat(expected));
}

/// Enough launches for a GPU to swap its generic kernel for one that is specialised to the layout.
pub fn repeats() -> usize {
    if device().is_cpu() { 0 } else { 120 }
}

/// Applies `launch` to `tensor` once, in effect. On a GPU it also asserts that the kernel which a
/// long loop ends up with gives the same bits as the first.
#[track_caller]
pub fn launch_cold_and_hot<T: Sample, const N: usize>(
    tensor: &mut Tensor<T, N>,
    launch: &mut dyn FnMut(&mut Tensor<T, N>) -> Result<()>,
) -> Result<()> {
    if repeats() == 0 {
        return launch(tensor);
    }
    let before = tensor.try_clone()?;
    launch(tensor)?;
    let cold = tensor.to_vec()?;
    (0..repeats()).try_for_each(|_| launch(tensor))?;
    tensor.assign(&before)?;
    launch(tensor)?;
    assert_same(&tensor.to_vec()?, &cold);
    Ok(())
}

/// Makes a test of a generic function for each listed element type.
macro_rules! for_types {
    ($test:ident: all) => {
        for_types!($test: f32, f64, i32, i64, u8, bool, C32, C64);
    };
    ($test:ident: $($element:ident),*) => {
        mod $test {
            #[allow(unused_imports)]
            use crate::support::{C32, C64};
            $(
                #[test]
                #[allow(non_snake_case)]
                fn $element() -> ferrogrid::Result<()> {
                    super::$test::<$element>()
                }
            )*
        }
    };
}
pub(crate) use for_types;

pub type C32 = Complex<f32>;
pub type C64 = Complex<f64>;
