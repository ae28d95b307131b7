//! The tensor that owns its memory.

use std::marker::PhantomData;
use std::sync::Arc;

use super::view_methods::{accessors, borrowed_view_methods, mutable_view_methods};
use super::{Element, Layout, Storage, View, ViewMut};
use crate::device::{Access, Buffer};

/// An array of rank `N`, from 0 to 7, that owns its memory on one [`Device`](crate::Device).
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
///
/// If only literals suggest the precision, name it, as in `Tensor::<f64, 1>::linspace`. Until it
/// knows, the compiler cannot call a method on `2.0 * &x`, and asks for type annotations.
///
/// # Errors
///
/// Every call that makes a tensor fails if the shape is too large to address or the memory is
/// full. Every call that evaluates an expression returns the error that the expression
/// [kept](crate::Expr), and then changes no data. After a fault on a GPU, all of them fail.
pub struct Tensor<T, const N: usize> {
    buffer: Arc<Buffer>,
    layout: Layout<N>,
    pub(super) storage: Storage,
    /// Whether another library owns the memory.
    is_foreign: bool,
    element: PhantomData<T>,
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// # Safety
    ///
    /// `layout` must address distinct, aligned elements within `buffer`, which nothing else may
    /// read or write while the tensor lives.
    pub(crate) unsafe fn from_parts(buffer: Arc<Buffer>, layout: Layout<N>) -> Self {
        Self {
            buffer,
            layout,
            storage: Storage {
                order: layout.order(),
                aligned: None,
            },
            is_foreign: false,
            element: PhantomData,
        }
    }

    /// Marks the memory as another library's, which may free it once this tensor is dropped.
    pub(crate) fn into_foreign(mut self) -> Self {
        self.is_foreign = true;
        self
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
    borrowed_view_methods!(remapped);
    mutable_view_methods!();

    super::view_methods!(arrange, &Self, View<'_>);
    super::view_methods!(broadcast, &Self, View<'_>);
    super::view_methods!(reshape, &Self, View<'_>);

    fn with_layout<const M: usize>(&self, layout: Layout<M>) -> View<'_, T, M> {
        self.view().with_layout(layout)
    }
}

impl<T, const N: usize> Drop for Tensor<T, N> {
    fn drop(&mut self) {
        // The owner may free the memory next, so queued work must end now. The buffer's own drop
        // would be too late: an expression that is still in scope keeps the buffer alive.
        if self.is_foreign {
            // A failure is a fault, which has ended all work and which the next call reports.
            _ = self.buffer.acquire_host(Access::Write);
        }
    }
}

impl<T: Element> Tensor<T, 1> {
    super::view_methods!(along, &Self, View<'_>);
}

impl<'a, T: Element, const N: usize> From<&'a Tensor<T, N>> for View<'a, T, N> {
    fn from(tensor: &'a Tensor<T, N>) -> Self {
        tensor.view()
    }
}

impl<'a, T: Element, const N: usize> From<&'a mut Tensor<T, N>> for ViewMut<'a, T, N> {
    fn from(tensor: &'a mut Tensor<T, N>) -> Self {
        tensor.view_mut()
    }
}
