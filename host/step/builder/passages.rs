//! Statements that lead from one grid to another: reductions along axes, and transforms.

use std::panic::Location;
use std::sync::Arc;

use super::StepBuilder;
use crate::error::err;
use crate::expr::{SpaceHooks, Value};
use crate::grid::{AxisFold, Caller, Folded, Lattice, Passage};
use crate::step::script::Action;
use crate::tensor::{Drops, Rank};
use crate::{
    AsExpr, Element, FieldExpr, Grid, Inexact, Number, OnGrid, Operand, Ordered, Result, Transform,
};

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
            self.pass($operand, at, |values| {
                values.space.check()?;
                let site = values.space.site()?;
                let grid = Grid::<N>::of(&site.lattice);
                let (fewer, folded) = (grid.without($axes)?, Folded::new(AxisFold::$kind, &grid, site, &$axes)?);
                Ok((fewer, Arc::new(folded), (values.term.clone()?.value, site.lattice.clone())))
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
        values: FieldExpr<'static, A, N>,
        at: Caller,
    ) -> FieldExpr<'static, B, N> {
        self.pass(values, at, |values| {
            let operand = transform.operand(is_inverse, values, at)?;
            Ok((
                transform.target(is_inverse).clone(),
                transform.passage(is_inverse),
                operand,
            ))
        })
    }

    /// The temporary that a passage makes of `values`. `make` checks those, and gives its grid, the passage
    /// and its operand.
    fn pass<T: Element, U: Element, const N: usize, const M: usize>(
        &mut self,
        mut values: FieldExpr<'static, T, N>,
        at: Caller,
        make: impl FnOnce(
            FieldExpr<'static, T, N>,
        ) -> Result<(Grid<M>, Arc<dyn Passage>, (Value, Lattice))>,
    ) -> FieldExpr<'static, U, M> {
        let result = self.attempt(at, |this| {
            this.claim(&mut values, at)?;
            let (grid, passage, operand) = make(values)?;
            let result = this.temporary_on::<U, M>(&grid, at)?;
            this.push(
                Action::Passage {
                    passage,
                    operand,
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
