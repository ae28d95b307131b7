//! Whole fields to the host of one rank.

use std::panic::Location;

use ndarray::{Array, Dim, Dimension, ShapeBuilder};

use super::FieldExpr;
use crate::comm::{CopyPlan, Routes, short_type_name};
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
    let details = format_args!("root {root} and values of {}", short_type_name::<T>());
    site.meet("`gather`", details, Location::caller(), &[])?;
    world.check_root(root)?;
    let held = |rank| site.points().intersect(lattice.counted(rank));
    let wanted = |rank| site.points().or_empty(rank == root);

    let download = || {
        let mut mine = Tensor::zeros(&lattice.device, leading(&site.local().shape))?;
        mine.view_mut().assign_as_is(values.local())?;
        mine.to_device(&cpu)
    };
    let mine = world.agree(download())?;
    let mut whole = world.agree(Tensor::zeros(&cpu, leading(&wanted(world.rank()).shape)))?;
    let routes = Routes::between(world, held, wanted);
    CopyPlan::copy_on_host(world, routes, mine.view(), whole.view_mut())?;
    drop(mine);

    let mut shape = Dim::<[usize; N]>::zeros(N);
    shape.slice_mut().copy_from_slice(&whole.shape());
    let array = Array::from_shape_vec(shape.f(), world.agree(whole.to_vec())?);
    Ok((world.rank() == root).then(|| array.expect("a tensor has a value for each index")))
}
