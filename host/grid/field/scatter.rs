//! Whole fields from the host of one rank.

use std::sync::Arc;

use ndarray::{ArrayView, Dim, Dimension};

use super::Field;
use crate::comm::{Call, CopyPlan, Routes, short_type_name};
use crate::device::Buffer;
use crate::error::err;
use crate::tensor::{Layout, leading, reach};
use crate::{Device, Element, MemoryKind, Result, Tensor, View};

impl<T: Element, const N: usize> Field<T, N> {
    /// Sets the field from an array of its shape, which rank `root` gives, and exchanges.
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
        let (lattice, cpu) = (self.lattice().clone(), Device::cpu());
        let (world, points) = (&lattice.world, self.points());
        let shape = &points.shape[..N];
        let arguments = format_args!(
            "root {root} and the grid's field {} of {}",
            self.number,
            short_type_name::<T>()
        );
        world.meet::<u8>(Call::new("`scatter`").with(arguments), &[])?;
        world.check_root(root)?;
        let whole = world.agree(match &whole {
            _ if world.rank() != root => Ok(None),
            None => Err(err!(
                InvalidArgument,
                "the root of a scatter, rank {root}, gave no array"
            )),
            Some(whole) if whole.shape() != shape => Err(err!(
                Shape,
                "cannot scatter an array of shape {:?} over a grid of shape {shape:?}",
                whole.shape()
            )),
            Some(whole) => Ok((!whole.is_empty()).then(|| memory_of(whole))),
        })?;

        let mut mine = world.agree(Tensor::zeros(&cpu, leading(&self.local_points().shape)))?;
        let nothing = Tensor::zeros(&cpu, [0; N])?;
        let from = whole.as_ref().map_or(nothing.view(), |(buffer, layout)| {
            // SAFETY: the layout is that of the caller's array, which is borrowed and only read.
            unsafe { View::from_parts(buffer, *layout) }
        });
        let held = |rank| points.or_empty(rank == root);
        let routes = Routes::between(world, held, |rank| points.intersect(lattice.part(rank)));
        CopyPlan::copy_on_host(world, routes, from, mine.view_mut())?;
        world.agree(self.edit_own(|mut interior| interior.copy_from(&mine)))?;
        self.exchange()
    }
}

/// The memory that an array spans, and where its elements lie in that. The array is not empty.
fn memory_of<T, const N: usize>(
    array: &ArrayView<'_, T, Dim<[usize; N]>>,
) -> (Arc<Buffer>, Layout<N>)
where
    Dim<[usize; N]>: Dimension,
{
    let span = reach(0, array.shape(), array.strides()).expect("an array fits the address space");
    let layout = Layout {
        offset: span.start().unsigned_abs(),
        shape: leading(array.shape()),
        strides: std::array::from_fn(|axis| array.strides()[axis]),
    };
    let first = array.as_ptr().wrapping_sub(layout.offset).cast_mut().cast();
    let bytes = (span.end().abs_diff(*span.start()) + 1) * size_of::<T>();
    // SAFETY: these are the array's lowest and highest addresses, and the caller drops the buffer
    // before the array.
    let buffer = unsafe { Buffer::foreign(&Device::cpu(), MemoryKind::Device, first, bytes) };
    (Arc::new(buffer), layout)
}
