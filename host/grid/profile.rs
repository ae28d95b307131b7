//! From values at every point to their means along one axis.

use super::{FieldExpr, MAX_AXES};
use crate::error::err;
use crate::{Elementwise, Expr, Local, Real, ReduceAxis, Result};

#[track_caller]
pub(super) fn mean_profile<T: Real, const N: usize>(
    values: FieldExpr<'_, T, N>,
    axis: usize,
) -> Result<Vec<T>> {
    let site = values.space.site()?;
    site.grid.axis(axis)?;
    let (world, region) = (&site.grid.world, site.region);
    if region.is_empty() {
        return Err(err!(
            Shape,
            "the region {:?} has no points, and so no mean",
            site.grid.ranges(region)
        ));
    }
    // Each rank fills in the stretch that it has, and leaves the rest 0.
    let mut sums = vec![0.0; region.shape[axis]];
    let own = region.intersect(site.grid.own).relative_to(region.start);
    let mine = world.agree(sums_across(values.cast::<f64>().local(), axis))?;
    sums[own.start[axis]..own.end(axis)].copy_from_slice(&mine);
    if let Some(parts) = world.gather(&sums, 0)? {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = parts.iter().map(|part| part[index]).sum();
        }
    }
    world.broadcast(&mut sums, 0)?;
    let count = (region.len() / region.shape[axis]) as f64;
    Ok(sums.iter().map(|sum| T::from_f64(sum / count)).collect())
}

/// The sums over all axes but `kept`.
#[track_caller]
fn sums_across<const N: usize>(values: Expr<'_, f64, N>, kept: usize) -> Result<Vec<f64>> {
    let values = Expr::<f64, MAX_AXES>::new(values.term, Local);
    let [first, second] = match kept {
        0 => [1, 2],
        1 => [0, 2],
        _ => [0, 1],
    };
    // The earlier axis goes first, since a grid may lack the later. That one then moves down.
    values.sum_axis(first)?.sum_axis(second - 1)?.to_vec()
}
