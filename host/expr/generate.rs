//! Expressions that read no memory: constants, indices and random values.

use std::panic::Location;

use ferrogrid_kernels::ruler::Ruler;

use super::term::located;
use super::{Elementwise, Expr, Local, Node, Op, Space, Term, Value};
use crate::tensor::{Element, Layout, Order, Real, element_count, padded};

impl<T: Element, const N: usize> Expr<'_, T, N> {
    #[track_caller]
    fn generated(shape: [usize; N], value: Value) -> Self {
        if let Err(error) = element_count(&shape) {
            return Self::invalid(located(&error, Location::caller()), Local);
        }
        let mut term = Term::scalar(value);
        term.shape = padded(&shape, 1);
        Self::new(Ok(term), Local)
    }

    /// `value` at every index of `shape`.
    #[track_caller]
    pub fn full(shape: [usize; N], value: T) -> Self {
        Self::generated(shape, Value::scalar(value))
    }
}

impl<const N: usize> Expr<'_, i64, N> {
    /// Each point's index along each axis.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let [i, j] = Expr::indices([2, 2]);
    /// let a = Tensor::from_expr(&Device::auto()?, 10 * i + j)?;
    /// assert_eq!(a.to_vec()?, [0, 10, 1, 11]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn indices(shape: [usize; N]) -> [Self; N] {
        let unit = |axis| std::array::from_fn(|a| (a == axis).into());
        let zero = Self::full(shape, 0);
        std::array::from_fn(|axis| zero.clone().map(|_| Node::index(0, unit(axis)).into()))
    }

    /// `offset + Σ index[a] * strides[a]`.
    #[track_caller]
    pub(crate) fn affine(shape: [usize; N], offset: isize, strides: [isize; N]) -> Self {
        Self::generated(shape, Node::index(offset, padded(&strides, 0)).into())
    }

    /// Each point's position when the first axis counts fastest.
    #[track_caller]
    fn counter(shape: [usize; N]) -> Self {
        match Layout::fresh(shape, Order::ColumnMajor, 1, None) {
            Ok((layout, _)) => Self::affine(shape, 0, layout.strides),
            Err(error) => Self::invalid(located(&error, Location::caller()), Local),
        }
    }
}

impl<'a, const N: usize, S: Space> Expr<'a, i64, N, S> {
    /// The random values at these counters; `op` is [`Op::Uniform`] or [`Op::Normal`].
    pub(crate) fn random<T: Real>(self, op: Op, seed: u64) -> Expr<'a, T, N, S> {
        let seed = Value::scalar(seed.cast_signed()).re;
        self.map(|counter| Node::apply(op, T::TYPE, [seed, counter.re]).into())
    }
}

impl<const N: usize> Expr<'_, f64, N> {
    /// [`Ruler::at`] of these steps.
    pub(crate) fn positions_on(&self, ruler: Ruler) -> Self {
        let position = (ruler.first + self * ruler.gap) * ruler.unit;
        self.equal(ruler.steps_to_end).select(ruler.end, position)
    }
}

impl<T: Real, const N: usize> Expr<'_, T, N> {
    /// Random values in `[0, 1)`. Each depends only on the seed, the shape and its index, never on
    /// the device or the layout.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let noise = Tensor::<f64, 1>::from_expr(&Device::auto()?, Expr::uniform([10_000], 7))?;
    /// assert!((noise.mean()? - 0.5).abs() < 0.02);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn uniform(shape: [usize; N], seed: u64) -> Self {
        Expr::counter(shape).random(Op::Uniform, seed)
    }

    /// Normal random values with mean 0 and variance 1, as repeatable as
    /// [`uniform`](Self::uniform).
    #[track_caller]
    pub fn normal(shape: [usize; N], seed: u64) -> Self {
        Expr::counter(shape).random(Op::Normal, seed)
    }
}
