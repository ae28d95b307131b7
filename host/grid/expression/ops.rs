//! Shifts, averages and regions, and the ways from a field expression to plain arrays.

use std::panic;

use ndarray::{Array, Dim, Dimension};

use super::{FieldExpr, Mean, OnGrid, averages, gather, profile};
use crate::error::err;
use crate::grid::lattice::{Location, MAX_GHOSTS};
use crate::{AsExpr, Element, Inexact, Real, Result, Slice};

/// What fields and [field expressions](FieldExpr) have in place of slicing.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let grid = Grid::builder([Axis::nodes(5, 0.0..4.0)]).build(&world, &world.device()?)?;
/// let u = grid.field_from(grid.profile(0, &[0, 1, 4, 9, 16])?)?;
/// let steps = (u.shift(0, 1) - &u).within(s![..-1]);
/// if let Some(steps) = steps.gather(0)? {
///     assert_eq!(steps.to_vec(), [1, 3, 5, 7]);
/// }
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub trait FieldOps<'s, 'a, T: Element, const N: usize>: AsExpr<'s, 'a, T, N, OnGrid> {
    /// The value `by` points further along `axis`: `u.shift(0, 1)` is `u[i + 1]`. It wraps round a
    /// periodic axis, and reads the [boundary condition](crate::Boundary) past a wall. All the
    /// shifts of an operand together may reach as far as the grid's ghosts.
    #[track_caller]
    fn shift(&'s self, axis: usize, by: isize) -> FieldExpr<'a, T, N> {
        let (mut values, at) = (self.expr(), panic::Location::caller());
        if by.unsigned_abs() <= MAX_GHOSTS || values.space.is_scalar() {
            return values.stepped(axis, by.saturating_mul(2), at);
        }
        let error = err!(
            Limit,
            "a shift by {by} points reaches past the most ghost layers that a grid can have, \
             {MAX_GHOSTS}"
        );
        values.space.note(Err(error), at);
        values
    }

    /// The values at another location: the mean of the two neighbours, along each axis on which it
    /// differs from theirs.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::nodes(5, 0.0..4.0)]).build(&world, &world.device()?)?;
    /// let u = grid.field_from(grid.profile(0, &[1.0, 3.0, 6.0, 2.0, 0.0])?)?;
    /// assert_eq!(u.to([Centre]).mean_profile(0)?, [2.0, 4.5, 4.0, 1.0]);
    /// assert_eq!(u.to_by(Mean::Harmonic, [Centre]).mean_profile(0)?, [1.5, 4.0, 3.0, 0.0]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    fn to(&'s self, location: [Location; N]) -> FieldExpr<'a, T, N>
    where
        T: Inexact,
    {
        self.to_by(Mean::Arithmetic, location)
    }

    /// As [`to`](Self::to), by another [`Mean`].
    #[track_caller]
    fn to_by(&'s self, mean: Mean, location: [Location; N]) -> FieldExpr<'a, T, N>
    where
        T: Inexact,
    {
        averages::average(self.expr(), mean, location)
    }

    /// Limits the evaluation to a box of global indices. Assigning the result writes that box and
    /// keeps the rest, and reducing it counts that box alone.
    ///
    /// Call it last, on the whole formula: operands with different regions do not combine.
    #[track_caller]
    fn within(&'s self, region: [Slice; N]) -> FieldExpr<'a, T, N> {
        let (mut values, at) = (self.expr(), panic::Location::caller());
        values.space.change(at, |site| {
            site.region = site.region.intersect(site.lattice.region(&region)?);
            for axis in 0..N {
                site.placed[axis] = site.placed[axis].or(site.is_narrowed(axis).then_some(at));
            }
            Ok(())
        });
        values
    }

    /// The sum of each value times the volume round its point, which ends at a wall. It is of second
    /// order, and [reproducible](crate::Reduce::sum_reproducible). Collective.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::nodes(9, 0.0..2.0); 2]).build(&world, &world.device()?)?;
    /// let [x, y] = grid.coords::<f64>();
    /// assert_eq!((x * y).integral()?, 4.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for a [reduction](crate::Reduce).
    #[track_caller]
    fn integral(&'s self) -> Result<T>
    where
        T: Inexact,
    {
        averages::integral(self.expr())
    }

    /// For each index along `axis`, the mean over all other axes, on every rank. With a
    /// [region](Self::within), it covers that box alone. [`Grid::profile`](crate::Grid::profile)
    /// leads back to the grid. Collective.
    ///
    /// As with a sum, the last bits may depend on the device and the number of ranks.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::nodes(3, 0.0..2.0); 2]).build(&world, &world.device()?)?;
    /// let [x, y] = grid.coords::<f64>();
    /// assert_eq!((x + 10.0 * y).mean_profile(1)?, [1.0, 11.0, 21.0]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// On every rank, if there is no such axis, the region is empty, the values cannot be evaluated,
    /// a rank has no room for the means, or the ranks are in different calls.
    #[track_caller]
    fn mean_profile(&'s self, axis: usize) -> Result<Vec<T>>
    where
        T: Real,
    {
        profile::mean_profile(self.expr(), axis)
    }

    /// The values on the host of rank `root`, and `None` on the others. Collective.
    ///
    /// The root needs room for all of them, twice over. With [`within`](Self::within) it gathers
    /// only that box, such as a plane to draw.
    ///
    /// # Errors
    ///
    /// On every rank, if there is no rank `root`, the values cannot be evaluated, or the ranks are in
    /// different calls.
    #[track_caller]
    fn gather(&'s self, root: usize) -> Result<Option<Array<T, Dim<[usize; N]>>>>
    where
        Dim<[usize; N]>: Dimension,
    {
        gather::gather(self.expr(), root)
    }
}

impl<'s, 'a, T: Element, const N: usize, A> FieldOps<'s, 'a, T, N> for A where
    A: AsExpr<'s, 'a, T, N, OnGrid>
{
}
