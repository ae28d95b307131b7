//! From values at every point to their means along one axis.

use super::FieldExpr;
use crate::error::err;
use crate::tensor::MAX_RANK;
use crate::{Elementwise, Expr, Local, Operand, Real, ReduceAxis, Result};

#[track_caller]
pub(super) fn mean_profile<T: Real, const N: usize>(
    values: FieldExpr<'_, T, N>,
    axis: usize,
) -> Result<Vec<T>> {
    let site = values.space.site()?;
    site.lattice.check_axis(axis)?;
    let (world, region) = (&site.lattice.world, site.region);
    if region.is_empty() {
        return Err(err!(
            Shape,
            "the region {:?} has no points, and so no mean",
            site.lattice.ranges(region)
        ));
    }
    // Each rank fills in the stretch that it has, and leaves the rest 0.
    let mut sums = vec![0.0; region.shape[axis]];
    let own = region.share_of(site.lattice.own());
    let mine = world.agree(sums_across(values.cast::<f64>().local(), axis))?;
    sums[own.range(axis)].copy_from_slice(&mine);
    if let Some(parts) = world.gather(&sums, 0)? {
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = parts.iter().fold(0.0, |sum, part| sum + part[index]);
        }
    }
    world.broadcast(&mut sums, 0)?;
    let count = (region.len() / region.shape[axis]) as f64;
    Ok(sums.iter().map(|sum| T::from_f64(sum / count)).collect())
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
