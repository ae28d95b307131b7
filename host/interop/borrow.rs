//! `ndarray` views of memory that the host can reach.
//!
//! The borrow is the guard. Work already queued is waited for before a view is handed out, and
//! conflicting work cannot be queued while it lives, so nothing depends on its being dropped.

use ndarray::{
    ArrayBase, ArrayView, ArrayViewMut, Axis, Dimension, RawData, ShapeBuilder, StrideShape,
};

use super::arrays::{DimOf, NdarrayRank, dimension};
use crate::device::{Access, Buffer};
use crate::error::err;
use crate::tensor::{Layout, reach};
use crate::{Element, Rank, Result, Tensor, View, ViewMut};

/// Waits until the host may have this access, and makes the view.
///
/// `make` gets an aligned pointer, and forward strides that lead from it to exactly the layout's
/// elements, which lie in one buffer.
fn lend<T, S: RawData, D: Dimension, const N: usize>(
    buffer: &Buffer,
    layout: Layout<N>,
    access: Access,
    make: impl FnOnce(StrideShape<D>, *mut T) -> ArrayBase<S, D>,
) -> Result<ArrayBase<S, D>> {
    if !buffer.host_visible() {
        return Err(err!(
            Unsupported,
            "the host cannot view device memory on {}: copy it with `to_ndarray`, or build the \
             tensor with `MemoryKind::Managed`",
            buffer.device()
        ));
    }
    buffer.acquire_host(access)?;
    let Layout {
        offset,
        shape,
        strides,
    } = layout;
    let lengths = dimension::<D>(&shape);
    if layout.len() == 0 {
        return Ok(make(lengths.into(), std::ptr::dangling_mut()));
    }
    let reach = reach(offset as isize, &shape, &strides).expect("a view is in its buffer");
    let lowest = buffer.ptr().cast::<T>().wrapping_offset(*reach.start());
    let mut view = make(
        lengths.strides(dimension(&strides.map(isize::unsigned_abs))),
        lowest,
    );
    (0..N)
        .filter(|&axis| strides[axis] < 0)
        .for_each(|axis| view.invert_axis(Axis(axis)));
    Ok(view)
}

impl<'a, T: Element, const N: usize> View<'a, T, N> {
    /// See [`Tensor::as_ndarray`].
    pub fn as_ndarray(self) -> Result<ArrayView<'a, T, DimOf<N>>>
    where
        Rank<N>: NdarrayRank,
    {
        lend(
            self.buffer(),
            self.layout(),
            Access::Read,
            |shape, ptr: *mut T| {
                // SAFETY: earlier writes have finished, and the borrow forbids others during `'a`.
                unsafe { ArrayView::from_shape_ptr(shape, ptr) }
            },
        )
    }
}

impl<'a, T: Element, const N: usize> ViewMut<'a, T, N> {
    /// See [`Tensor::as_ndarray_mut`].
    pub fn into_ndarray_mut(self) -> Result<ArrayViewMut<'a, T, DimOf<N>>>
    where
        Rank<N>: NdarrayRank,
    {
        lend(self.buffer(), self.layout(), Access::Write, |shape, ptr| {
            // SAFETY: all earlier work has finished, and this view's elements are distinct and
            // exclusively borrowed for `'a`.
            unsafe { ArrayViewMut::from_shape_ptr(shape, ptr) }
        })
    }
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Waits for queued writes, then lends the elements to `ndarray` with no copy.
    ///
    /// Nothing can write the tensor while the array view is in use:
    ///
    /// ```compile_fail,E0502
    /// use ferrogrid::prelude::*;
    ///
    /// let mut a = Tensor::<f64, 1>::zeros(&Device::cpu(), [3])?;
    /// let host = a.as_ndarray()?;
    /// a.assign(1.0)?;
    /// println!("{host}");
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// For a GPU's own memory: copy that with [`to_ndarray`](Self::to_ndarray). Memory on the CPU,
    /// and managed and pinned memory, can be lent.
    pub fn as_ndarray(&self) -> Result<ArrayView<'_, T, DimOf<N>>>
    where
        Rank<N>: NdarrayRank,
    {
        self.view().as_ndarray()
    }

    /// Like [`as_ndarray`](Self::as_ndarray), for writing. It waits for queued reads too.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let mut a = Tensor::builder(&Device::auto()?, [2, 2]).memory(MemoryKind::Managed).zeros()?;
    /// a.as_ndarray_mut()?[[1, 0]] = 3.0;
    /// a.update(|a| a + 1.0)?;
    /// assert_eq!(a.as_ndarray()?, ndarray::array![[1.0, 1.0], [4.0, 1.0]]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn as_ndarray_mut(&mut self) -> Result<ArrayViewMut<'_, T, DimOf<N>>>
    where
        Rank<N>: NdarrayRank,
    {
        self.view_mut().into_ndarray_mut()
    }
}
