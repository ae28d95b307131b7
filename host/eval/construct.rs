//! Tensors from values, formulas and vectors.

use std::panic::Location;

use ferrogrid_kernels::ruler::Ruler;

use crate::Result;
use crate::device::{Access, Device};
use crate::error::err;
use crate::expr::{Elementwise, Expr, Operand, located};
use crate::tensor::{Element, Ordered, Real, Tensor, TensorBuilder, Type, element_count};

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
    ///
    /// # Errors
    ///
    /// Unless there is one value for each index.
    #[track_caller]
    pub fn from_slice(self, values: &[T]) -> Result<Tensor<T, N>> {
        let (shape, order) = (self.shape, self.storage.order);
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
                    tensor.origin().cast(),
                    values.as_ptr().cast(),
                    size_of_val(values),
                )
            }?;
            stream.synchronize()?;
        }
        Ok(tensor)
    }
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
    ///
    /// # Errors
    ///
    /// Unless there is one value for each index.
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
    ///
    /// # Errors
    ///
    /// If the step is 0, or an argument is not finite.
    #[track_caller]
    pub fn arange(device: &Device, start: T, end: T, step: T) -> Result<Self> {
        let mut unit = 1.0;
        let count = if T::TYPE.is_float() {
            let [start, end, step] = [start, end, step].map(|x| f64::from_bits(x.to_wide()));
            // Where `i * step` could overflow, the values are computed at half their size.
            if rounded(T::TYPE, end - start).is_infinite() {
                unit = 2.0;
            }
            count_floats(T::TYPE, start / unit, end / unit, step / unit).map(|count| count as i128)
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
        if unit == 1.0 {
            return Self::from_expr(device, i.cast::<T>() * step + start);
        }
        let unit = Expr::full([1], unit).cast::<T>();
        let [start, step] = [start, step].map(|x| x.into_expr() / &unit);
        Self::from_expr(device, (i.cast::<T>() * step + start) * unit)
    }
}

/// The nearest value of the float type `ty`.
fn rounded(ty: Type, x: f64) -> f64 {
    if ty == Type::F32 {
        (x as f32).into()
    } else {
        x
    }
}

/// How many of the values `i * step + start`, rounded as `ty` rounds them, stay short of `end`.
fn count_floats(ty: Type, start: f64, end: f64, step: f64) -> Option<usize> {
    let steps = ((end - start) / step).ceil();
    if !steps.is_finite() || !step.is_finite() {
        return None;
    }
    let round = |x: f64| rounded(ty, x);
    let value = |i: usize| round(round(round(i as f64) * step) + start);
    // The last steps may round to `end`, as the hundredth of `0.01_f32` does to 1.
    // And the first value counts even if the quotient has underflowed to 0.
    let (mut short, mut count) = (0, (steps as usize).max(1));
    while short < count {
        let middle = short.midpoint(count);
        if (end - value(middle)) * step.signum() > 0.0 {
            short = middle + 1;
        } else {
            count = middle;
        }
    }
    Some(count)
}

impl<T: Real> Tensor<T, 1> {
    /// `count` evenly spaced values from `start` to exactly `end`.
    #[track_caller]
    pub fn linspace(device: &Device, start: T, end: T, count: usize) -> Result<Self> {
        let gaps = count.saturating_sub(1).max(1);
        let ruler = Ruler::new(start.to_f64(), end.to_f64(), gaps, 0.0);
        let [i] = Expr::indices([count]);
        Self::from_expr(device, i.cast::<f64>().positions_on(ruler).cast::<T>())
    }
}
