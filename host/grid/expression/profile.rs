//! From values at every point to their means along one axis.

use std::panic::Location;

use super::FieldExpr;
use crate::comm::short_type_name;
use crate::error::err;
use crate::tensor::MAX_RANK;
use crate::{Elementwise, Expr, Local, Operand, Real, ReduceAxis, Result};

#[track_caller]
pub(super) fn mean_profile<T: Real, const N: usize>(
    values: FieldExpr<'_, T, N>,
    axis: usize,
) -> Result<Vec<T>> {
    let site = values.space.site()?;
    let details = format_args!("axis {axis} and values of {}", short_type_name::<T>());
    site.meet("`mean_profile`", details, Location::caller(), &[])?;
    site.lattice.check_axis(axis)?;
    let (world, region) = (&site.lattice.world, site.points());
    if region.is_empty() {
        return Err(err!(
            Shape,
            "the region {:?} has no points, and so no mean",
            site.lattice.ranges(region)
        ));
    }
    let (len, own) = (region.shape[axis], |rank| {
        region.share_of(site.lattice.counted(rank))
    });
    let mut sums = world.allocate::<f64>(len, len.saturating_mul(size_of::<f64>()))?;
    let mine = world.agree(sums_across(values.cast::<f64>().local(), axis))?;
    // One rank adds up the stretches, in the order of the ranks, so that all get the same bits.
    for (rank, part) in world.gather(&mine, 0)?.into_iter().flatten().enumerate() {
        let stretch = sums[own(rank).range(axis)].iter_mut();
        stretch.zip(part).for_each(|(sum, term)| *sum += term);
    }
    drop(mine);
    let mut means = world.allocate::<T>(len, len * size_of::<T>())?;
    let count = (region.len() / len) as f64;
    for (mean, sum) in means.iter_mut().zip(sums) {
        *mean = T::from_f64(sum / count);
    }
    world.broadcast(&mut means, 0).map(|()| means)
}

/// The sums over all axes but `kept`.
#[track_caller]
fn sums_across<const N: usize>(values: Expr<'_, f64, N>, kept: usize) -> Result<Vec<f64>> {
    let mut sums = Expr::<f64, MAX_RANK>::new(values.term, Local);
    for axis in (0..N).filter(|&axis| axis != kept) {
        // The axes before this one are gone by now, but for the kept one.
        let fewer = sums.sum_axis(usize::from(axis > kept))?;
        sums = Expr::new(fewer.into_expr().term, Local);
    }
    sums.to_vec()
}
