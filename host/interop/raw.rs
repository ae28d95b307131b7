//! Raw pointers, for memory and kernels that belong to other libraries.

use std::sync::Arc;

use crate::device::{Access, Buffer};
use crate::error::err;
use crate::tensor::{Layout, element_count, reach};
use crate::{Device, Element, MemoryKind, Result, Tensor, View, ViewMut};

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Wraps memory that another library owns, with no copy. `ptr` points at the element of index
    /// zero, and `strides` count elements and may be negative.
    ///
    /// Dropping the tensor waits for the work on it, and frees nothing. A null or misaligned
    /// pointer, or strides under which elements could overlap, is an error.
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
    /// # Safety
    ///
    /// - The elements are valid values in one allocation of this memory kind and device, which
    ///   outlives the tensor and any expression that it is moved into.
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
        let (offset, bytes) = extent(&shape, &strides, size_of::<T>())?;
        // SAFETY: the caller vouches for the allocation that holds all of the elements.
        let buffer =
            unsafe { Buffer::foreign(device, memory, ptr.wrapping_sub(offset).cast(), bytes) };
        // A stride that is never taken may be anything, and must not overflow later.
        let strides = std::array::from_fn(|axis| if shape[axis] > 1 { strides[axis] } else { 0 });
        // SAFETY: the elements are aligned, distinct and in the buffer, as checked above, and the
        // caller keeps other code away from them.
        Ok(unsafe {
            Self::from_parts(
                Arc::new(buffer),
                Layout {
                    offset,
                    shape,
                    strides,
                },
            )
        })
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
        acquired::<T>(self.buffer(), self.layout().offset, Access::Read).map(<*mut T>::cast_const)
    }
}

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// See [`Tensor::as_mut_ptr`].
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        acquired(self.buffer(), self.layout().offset, Access::Write)
    }
}

fn acquired<T>(buffer: &Buffer, offset: usize, access: Access) -> Result<*mut T> {
    buffer.acquire(&buffer.device().current_stream(), access)?;
    Ok(buffer.ptr().cast::<T>().wrapping_add(offset))
}

/// How many elements lie before index zero, and the bytes from the lowest to the highest.
fn extent(shape: &[usize], strides: &[isize], element_size: usize) -> Result<(usize, usize)> {
    let refuse = |why| {
        err!(
            Shape,
            "cannot wrap shape {shape:?} with strides {strides:?}: {why}"
        )
    };
    let measured = reach(0, shape, strides).and_then(|reach| {
        let count = reach.end().checked_sub(*reach.start())?.checked_add(1)?;
        Some((
            reach.start().unsigned_abs(),
            count.checked_mul(element_size as isize)? as usize,
        ))
    });
    let extent = measured.ok_or_else(|| refuse("it is too large to address"))?;

    let mut axes: Vec<_> = strides
        .iter()
        .map(|stride| stride.unsigned_abs())
        .zip(shape)
        .collect();
    axes.retain(|&(_, &len)| len > 1);
    axes.sort_unstable();
    let mut spanned = 0;
    for (stride, len) in axes {
        if stride <= spanned {
            return Err(refuse(
                "each stride must step past all the elements of the smaller ones",
            ));
        }
        spanned += stride * (len - 1);
    }
    Ok(extent)
}
