//! Choosing where and how a new tensor is stored.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Element, Layout, Order, Storage, Tensor};
use crate::Result;
use crate::device::{Access, Buffer, Device, MemoryKind};

/// The memory kind, order and padding of a new tensor. [`Tensor::builder`] makes one.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// // One ghost layer, so index 1 starts the interior of each row.
/// let u = Tensor::<f64, 2>::builder(&Device::auto()?, [66, 66]).align_rows(1).zeros()?;
/// assert_eq!(u.strides(), [1, 80]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TensorBuilder<T, const N: usize> {
    device: Device,
    pub(crate) shape: [usize; N],
    memory: MemoryKind,
    pub(crate) storage: Storage,
    element: PhantomData<T>,
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Starts a tensor whose memory kind, order or padding is not the default.
    pub fn builder(device: &Device, shape: [usize; N]) -> TensorBuilder<T, N> {
        TensorBuilder {
            device: device.clone(),
            shape,
            memory: MemoryKind::Device,
            storage: Storage::default(),
            element: PhantomData,
        }
    }

    /// A tensor full of zeros.
    pub fn zeros(device: &Device, shape: [usize; N]) -> Result<Self> {
        Self::builder(device, shape).zeros()
    }

    /// Starts a tensor with this one's device, shape, memory kind, order and row alignment.
    pub fn builder_like<U: Element>(&self) -> TensorBuilder<U, N> {
        let mut builder = Tensor::builder(self.device(), self.shape()).memory(self.memory());
        builder.storage = self.storage;
        builder
    }

    /// A tensor of zeros that is stored like this one.
    pub fn zeros_like(&self) -> Result<Self> {
        self.builder_like().zeros()
    }
}

impl<T: Element, const N: usize> TensorBuilder<T, N> {
    /// The kind of memory; [`MemoryKind::Device`] by default.
    pub fn memory(self, memory: MemoryKind) -> Self {
        Self { memory, ..self }
    }

    /// Which axis is contiguous; the first by default.
    pub fn order(mut self, order: Order) -> Self {
        self.storage.order = order;
        self
    }

    /// Pads the contiguous axis so that its index `first` lies on a 128-byte boundary in every
    /// row. For a stencil, `first` is the ghost width. Rows so short that this would add more than
    /// a quarter get a boundary of 64 or 32 bytes.
    pub fn align_rows(mut self, first: usize) -> Self {
        self.storage.aligned = Some(first);
        self
    }

    /// Makes the tensor, full of zeros.
    ///
    /// # Errors
    ///
    /// If the shape is too large to address, or the device has no room for it.
    pub fn zeros(self) -> Result<Tensor<T, N>> {
        // SAFETY: the whole buffer is filled below, and zero bytes are a value of every element.
        let tensor = unsafe { self.uninit() }?;
        let (buffer, stream) = (tensor.buffer(), tensor.device().current_stream());
        if !tensor.is_empty() {
            buffer.acquire(&stream, Access::Write)?;
            // SAFETY: the range is the buffer, which is acquired for this stream.
            unsafe { stream.fill(buffer.ptr(), 0, buffer.len()) }?;
        }
        Ok(tensor)
    }

    /// # Safety
    ///
    /// Every element must be written before any is read.
    pub(crate) unsafe fn uninit(self) -> Result<Tensor<T, N>> {
        let Storage { order, aligned } = self.storage;
        let (layout, bytes) = Layout::fresh(self.shape, order, size_of::<T>(), aligned)?;
        let buffer = Arc::new(Buffer::allocate(&self.device, self.memory, bytes)?);
        // SAFETY: the layout was made for a buffer of this size, which nothing else holds.
        let mut tensor = unsafe { Tensor::from_parts(buffer, layout) };
        tensor.storage = self.storage;
        Ok(tensor)
    }
}
