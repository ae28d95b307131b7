//! Elliptic solves as statements of a step.

use std::panic::Location;

use super::elliptic::Elliptic;
use super::unknowns::Unknowns;
use crate::{OnGrid, Operand, Real, StepBuilder, StepField};

impl StepBuilder {
    /// [Solves](Elliptic::solve) for `u`, with the values that it and `f` have here, and its walls at this time.
    ///
    /// The step shares the solver, which still takes new coefficients and gives its
    /// [`report`](Elliptic::report). A solve that fails ends `advance` with its error.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// // The heat equation by backward Euler.
    /// let grid = Grid::builder([Axis::cells(32, 0.0..1.0); 2]).build(&world, &world.device()?)?;
    /// let u = grid.field::<f64>()?.with_boundaries(Boundary::dirichlet(1.0))?;
    /// let solver = Elliptic::builder(&u).build()?;
    /// let mut b = Step::builder(&world);
    /// let u = b.field(u);
    /// let dt = b.time_step(0.1_f64);
    /// b.set_alpha(&solver, 1.0 / dt);
    /// b.solve(&solver, u, u / dt);
    /// let mut step = b.build()?;
    /// step.advance_to(1.05)?;
    /// assert!(step.field(u).min()? > 0.9999);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn solve<T: Real, const N: usize>(
        &mut self,
        solver: &Elliptic<T, N>,
        u: StepField<T, N>,
        f: impl Operand<'static, N, OnGrid, Element = T>,
    ) {
        let (at, shared) = (Location::caller(), solver.0.clone());
        self.call(
            ("elliptic solve", at),
            Some(u),
            [f.into_expr()],
            |u, [f]| {
                let u = u.expect("it was given");
                solver.0.lock().walls_of(u, at)?;
                Unknowns::of(u)
                    .right_hand_side(f, at)
                    .map(|_| [u.grid().clone()])
            },
            move |u, [f]| {
                shared
                    .lock()
                    .solve(u.expect("it was given"), f, at)
                    .map(drop)
            },
        );
    }

    /// Gives a solver the β that these operands have here, as [`Elliptic::set_coefficients`] does.
    #[track_caller]
    pub fn set_coefficients<T: Real, const N: usize>(
        &mut self,
        solver: &Elliptic<T, N>,
        beta: [impl Operand<'static, N, OnGrid, Element = T>; N],
    ) {
        let (at, shared, grids) = (
            Location::caller(),
            solver.0.clone(),
            solver.0.lock().grid.staggered(),
        );
        self.call(
            ("new β of a solver", at),
            None,
            beta.map(Operand::into_expr),
            |_, beta| {
                let mut pairs = grids.iter().zip(beta);
                pairs.try_for_each(|(grid, beta)| {
                    grid.operand(beta, grid.lattice().whole(), "β", at)
                        .map(drop)
                })?;
                Ok(grids)
            },
            move |_, beta| shared.lock().set_coefficients(beta, at),
        );
    }

    /// Gives a solver the α that this operand has here. A formula of the step's scalars counts as a number.
    #[track_caller]
    pub fn set_alpha<T: Real, const N: usize>(
        &mut self,
        solver: &Elliptic<T, N>,
        alpha: impl Operand<'static, N, OnGrid, Element = T>,
    ) {
        let (at, shared, grid) = (
            Location::caller(),
            solver.0.clone(),
            solver.0.lock().grid.clone(),
        );
        self.call(
            ("new α of a solver", at),
            None,
            [alpha.into_expr()],
            |_, [alpha]| {
                grid.operand(alpha, grid.lattice().whole(), "α", at)
                    .map(|_| [grid])
            },
            move |_, [alpha]| shared.lock().set_alpha(alpha, at),
        );
    }
}
