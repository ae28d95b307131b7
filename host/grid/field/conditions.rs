//! Giving a field its boundary conditions.

use std::panic::Location;

use super::Field;
use crate::error::err;
use crate::grid::wall::Wall;
use crate::grid::{Boundary, Side};
use crate::{Element, Number, Result};

impl<T: Number, const N: usize> Field<T, N> {
    /// Sets the condition at one wall. The ghosts are out of date until the next exchange. Every
    /// rank must call it, but it sends no message. Ranks that give different kinds or constants get
    /// an error from the next exchange.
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
        self.lattice().check_axis(axis)?;
        if self.lattice().is_periodic(axis) {
            return Err(err!(
                InvalidArgument,
                "axis {axis} is periodic, so it has no wall to take a boundary condition. For \
                 walls, build the grid with `Axis::cells` or `Axis::nodes`"
            ));
        }
        let wall = Wall::new(self.lattice(), axis, side, boundary, Location::caller())?;
        self.walls.set(axis, side, wall, &mut self.storage)?;
        self.invalidate_ghosts();
        Ok(())
    }

    /// Sets the condition at one wall, and exchanges. Collective.
    ///
    /// # Errors
    ///
    /// On every rank: as for [`set_boundary`](Self::set_boundary), and if the ranks give different
    /// kinds or constants.
    #[track_caller]
    pub fn with_boundary(
        mut self,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
    ) -> Result<Self> {
        let statement = (axis, side, boundary.statement());
        self.grid()
            .world()
            .require_same("the boundary condition", &statement)?;
        let set = self.set_boundary(axis, side, boundary);
        self.grid().world().agree(set)?;
        self.exchange().map(|()| self)
    }

    /// Sets the condition at every wall, and exchanges. Periodic axes stay as they are. Collective.
    ///
    /// # Errors
    ///
    /// On every rank: as for [`set_boundary`](Self::set_boundary), and if the ranks give different
    /// kinds or constants.
    #[track_caller]
    pub fn with_boundaries(mut self, boundary: Boundary<'_, T, N>) -> Result<Self> {
        let (axes, statement) = (self.grid().axes(), boundary.statement());
        self.grid()
            .world()
            .require_same("the boundary conditions", &statement)?;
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
        if self
            .walls
            .adopt(&other.walls, &other.storage, &mut self.storage)?
        {
            self.invalidate_ghosts();
        }
        Ok(())
    }
}
