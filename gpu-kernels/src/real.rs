//! The trait behind which `f32` and `f64` behave the same on every device.

use core::fmt::{Debug, Display};
use core::iter::Sum;
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use bytemuck::Pod;

use crate::math::instructions::{double, single};
use crate::math::{basic, exponential, logarithm};

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

macro_rules! declare {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident,)* }
        binary { $($(#[$binary_doc:meta])* $binary:ident,)* }
    ) => {
        $($(#[$unary_doc])* fn $unary(self) -> Self;)*
        $($(#[$binary_doc])* fn $binary(self, other: Self) -> Self;)*
    };
}

/// `f32` or `f64`, with functions that give the same bits on every processor and on the GPU.
///
/// There is no `%`, which the GPU compiler gets wrong: use [`remainder`](Real::remainder).
/// On a concrete type, call the functions through [`math`](crate::math).
///
/// ```
/// use ferrogrid_kernels::Real;
///
/// fn gaussian<T: Real>(x: T) -> T {
///     (T::from_f64(-0.5) * x * x).exp()
/// }
/// assert_eq!(gaussian(0.0_f32), 1.0);
/// ```
pub trait Real:
    sealed::Sealed
    + Pod
    + Debug
    + Default
    + Display
    + PartialOrd
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + Sum
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// π.
    const PI: Self;
    /// The distance from 1 to the next larger value.
    const EPSILON: Self;
    /// The smallest positive normal value.
    const MIN_POSITIVE: Self;
    /// The largest finite value.
    const MAX: Self;
    /// +∞.
    const INFINITY: Self;
    /// Not a number.
    const NAN: Self;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
    /// The same value as an `f64`.
    fn to_f64(self) -> f64;
    /// Whether this is NaN.
    fn is_nan(self) -> bool;
    /// Whether this is neither infinite nor NaN.
    fn is_finite(self) -> bool;
    /// This magnitude with the sign of `sign`.
    fn copysign(self, sign: Self) -> Self;
    /// `self * a + b`, rounded once.
    fn mul_add(self, a: Self, b: Self) -> Self;
    /// An integer power by repeated squaring, so that the error grows with `n`. A negative
    /// power is the reciprocal of the positive one.
    fn powi(self, n: i32) -> Self;
    /// The smaller value: NaN if either is NaN, and −0 rather than +0.
    fn minimum(self, other: Self) -> Self;
    /// The larger value: NaN if either is NaN, and +0 rather than −0.
    fn maximum(self, other: Self) -> Self;
    /// What `%` gives on the host: the exact remainder, with the sign of `self`.
    fn remainder(self, divisor: Self) -> Self;

    crate::real_functions!(declare);
}

/// Defines methods that pass their arguments on to the given function.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty = $function:path;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: $type)*) -> $output {
            $function(self $(, $argument)*)
        }
    )*};
}

macro_rules! implement {
    (
        unary { $($(#[$_u:meta])* $unary:ident: $unary32:path, $unary64:path;)* }
        binary { $($(#[$_b:meta])* $binary:ident: $binary32:path, $binary64:path;)* }
    ) => {
        implement! {
            f32, single;
            $($unary() -> Self = $unary32;)*
            $($binary(other: Self) -> Self = $binary32;)*
        }
        implement! {
            f64, double;
            $($unary() -> Self = $unary64;)*
            $($binary(other: Self) -> Self = $binary64;)*
        }
    };
    ($float:ident, $instructions:ident; $($table:tt)*) => {
        impl Real for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const PI: Self = core::$float::consts::PI;
            const EPSILON: Self = $float::EPSILON;
            const MIN_POSITIVE: Self = $float::MIN_POSITIVE;
            const MAX: Self = $float::MAX;
            const INFINITY: Self = $float::INFINITY;
            const NAN: Self = $float::NAN;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn minimum(self, other: Self) -> Self {
                // Each choice falls to its second operand on a tie or a NaN. Together their
                // bits keep a minus sign, and a NaN with any bits added is still a NaN.
                let one_way = if self < other { self } else { other };
                let other_way = if other < self { other } else { self };
                Self::from_bits(one_way.to_bits() | other_way.to_bits())
            }

            #[inline(always)]
            fn maximum(self, other: Self) -> Self {
                -Real::minimum(-self, -other)
            }

            forward! {
                to_f64() -> f64 = f64::from;
                is_nan() -> bool = $float::is_nan;
                is_finite() -> bool = $float::is_finite;
                copysign(sign: Self) -> Self = $float::copysign;
                mul_add(a: Self, b: Self) -> Self = $instructions::mul_add;
                powi(n: i32) -> Self = basic::powi;
                remainder(divisor: Self) -> Self = basic::remainder;
                $($table)*
            }
        }
    };
}

crate::real_functions!(@rows implement,);
