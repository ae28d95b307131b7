//! Whole fields to and from the host of one rank.

use ndarray::{Array, Dim, Dimension, ShapeBuilder};

use super::FieldExpr;
use crate::tensor::Block;
use crate::{Element, Result};

pub(super) fn gather<T: Element, const N: usize>(
    values: FieldExpr<'_, T, N>,
    root: usize,
) -> Result<Option<Array<T, Dim<[usize; N]>>>>
where
    Dim<[usize; N]>: Dimension,
{
    let site = values.space.site()?;
    let world = &site.lattice.world;
    let mine = world.agree(
        values
            .local()
            .to_tensor()
            .and_then(|tensor| tensor.to_vec()),
    )?;
    let block = site.region.share_of(site.lattice.own());
    let blocks = world.gather(&[block.start, block.shape], root)?;
    let parts = world.gather(bytemuck::cast_slice::<T, u8>(&mine), root)?;
    drop(mine);
    Ok(blocks.zip(parts).map(|(blocks, parts)| {
        let mut shape = Dim::<[usize; N]>::zeros(N);
        shape.slice_mut().copy_from_slice(&site.region.shape[..N]);
        let mut whole = Array::default(shape.f());
        for (block, bytes) in blocks.iter().zip(parts) {
            let block = Block {
                start: block[0],
                shape: block[1],
            };
            let part = whole.slice_each_axis_mut(|axis| along(block, axis.axis.index()));
            // SAFETY: the other rank made these bytes of values of `T`.
            let values = unsafe { elements(&bytes) };
            part.reversed_axes()
                .iter_mut()
                .zip(values)
                .for_each(|(slot, value)| *slot = value);
        }
        whole
    }))
}

fn along(block: Block, axis: usize) -> ndarray::Slice {
    (block.start[axis]..block.end(axis)).into()
}

/// # Safety
///
/// `bytes` must be those of a slice of `T`. They need not be aligned.
unsafe fn elements<T: Element>(bytes: &[u8]) -> impl Iterator<Item = T> {
    // SAFETY: each chunk holds one value of `T`, by the caller's promise.
    bytes
        .chunks_exact(size_of::<T>())
        .map(|chunk| unsafe { chunk.as_ptr().cast::<T>().read_unaligned() })
}
