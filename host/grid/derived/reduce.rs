//! Reductions along axes, as users call them.

use std::panic::Location;

use super::{AxisFold, Folded, Passage};
use crate::expr::SpaceHooks;
use crate::grid::expression::volumes_along;
use crate::grid::{Field, FieldExpr, Grid, OnGrid};
use crate::tensor::{Drops, Rank};
use crate::{AsExpr, Element, Inexact, Number, Ordered, Result};

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident: $class:ident = |$values:ident, $axes:ident| $kind:ident($operand:expr);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name<const K: usize, const M: usize>(&'s self, $axes: [usize; K]) -> Result<Field<T, M>>
        where
            T: $class,
            Rank<N>: Drops<K, M>,
        {
            let $values = self.expr();
            reduce(AxisFold::$kind, $operand, $axes)
        }
    )*};
}

/// Reductions of a field or a formula along some axes. Each gives a field of the grid
/// [without](Grid::without) those, on the device and with its ghosts exchanged. Collective.
///
/// All have the same bits on any device and any number of ranks. A sum of floats reads its operand twice
/// for that. It errs by about a unit in its last place, and 2⁻⁶⁴ of its largest term.
///
/// A [region](crate::FieldOps::within) may narrow the axes that are reduced.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let world = World::init()?;
/// let axes = [Axis::periodic(8, 0.0..1.0), Axis::cells(16, -4.0..4.0)];
/// let grid = Grid::builder(axes).build(&world, &world.device()?)?;
/// let ([_, v], f) = (grid.coords::<f64>(), grid.field_from(0.5)?);
/// let (density, current) = (f.integral_axes([1])?, (v * &f).integral_axes([1])?);
/// assert_eq!((density.min()?, current.norm_max()?), (4.0, 0.0));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
///
/// # Errors
///
/// On every rank, if an axis is absent or named twice, the region is empty or narrows another axis, the
/// values cannot be evaluated, a rank is out of memory, or the ranks are in different calls.
pub trait ReduceAxes<'s, 'a, T: Element, const N: usize>: AsExpr<'s, 'a, T, N, OnGrid> {
    reductions! {
        /// The sum. Integers wrap.
        #[doc(alias = "sum_axes_reproducible")]
        sum_axes: Number = |values, axes| Sum(values);
        /// The sum over the number of points, whatever their widths.
        mean_axes: Inexact = |values, axes| Mean(values);
        /// The sum of each value times the lengths round its point, as in [`integral`](crate::FieldOps::integral).
        integral_axes: Inexact = |values, axes| Sum(values.weighted_along(&axes));
        /// The smallest value, or NaN if there is one.
        min_axes: Ordered = |values, axes| Min(values);
        /// The largest value, or NaN if there is one.
        max_axes: Ordered = |values, axes| Max(values);
    }
}

impl<'s, 'a, T: Element, const N: usize, A: AsExpr<'s, 'a, T, N, OnGrid>> ReduceAxes<'s, 'a, T, N>
    for A
{
}

impl<T: Inexact, const N: usize> FieldExpr<'_, T, N> {
    /// What an integral along `axes` adds up. The reduction refuses those that are absent.
    pub(crate) fn weighted_along(self, axes: &[usize]) -> Self {
        let (space, axes) = (
            self.space.clone(),
            (0..N).filter(|axis| axes.contains(axis)),
        );
        volumes_along(self, axes).unwrap_or_else(|error| Self::invalid(error, space))
    }
}

#[track_caller]
fn reduce<T: Element, const N: usize, const K: usize, const M: usize>(
    kind: AxisFold,
    values: FieldExpr<'_, T, N>,
    axes: [usize; K],
) -> Result<Field<T, M>>
where
    Rank<N>: Drops<K, M>,
{
    values.space.check()?;
    let site = values.space.site()?;
    let grid = Grid::<N>::of(&site.lattice);
    let mut field = grid.without(axes)?.field()?;
    let passage = Folded::new(kind, (&site.lattice, site.points()), &axes, grid.courier())?;
    site.meet(
        "the reduction",
        format_args!("{}", passage.name()),
        Location::caller(),
        &[],
    )?;
    // SAFETY: the passage is new, and is for these.
    unsafe { field.receive(&passage, &[values.term.clone()?.value]) }?;
    Ok(field)
}
