//! Raw pointers, for memory and kernels that belong to other libraries.

use std::sync::Arc;

use crate::device::{Access, Buffer};
use crate::error::err;
use crate::tensor::{Layout, element_count};
use crate::{Device, Element, MemoryKind, Result, Tensor, View, ViewMut};

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Wraps memory that another library owns, with no copy. `ptr` points at the element of index
    /// zero, and `strides` count elements and may be negative.
    ///
    /// Dropping the tensor waits for the work on it, and frees nothing. Expressions that borrowed
    /// it never touch the memory afterwards, even if they are still in scope.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let mut values = [1.0, 2.0, 3.0, 4.0];
    /// let (cpu, ptr) = (Device::cpu(), values.as_mut_ptr());
    /// // SAFETY: `values` outlives the tensor, and is left alone meanwhile.
    /// let mut even = unsafe { Tensor::from_raw_parts(&cpu, MemoryKind::Device, ptr, [2], [2]) }?;
    /// even.assign(0.0)?;
    /// drop(even);
    /// assert_eq!(values, [0.0, 2.0, 0.0, 4.0]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pointer is null or misaligned, or elements could overlap under these strides.
    ///
    /// # Safety
    ///
    /// - The elements are valid values in one allocation of this memory kind and device, which
    ///   outlives the tensor. If the tensor is moved into an expression or a
    ///   [`Workspace`](crate::Workspace), the allocation outlives that and all that is made from it.
    /// - Earlier work on them has finished, or is queued on [`Device::current_stream`].
    /// - From now on, other code reaches them only as [`as_ptr`](Self::as_ptr) and
    ///   [`as_mut_ptr`](Self::as_mut_ptr) allow.
    pub unsafe fn from_raw_parts(
        device: &Device,
        memory: MemoryKind,
        ptr: *mut T,
        shape: [usize; N],
        strides: [isize; N],
    ) -> Result<Self> {
        if element_count(&shape)? == 0 {
            return Self::builder(device, shape).memory(memory).zeros();
        }
        if ptr.is_null() || !ptr.is_aligned() {
            let align = align_of::<T>();
            return Err(err!(
                InvalidArgument,
                "cannot wrap the address {ptr:p}: it must be a non-zero multiple of {align}"
            ));
        }
        let (layout, bytes) = Layout::foreign(shape, strides, size_of::<T>())?;
        let lowest = ptr.wrapping_sub(layout.offset).cast();
        // SAFETY: the caller vouches for the allocation that holds all of the elements.
        let buffer = Arc::new(unsafe { Buffer::foreign(device, memory, lowest, bytes) });
        // SAFETY: the elements are aligned, distinct and in the buffer, as checked above, and the
        // caller keeps other code away from them.
        Ok(unsafe { Self::from_parts(buffer, layout) }.into_foreign())
    }

    /// The address of the element of index zero, for another library to read. The others lie
    /// [`strides`](Self::strides) apart.
    ///
    /// Queue that work on [`Device::current_stream`], whose handle is
    /// [`Stream::as_raw`](crate::Stream::as_raw), before any other use of the tensor. It is then
    /// ordered as Ferrogrid's own work is. Ask again for each piece of work.
    pub fn as_ptr(&self) -> Result<*const T> {
        self.view().as_ptr()
    }

    /// Like [`as_ptr`](Self::as_ptr), for work that writes.
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        self.view_mut().as_mut_ptr()
    }
}

impl<T: Element, const N: usize> View<'_, T, N> {
    /// See [`Tensor::as_ptr`].
    pub fn as_ptr(&self) -> Result<*const T> {
        acquire(self.buffer(), Access::Read).map(|()| self.origin().cast_const())
    }
}

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// See [`Tensor::as_mut_ptr`].
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        acquire(self.buffer(), Access::Write).map(|()| self.origin())
    }
}

fn acquire(buffer: &Buffer, access: Access) -> Result<()> {
    buffer.acquire(&buffer.device().current_stream(), access)
}
