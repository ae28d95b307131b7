//! Read-only views.

use std::marker::PhantomData;
use std::sync::Arc;

use super::view_methods::accessors;
use super::{Change, Element, Layout, view_methods};
use crate::device::Buffer;

/// A read-only window on a [`Tensor`](crate::Tensor). It is `Copy`, and making one moves no data.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let a = Tensor::from_vec(&Device::auto()?, [3, 2], vec![11, 21, 31, 12, 22, 32])?;
/// assert_eq!(a.slice(s![1.., ..;-1]).to_vec()?, [22, 32, 21, 31]);
/// assert_eq!(a.transpose().index_axis(1, -1).to_vec()?, [31, 32]);
/// assert_eq!(a.flatten()?.shape(), [6]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "making a view changes nothing"]
pub struct View<'a, T, const N: usize> {
    buffer: &'a Arc<Buffer>,
    layout: Layout<N>,
    element: PhantomData<&'a T>,
}

impl<'a, T: Element, const N: usize> View<'a, T, N> {
    /// # Safety
    ///
    /// `layout` must address aligned elements within `buffer` that nothing writes during `'a`.
    pub(crate) unsafe fn from_parts(buffer: &'a Arc<Buffer>, layout: Layout<N>) -> Self {
        Self {
            buffer,
            layout,
            element: PhantomData,
        }
    }

    pub(crate) fn buffer(&self) -> &'a Arc<Buffer> {
        self.buffer
    }

    /// `layout` must address only elements of this view.
    pub(super) fn with_layout<const M: usize>(self, layout: Layout<M>) -> View<'a, T, M> {
        // SAFETY: the elements are this view's, which nothing writes during `'a`.
        unsafe { View::from_parts(self.buffer, layout) }
    }

    #[inline]
    #[track_caller]
    pub(super) fn remapped<const M: usize>(self, change: Change) -> View<'a, T, M> {
        match change {
            Ok(change) => self.with_layout(self.layout.remapped(change)),
            Err(error) => panic!("{error}"),
        }
    }

    accessors!();
    view_methods!(narrow, Self, View<'a>, remapped: slice, slice_axis, index_axis);
    view_methods!(try_narrow, Self, View<'a>, remapped: try_slice, try_slice_axis, try_index_axis);
    view_methods!(arrange, Self, View<'a>);
    view_methods!(broadcast, Self, View<'a>);
    view_methods!(reshape, Self, View<'a>);
}

impl<'a, T: Element> View<'a, T, 1> {
    view_methods!(along, Self, View<'a>);
}

impl<'a, T: Element, const N: usize> From<&View<'a, T, N>> for View<'a, T, N> {
    fn from(view: &Self) -> Self {
        *view
    }
}
