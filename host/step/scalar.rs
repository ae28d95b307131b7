//! The numbers of a step, and formulas of them, which have no rank and fit every grid.

use std::fmt;
use std::marker::PhantomData;
use std::ops;
use std::panic::Location;

use super::handle::{StepField, StepId};
use super::words;
use crate::expr::{Sealed, SpaceHooks, Term, operators};
use crate::{AsExpr, Element, Expr, FieldExpr, OnGrid, Operand, Promote, Result, Space};

/// A number that a [`Step`](crate::Step) keeps in its device's memory: a parameter, the result of a
/// reduction, or the like. It is an operand beside any field.
#[derive(Clone, Copy)]
pub struct StepScalar<T> {
    pub(super) step: StepId,
    pub(super) word: usize,
    pub(super) element: PhantomData<T>,
}

/// A formula of a step's [scalars](StepScalar) and of plain numbers. It has every operator and
/// [function](crate::Elementwise), and is an operand beside any field.
pub type ScalarExpr<T> = Expr<'static, T, 0, InStep>;

/// The [`Space`] of a step's scalars.
#[derive(Clone, Debug, Default)]
pub struct InStep(pub(super) OnGrid);

impl Space for InStep {}

impl SpaceHooks for InStep {
    fn join(self, other: Self, at: &'static Location<'static>) -> Self {
        Self(self.0.join(other.0, at))
    }

    fn check(&self) -> Result<()> {
        self.0.check()
    }
}

impl<T: Element> ScalarExpr<T> {
    pub(super) fn of_step(step: StepId, value: impl Into<crate::expr::Value>) -> Self {
        Self::new(
            Ok(Term::scalar(value.into())),
            InStep(OnGrid::default().in_step(step)),
        )
    }

    /// The same value at every point of any grid. Operators do this by themselves, so it is for a
    /// function that mixes it with fields, as in `is_hot.splat().select(u, v)`.
    pub fn splat<const N: usize>(&self) -> FieldExpr<'static, T, N> {
        Expr::new(self.term.clone(), self.space.0.clone())
    }
}

impl<T> fmt::Debug for StepScalar<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StepScalar<{}>", std::any::type_name::<T>())
    }
}

impl<T> Sealed for StepScalar<T> {}

impl<T: Element> AsExpr<'_, 'static, T, 0, InStep> for StepScalar<T> {
    fn expr(&self) -> ScalarExpr<T> {
        ScalarExpr::of_step(self.step, words::value::<T>(self.word))
    }
}

impl<'a, T: Element> Operand<'a, 0, InStep> for StepScalar<T> {
    type Element = T;

    fn into_expr(self) -> Expr<'a, T, 0, InStep> {
        self.expr()
    }
}

operators!(for [] StepScalar<T>, 'static, 0, InStep);

/// Makes each kind of scalar an operand of fields, and puts it to the left of each kind of those.
macro_rules! beside_fields {
    ($($scalar:ty),*) => {$(
        impl<'a, T: Element, const N: usize> Operand<'a, N, OnGrid> for $scalar {
            type Element = T;

            fn into_expr(self) -> FieldExpr<'a, T, N> {
                self.expr().splat()
            }
        }

        beside_fields!(@operators $scalar, FieldExpr<'static, U, N>, &FieldExpr<'static, U, N>,
            StepField<U, N>, &StepField<U, N>);
    )*};

    (@operators $scalar:ty, $($field:ty),*) => {
        $(beside_fields!(@each $scalar, $field, Add add, Sub sub, Mul mul, Div div);)*
    };

    (@each $scalar:ty, $field:ty, $($trait:ident $method:ident),*) => {$(
        #[doc(hidden)]
        impl<T: Promote<U>, U: Element, const N: usize> ops::$trait<$field> for $scalar {
            type Output = FieldExpr<'static, T::Output, N>;

            #[track_caller]
            fn $method(self, field: $field) -> Self::Output {
                ops::$trait::$method(self.expr().splat::<N>(), field)
            }
        }
    )*};
}

beside_fields!(StepScalar<T>, ScalarExpr<T>, &ScalarExpr<T>);
