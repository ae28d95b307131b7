//! Statements that lead from one grid to another: reductions along axes, transforms and their kin.

use std::panic::Location;
use std::sync::Arc;

use super::StepBuilder;
use crate::error::err;
use crate::expr::{SpaceHooks, Value};
use crate::grid::{AxisFold, Caller, Folded, Lattice, Passage, Resampling};
use crate::spectral::Tridiagonal;
use crate::step::script::{Action, Meaning};
use crate::tensor::{Drops, Rank};
use crate::{
    AsExpr, Element, Field, FieldExpr, Grid, Inexact, Number, OnGrid, Operand, Ordered, Promote,
    Result, Transfer, Transform,
};

/// The grid of a passage's result, the passage, and its operands.
type Made<const N: usize> = Result<(Grid<N>, Arc<dyn Passage>, (Vec<Value>, Lattice))>;

macro_rules! reductions {
    ($($name:ident: $class:ident = |$values:ident, $axes:ident| $kind:ident($operand:expr);)*) => {$(
        #[doc = concat!("A [temporary](Self::temporary) that holds [`", stringify!($name), "`](crate::ReduceAxes::", stringify!($name), ") of `values`. Collective.")]
        #[track_caller]
        pub fn $name<T: $class, const N: usize, const K: usize, const M: usize>(
            &mut self,
            values: impl Operand<'static, N, OnGrid, Element = T>,
            $axes: [usize; K],
        ) -> FieldExpr<'static, T, M>
        where
            Rank<N>: Drops<K, M>,
        {
            let $values = values.into_expr();
            let at = Location::caller();
            let mut values = $operand;
            self.pass(at, |this| {
                this.claim(&mut values, at)?;
                values.space.check()?;
                let site = values.space.site()?;
                let grid = Grid::<N>::of(&site.lattice);
                let fewer = grid.without($axes)?;
                let folded = Folded::new(AxisFold::$kind, (&site.lattice, site.points()), &$axes, grid.courier())?;
                Ok((fewer, Arc::new(folded), (vec![values.term.clone()?.value], site.lattice.clone())))
            })
        }
    )*};
}

impl StepBuilder {
    reductions! {
        sum_axes: Number = |values, axes| Sum(values);
        mean_axes: Inexact = |values, axes| Mean(values);
        integral_axes: Inexact = |values, axes| Sum(values.weighted_along(&axes));
        min_axes: Ordered = |values, axes| Min(values);
        max_axes: Ordered = |values, axes| Max(values);
    }

    /// A [temporary](Self::temporary) that holds the [coefficients](Transform::forward) of `values`.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::periodic(16, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let fourier = grid.fourier::<f64>(&[0])?;
    /// let [k] = fourier.spectral().coords::<f64>();
    /// let mut b = Step::builder(&world);
    /// let u = b.field(grid.field_from(grid.uniform::<f64>(0))?);
    /// let modes = b.forward(&fourier, u);
    /// let diffused = b.inverse(&fourier, modes * (-0.1 * &k * &k).exp());
    /// b.set(u, diffused);
    /// let mut step = b.build()?;
    /// step.advance(10)?;
    /// assert!(step.field(u).max()? - step.field(u).min()? < 1e-12);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn forward<T: Inexact, U: Inexact, const N: usize>(
        &mut self,
        transform: &Transform<T, U, N>,
        values: impl Operand<'static, N, OnGrid, Element = T>,
    ) -> FieldExpr<'static, U, N> {
        self.transformed(transform, false, values.into_expr(), Location::caller())
    }

    /// A [temporary](Self::temporary) that holds the [values](Transform::inverse) with these `coefficients`.
    #[track_caller]
    pub fn inverse<T: Inexact, U: Inexact, const N: usize>(
        &mut self,
        transform: &Transform<T, U, N>,
        coefficients: impl Operand<'static, N, OnGrid, Element = U>,
    ) -> FieldExpr<'static, T, N> {
        self.transformed(
            transform,
            true,
            coefficients.into_expr(),
            Location::caller(),
        )
    }

    fn transformed<T: Inexact, U: Inexact, A: Element, B: Element, const N: usize>(
        &mut self,
        transform: &Transform<T, U, N>,
        is_inverse: bool,
        mut values: FieldExpr<'static, A, N>,
        at: Caller,
    ) -> FieldExpr<'static, B, N> {
        self.linear_pass::<A, _, _>(transform.target(!is_inverse), at, |this| {
            this.claim(&mut values, at)?;
            let (value, lattice) = transform.operand(is_inverse, values, at)?;
            Ok((
                transform.target(is_inverse).clone(),
                transform.passage(is_inverse),
                (vec![value], lattice),
            ))
        })
    }

    /// A [temporary](Self::temporary) that holds what a [transfer](Transfer::apply) makes of `values`.
    #[track_caller]
    pub fn transfer<T: Inexact, const N: usize>(
        &mut self,
        transfer: &Transfer<N>,
        values: impl Operand<'static, N, OnGrid, Element = T>,
    ) -> FieldExpr<'static, T, N> {
        self.resample(
            &transfer.resampling,
            transfer.grids.each_ref(),
            values.into_expr(),
        )
    }

    /// The same for any resampling between two grids.
    #[track_caller]
    pub(crate) fn resample<T: Inexact, const N: usize>(
        &mut self,
        resampling: &Arc<Resampling>,
        [from, to]: [&Grid<N>; 2],
        mut values: FieldExpr<'static, T, N>,
    ) -> FieldExpr<'static, T, N> {
        let at = Location::caller();
        self.linear_pass::<T, _, _>(from, at, |this| {
            this.claim(&mut values, at)?;
            let value = from.operand(values, from.lattice().whole(), "the transfer", at)?;
            Ok((
                to.clone(),
                resampling.passage(),
                (vec![value], from.lattice().clone()),
            ))
        })
    }

    /// A [temporary](Self::temporary) that holds the [solution](Grid::solve_tridiagonal) of each line of `grid`.
    #[track_caller]
    pub fn solve_tridiagonal<T: Inexact, U: Inexact + Promote<T, Output = U>, const N: usize>(
        &mut self,
        grid: &Grid<N>,
        axis: usize,
        factors: [impl Operand<'static, N, OnGrid, Element = T>; 3],
        values: impl Operand<'static, N, OnGrid, Element = U>,
    ) -> FieldExpr<'static, U, N> {
        let (at, mut factors, mut values) = (
            Location::caller(),
            factors.map(Operand::into_expr),
            values.into_expr(),
        );
        self.pass(at, |this| {
            factors
                .iter_mut()
                .try_for_each(|factor| this.claim(factor, at))?;
            this.claim(&mut values, at)?;
            let (passage, system) = Tridiagonal::new(grid, axis, factors, values, at)?;
            Ok((
                grid.clone(),
                Arc::new(passage),
                (system, grid.lattice().clone()),
            ))
        })
    }

    /// As [`pass`](Self::pass), from one operand of `A`s on `source`.
    fn linear_pass<A: Element, U: Element, const N: usize>(
        &mut self,
        source: &Grid<N>,
        at: Caller,
        make: impl FnOnce(&Self) -> Made<N>,
    ) -> FieldExpr<'static, U, N> {
        let result = self.pass(at, make);
        self.attempt(at, |this| {
            // SAFETY: a step takes only temporaries like it.
            this.note(Meaning::Operand(Box::new(unsafe {
                Field::<A, N>::unallocated(source, at)
            }?)));
            Ok(())
        });
        result
    }

    /// The temporary that a passage makes. `make` checks the operands, and gives its grid, the passage and those.
    fn pass<U: Element, const M: usize>(
        &mut self,
        at: Caller,
        make: impl FnOnce(&Self) -> Made<M>,
    ) -> FieldExpr<'static, U, M> {
        let result = self.attempt(at, |this| {
            let (grid, passage, operands) = make(this)?;
            let result = this.temporary_on::<U, M>(&grid, at)?;
            this.push(
                Action::Passage {
                    passage,
                    operands,
                    output: result.number,
                },
                at,
            );
            Ok(result.expr())
        });
        let failed = || {
            err!(
                InvalidArgument,
                "the statement at {at} has failed, as `build` tells"
            )
        };
        result.unwrap_or_else(|| FieldExpr::invalid(failed(), OnGrid::default()))
    }
}
