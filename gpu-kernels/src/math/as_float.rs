//! The traits of `num-traits`, implemented with the functions of [`Real`].
//!
//! They are not supertraits of `Real`: both have `exp`, `abs`, `from_f64` and more, so calls would be
//! ambiguous, and on `f64` itself they give the platform's bits.

use core::f64::consts;
use core::fmt;
use core::iter::{Product, Sum};
use core::num::FpCategory;
use core::ops::*;

use num_traits::{
    Bounded, Float, FloatConst, FromPrimitive, Inv, MulAdd, Num, NumCast, One, ParseFloatError,
    Pow, Signed, ToPrimitive, Zero, cast,
};

use crate::Real;

/// A [`Real`] for code that is generic over [`num_traits::Float`], or over `Num`, `FloatConst`,
/// `FromPrimitive` and the like. It costs nothing, and gives the same bits on every device.
///
/// A plain `f64` would bring the platform's `exp` and `sin`, and a `%` that is wrong on the GPU.
///
/// ```
/// use ferrogrid_kernels::Real;
/// use ferrogrid_kernels::math::AsFloat;
/// use num_traits::Float;
///
/// // From a library that knows nothing of Ferrogrid.
/// fn logistic<F: Float>(x: F) -> F {
///     (F::one() + (-x).exp()).recip()
/// }
///
/// fn switch<T: Real>(x: T) -> T {
///     logistic(AsFloat(x)).0
/// }
/// assert_eq!(switch(0.0_f32), 0.5);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
#[repr(transparent)]
pub struct AsFloat<T>(pub T);

impl<T: Real> AsFloat<T> {
    const IS_SINGLE: bool = size_of::<T>() == size_of::<f32>();

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        Self(T::from_f64(value))
    }

    /// Applies the function for this precision.
    #[inline(always)]
    fn by_precision<R>(self, single: fn(f32) -> R, double: fn(f64) -> R) -> R {
        match Self::IS_SINGLE {
            true => single(bytemuck::cast(self.0)),
            false => double(bytemuck::cast(self.0)),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident, $assign:ident $assign_method:ident = $function:path;)+) => {$(
        impl<T: Real> $trait for AsFloat<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self($function(self.0, other.0))
            }
        }

        impl<T: Real> $assign for AsFloat<T> {
            #[inline(always)]
            fn $assign_method(&mut self, other: Self) {
                self.0 = $function(self.0, other.0);
            }
        }
    )+};
}
operators! {
    Add add, AddAssign add_assign = T::add;
    Sub sub, SubAssign sub_assign = T::sub;
    Mul mul, MulAssign mul_assign = T::mul;
    Div div, DivAssign div_assign = T::div;
    Rem rem, RemAssign rem_assign = T::remainder;
}

/// Implements traits whose methods are one expression each, and inlines them all: a call that is
/// left would keep a point kernel from being vectorised.
macro_rules! implement {
    ($($trait:ty {
        $(type $name:ident = $type:ty;)?
        $(fn $method:ident($($parameters:tt)*) -> $output:ty = $body:expr;)+
    })+) => {$(
        impl<T: Real> $trait for AsFloat<T> {
            $(type $name = $type;)?
            $(
                #[inline(always)]
                fn $method($($parameters)*) -> $output {
                    $body
                }
            )+
        }
    )+};
}

implement! {
    Neg {
        type Output = Self;
        fn neg(self) -> Self = Self(-self.0);
    }
    Inv {
        type Output = Self;
        fn inv(self) -> Self = Self(T::ONE / self.0);
    }
    MulAdd {
        type Output = Self;
        fn mul_add(self, a: Self, b: Self) -> Self = Self(self.0.mul_add(a.0, b.0));
    }
    Pow<i32> {
        type Output = Self;
        fn pow(self, exponent: i32) -> Self = Self(self.0.powi(exponent));
    }
    Pow<Self> {
        type Output = Self;
        fn pow(self, exponent: Self) -> Self = Self(self.0.powf(exponent.0));
    }
    Zero {
        fn zero() -> Self = Self(T::ZERO);
        fn is_zero(&self) -> bool = self.0 == T::ZERO;
    }
    One {
        fn one() -> Self = Self(T::ONE);
    }
    Bounded {
        fn min_value() -> Self = Self(-T::MAX);
        fn max_value() -> Self = Self(T::MAX);
    }
    Signed {
        fn abs(&self) -> Self = Self(self.0.abs());
        fn abs_sub(&self, other: &Self) -> Self = Float::abs_sub(*self, *other);
        fn signum(&self) -> Self = Self(self.0.signum());
        fn is_positive(&self) -> bool = self.is_sign_positive();
        fn is_negative(&self) -> bool = self.is_sign_negative();
    }
    ToPrimitive {
        fn to_i64(&self) -> Option<i64> = self.0.to_f64().to_i64();
        fn to_u64(&self) -> Option<u64> = self.0.to_f64().to_u64();
        fn to_f64(&self) -> Option<f64> = Some(self.0.to_f64());
    }
    FromPrimitive {
        fn from_i64(value: i64) -> Option<Self> = cast(value);
        fn from_u64(value: u64) -> Option<Self> = cast(value);
        fn from_f64(value: f64) -> Option<Self> = cast(value);
    }
    FloatConst {
        fn E() -> Self = Self::nearest(consts::E);
        fn FRAC_1_PI() -> Self = Self::nearest(consts::FRAC_1_PI);
        fn FRAC_1_SQRT_2() -> Self = Self::nearest(consts::FRAC_1_SQRT_2);
        fn FRAC_2_PI() -> Self = Self::nearest(consts::FRAC_2_PI);
        fn FRAC_2_SQRT_PI() -> Self = Self::nearest(consts::FRAC_2_SQRT_PI);
        fn FRAC_PI_2() -> Self = Self::nearest(consts::FRAC_PI_2);
        fn FRAC_PI_3() -> Self = Self::nearest(consts::FRAC_PI_3);
        fn FRAC_PI_4() -> Self = Self::nearest(consts::FRAC_PI_4);
        fn FRAC_PI_6() -> Self = Self::nearest(consts::FRAC_PI_6);
        fn FRAC_PI_8() -> Self = Self::nearest(consts::FRAC_PI_8);
        fn LN_10() -> Self = Self::nearest(consts::LN_10);
        fn LN_2() -> Self = Self::nearest(consts::LN_2);
        fn LOG10_2() -> Self = Self::nearest(consts::LOG10_2);
        fn LOG10_E() -> Self = Self::nearest(consts::LOG10_E);
        fn LOG2_10() -> Self = Self::nearest(consts::LOG2_10);
        fn LOG2_E() -> Self = Self::nearest(consts::LOG2_E);
        fn PI() -> Self = Self::nearest(consts::PI);
        fn SQRT_2() -> Self = Self::nearest(consts::SQRT_2);
        fn TAU() -> Self = Self::nearest(consts::TAU);
    }
}

/// Implements `Float`, given the functions that `Real` has under the same name.
macro_rules! float {
    (unary: $($unary:ident)+; binary: $($binary:ident)+) => {implement! {
        Float {
            $(fn $unary(self) -> Self = Self(self.0.$unary());)+
            $(fn $binary(self, other: Self) -> Self = Self(self.0.$binary(other.0));)+

            fn nan() -> Self = Self(T::NAN);
            fn infinity() -> Self = Self(T::INFINITY);
            fn neg_infinity() -> Self = Self(-T::INFINITY);
            fn neg_zero() -> Self = Self(-T::ZERO);
            fn epsilon() -> Self = Self(T::EPSILON);
            fn min_value() -> Self = Self(-T::MAX);
            fn min_positive_value() -> Self = Self(T::MIN_POSITIVE);
            fn max_value() -> Self = Self(T::MAX);

            fn is_nan(self) -> bool = self.0.is_nan();
            fn is_finite(self) -> bool = self.0.is_finite();
            fn is_infinite(self) -> bool = self.0.abs() == T::INFINITY;
            fn is_normal(self) -> bool = self.by_precision(f32::is_normal, f64::is_normal);
            fn classify(self) -> FpCategory = self.by_precision(f32::classify, f64::classify);
            fn is_sign_positive(self) -> bool = !self.is_sign_negative();
            fn is_sign_negative(self) -> bool =
                self.by_precision(f32::is_sign_negative, f64::is_sign_negative);
            fn integer_decode(self) -> (u64, i16, i8) =
                self.by_precision(Float::integer_decode, Float::integer_decode);

            fn fract(self) -> Self = self - self.trunc();
            fn recip(self) -> Self = self.inv();
            fn powi(self, exponent: i32) -> Self = self.pow(exponent);
            fn mul_add(self, a: Self, b: Self) -> Self = MulAdd::mul_add(self, a, b);
            fn log(self, base: Self) -> Self = self.ln() / base.ln();
            fn sin_cos(self) -> (Self, Self) = (self.sin(), self.cos());
            fn to_degrees(self) -> Self = self * Self::nearest(180.0 / consts::PI);
            fn to_radians(self) -> Self = self * Self::nearest(consts::PI / 180.0);
            fn abs_sub(self, other: Self) -> Self =
                if self <= other { Self::zero() } else { self - other };
            // `Float` passes over a NaN, where `minimum` and `maximum` return it.
            fn min(self, other: Self) -> Self =
                Self(number_or(self.0, other.0).minimum(number_or(other.0, self.0)));
            fn max(self, other: Self) -> Self =
                Self(number_or(self.0, other.0).maximum(number_or(other.0, self.0)));
        }
    }};
}
float! {
    unary: abs signum floor ceil round trunc sqrt cbrt exp exp2 exp_m1 ln log2 log10 ln_1p
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
    binary: powf hypot atan2 copysign
}

#[inline(always)]
fn number_or<T: Real>(x: T, fallback: T) -> T {
    if x.is_nan() { fallback } else { x }
}

impl<T: Real> NumCast for AsFloat<T> {
    #[inline(always)]
    fn from<N: ToPrimitive>(value: N) -> Option<Self> {
        // Going through `f64` would round a large integer twice.
        let rounded = match Self::IS_SINGLE {
            true => value.to_f32().map(Into::into),
            false => value.to_f64(),
        };
        rounded.map(Self::nearest)
    }
}

impl<T: Real> Num for AsFloat<T> {
    type FromStrRadixErr = ParseFloatError;

    fn from_str_radix(text: &str, radix: u32) -> Result<Self, ParseFloatError> {
        let rounded = match Self::IS_SINGLE {
            true => f32::from_str_radix(text, radix).map(Into::into),
            false => f64::from_str_radix(text, radix),
        };
        rounded.map(Self::nearest)
    }
}

impl<T: Real> Sum for AsFloat<T> {
    #[inline(always)]
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        Self(terms.map(|term| term.0).sum())
    }
}

impl<T: Real> Product for AsFloat<T> {
    #[inline(always)]
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(Self::one(), Mul::mul)
    }
}

impl<T: Real> fmt::Display for AsFloat<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
