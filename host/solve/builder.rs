//! Stating an elliptic problem.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;

use super::convergence::{Limits, limits};
use super::elliptic::{Elliptic, SolveMethod, Solver};
use crate::error::err;
use crate::{Field, FieldExpr, OnGrid, Operand, Real, Result};

/// The problem of an [`Elliptic`] solver. As it starts, that is Poisson's: −∇²u = f.
///
/// ```
/// # use ferrogrid::prelude::*;
/// # let world = World::init()?;
/// let grid = Grid::builder([Axis::cells(24, 0.0..1.0); 2]).build(&world, &world.device()?)?;
/// let mut u = grid.field::<f64>()?.with_boundaries(Boundary::dirichlet(0.0))?;
/// let conductivity = grid.staggered().map(|faces| faces.coords::<f64>()[1].less(0.5).select(100.0, 1.0));
/// let mut solver = Elliptic::builder(&u).alpha(2.0).coefficients(conductivity).tolerance(1e-10).build()?;
/// assert_eq!(solver.method(), SolveMethod::Multigrid);
/// assert!(solver.solve(&mut u, 1.0)?.iterations < 20);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[must_use = "nothing happens before `build`"]
pub struct EllipticBuilder<'a, T: Real, const N: usize> {
    field: &'a Field<T, N>,
    alpha: Option<FieldExpr<'a, T, N>>,
    beta: Option<[FieldExpr<'a, T, N>; N]>,
    limits: Limits,
    method: Option<SolveMethod>,
}

impl<T: Real, const N: usize> Elliptic<T, N> {
    /// Starts a solver for fields with the grid and the location of `field`, and with walls like its own.
    pub fn builder(field: &Field<T, N>) -> EllipticBuilder<'_, T, N> {
        EllipticBuilder {
            field,
            alpha: None,
            beta: None,
            limits: Limits::new::<T>(1000),
            method: None,
        }
    }
}

impl<'a, T: Real, const N: usize> EllipticBuilder<'a, T, N> {
    /// α: a number, or values at the field's points. None may be negative.
    pub fn alpha(self, alpha: impl Operand<'a, N, OnGrid, Element = T>) -> Self {
        Self {
            alpha: Some(alpha.into_expr()),
            ..self
        }
    }

    /// β for each axis: a number, or values between the field's points along that axis, where
    /// [`Grid::staggered`](crate::Grid::staggered) lies. None may be negative, and 0 closes a face.
    pub fn coefficients(self, beta: [impl Operand<'a, N, OnGrid, Element = T>; N]) -> Self {
        Self {
            beta: Some(beta.map(Operand::into_expr)),
            ..self
        }
    }

    /// Takes this method. By default it is the direct one wherever that applies.
    pub fn method(self, method: SolveMethod) -> Self {
        Self {
            method: Some(method),
            ..self
        }
    }

    limits!("1,000");

    /// Copies the coefficients, and prepares the method. Collective.
    ///
    /// # Errors
    ///
    /// On every rank: if the grid has more than 3 axes, a spectral one or one with no ghosts, if a wall has no
    /// condition or one that is manual, a rule, an outflow or of higher order, if the method or a tolerance does
    /// not fit, if memory runs out, and as for [`set_coefficients`](Elliptic::set_coefficients).
    #[track_caller]
    pub fn build(self) -> Result<Elliptic<T, N>> {
        let (grid, at) = (self.field.grid(), Location::caller());
        let given = (self.alpha.is_some(), self.beta.is_some());
        grid.world()
            .require_same("the solver", &(self.limits, self.method, given))?;
        self.limits.check(at)?;
        if N > 3 || grid.ghosts().contains(&0) {
            return Err(err!(
                Unsupported,
                "the solver at {at} needs a grid of 1 to 3 axes with ghosts along each, and so none spectral, but \
                 this one has the ghosts {:?}",
                grid.ghosts()
            ));
        }
        let mut solver = Solver::new(grid, self.limits, self.method);
        self.alpha
            .map(|alpha| solver.set_alpha(alpha, at))
            .transpose()?;
        self.beta
            .map(|beta| solver.set_coefficients(beta, at))
            .transpose()?;
        solver.prepare(self.field, at)?;
        Ok(Elliptic(Arc::new(Mutex::new(solver))))
    }
}

impl<T: Real, const N: usize> fmt::Debug for EllipticBuilder<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EllipticBuilder")
            .field("field", &self.field)
            .finish_non_exhaustive()
    }
}
