//! The methods that tensors, views and expressions share, written once.

/// Defines one group of methods with the receiver `$self`, giving a `$out` of the new rank.
///
/// The type supplies `lengths()`, and a function that applies a [`Change`](super::Change). Views
/// panic on a bad one; expressions keep the error for their evaluation.
macro_rules! view_methods {
    (narrow, $self:ty, $out:ident<$lt:lifetime>, $apply:ident: $slice:ident, $axis:ident, $index:ident) => {
        /// The part that [`s!`](crate::s) describes, with the same rank.
        ///
        /// # Panics
        ///
        /// On a tensor or view, if a bound is out of range or a step is 0.
        #[track_caller]
        pub fn $slice(self: $self, slices: [$crate::Slice; N]) -> $out<$lt, T, N> {
            let change = $crate::tensor::Remap::slice(self.lengths(), &slices);
            self.$apply(change)
        }

        /// The part within `slice` along one axis: a range such as `2..n`, or `s![1..-1]`.
        ///
        /// # Panics
        ///
        /// On a tensor or view, if the axis or a bound is out of range or the step is 0.
        #[track_caller]
        pub fn $axis(self: $self, axis: usize, slice: impl Into<$crate::Slice>) -> $out<$lt, T, N> {
            let change = $crate::tensor::Remap::slice_axis(self.lengths(), axis, slice.into());
            self.$apply(change)
        }

        /// The part at `index` along `axis`, without that axis. A negative index counts from the
        /// end.
        ///
        /// # Panics
        ///
        /// On a tensor or view, if the axis or the index is out of range.
        #[track_caller]
        pub fn $index<const M: usize>(self: $self, axis: usize, index: isize) -> $out<$lt, T, M>
        where
            $crate::Rank<M>: $crate::Precedes<N>,
        {
            let change = $crate::tensor::Remap::index_axis(self.lengths(), axis, index);
            self.$apply(change)
        }
    };

    (try_narrow, $self:ty, $out:ident<$lt:lifetime>, $apply:ident: $slice:ident, $axis:ident, $index:ident) => {
        /// Slices every axis, with an error in place of a panic.
        pub fn $slice(self: $self, slices: [$crate::Slice; N]) -> $crate::Result<$out<$lt, T, N>> {
            let change = $crate::tensor::Remap::slice(self.lengths(), &slices)?;
            Ok(self.$apply(Ok(change)))
        }

        /// Slices one axis, with an error in place of a panic.
        pub fn $axis(
            self: $self,
            axis: usize,
            slice: impl Into<$crate::Slice>,
        ) -> $crate::Result<$out<$lt, T, N>> {
            let change = $crate::tensor::Remap::slice_axis(self.lengths(), axis, slice.into())?;
            Ok(self.$apply(Ok(change)))
        }

        /// Indexes one axis, with an error in place of a panic.
        pub fn $index<const M: usize>(
            self: $self,
            axis: usize,
            index: isize,
        ) -> $crate::Result<$out<$lt, T, M>>
        where
            $crate::Rank<M>: $crate::Precedes<N>,
        {
            let change = $crate::tensor::Remap::index_axis(self.lengths(), axis, index)?;
            Ok(self.$apply(Ok(change)))
        }
    };

    (arrange, $self:ty, $out:ident<$lt:lifetime>) => {
        /// The same elements, with a new axis of length 1 at position `axis`.
        ///
        /// # Panics
        ///
        /// On a tensor or view, if `axis` is greater than the rank.
        #[track_caller]
        pub fn insert_axis<const M: usize>(self: $self, axis: usize) -> $out<$lt, T, M>
        where
            $crate::Rank<N>: $crate::Precedes<M>,
        {
            let change = $crate::tensor::Remap::insert_axis(self.lengths(), axis);
            self.remapped(change)
        }

        /// The same elements, with old axis `axes[k]` as new axis `k`.
        ///
        /// # Panics
        ///
        /// On a tensor or view, unless `axes` names each axis once.
        #[track_caller]
        pub fn permute(self: $self, axes: [usize; N]) -> $out<$lt, T, N> {
            let change = $crate::tensor::Remap::permute(self.lengths(), &axes);
            self.remapped(change)
        }

        /// The same elements, with two axes exchanged.
        ///
        /// # Panics
        ///
        /// On a tensor or view, if either axis is out of range.
        #[track_caller]
        pub fn swap_axes(self: $self, a: usize, b: usize) -> $out<$lt, T, N> {
            let change = $crate::tensor::Remap::swap_axes(self.lengths(), a, b);
            self.remapped(change)
        }

        /// The same elements, with the order of the axes reversed.
        pub fn transpose(self: $self) -> $out<$lt, T, N> {
            let change = $crate::tensor::Remap::transpose(self.lengths());
            self.remapped(change)
        }
    };

    (broadcast, $self:ty, $out:ident<$lt:lifetime>) => {
        /// Repeats the axes of length 1 to fill `shape`.
        ///
        /// # Panics
        ///
        /// On a tensor or view, if another axis differs from `shape`.
        #[track_caller]
        pub fn broadcast(self: $self, shape: [usize; N]) -> $out<$lt, T, N> {
            let change = $crate::tensor::Remap::broadcast(self.lengths(), &shape);
            self.remapped(change)
        }
    };

    (along, $self:ty, $out:ident<$lt:lifetime>) => {
        /// Lines this profile up with one axis of rank `M`. The other axes have length 1, so they
        /// broadcast.
        ///
        /// # Panics
        ///
        /// On a tensor or view, unless `axis` is less than `M`.
        #[track_caller]
        pub fn along<const M: usize>(self: $self, axis: usize) -> $out<$lt, T, M> {
            let change = $crate::tensor::Remap::along(self.lengths(), axis, M);
            self.remapped(change)
        }
    };

    (reshape, $self:ty, $out:ident<$lt:lifetime>) => {
        /// The same elements under another shape, counted with the first axis fastest.
        ///
        /// # Errors
        ///
        /// If the numbers of elements differ, or the new shape would need a copy.
        pub fn reshape<const M: usize>(
            self: $self,
            shape: [usize; M],
        ) -> $crate::Result<$out<$lt, T, M>> {
            self.reshape_in($crate::Order::ColumnMajor, shape)
        }

        /// Like [`reshape`](Self::reshape), with the elements counted in `order`.
        pub fn reshape_in<const M: usize>(
            self: $self,
            order: $crate::Order,
            shape: [usize; M],
        ) -> $crate::Result<$out<$lt, T, M>> {
            let layout = self.layout.reshaped(shape, order)?;
            Ok(self.with_layout(layout))
        }

        /// [`reshape`](Self::reshape) to one axis.
        pub fn flatten(self: $self) -> $crate::Result<$out<$lt, T, 1>> {
            let len = self.len();
            self.reshape([len])
        }
    };
}

/// Slicing through `&self`, for the types that have `view()`. It defines the helper `$apply`.
macro_rules! borrowed_view_methods {
    ($apply:ident) => {
        #[track_caller]
        fn $apply<const M: usize>(&self, change: super::Change) -> View<'_, T, M> {
            self.view().remapped(change)
        }

        super::view_methods!(narrow, &Self, View<'_>, $apply: slice, slice_axis, index_axis);
        super::view_methods!(try_narrow, &Self, View<'_>, $apply:
            try_slice, try_slice_axis, try_index_axis);
    };
}

/// Slicing through `&mut self`, for the types that have `view_mut()`.
macro_rules! mutable_view_methods {
    () => {
        #[track_caller]
        fn narrowed_mut<const M: usize>(&mut self, change: super::Change) -> ViewMut<'_, T, M> {
            self.view_mut().remapped(change)
        }

        super::view_methods!(narrow, &mut Self, ViewMut<'_>, narrowed_mut:
            slice_mut, slice_axis_mut, index_axis_mut);
        super::view_methods!(try_narrow, &mut Self, ViewMut<'_>, narrowed_mut:
            try_slice_mut, try_slice_axis_mut, try_index_axis_mut);
    };
}

/// What every type with a `buffer` and a `layout` tells about itself.
macro_rules! accessors {
    () => {
        /// The length of each axis.
        pub fn shape(&self) -> [usize; N] {
            self.layout.shape
        }

        /// The distance between neighbours along each axis, in elements.
        pub fn strides(&self) -> [isize; N] {
            self.layout.strides
        }

        /// The number of elements.
        pub fn len(&self) -> usize {
            self.layout.len()
        }

        /// Whether some axis has length 0.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// Whether the elements follow each other in memory in `order`, with no gaps.
        pub fn is_contiguous(&self, order: $crate::Order) -> bool {
            self.layout.is_contiguous(order)
        }

        /// The device that holds the elements.
        pub fn device(&self) -> &$crate::Device {
            self.buffer.device()
        }

        /// The kind of memory that holds the elements.
        pub fn memory(&self) -> $crate::MemoryKind {
            self.buffer.kind()
        }

        pub(crate) fn layout(&self) -> Layout<N> {
            self.layout
        }

        /// The address of the element of index zero.
        pub(crate) fn origin(&self) -> *mut T {
            let start = self.buffer.ptr().cast::<T>();
            start.wrapping_add(self.layout.offset)
        }

        fn lengths(&self) -> &[usize] {
            &self.layout.shape
        }
    };
}

pub(crate) use view_methods;
pub(super) use {accessors, borrowed_view_methods, mutable_view_methods};
