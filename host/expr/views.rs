//! Slicing expressions, and the stencils that are built from slices.

use super::{AsExpr, Expr, Local, Op, Space, Value};
use crate::error::err;
use crate::tensor::{
    Change, Element, Inexact, MAX_RANK, Number, Remap, Tensor, View, check_axis, view_methods,
};

impl<'a, T: Element, const N: usize> Expr<'a, T, N> {
    fn lengths(&self) -> &[usize] {
        &self
            .term
            .as_ref()
            .map_or(&[0; MAX_RANK], |term| &term.shape)[..N]
    }

    #[track_caller]
    fn remapped<const M: usize>(&self, change: Change) -> Expr<'a, T, M> {
        match self.term.clone() {
            Ok(term) => Expr::new(term.remapped(change), Local),
            Err(error) => Expr::invalid(error, Local),
        }
    }

    view_methods!(narrow, &Self, Expr<'a>, remapped: slice, slice_axis, index_axis);
    view_methods!(arrange, &Self, Expr<'a>);
    view_methods!(broadcast, &Self, Expr<'a>);

    /// Window `k` of the `count` that slide along `axis`.
    #[track_caller]
    fn window(&self, axis: usize, k: usize, count: usize) -> Self {
        let shape = self.lengths();
        let change = check_axis(axis, shape).and_then(|len| match (len + 1).checked_sub(count) {
            Some(kept) if count > 0 => Remap::slice_axis(shape, axis, (k..k + kept).into()),
            _ => Err(err!(
                Shape,
                "a stencil of {count} points does not fit axis {axis} of shape {shape:?}"
            )),
        });
        self.remapped(change)
    }
}

impl<'a, T: Element> Expr<'a, T, 1> {
    view_methods!(along, &Self, Expr<'a>);
}

impl<'a, T: Element> Expr<'a, T, 0> {
    /// This one value as an operand of any rank, for tensors or fields. It is read on the device,
    /// so the host does not wait for it.
    pub fn splat<const M: usize, S: Space>(&self) -> Expr<'a, T, M, S> {
        // Steps of 0 on every axis, so that each index reads the one value.
        let point = Remap::stretch(&[1; MAX_RANK], &[0; MAX_RANK]);
        let fixed = |value: Value| value.remapped(&point);
        Expr::new(self.term.clone().map(|term| term.map(fixed)), S::default())
    }
}

impl<'a, T: Element> View<'a, T, 0> {
    /// This one value as an operand of any rank: see [`Expr::splat`].
    pub fn splat<const M: usize, S: Space>(self) -> Expr<'a, T, M, S> {
        self.expr().splat()
    }
}

impl<T: Element> Tensor<T, 0> {
    /// This one value as an operand of any rank: see [`Expr::splat`].
    pub fn splat<const M: usize, S: Space>(&self) -> Expr<'_, T, M, S> {
        self.expr().splat()
    }
}

/// Stencils along one axis of a tensor, view or expression. Each shortens that axis.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let u = Tensor::from_vec(&Device::auto()?, [4], vec![0.0, 1.0, 8.0, 27.0])?;
/// assert_eq!(u.diff(0).diff(0).to_vec()?, [6.0, 12.0]);
/// assert_eq!(u.stencil(0, &[1.0, -2.0, 1.0]).to_vec()?, [6.0, 12.0]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub trait Stencil<'s, 'a, T: Number, const N: usize>: AsExpr<'s, 'a, T, N> {
    /// `self[i + 1] - self[i]`.
    #[track_caller]
    fn diff(&'s self, axis: usize) -> Expr<'a, T, N> {
        let all = self.expr();
        all.window(axis, 1, 2) - all.window(axis, 0, 2)
    }

    /// `(self[i] + self[i + 1]) * 0.5`.
    #[track_caller]
    fn avg(&'s self, axis: usize) -> Expr<'a, T, N>
    where
        T: Inexact,
    {
        let all = self.expr();
        super::Elementwise::scale(&(all.window(axis, 0, 2) + all.window(axis, 1, 2)), 0.5)
    }

    /// `Σ weights[k] * self[i + k]`, added from left to right. Points of weight zero are not
    /// read. The weights of a complex stencil are real.
    #[track_caller]
    fn stencil(&'s self, axis: usize, weights: &[T::Abs]) -> Expr<'a, T, N> {
        let all = self.expr();
        let shaped = all.window(axis, 0, weights.len());
        let mut sum: Option<Expr<'a, T, N>> = None;
        let is_read = |(_, weight): &(usize, &T::Abs)| **weight != T::Abs::default();
        for (k, &weight) in weights.iter().enumerate().filter(is_read) {
            let window = all.window(axis, k, weights.len());
            let term = window.map(|x| Value::scalar(weight).binary(Op::Mul, x));
            sum = Some(match sum {
                Some(sum) => sum + term,
                None => term,
            });
        }
        sum.unwrap_or_else(|| shaped.map(|_| Value::scalar(T::default())))
    }
}

impl<'s, 'a, T: Number, const N: usize, A: AsExpr<'s, 'a, T, N>> Stencil<'s, 'a, T, N> for A {}
