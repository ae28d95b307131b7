//! `+ - * / %` on numbers, `& | ^ !` on truth values, and sums of iterators.

use std::iter::{Product, Sum};
use std::ops;

use super::{Expr, Local, Op, Operand, Space, Term, Value};
use crate::tensor::{Number, Promote, Tensor, View, ViewMut};

/// Implements every operator with `$operand` on the left, and with a scalar on the left of it.
///
/// `$operand` may name `'a`, `N`, the element type `T` and the listed generics. The second form
/// states the lifetime and the rank, for an operand that lacks one of them.
macro_rules! operators {
    ([$($generics:tt)*] $operand:ty, $space:ty) => {
        $crate::expr::operators!(for ['a, const N: usize, $($generics)*] $operand, 'a, N, $space);
    };

    (for [$($generics:tt)*] $operand:ty, $life:lifetime, $rank:tt, $space:ty) => {
        $crate::expr::operators!(@arithmetic [$($generics)*] $operand, $life, $rank, $space, Add add);
        $crate::expr::operators!(@arithmetic [$($generics)*] $operand, $life, $rank, $space, Sub sub);
        $crate::expr::operators!(@arithmetic [$($generics)*] $operand, $life, $rank, $space, Mul mul);
        $crate::expr::operators!(@arithmetic [$($generics)*] $operand, $life, $rank, $space, Div div);
        $crate::expr::operators!(@same [$($generics)*] $operand, $life, $rank, $space, Ordered, Rem rem Rem);
        $crate::expr::operators!(@same [$($generics)*] $operand, $life, $rank, $space, Logical, BitAnd bitand And);
        $crate::expr::operators!(@same [$($generics)*] $operand, $life, $rank, $space, Logical, BitOr bitor Or);
        $crate::expr::operators!(@same [$($generics)*] $operand, $life, $rank, $space, Logical, BitXor bitxor Xor);
        $crate::expr::operators!(@scalars [$($generics)*] $operand, $life, $rank, $space, Ordered, Rem rem,
            f32, f64, i32, i64, u8);

        impl<$($generics)* T: $crate::Number> std::ops::Neg for $operand {
            type Output = $crate::Expr<$life, T, $rank, $space>;

            fn neg(self) -> Self::Output {
                let expr = $crate::Operand::<$rank, $space>::into_expr(self);
                expr.map(|value| value.map(|part| part.unary($crate::expr::Op::Neg)))
            }
        }

        impl<$($generics)* T: $crate::Logical> std::ops::Not for $operand {
            type Output = $crate::Expr<$life, T, $rank, $space>;

            fn not(self) -> Self::Output {
                let expr = $crate::Operand::<$rank, $space>::into_expr(self);
                expr.map(|value| {
                    value.binary($crate::expr::Op::Xor, $crate::expr::Value::scalar(true))
                })
            }
        }
    };

    (@arithmetic [$($generics:tt)*] $operand:ty, $life:lifetime, $rank:tt, $space:ty, $trait:ident $method:ident) => {
        impl<$($generics)* T, R> std::ops::$trait<R> for $operand
        where
            R: $crate::Operand<$life, $rank, $space>,
            T: $crate::Promote<R::Element>,
        {
            type Output = $crate::Expr<$life, T::Output, $rank, $space>;

            #[track_caller]
            fn $method(self, other: R) -> Self::Output {
                let expr = $crate::Operand::<$rank, $space>::into_expr(self);
                expr.zip(other.into_expr(), |a, b| a.binary($crate::expr::Op::$trait, b))
            }
        }
        $crate::expr::operators!(@scalars [$($generics)*] $operand, $life, $rank, $space, Number, $trait $method,
            f32, f64, i32, i64, u8, $crate::Complex<f32>, $crate::Complex<f64>);
    };

    (@same [$($generics:tt)*] $operand:ty, $life:lifetime, $rank:tt, $space:ty, $class:ident, $trait:ident $method:ident $op:ident) => {
        impl<$($generics)* T, R> std::ops::$trait<R> for $operand
        where
            R: $crate::Operand<$life, $rank, $space, Element = T>,
            T: $crate::$class,
        {
            type Output = $crate::Expr<$life, T, $rank, $space>;

            #[track_caller]
            fn $method(self, other: R) -> Self::Output {
                let expr = $crate::Operand::<$rank, $space>::into_expr(self);
                expr.zip(other.into_expr(), |a, b| a.binary($crate::expr::Op::$op, b))
            }
        }
    };

    (@scalars $generics:tt $operand:ty, $life:lifetime, $rank:tt, $space:ty, $class:ident, $trait:ident $method:ident, $($scalar:ty),*) => {
        $($crate::expr::operators!(@scalar $generics $operand, $life, $rank, $space, $class, $trait $method, $scalar);)*
    };

    (@scalar [$($generics:tt)*] $operand:ty, $life:lifetime, $rank:tt, $space:ty, $class:ident, $trait:ident $method:ident, $scalar:ty) => {
        #[doc(hidden)]
        impl<$($generics)* T: $crate::$class> std::ops::$trait<$operand> for $scalar
        where
            Self: $crate::Promote<T>,
        {
            type Output = $crate::Expr<$life, <Self as $crate::Promote<T>>::Output, $rank, $space>;

            #[track_caller]
            fn $method(self, other: $operand) -> $crate::Expr<$life, <Self as $crate::Promote<T>>::Output, $rank, $space> {
                let scalar = $crate::Operand::<$rank, $space>::into_expr(self);
                let other = $crate::Operand::<$rank, $space>::into_expr(other);
                scalar.zip(other, |a, b| a.binary($crate::expr::Op::$trait, b))
            }
        }
    };
}
pub(crate) use operators;

operators!([S: Space,] Expr<'a, T, N, S>, S);
operators!([S: Space,] &Expr<'a, T, N, S>, S);
operators!([] View<'a, T, N>, Local);
operators!([] &View<'a, T, N>, Local);
operators!([] &'a ViewMut<'_, T, N>, Local);
operators!([] &'a Tensor<T, N>, Local);

macro_rules! compound_operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        /// Extends the formula, and computes nothing. To change a tensor, call its method of this
        /// name.
        impl<'a, T, R, const N: usize, S: Space> ops::$trait<R> for Expr<'a, T, N, S>
        where
            R: Operand<'a, N, S>,
            T: Promote<R::Element, Output = T>,
        {
            #[track_caller]
            fn $method(&mut self, other: R) {
                *self = self.clone().zip(other.into_expr(), |a, b| a.binary(Op::$op, b));
            }
        }
    )*};
}
compound_operators!(AddAssign add_assign Add, SubAssign sub_assign Sub, MulAssign mul_assign Mul,
    DivAssign div_assign Div);

/// Arithmetic that consumes a tensor. It has no lifetime of its own to give the result, so each
/// kind of right operand is listed.
macro_rules! owned_arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        owned_arithmetic!($trait $method ['a,] &'a Tensor<U, N>, 'a);
        owned_arithmetic!($trait $method ['a,] View<'a, U, N>, 'a);
        owned_arithmetic!($trait $method ['a,] &View<'a, U, N>, 'a);
        owned_arithmetic!($trait $method ['a,] Expr<'a, U, N>, 'a);
        owned_arithmetic!($trait $method ['a,] &Expr<'a, U, N>, 'a);
        owned_arithmetic!($trait $method [] Tensor<U, N>, 'static);
        owned_arithmetic!($trait $method [] U, 'static);
        owned_arithmetic!(@scalar $trait $method: f32, f64, i32, i64, u8,
            crate::Complex<f32>, crate::Complex<f64>);
    )*};

    ($trait:ident $method:ident [$($generics:tt)*] $other:ty, $life:lifetime) => {
        impl<$($generics)* T: Promote<U>, U: Number, const N: usize> ops::$trait<$other> for Tensor<T, N> {
            type Output = Expr<$life, T::Output, N>;

            #[track_caller]
            fn $method(self, other: $other) -> Self::Output {
                self.into_expr().zip(other.into_expr(), |a, b| a.binary(Op::$trait, b))
            }
        }
    };

    (@scalar $trait:ident $method:ident: $($scalar:ty),*) => {$(
        #[doc(hidden)]
        impl<T: Number, const N: usize> ops::$trait<Tensor<T, N>> for $scalar
        where
            Self: Promote<T>,
        {
            type Output = Expr<'static, <Self as Promote<T>>::Output, N>;

            fn $method(self, other: Tensor<T, N>) -> <Self as ops::$trait<Tensor<T, N>>>::Output {
                self.into_expr().zip(other.into_expr(), |a, b| a.binary(Op::$trait, b))
            }
        }
    )*};
}
owned_arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl<T: Number, const N: usize> ops::Neg for Tensor<T, N> {
    type Output = Expr<'static, T, N>;

    fn neg(self) -> Self::Output {
        -self.into_expr()
    }
}

macro_rules! fold_iterators {
    ($($trait:ident $method:ident: $op:ident, $empty:literal;)*) => {$(
        /// Combines the items from left to right.
        impl<'a, T: Number, const N: usize, S: Space, R> $trait<R> for Expr<'a, T, N, S>
        where
            R: Operand<'a, N, S, Element = T>,
        {
            fn $method<I: Iterator<Item = R>>(items: I) -> Self {
                let combine = |a: Self, b: Self| a.zip(b, |a, b| a.binary(Op::$op, b));
                items.map(R::into_expr).reduce(combine).unwrap_or_else(|| {
                    Self::new(Ok(Term::scalar(Value::scalar($empty).cast::<T>())), S::default())
                })
            }
        }
    )*};
}
fold_iterators! {
    Sum sum: Add, 0;
    Product product: Mul, 1;
}
