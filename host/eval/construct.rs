//! Tensors from values, formulas and vectors, and back to vectors.

use std::panic::Location;

use crate::Result;
use crate::device::{Access, Device};
use crate::error::err;
use crate::expr::{AsExpr, Elementwise, Expr, Operand, home, located};
use crate::tensor::{
    Element, Order, Ordered, Real, Tensor, TensorBuilder, View, ViewMut, element_count,
};

impl<T: Element, const N: usize> TensorBuilder<T, N> {
    /// Makes the tensor, with `value` everywhere.
    #[track_caller]
    pub fn full(self, value: T) -> Result<Tensor<T, N>> {
        self.from_expr(value)
    }

    /// Makes the tensor, and assigns `source` to it.
    #[track_caller]
    pub fn from_expr<'a>(self, source: impl Operand<'a, N, Element = T>) -> Result<Tensor<T, N>> {
        // SAFETY: the tensor is returned only if the assignment covers it.
        let mut tensor = unsafe { self.uninit() }?;
        tensor.assign(source).map(|()| tensor)
    }

    /// Makes the tensor from `values`, which are in the builder's order.
    #[track_caller]
    pub fn from_slice(self, values: &[T]) -> Result<Tensor<T, N>> {
        let (shape, order) = (self.shape, self.order);
        let (count, given) = (element_count(&shape)?, values.len());
        if given != count {
            let error = err!(
                Shape,
                "shape {shape:?} takes {count} values, but {given} were given"
            );
            return Err(located(&error, Location::caller()));
        }
        // SAFETY: the copy or the assignment below writes every element.
        let mut tensor = unsafe { self.uninit() }?;
        if !tensor.is_contiguous(order) {
            tensor.assign(
                Tensor::builder(tensor.device(), shape)
                    .order(order)
                    .from_slice(values)?,
            )?;
        } else if count > 0 {
            let stream = tensor.device().current_stream();
            tensor.buffer().acquire(&stream, Access::Write)?;
            // SAFETY: the tensor is contiguous and as long as `values`, which outlives the wait.
            unsafe {
                stream.copy(
                    first_byte(tensor.view()),
                    values.as_ptr().cast(),
                    size_of_val(values),
                )
            }?;
            stream.synchronize()?;
        }
        Ok(tensor)
    }
}

fn first_byte<T: Element, const N: usize>(view: View<'_, T, N>) -> *mut u8 {
    view.buffer()
        .ptr()
        .wrapping_add(view.layout().offset * size_of::<T>())
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// A tensor with `value` everywhere.
    #[track_caller]
    pub fn full(device: &Device, shape: [usize; N], value: T) -> Result<Self> {
        Self::builder(device, shape).full(value)
    }

    /// A tensor that is stored like this one, with `value` everywhere.
    #[track_caller]
    pub fn full_like(&self, value: T) -> Result<Self> {
        self.builder_like().full(value)
    }

    /// A copy that is stored like this one.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        self.builder_like().from_expr(self)
    }

    /// A tensor with the shape and values of `source`.
    #[track_caller]
    pub fn from_expr<'a>(
        device: &Device,
        source: impl Operand<'a, N, Element = T>,
    ) -> Result<Self> {
        let source = source.into_expr();
        Self::builder(device, source.shape()?).from_expr(source)
    }

    /// A tensor of `values`, in which the first axis varies fastest.
    #[track_caller]
    pub fn from_slice(device: &Device, shape: [usize; N], values: &[T]) -> Result<Self> {
        Self::builder(device, shape).from_slice(values)
    }

    /// [`from_slice`](Self::from_slice), for a vector.
    #[track_caller]
    pub fn from_vec(device: &Device, shape: [usize; N], values: Vec<T>) -> Result<Self> {
        Self::from_slice(device, shape, &values)
    }
}

impl<T: Real, const N: usize> Tensor<T, N> {
    /// Random values in `[0, 1)`: those of [`Expr::uniform`].
    #[track_caller]
    pub fn uniform(device: &Device, shape: [usize; N], seed: u64) -> Result<Self> {
        Self::from_expr(device, Expr::uniform(shape, seed))
    }

    /// Normal random values with mean 0 and variance 1: those of [`Expr::normal`].
    #[track_caller]
    pub fn normal(device: &Device, shape: [usize; N], seed: u64) -> Result<Self> {
        Self::from_expr(device, Expr::normal(shape, seed))
    }
}

impl<T: Ordered> Tensor<T, 1> {
    /// `start + i * step`, for all `i` that stay short of `end`.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// assert_eq!(Tensor::arange(&Device::auto()?, 7, 0, -3)?.to_vec()?, [7, 4, 1]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn arange(device: &Device, start: T, end: T, step: T) -> Result<Self> {
        let count = if T::TYPE.is_float() {
            let [start, end, step] = [start, end, step].map(|x| f64::from_bits(x.to_wide()));
            let count = ((end - start) / step).ceil();
            (count.is_finite() && step.is_finite()).then_some(count as i128)
        } else {
            let [start, end, step] =
                [start, end, step].map(|x| i128::from(x.to_wide().cast_signed()));
            (end - start + step - step.signum()).checked_div(step)
        };
        let count = count.ok_or_else(|| {
            err!(
                InvalidArgument,
                "cannot count from {start} to {end} in steps of {step}: all must be finite, and \
                 the step not 0"
            )
        })?;
        let [i] = Expr::indices([usize::try_from(count.max(0)).unwrap_or(usize::MAX)]);
        Self::from_expr(device, i.cast::<T>() * step + start)
    }
}

impl<T: Real> Tensor<T, 1> {
    /// `count` evenly spaced values from `start` to exactly `end`.
    #[track_caller]
    pub fn linspace(device: &Device, start: T, end: T, count: usize) -> Result<Self> {
        let (start, end) = (start.to_f64(), end.to_f64());
        let last = count.saturating_sub(1).max(1);
        let [i] = Expr::indices([count]);
        let x = i.cast::<f64>() * ((end - start) / last as f64) + start;
        Self::from_expr(device, i.equal(last as i64).select(end, x).cast::<T>())
    }
}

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

impl<T: Element, const N: usize> View<'_, T, N> {
    /// Copies the elements to a vector, counted in `order`. It waits for the device.
    #[track_caller]
    pub fn to_vec_in(&self, order: Order) -> Result<Vec<T>> {
        if !self.is_contiguous(order) {
            let dense = Tensor::builder(self.device(), self.shape())
                .order(order)
                .from_expr(self)?;
            return dense.to_vec_in(order);
        }
        let (stream, count) = (self.device().current_stream(), self.len());
        let mut values = Vec::<T>::new();
        values.try_reserve_exact(count).map_err(|_| {
            err!(
                OutOfMemory,
                "the host has no room for {count} values of {} bytes",
                size_of::<T>()
            )
        })?;
        if count > 0 {
            self.buffer().acquire(&stream, Access::Read)?;
            // SAFETY: the view is contiguous, and the vector has room for it. The copy has
            // finished, and so initialised that room, before the length is set.
            unsafe {
                stream.copy(
                    values.as_mut_ptr().cast(),
                    first_byte(*self),
                    count * size_of::<T>(),
                )?;
                stream.synchronize()?;
                values.set_len(count);
            }
        }
        Ok(values)
    }
}

macro_rules! copies {
    ($($source:ty),*) => {$(
        impl<T: Element, const N: usize> $source {
            /// Copies the elements to a new, contiguous tensor on the same device.
            #[track_caller]
            pub fn to_tensor(&self) -> Result<Tensor<T, N>> {
                self.expr().to_tensor()
            }

            /// Copies the elements to a vector, in which the first axis varies fastest. It waits
            /// for the device.
            #[track_caller]
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.to_vec_in(Order::ColumnMajor)
            }

            /// Copies one element to the host. It waits for the device, so it is no way to loop.
            #[track_caller]
            pub fn get(&self, index: [usize; N]) -> Result<T> {
                let point = View::from(self).try_slice(index.map(|i| (i..=i).into()))?;
                Ok(point.to_vec()?[0])
            }
        }
    )*};
}
copies!(Tensor<T, N>, View<'_, T, N>, ViewMut<'_, T, N>);

macro_rules! ordered_copies {
    ($($source:ty),*) => {$(
        impl<T: Element, const N: usize> $source {
            /// Copies the elements to a vector, counted in `order`. It waits for the device.
            #[track_caller]
            pub fn to_vec_in(&self, order: Order) -> Result<Vec<T>> {
                self.view().to_vec_in(order)
            }
        }
    )*};
}
ordered_copies!(Tensor<T, N>, ViewMut<'_, T, N>);
