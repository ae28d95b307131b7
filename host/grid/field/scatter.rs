//! Whole fields from the host of one rank.

use ndarray::{ArrayView, Dim, Dimension};

use super::Field;
use crate::error::err;
use crate::tensor::Block;
use crate::{Element, Result, Tensor};

impl<T: Element, const N: usize> Field<T, N> {
    /// Sets the field from an array of the grid's shape, which rank `root` gives, and exchanges.
    /// What the other ranks give is ignored. Collective.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::cells(2, 0.0..1.0); 2]).build(&world, &world.device()?)?;
    /// let depths = world.is_root().then(|| ndarray::array![[11, 12], [21, 22]]);
    /// let mut field = grid.field()?;
    /// field.scatter(depths.as_ref().map(|depths| depths.view()), 0)?;
    /// assert_eq!(field.gather(0)?, depths);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// On every rank, if there is no rank `root`, or it gives no array or one of another shape. The
    /// field then keeps its values.
    #[track_caller]
    pub fn scatter(
        &mut self,
        whole: Option<ArrayView<'_, T, Dim<[usize; N]>>>,
        root: usize,
    ) -> Result<()>
    where
        Dim<[usize; N]>: Dimension,
    {
        let grid = self.grid().clone();
        let (world, shape) = (grid.world(), grid.shape());
        let cut = || match whole {
            _ if world.rank() != root => Ok(Vec::new()),
            None => Err(err!(
                InvalidArgument,
                "the root of a scatter, rank {root}, gave no array"
            )),
            Some(whole) if whole.shape() != shape => Err(err!(
                Shape,
                "cannot scatter an array of shape {:?} over a grid of shape {shape:?}",
                whole.shape()
            )),
            Some(whole) => Ok(Vec::from_iter((0..world.size()).map(|rank| {
                let block = self.lattice().part(rank);
                let part = whole.slice_each_axis(|axis| along(block, axis.axis.index()));
                part.reversed_axes()
                    .into_iter()
                    .flat_map(bytemuck::bytes_of)
                    .copied()
                    .collect()
            }))),
        };
        let bytes: Vec<u8> = world.scatter(&world.agree(cut())?, root)?;
        // SAFETY: the root made these bytes of values of `T`.
        let values = unsafe { elements::<T>(&bytes) }.collect();
        let mine = world.agree(Tensor::from_vec(grid.device(), grid.local_shape(), values))?;
        self.edit_local(|mut view| view.assign(&mine))?;
        self.exchange()
    }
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
