//! Tensors in cust's memory, and cust's slices in tensors' memory.
//!
//! Borrowing is safe, since a view cannot leave the closure that is given it. Lending is not: a
//! `DeviceSlice` is `Copy` and has no lifetime, so nothing ties it to the tensor.

use cust::memory::{DeviceCopy, DevicePointer, DeviceSlice, GpuBuffer};

use crate::error::err;
use crate::tensor::{Layout, element_count};
use crate::{Device, Element, Order, Result, Tensor, View, ViewMut};

impl<T: Element + DeviceCopy, const N: usize> View<'_, T, N> {
    /// Calls `work` with a view of a `DeviceBuffer` or `UnifiedBuffer` of cust's, with no copy. The
    /// first axis is contiguous.
    ///
    /// This first waits for the device, since cust may have work on the buffer in any stream. Before
    /// it returns, it waits for the work on the view.
    ///
    /// ```no_run
    /// use cust::memory::DeviceBuffer;
    /// use ferrogrid::prelude::*;
    ///
    /// let _context = cust::quick_init()?;
    /// let buffer = DeviceBuffer::from_slice(&[1.0_f64, 2.0, 3.0, 4.0])?;
    /// let sum = View::with_cust(&Device::cuda(0)?, &buffer, [2, 2], |u| u.sum())?;
    /// assert_eq!(sum, 10.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the shape does not have the buffer's number of elements, or the buffer is not in the
    /// primary context of `device`; and the error of `work`.
    pub fn with_cust<R>(
        device: &Device,
        buffer: &impl GpuBuffer<T>,
        shape: [usize; N],
        work: impl FnOnce(View<'_, T, N>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the tensor ends with this call, and is only read while the buffer is shared.
        let tensor = unsafe { wrap(device, buffer, shape) }?;
        work(tensor.view())
    }

    /// These elements as a slice of cust's, for work that reads them. They are in the order of
    /// memory.
    ///
    /// Call it within the scope of a [`Stream::from_cust`](crate::Stream::from_cust). What cust then
    /// queues on that stream, and its synchronous copies, are ordered as Ferrogrid's own work is.
    ///
    /// # Errors
    ///
    /// If the current stream is not cust's, or the elements are not contiguous in either order.
    ///
    /// # Safety
    ///
    /// The slice and its copies are only read, in those two ways, and only until the scope ends or
    /// the tensor is next written or dropped. Ask again for each piece of work.
    pub unsafe fn as_cust_slice(&self) -> Result<DeviceSlice<T>> {
        self.check_lendable()?;
        let start = DevicePointer::from_raw(self.as_ptr()?.expose_provenance() as u64);
        // SAFETY: these are the view's elements, and the caller keeps to their lifetime.
        Ok(unsafe { DeviceSlice::from_raw_parts(start, self.len()) })
    }

    fn check_lendable(&self) -> Result<()> {
        if !self.device().current_stream().is_from_cust() {
            return Err(err!(
                InvalidArgument,
                "cust cannot queue work on the current stream of {}, so its work on this tensor \
                 would race; lend it within `Stream::from_cust(..)?.scope(..)`",
                self.device()
            ));
        }
        if !self.is_contiguous(Order::ColumnMajor) && !self.is_contiguous(Order::RowMajor) {
            return Err(err!(
                Shape,
                "a cust slice is contiguous, and shape {:?} with strides {:?} is not; copy it with \
                 `to_tensor`, or pass `as_ptr` and the strides",
                self.shape(),
                self.strides()
            ));
        }
        Ok(())
    }
}

impl<T: Element + DeviceCopy, const N: usize> ViewMut<'_, T, N> {
    /// Like [`View::with_cust`], for writing.
    ///
    /// No view or expression of the buffer outlives the call:
    ///
    /// ```compile_fail
    /// use cust::memory::DeviceBuffer;
    /// use ferrogrid::prelude::*;
    ///
    /// fn escape(device: &Device, buffer: &mut DeviceBuffer<f64>) {
    ///     let view = ViewMut::with_cust(device, buffer, [4], |u| Ok(u));
    /// }
    /// ```
    pub fn with_cust<R>(
        device: &Device,
        buffer: &mut impl GpuBuffer<T>,
        shape: [usize; N],
        work: impl FnOnce(ViewMut<'_, T, N>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the tensor ends with this call, during which the buffer is ours alone.
        let mut tensor = unsafe { wrap(device, buffer, shape) }?;
        work(tensor.view_mut())
    }

    /// Like [`View::as_cust_slice`], for work that writes.
    ///
    /// # Safety
    ///
    /// As there, until the tensor is next used in any way. Only valid values are written.
    pub unsafe fn as_cust_slice_mut(&mut self) -> Result<DeviceSlice<T>> {
        // SAFETY: the caller keeps the contract, and the next line orders the work as a write.
        let slice = unsafe { self.view().as_cust_slice() }?;
        self.as_mut_ptr().map(|_| slice)
    }
}

/// A tensor over the whole buffer, whose drop waits for the work on it.
///
/// # Safety
///
/// The tensor is dropped while the buffer is borrowed, and is written only if that borrow is unique.
unsafe fn wrap<T: Element + DeviceCopy, const N: usize>(
    device: &Device,
    buffer: &impl GpuBuffer<T>,
    shape: [usize; N],
) -> Result<Tensor<T, N>> {
    let len = buffer.len();
    if element_count(&shape)? != len {
        return Err(err!(
            Shape,
            "cannot view a cust buffer of {len} elements as shape {shape:?}; give a shape of that \
             many, and slice the view"
        ));
    }
    if len == 0 {
        return Tensor::zeros(device, shape);
    }
    let ptr = buffer.as_device_ptr().as_mut_ptr();
    let memory = device.kind_of_memory(ptr.cast())?;
    let (layout, _) = Layout::fresh(shape, Order::ColumnMajor, size_of::<T>(), None)?;
    device.synchronize()?;
    // SAFETY: the buffer owns these elements, of this kind and device, and all work on them has
    // finished. The caller's borrow keeps it alive, and keeps conflicting work away.
    unsafe { Tensor::from_raw_parts(device, memory, ptr, shape, layout.strides) }
}
