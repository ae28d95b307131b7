//! The arithmetic traits of `num-traits`, for expressions.
//!
//! `Num` and `Float` are left out, since they need `==` and `<` to give one `bool`. So is
//! `MulAdd`, whose method would hide [`Elementwise::mul_add`] and move the expression.

use ferrogrid_kernels::math::AsFloat;
use num_traits::{FloatConst, FromPrimitive, Inv, One, Pow, Zero};

use super::graph::Kind;
use super::{Elementwise, Expr, Node, Space};
use crate::tensor::{Inexact, Number, Real};

/// The scalar 0, which fits an operand of any shape.
impl<T: Number, const N: usize, S: Space> Zero for Expr<'_, T, N, S> {
    fn zero() -> Self {
        T::default().into()
    }

    /// Whether this is the constant 0. Nothing is evaluated, so it is false for a tensor of zeros:
    /// use it to skip work, and `equal(0.0).select(..)` to choose a result at each point.
    fn is_zero(&self) -> bool {
        let is_zero = |part: Node| {
            let minus_zero = Node::constant(part.ty(), -0.0);
            match (&part.0.kind, &minus_zero.0.kind) {
                (Kind::Scalar(bits), Kind::Scalar(sign)) => bits & !sign == 0,
                _ => false,
            }
        };
        let term = self.term.as_ref();
        term.is_ok_and(|term| term.value.clone().parts().all(is_zero))
    }
}

/// The scalar 1, which fits an operand of any shape.
impl<T: Number, const N: usize, S: Space> One for Expr<'_, T, N, S> {
    fn one() -> Self {
        Self::zero().map(|zero| zero.powi(0))
    }
}

/// [`Elementwise::recip`].
impl<T: Inexact, const N: usize, S: Space> Inv for Expr<'_, T, N, S> {
    type Output = Self;

    fn inv(self) -> Self {
        self.recip()
    }
}

/// [`Elementwise::powi`].
impl<T: Number, const N: usize, S: Space> Pow<i32> for Expr<'_, T, N, S> {
    type Output = Self;

    fn pow(self, exponent: i32) -> Self {
        self.powi(exponent)
    }
}

/// [`Elementwise::powf`].
impl<T: Real, const N: usize, S: Space> Pow<Self> for Expr<'_, T, N, S> {
    type Output = Self;

    #[track_caller]
    fn pow(self, exponent: Self) -> Self {
        self.powf(exponent)
    }
}

macro_rules! conversions {
    ($($name:ident: $type:ty),+) => {$(
        fn $name(value: $type) -> Option<Self> {
            AsFloat::<T>::$name(value).map(|scalar| scalar.0.into())
        }
    )+};
}

/// Scalars, rounded to this precision.
impl<T: Real, const N: usize, S: Space> FromPrimitive for Expr<'_, T, N, S> {
    conversions!(from_i64: i64, from_u64: u64, from_f64: f64);
}

macro_rules! constants {
    ($($name:ident)+) => {$(
        fn $name() -> Self {
            AsFloat::<T>::$name().0.into()
        }
    )+};
}

/// Scalars, rounded to this precision.
impl<T: Real, const N: usize, S: Space> FloatConst for Expr<'_, T, N, S> {
    constants!(E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4);
    constants!(FRAC_PI_6 FRAC_PI_8 LN_10 LN_2 LOG10_2 LOG10_E LOG2_10 LOG2_E PI SQRT_2 TAU);
}
