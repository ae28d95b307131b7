//! The element types, and the classes of them that operations ask for.

use std::fmt::{Debug, Display};

use half::f16;
use num_complex::Complex;

/// The machine types that programs compute with. A `bool` is a `U8` that holds 0 or 1, and a
/// complex number is a pair of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// Back ends only move and cast it.
    F16,
    F32,
    F64,
    I32,
    I64,
    U8,
}

impl Type {
    pub(crate) const fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::F16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    /// The bits of `value as` this type.
    pub(crate) fn bits_of(self, value: f64) -> u64 {
        match self {
            Self::F16 => nearest_f16(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::I32 => (value as i32).cast_unsigned().into(),
            Self::I64 => (value as i64).cast_unsigned(),
            Self::U8 => (value as u8).into(),
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The 64-bit type in which reductions accumulate values of this one.
    pub(crate) fn wide(self) -> Self {
        if self.is_float() {
            Self::F64
        } else {
            Self::I64
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
        }
    }
}

/// Rounds once, where `f16::from_f64` can round twice. An `f32` whose last bit is set whenever digits
/// were lost never lies on a tie.
#[inline(always)]
pub(crate) fn nearest_f16(value: f64) -> f16 {
    let single = value as f32;
    let towards_zero = single.to_bits() - u32::from(f64::from(single).abs() > value.abs());
    f16::from_f32(f32::from_bits(
        towards_zero | u32::from(f64::from(single) != value),
    ))
}

/// How an element is stored.
pub(crate) trait Repr: Sized {
    /// The type of each part.
    const TYPE: Type;
    /// Two for a complex number, else one.
    const PARTS: usize = 1;
    const IS_BOOL: bool = false;

    /// The bits of each part, zero-extended.
    fn to_words(self) -> [u64; 2];

    /// Narrows parts of the type [`Type::wide`], given as bits.
    fn from_wide(words: [u64; 2]) -> Self;
}

/// How a real number widens.
pub(crate) trait Widen {
    /// The bits of the same value in the type [`Type::wide`].
    fn to_wide(self) -> u64;
}

/// A type that tensors can hold: `f32`, `f64`, `i32`, `i64`, `u8`, `bool`, `Complex<f32>`,
/// `Complex<f64>` or [`f16`](struct@f16).
///
/// An `f16` is for storage, and has no arithmetic. Its casts cost no pass of their own.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let mut x = Tensor::full(&Device::auto()?, [1], f16::ONE)?;
/// x.update(|x| (x.cast::<f32>() / 3.0).cast())?;
/// assert_eq!(x.cast::<f32>().to_vec()?, [0.33325195]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[expect(private_bounds, reason = "sealed")]
pub trait Element:
    Repr + bytemuck::NoUninit + Default + PartialEq + Debug + Display + Send + Sync
{
}

/// An element with arithmetic: any but `bool` and `f16`.
pub trait Number: Element {
    /// The type of an absolute value: the real type of a complex number, else the type itself.
    type Abs: Ordered;
}

/// An element whose fields can have [boundary conditions](crate::Boundary): a [`Number`], or `f16`.
pub trait Numeric: Element {}

impl<T: Number> Numeric for T {}
impl Numeric for f16 {}

/// A number that can be compared: any that is not complex.
#[expect(private_bounds, reason = "sealed")]
pub trait Ordered: Number<Abs = Self> + PartialOrd + Widen {}

/// A whole number: `i32`, `i64` or `u8`.
pub trait Integer: Ordered {}

/// A truth value: `bool`.
pub trait Logical: Element {}

/// A floating-point number, real or complex.
pub trait Inexact: Number {}

/// `f32` or `f64`: the bound for code that is generic in its precision.
///
/// It includes [`ferrogrid_kernels::Real`], the bound that kernel crates use, and so `T::ZERO`,
/// `T::from_f64` and `to_f64`. A scalar of type `T` goes to the right of an operator.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// fn energy<T: Real>(u: &Tensor<T, 1>, mass: T) -> Expr<'_, T, 1> {
///     (u * u * mass).scale(0.5)
/// }
/// let u = Tensor::from_vec(&Device::auto()?, [2], vec![1.0f32, 3.0])?;
/// assert_eq!(energy(&u, 2.0).sum()?, 10.0);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub trait Real: ferrogrid_kernels::Real + num_traits::Num + Ordered + Inexact {}

/// The pairs of elements that arithmetic accepts: two of one type, or a real and a complex number
/// of one precision.
#[diagnostic::on_unimplemented(
    message = "no arithmetic between `{Self}` and `{Rhs}` elements",
    note = "convert one side with `.cast::<T>()`",
    note = "in generic code, write a literal as `T::from_f64(2.0)`, to the right of the operator",
    note = "a literal beside floats needs its decimal point: `2.0`, not `2`"
)]
pub trait Promote<Rhs: Element>: Element {
    /// The element of the result.
    type Output: Number;
}

impl<T: Number> Promote<T> for T {
    type Output = T;
}
impl<T: Real> Promote<Complex<T>> for T {
    type Output = Complex<T>;
}
impl<T: Real> Promote<T> for Complex<T> {
    type Output = Self;
}

macro_rules! numbers {
    ($($number:ty: $type:ident, $bits:ty, $wide:ty;)*) => {$(
        impl Repr for $number {
            const TYPE: Type = Type::$type;

            fn to_words(self) -> [u64; 2] {
                [bytemuck::cast::<Self, $bits>(self).into(), 0]
            }

            fn from_wide(words: [u64; 2]) -> Self {
                bytemuck::cast::<u64, $wide>(words[0]) as Self
            }
        }
        impl Widen for $number {
            fn to_wide(self) -> u64 {
                bytemuck::cast(<$wide>::from(self))
            }
        }
        impl Element for $number {}
    )*};
}

numbers! {
    f32: F32, u32, f64;
    f64: F64, u64, f64;
    i32: I32, u32, i64;
    i64: I64, u64, i64;
    u8: U8, u8, i64;
}

// One impl for all real numbers. With one for each, the compiler could not name `Abs` for a tensor
// whose element is an untyped literal, and `x.abs()` would need a type annotation.
#[diagnostic::do_not_recommend]
impl<T: Element + PartialOrd + Widen> Number for T {
    type Abs = Self;
}
#[diagnostic::do_not_recommend]
impl<T: Element + PartialOrd + Widen> Ordered for T {}

impl Integer for i32 {}
impl Integer for i64 {}
impl Integer for u8 {}
impl Inexact for f32 {}
impl Inexact for f64 {}
impl Real for f32 {}
impl Real for f64 {}

impl Repr for f16 {
    const TYPE: Type = Type::F16;

    fn to_words(self) -> [u64; 2] {
        [self.to_bits().into(), 0]
    }

    fn from_wide(words: [u64; 2]) -> Self {
        nearest_f16(f64::from_bits(words[0]))
    }
}
impl Element for f16 {}

impl Repr for bool {
    const TYPE: Type = Type::U8;
    const IS_BOOL: bool = true;

    fn to_words(self) -> [u64; 2] {
        [self.into(), 0]
    }

    fn from_wide(words: [u64; 2]) -> Self {
        words[0] != 0
    }
}
impl Element for bool {}
impl Logical for bool {}

impl<T: Real> Repr for Complex<T> {
    const TYPE: Type = T::TYPE;
    const PARTS: usize = 2;

    fn to_words(self) -> [u64; 2] {
        [self.re.to_words()[0], self.im.to_words()[0]]
    }

    fn from_wide([re, im]: [u64; 2]) -> Self {
        Self::new(T::from_wide([re, 0]), T::from_wide([im, 0]))
    }
}
impl<T: Real> Element for Complex<T> {}
impl<T: Real> Number for Complex<T> {
    type Abs = T;
}
impl<T: Real> Inexact for Complex<T> {}
