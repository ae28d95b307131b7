//! Whole fields to the host of one rank.

use ndarray::{Array, Dim, Dimension, ShapeBuilder};

use super::FieldExpr;
use crate::comm::{CopyPlan, Routes};
use crate::tensor::leading;
use crate::{Device, Element, Result, Tensor};

#[track_caller]
pub(super) fn gather<T: Element, const N: usize>(
    values: FieldExpr<'_, T, N>,
    root: usize,
) -> Result<Option<Array<T, Dim<[usize; N]>>>>
where
    Dim<[usize; N]>: Dimension,
{
    let (site, cpu) = (values.space.site()?, Device::cpu());
    let (lattice, world) = (&site.lattice, &site.lattice.world);
    world.check_root::<T>(root)?;
    let held = |rank| site.region.intersect(lattice.part(rank));
    let wanted = |rank| site.region.or_empty(rank == root);

    let mine = values.local().to_tensor();
    let mine = world.agree(mine.and_then(|mine| mine.to_device(&cpu)))?;
    let mut whole = world.agree(Tensor::zeros(&cpu, leading(&wanted(world.rank()).shape)))?;
    let routes = Routes::between(world, held, wanted);
    CopyPlan::copy_on_host(world, routes, mine.view(), whole.view_mut())?;
    drop(mine);

    let mut shape = Dim::<[usize; N]>::zeros(N);
    shape.slice_mut().copy_from_slice(&whole.shape());
    let array = Array::from_shape_vec(shape.f(), world.agree(whole.to_vec())?);
    Ok((world.rank() == root).then(|| array.expect("a tensor has a value for each index")))
}
