//! The tensor that owns its memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::view_methods::{accessors, borrowed_view_methods, mutable_view_methods};
use super::{Element, Layout, Order, TensorBuilder, View, ViewMut};
use crate::Result;
use crate::device::{Buffer, Device};

/// An array of rank `N`, from 0 to 7, that owns its memory on one [`Device`].
///
/// Arithmetic on tensors and their [views](View) builds a lazy [`Expr`](crate::Expr), which
/// [`assign`](Self::assign) or a [reduction](crate::Reduce) evaluates in one pass.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let device = Device::auto()?;
/// let x = Tensor::linspace(&device, 0.0, 3.0, 4)?;
/// let mut y = x.zeros_like()?;
/// y.assign(2.0 * &x + 1.0)?;
/// assert_eq!(y.to_vec()?, [1.0, 3.0, 5.0, 7.0]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub struct Tensor<T, const N: usize> {
    buffer: Arc<Buffer>,
    layout: Layout<N>,
    /// The order and row alignment that it was built with.
    pub(super) storage: (Order, Option<usize>),
    element: PhantomData<T>,
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Starts a tensor whose memory kind, order or padding is not the default.
    pub fn builder(device: &Device, shape: [usize; N]) -> TensorBuilder<T, N> {
        TensorBuilder::new(device, shape)
    }

    /// A tensor full of zeros.
    pub fn zeros(device: &Device, shape: [usize; N]) -> Result<Self> {
        Self::builder(device, shape).zeros()
    }

    /// Starts a tensor with this one's device, shape, memory kind, order and row alignment.
    pub fn builder_like<U: Element>(&self) -> TensorBuilder<U, N> {
        let (order, aligned) = self.storage;
        let builder = Tensor::builder(self.device(), self.shape());
        let builder = builder.memory(self.memory()).order(order);
        aligned.into_iter().fold(builder, TensorBuilder::align_rows)
    }

    /// A tensor of zeros that is stored like this one.
    pub fn zeros_like(&self) -> Result<Self> {
        self.builder_like().zeros()
    }

    /// # Safety
    ///
    /// `layout` must address distinct, aligned elements within `buffer`, which nothing else may
    /// read or write while the tensor lives.
    pub(crate) unsafe fn from_parts(buffer: Arc<Buffer>, layout: Layout<N>) -> Self {
        Self {
            buffer,
            layout,
            storage: (layout.order(), None),
            element: PhantomData,
        }
    }

    pub(crate) fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// A view of the whole tensor.
    pub fn view(&self) -> View<'_, T, N> {
        // SAFETY: the layout is the tensor's own, and the shared borrow keeps writers away.
        unsafe { View::from_parts(&self.buffer, self.layout) }
    }

    /// A mutable view of the whole tensor.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        // SAFETY: the layout is the tensor's own, and the borrow is exclusive.
        unsafe { ViewMut::from_parts(&self.buffer, self.layout) }
    }

    accessors!();
    borrowed_view_methods!();
    mutable_view_methods!();

    #[track_caller]
    fn remapped<const M: usize>(&self, change: super::Change) -> View<'_, T, M> {
        self.view().remapped(change)
    }

    super::view_methods!(arrange, &Self, View<'_>);
    super::view_methods!(broadcast, &Self, View<'_>);
    super::view_methods!(reshape, &Self, View<'_>);

    fn with_layout<const M: usize>(&self, layout: Layout<M>) -> View<'_, T, M> {
        self.view().with_layout(layout)
    }
}

impl<T: Element> Tensor<T, 1> {
    super::view_methods!(along, &Self, View<'_>);
}
