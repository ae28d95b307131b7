//! Boundary conditions, as users state them.

use std::panic::Location;
use std::sync::Arc;

use super::wall::Wall;
use super::{Field, FieldExpr, OnGrid, Side};
use crate::error::err;
use crate::{Element, Inexact, Number, Operand, Result};

/// What a field does at a wall. Every exchange applies it.
///
/// Each ghost is found from its mirror image in the wall, `m`. A periodic axis has no walls and
/// takes no condition.
///
/// The values of [`dirichlet`](Self::dirichlet) and [`neumann`](Self::neumann) are a constant or
/// an expression, which is evaluated once, when the condition is set. Coordinates in it have their
/// value on the wall, and fields and profiles that of the nearest point. For values that change in
/// time, set the condition again in each step.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let grid = Grid::builder([Axis::cells(8, 0.0..1.0); 2]).build(&world, &world.device()?)?;
/// let [x, y] = grid.coords::<f64>();
/// let u = grid
///     .field_from(&x * &y)?
///     .with_boundaries(Boundary::antisymmetric())?
///     .with_boundary(0, Side::High, Boundary::dirichlet(&y))?
///     .with_boundary(1, Side::High, Boundary::neumann(&x))?;
/// assert_eq!(u.laplacian(Accuracy::Second).abs().max()?, 0.0);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a condition does nothing until a field is given it"]
pub struct Boundary<'a, T, const N: usize>(pub(super) Rule<'a, T, N>);

#[derive(Clone, Debug)]
pub(super) enum Rule<'a, T, const N: usize> {
    Manual,
    Symmetric,
    Antisymmetric,
    Dirichlet(FieldExpr<'a, T, N>),
    Neumann(FieldExpr<'a, T, N>),
}

impl<'a, T: Number, const N: usize> Boundary<'a, T, N> {
    /// The field is even about the wall: a ghost is `m`. Nothing diffuses through such a wall.
    pub fn symmetric() -> Self {
        Self(Rule::Symmetric)
    }

    /// The field is odd about the wall: a ghost is `−m`, and a point on the wall is set to 0.
    pub fn antisymmetric() -> Self {
        Self(Rule::Antisymmetric)
    }

    /// The field is `value` on the wall: a ghost is `2 value − m`, and a point on the wall is set
    /// to `value`. It is accurate to second order.
    pub fn dirichlet(value: impl Operand<'a, N, OnGrid, Element = T>) -> Self {
        Self(Rule::Dirichlet(value.into_expr()))
    }

    /// The derivative along the *outward* normal is `slope` on the wall: a ghost is `m` plus
    /// `slope` times its distance from its image. It is accurate to second order.
    pub fn neumann(slope: impl Operand<'a, N, OnGrid, Element = T>) -> Self
    where
        T: Inexact,
    {
        Self(Rule::Neumann(slope.into_expr()))
    }

    /// The ghosts keep what [`Field::edit_local_with_ghosts`] writes there, and stencils trust
    /// them.
    pub fn manual() -> Self {
        Self(Rule::Manual)
    }
}

impl<T: Number, const N: usize> Field<T, N> {
    /// Sets the condition at one wall. The ghosts are out of date until the next exchange. Every
    /// rank must call it, but it sends no message.
    ///
    /// # Errors
    ///
    /// If the axis is periodic or absent, or if the condition's values are of another grid, have a
    /// region, read stale ghosts, or are shifted along the wall. The old condition then stays.
    #[track_caller]
    pub fn set_boundary(
        &mut self,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
    ) -> Result<()> {
        if self.grid().geometry().axis(axis)?.is_periodic() {
            return Err(err!(
                InvalidArgument,
                "axis {axis} is periodic, so it has no wall to take a boundary condition. For \
                 walls, build the grid with `Axis::cells` or `Axis::nodes`"
            ));
        }
        let wall = Wall::new(self.grid(), axis, side, boundary.0, Location::caller())?;
        self.walls[axis][side as usize] = Some(Arc::new(wall));
        self.invalidate_ghosts();
        Ok(())
    }

    /// Sets the condition at one wall, and exchanges. Collective.
    ///
    /// # Errors
    ///
    /// As for [`set_boundary`](Self::set_boundary), on every rank.
    #[track_caller]
    pub fn with_boundary(
        mut self,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
    ) -> Result<Self> {
        let set = self.set_boundary(axis, side, boundary);
        self.grid().world().agree(set)?;
        self.exchange().map(|()| self)
    }

    /// Sets the condition at every wall, and exchanges. Periodic axes stay as they are. Collective.
    ///
    /// # Errors
    ///
    /// As for [`set_boundary`](Self::set_boundary), on every rank.
    #[track_caller]
    pub fn with_boundaries(mut self, boundary: Boundary<'_, T, N>) -> Result<Self> {
        let axes = self.grid().axes();
        for axis in (0..N).filter(|&axis| !axes[axis].is_periodic()) {
            for side in Side::BOTH {
                let set = self.set_boundary(axis, side, boundary.clone());
                self.grid().world().agree(set)?;
            }
        }
        self.exchange().map(|()| self)
    }
}

impl<T: Element, const N: usize> Field<T, N> {
    /// Takes the conditions of a field on the same grid, and the ghosts beyond its manual walls.
    #[track_caller]
    pub(crate) fn copy_boundaries_from(&mut self, other: &Self) -> Result<()> {
        let identity = |field: &Self| {
            field
                .walls
                .each_ref()
                .map(|walls| walls.each_ref().map(|wall| wall.as_ref().map(Arc::as_ptr)))
        };
        if identity(self) != identity(other) {
            self.walls = other.walls.clone();
            self.invalidate_ghosts();
        }
        for wall in other.walls.as_flattened().iter().flatten() {
            wall.copy_manual(other.storage.view(), self.storage.view_mut())?;
        }
        Ok(())
    }
}
