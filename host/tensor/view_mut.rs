//! Mutable views, and splitting them into disjoint ones.

use std::marker::PhantomData;
use std::sync::Arc;

use super::view_methods::{accessors, borrowed_view_methods, mutable_view_methods};
use super::{Change, Element, Layout, Slice, View, view_methods};
use crate::device::Buffer;

/// An exclusive window on a [`Tensor`](crate::Tensor), to assign to.
///
/// Methods that end in `_mut` borrow the view; those that end in `_move`, and those that
/// rearrange its axes, consume it and keep its lifetime.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let mut a = Tensor::<i32, 1>::zeros(&Device::auto()?, [4])?;
/// a.slice_mut(s![1..-1]).assign(7)?;
/// assert_eq!(a.to_vec()?, [0, 7, 7, 0]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[must_use = "making a view changes nothing"]
pub struct ViewMut<'a, T, const N: usize> {
    buffer: &'a Arc<Buffer>,
    layout: Layout<N>,
    element: PhantomData<&'a mut T>,
}

impl<'a, T: Element, const N: usize> ViewMut<'a, T, N> {
    /// # Safety
    ///
    /// `layout` must address distinct, aligned elements within `buffer` that nothing else reads
    /// or writes during `'a`.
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

    /// A read-only view of the same elements.
    pub fn view(&self) -> View<'_, T, N> {
        // SAFETY: the layout is this view's, and the shared borrow keeps writers away.
        unsafe { View::from_parts(self.buffer, self.layout) }
    }

    /// This view, borrowed for a shorter time.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        self.with_layout(self.layout)
    }

    /// Splits into the elements before `index` along `axis` and the rest.
    ///
    /// # Panics
    ///
    /// If there is no such axis, or `index` is greater than its length.
    #[track_caller]
    pub fn split_at(self, axis: usize, index: usize) -> (Self, Self) {
        self.split(axis, (..index).into(), (index..).into())
    }

    /// Splits into the even and the odd indices along `axis`. One half can be computed from the
    /// other, as in a red-black sweep.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let mut u = Tensor::from_vec(&Device::auto()?, [5], vec![0.0, 9.0, 2.0, 9.0, 6.0])?;
    /// let (red, mut black) = u.view_mut().interleave(0);
    /// black.assign(red.avg(0))?;
    /// assert_eq!(u.to_vec()?, [0.0, 1.0, 2.0, 4.0, 6.0]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If there is no such axis.
    #[track_caller]
    pub fn interleave(self, axis: usize) -> (Self, Self) {
        let first_odd = self.layout.shape.get(axis).is_some_and(|&len| len > 0);
        self.split(
            axis,
            Slice::new(0, None, 2),
            Slice::new(first_odd.into(), None, 2),
        )
    }

    /// The two slices must share no index, since both parts may be written at once.
    #[track_caller]
    fn split(self, axis: usize, first: Slice, second: Slice) -> (Self, Self) {
        let first = self.slice_axis(axis, first).layout();
        let second = self.slice_axis(axis, second).layout();
        self.buffer.allow_split();
        (self.with_layout(first), self.with_layout(second))
    }

    /// `layout` must address distinct elements of this view, which the caller lends or gives up.
    fn with_layout<const M: usize>(&self, layout: Layout<M>) -> ViewMut<'a, T, M> {
        // SAFETY: the elements are this view's, and the caller does not use them meanwhile.
        unsafe { ViewMut::from_parts(self.buffer, layout) }
    }

    /// `change` must not broadcast, which would give one element several writers.
    #[track_caller]
    pub(super) fn remapped<const M: usize>(self, change: Change) -> ViewMut<'a, T, M> {
        self.with_layout(self.view().remapped(change).layout())
    }

    accessors!();
    borrowed_view_methods!(narrowed);
    mutable_view_methods!();
    view_methods!(narrow, Self, ViewMut<'a>, remapped: slice_move, slice_axis_move, index_axis_move);
    view_methods!(arrange, Self, ViewMut<'a>);
    view_methods!(reshape, Self, ViewMut<'a>);
}

impl<'a, T: Element, const N: usize> From<&'a mut ViewMut<'_, T, N>> for ViewMut<'a, T, N> {
    fn from(view: &'a mut ViewMut<'_, T, N>) -> Self {
        view.view_mut()
    }
}

impl<'a, T: Element, const N: usize> From<&'a ViewMut<'_, T, N>> for View<'a, T, N> {
    fn from(view: &'a ViewMut<'_, T, N>) -> Self {
        view.view()
    }
}
