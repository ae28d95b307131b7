//! The values of tensors, views and expressions, as new tensors or on the host.

use super::transfer::packed_on;
use crate::Result;
use crate::device::{Access, Device};
use crate::error::err;
use crate::expr::{AsExpr, Expr, home};
use crate::tensor::{Element, Order, Tensor, View, ViewMut, point};

impl<T: Element, const N: usize> Expr<'_, T, N> {
    /// Evaluates into a new tensor, on the device of the operands.
    #[doc(alias = "eval")]
    #[track_caller]
    pub fn to_tensor(&self) -> Result<Tensor<T, N>> {
        Tensor::from_expr(&home(&self.term), self)
    }

    /// Evaluates into a vector, in which the first axis varies fastest.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.to_tensor()?.to_vec()
    }
}

#[track_caller]
fn download<T: Element, const N: usize>(view: View<'_, T, N>, order: Order) -> Result<Vec<T>> {
    if !view.is_contiguous(order) {
        return download(packed_on(view.device(), view, order)?.view(), order);
    }
    let (stream, count) = (view.device().current_stream(), view.len());
    let mut values = Vec::<T>::new();
    values.try_reserve_exact(count).map_err(|_| {
        err!(
            OutOfMemory,
            "the host has no room for {count} values of {} bytes",
            size_of::<T>()
        )
    })?;
    if count > 0 {
        view.buffer().acquire(&stream, Access::Read)?;
        let (to, from) = (values.as_mut_ptr().cast(), view.origin().cast());
        // SAFETY: the view is contiguous, and the vector has room for it. The copy has finished,
        // and so initialised that room, before the length is set.
        unsafe {
            stream.copy(to, from, count * size_of::<T>())?;
            stream.synchronize()?;
            values.set_len(count);
        }
    }
    Ok(values)
}

macro_rules! sources {
    ($($source:ty),*) => {$(
        impl<T: Element, const N: usize> $source {
            /// Copies the elements to a new, contiguous tensor on the same device.
            #[track_caller]
            pub fn to_tensor(&self) -> Result<Tensor<T, N>> {
                self.expr().to_tensor()
            }

            /// Copies the elements to a new, contiguous tensor in the memory of `device`.
            #[track_caller]
            pub fn to_device(&self, device: &Device) -> Result<Tensor<T, N>> {
                packed_on(device, self.into(), self.layout().order())
            }

            /// Copies the elements to a vector, in which the first axis varies fastest. It waits
            /// for the device.
            #[track_caller]
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.to_vec_in(Order::ColumnMajor)
            }

            /// Copies the elements to a vector, counted in `order`. It waits for the device.
            #[track_caller]
            pub fn to_vec_in(&self, order: Order) -> Result<Vec<T>> {
                download(self.into(), order)
            }

            /// Copies one element to the host. It waits for the device, so it is no way to loop.
            ///
            /// # Errors
            ///
            /// If the index is out of range.
            #[track_caller]
            pub fn get(&self, index: [usize; N]) -> Result<T> {
                Ok(self.slice(point(index, self.shape())?).to_vec()?[0])
            }
        }
    )*};
}
sources!(Tensor<T, N>, View<'_, T, N>, ViewMut<'_, T, N>);
