//! Formulas of a grid with fewer axes, as operands of the grid that has them all.

use std::panic::Location;

use super::{Caller, FieldExpr, OnGrid, Site};
use crate::error::err;
use crate::grid::{Grid, Lattice};
use crate::tensor::Remap;
use crate::{Element, Expr, Operand, Result};

impl<const N: usize> Grid<N> {
    /// Values of a grid [without](Self::without) some of these axes, repeated along those. Nothing is copied.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::periodic(8, 0.0..1.0); 2]).build(&world, &world.device()?)?;
    /// let u = grid.field_from(grid.uniform::<f64>(1))?;
    /// let zonal_mean = u.mean_axes([0])?;
    /// let eddies = &u - grid.broadcast(&zonal_mean);
    /// assert!(eddies.mean_axes([0])?.norm_max()? < 1e-15);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn broadcast<'a, T: Element, const M: usize>(
        &self,
        values: impl Operand<'a, M, OnGrid, Element = T>,
    ) -> FieldExpr<'a, T, N> {
        let (lattice, at) = (self.lattice(), Location::caller());
        let (Expr { term, space, .. }, mut axes) = (values.into_expr(), Vec::new());
        let space = space.moved(at, |site| {
            axes = axes_among(&site.lattice, lattice)?;
            Ok(widened(site, lattice, &axes, at))
        });
        let term = term.map(|term| match space.is_scalar() {
            true => term,
            false => lattice.term(
                term.value
                    .remapped(&Remap::arrange(&term.shape, axes.into_iter()).0),
            ),
        });
        Expr::new(term, space)
    }
}

/// For each axis of `wide`, that of `narrow` which it is.
fn axes_among(narrow: &Lattice, wide: &Lattice) -> Result<Vec<Option<usize>>> {
    let own = |axis| {
        narrow
            .axes()
            .find(|&own| narrow.has_axis(own, (&wide.lines, &wide.partition), axis))
    };
    let axes = Vec::from_iter(wide.axes().map(own));
    match narrow.axes().find(|&own| !axes.contains(&Some(own))) {
        None => Ok(axes),
        Some(axis) => Err(err!(
            Shape,
            "cannot broadcast from the grid of shape {:?} to that of shape {:?}, which does not have its \
             axis {axis}. Take the first from the second with `without` or `sum_axes`, even if the \
             lengths are equal",
            narrow.shape(),
            wide.shape()
        )),
    }
}

fn widened(site: &Site, lattice: &Lattice, axes: &[Option<usize>], at: Caller) -> Site {
    let mut wide = Site::new(lattice, site.reach.arranged(axes));
    wide.fields = site.fields;
    for (axis, own) in axes
        .iter()
        .enumerate()
        .filter_map(|(axis, &own)| Some((axis, own?)))
    {
        wide.move_to(axis, site.lattice.location(own));
        wide.placed[axis] = site.placed[own].or(site.is_narrowed(own).then_some(at));
        (wide.region.start[axis], wide.region.shape[axis]) =
            (site.region.start[own], site.region.shape[own]);
    }
    wide
}
