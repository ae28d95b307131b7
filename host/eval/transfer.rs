//! Copies between devices and between kinds of memory.

use std::panic::Location;

use crate::Result;
use crate::device::Device;
use crate::error::err;
use crate::tensor::{Element, Order, Tensor, View, ViewMut};

#[track_caller]
fn copy<T: Element, const N: usize>(mut to: ViewMut<'_, T, N>, from: View<'_, T, N>) -> Result<()> {
    if to.shape() != from.shape() {
        return Err(err!(
            Shape,
            "cannot copy shape {:?} to shape {:?} at {}: the shapes must be equal",
            from.shape(),
            to.shape(),
            Location::caller()
        ));
    }
    let order = to.layout().order();
    match (to.is_contiguous(order), from.is_contiguous(order)) {
        (true, true) => {
            let [offset, source, bytes] =
                [to.layout().offset, from.layout().offset, to.len()].map(|n| n * size_of::<T>());
            // SAFETY: each range is exactly a view, and the mutable one overlaps no other.
            unsafe { to.buffer().copy_from(offset, from.buffer(), source, bytes) }
        }
        _ if to.device() == from.device() => to.assign_as_is(from),
        // Only plain runs of bytes cross between devices, so each side rearranges its own.
        (true, false) => copy(to, packed_on(from.device(), from, order)?.view()),
        (false, _) => to.assign_as_is(&packed_on(to.device(), from, from.layout().order())?),
    }
}

#[track_caller]
pub(super) fn packed_on<T: Element, const N: usize>(
    device: &Device,
    from: View<'_, T, N>,
    order: Order,
) -> Result<Tensor<T, N>> {
    // SAFETY: the tensor is returned only if the copy covers it.
    let mut packed = unsafe { Tensor::builder(device, from.shape()).order(order).uninit() }?;
    copy(packed.view_mut(), from).map(|()| packed)
}

macro_rules! destinations {
    ($($destination:ty),*) => {$(
        impl<T: Element, const N: usize> $destination {
            /// Copies a tensor or view of the same shape, whatever its device, kind of memory and
            /// layout.
            ///
            /// Unless one side is on the CPU, the copy is queued on the destination's current
            /// stream and the call returns at once. Between contiguous tensors in device and in
            /// pinned memory, it leaves the multiprocessors free for other streams.
            ///
            /// # Errors
            ///
            /// If the shapes differ. Unlike [`assign`](Self::assign), it does not broadcast.
            #[track_caller]
            pub fn copy_from<'a>(&mut self, source: impl Into<View<'a, T, N>>) -> Result<()>
            where
                T: 'a,
            {
                copy(self.view_mut(), source.into())
            }
        }
    )*};
}
destinations!(Tensor<T, N>, ViewMut<'_, T, N>);
