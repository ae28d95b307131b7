//! The handles on a step's fields and histories.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::expr::{Term, array_type, operators};
use crate::grid::outside_its_step;
use crate::{AsExpr, Element, Expr, FieldExpr, OnGrid, Operand, Result};

/// Tells steps apart.
pub(super) type StepId = NonZeroU64;

/// A field expression without its static types.
type Untyped = (Result<Term>, OnGrid);

/// What each handle of each unfinished builder stands for. A handle cannot hold that, and be `Copy`.
static OPERANDS: Mutex<BTreeMap<(StepId, usize), Untyped>> = Mutex::new(BTreeMap::new());

/// A field that a [`Step`](crate::Step) owns.
///
/// In the step's statements it is an operand like `&field`, with the values that the field has at
/// that statement. Anywhere else it is an error: [`Step::field`](crate::Step::field) gives the field.
pub struct StepField<T, const N: usize> {
    pub(super) step: StepId,
    pub(super) number: usize,
    element: PhantomData<T>,
}

/// The values that a [`Step`](crate::Step) [records](crate::StepBuilder::record), one a step.
#[derive(Clone, Copy, Debug)]
pub struct History<T> {
    pub(super) step: StepId,
    pub(super) number: usize,
    pub(super) element: PhantomData<T>,
}

/// The samples that a [`Step`](crate::Step) [records at points](crate::StepBuilder::record_at), one row a step.
#[derive(Clone, Copy, Debug)]
pub struct Traces<T>(pub(super) History<T>);

/// A [series for each of some points](crate::StepBuilder::signals), one row a step.
#[derive(Clone, Copy, Debug)]
pub struct Signals<T> {
    pub(super) step: StepId,
    pub(super) number: usize,
    pub(super) element: PhantomData<T>,
}

impl<T, const N: usize> StepField<T, N> {
    pub(super) fn new(step: StepId, number: usize) -> Self {
        Self {
            step,
            number,
            element: PhantomData,
        }
    }
}

/// Gives out the handles of one builder, which are operands for as long as it lives.
pub(super) struct Registry(pub StepId);

impl Registry {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn add<T: Element, const N: usize>(
        &self,
        number: usize,
        operand: FieldExpr<'_, T, N>,
    ) -> StepField<T, N> {
        OPERANDS.lock().insert(
            (self.0, number),
            (operand.term, operand.space.in_step(self.0)),
        );
        StepField::new(self.0, number)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        // They are freed outside the lock, since the last handle on a grid may wait for a device.
        let own = (self.0, 0)..=(self.0, usize::MAX);
        let _freed = Vec::from_iter(OPERANDS.lock().extract_if(own, |_, _| true));
    }
}

impl<T, const N: usize> Clone for StepField<T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for StepField<T, N> {}

impl<T, const N: usize> fmt::Debug for StepField<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "StepField<{}>(f{})",
            std::any::type_name::<T>(),
            self.number
        )
    }
}

impl<T: Element, const N: usize> AsExpr<'_, 'static, T, N, OnGrid> for StepField<T, N> {
    fn expr(&self) -> FieldExpr<'static, T, N> {
        match OPERANDS.lock().get(&(self.step, self.number)) {
            Some((term, space)) => Expr::new(term.clone(), space.clone()),
            None => Expr::invalid(outside_its_step(), OnGrid::default().in_step(self.step)),
        }
    }
}

macro_rules! operands {
    ($($handle:ty),*) => {$(
        impl<'a, T: Element, const N: usize> Operand<'a, N, OnGrid> for $handle {
            type Element = T;

            fn into_expr(self) -> FieldExpr<'a, T, N> {
                self.expr()
            }
        }

        operators!(for [const N: usize,] $handle, 'static, N, OnGrid);
    )*};
}

array_type!([] StepField<T, N>);
operands!(StepField<T, N>, &StepField<T, N>);
