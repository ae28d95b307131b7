//! Giving a field its boundary conditions.

use std::panic::Location;
use std::sync::Arc;

use super::Field;
use crate::error::err;
use crate::expr::Node;
use crate::grid::wall::{Border, Constraint, InlineLayer, Use, Wall};
use crate::grid::{Boundary, Caller, Side};
use crate::{Element, Numeric, Result};

impl<T: Numeric, const N: usize> Field<T, N> {
    /// Sets the condition at one wall. The ghosts are out of date until the next exchange. Every
    /// rank must call it, but it sends no message. Ranks that give different kinds or constants get
    /// an error from the next exchange.
    ///
    /// # Errors
    ///
    /// If the axis is periodic or absent, the field covers only a box, the condition reads further
    /// inside than the ghosts allow, or its values are of another grid or location, have a region,
    /// read stale ghosts, or are shifted along the wall. The old condition then stays.
    #[track_caller]
    pub fn set_boundary(
        &mut self,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
    ) -> Result<()> {
        let wall = Wall::new(
            self.border(axis, side)?,
            boundary,
            Use::Always,
            Location::caller(),
        )?;
        (self.walls).set(self.grid.lattice(), (axis, side), wall, &mut self.storage)?;
        self.invalidate_ghosts();
        Ok(())
    }

    /// Applies a condition once to a [manual](Boundary::manual) wall, and exchanges. The ghosts keep
    /// those values until they are written again. Collective.
    ///
    /// It is for ghosts that depend on other fields as these are now. Unlike the values of a lasting
    /// condition, these may hold derivatives along the wall.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let axes = [Axis::periodic(8, 0.0..1.0), Axis::cells(8, 0.0..1.0)];
    /// let grid = Grid::builder(axes).build(&world, &world.device()?)?;
    /// let (along, normal) = (grid.at([Face, Centre]), grid.at([Centre, Face]));
    /// let vz = normal.field_from(normal.uniform::<f64>(1))?;
    /// let mut vx = along.field()?.with_boundaries(Boundary::manual())?;
    /// // No shear at a free surface.
    /// let dvz_dx = vz.d_staggered(0, Accuracy::Second);
    /// vx.assign_wall(1, Side::High, Boundary::neumann(-&dvz_dx))?;
    /// let shear = vx.d_staggered(1, Accuracy::Second) + dvz_dx;
    /// assert!(shear.within(s![.., -1..]).norm_max()? < 1e-14);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the wall is not manual, and as for [`set_boundary`](Self::set_boundary) and
    /// [`exchange`](Self::exchange).
    #[track_caller]
    pub fn assign_wall(
        &mut self,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
    ) -> Result<()> {
        let at = Location::caller();
        let wall = self.passing_wall(axis, side, boundary, at)?;
        if self.stale_since.is_some() {
            self.exchange()?;
        }
        self.invalidate_ghosts();
        let (lattice, time) = (self.grid.lattice(), self.walls.now());
        (self.walls).apply_once(lattice, (axis, side), &wall, &mut self.storage, &time, at)?;
        self.exchange()
    }

    /// What [`assign_wall`](Self::assign_wall) does between its exchanges, at `time`.
    pub(crate) fn paint_wall(
        &mut self,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
        time: &Node,
        at: Caller,
    ) -> Result<()> {
        let wall = self.passing_wall(axis, side, boundary, at)?;
        (self.walls).apply_once(
            self.grid.lattice(),
            (axis, side),
            &wall,
            &mut self.storage,
            time,
            at,
        )
    }

    /// What [`paint_wall`](Self::paint_wall) stores in each layer, as a formula of the outermost points.
    pub(crate) fn trace_wall(
        &self,
        (axis, side): (usize, Side),
        boundary: Boundary<'_, T, N>,
        time: &Node,
        at: Caller,
    ) -> Result<Vec<InlineLayer>> {
        let wall = Wall::new(self.border(axis, side)?, boundary, Use::Traced, at)?;
        Ok(wall.traced(
            self.lattice(),
            (axis, side),
            (&Vec::from_iter(self.value().parts()), time),
        ))
    }

    /// A condition that is to be applied once to a manual wall.
    fn passing_wall(
        &self,
        axis: usize,
        side: Side,
        boundary: Boundary<'_, T, N>,
        at: Caller,
    ) -> Result<Wall> {
        let border = self.border(axis, side)?;
        if !self.walls.is_manual(axis, side) {
            return Err(err!(
                InvalidArgument,
                "the wall at Side::{side:?} of axis {axis} is assigned at {at}, but only a manual one \
                 keeps such values. Give it `Boundary::manual()` first"
            ));
        }
        Wall::new(border, boundary, Use::Once, at)
    }

    fn border(&self, axis: usize, side: Side) -> Result<Border<'_>> {
        let (lattice, origin) = (self.lattice(), self.origin);
        lattice.check_axis(axis)?;
        if lattice.is_periodic(axis) {
            return Err(err!(
                InvalidArgument,
                "axis {axis} is periodic, so it has no wall to take a boundary condition. For \
                 walls, build the grid with `Axis::cells` or `Axis::nodes`"
            ));
        }
        if self.patch.is_some() {
            return Err(err!(
                InvalidArgument,
                "the field made at {origin} covers only a box, and takes no boundary condition: \
                 beyond a wall it has the value that it has outside the box"
            ));
        }
        Ok(Border {
            lattice,
            origin,
            axis,
            side,
        })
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
    /// The time of its walls, at first 0.
    pub fn time(&self) -> f64 {
        self.walls.time
    }

    /// Sets what [`Grid::time`](crate::Grid::time) is in its boundary conditions. If one of them
    /// holds that, the ghosts are out of date until the next exchange. [`Rk3`](crate::Rk3) calls it
    /// for each stage. Every rank must give the same time.
    #[track_caller]
    pub fn set_time(&mut self, time: f64) {
        if self.walls.time != time && self.walls.depend_on_time() {
            self.invalidate_ghosts();
        }
        self.walls.time = time;
    }

    /// Becomes fit to take turns with `other`, a field of the same grid: it takes its location, its
    /// box, its conditions, and the ghosts beyond its manual walls. Collective.
    #[track_caller]
    pub(crate) fn imitate(&mut self, other: &Self) -> Result<()> {
        if self.patch.as_ref().map(Arc::as_ptr) != other.patch.as_ref().map(Arc::as_ptr) {
            *self = other.blank_copy()?;
        }
        self.grid.clone_from(&other.grid);
        if (self.walls).adopt(
            other.lattice(),
            &other.walls,
            &other.storage,
            &mut self.storage,
        )? {
            self.invalidate_ghosts();
        }
        self.origin = other.origin;
        Ok(())
    }

    pub(crate) fn constraint(&self, axis: usize, side: Side) -> Constraint {
        self.walls.constraint(axis, side)
    }

    /// Whether a condition prescribes anything but the constant 0.
    pub(crate) fn has_wall_values(&self) -> bool {
        !self.walls.homogeneous().are(&self.walls)
    }

    /// Takes the conditions that a correction to `other` has. None of those is manual.
    pub(crate) fn take_homogeneous_walls(&mut self, other: &Self) {
        self.walls = other.walls.homogeneous();
        self.invalidate_ghosts();
    }
}
