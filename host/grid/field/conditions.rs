//! Giving a field its boundary conditions.

use std::panic::Location;
use std::sync::Arc;

use super::Field;
use crate::error::err;
use crate::grid::wall::Wall;
use crate::grid::{Boundary, Side};
use crate::{Element, Number, Result};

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
        self.lattice().check_axis(axis)?;
        if self.lattice().is_periodic(axis) {
            return Err(err!(
                InvalidArgument,
                "axis {axis} is periodic, so it has no wall to take a boundary condition. For \
                 walls, build the grid with `Axis::cells` or `Axis::nodes`"
            ));
        }
        let wall = Wall::new(self.lattice(), axis, side, boundary, Location::caller())?;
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
