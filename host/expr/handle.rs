//! The expression type.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::term::same_device;
use super::{Leaf, Local, Space, Term, Value};
use crate::device::Device;
use crate::tensor::{Element, MAX_RANK, Remap, View, padded};
use crate::{Error, Result};

/// A lazy array of rank `N`: a formula over tensors, views and scalars, which it borrows for `'a`.
///
/// Nothing is computed until it is assigned or reduced, and then it is one pass over memory with
/// no temporaries. Every expression of an element type and rank has this one type, and cloning it
/// is cheap. Its functions are in [`Elementwise`](crate::Elementwise),
/// [`Stencil`](crate::Stencil) and [`Reduce`](crate::Reduce).
///
/// Building one never fails or panics. A mismatch of shapes or devices, or a slice out of range,
/// is kept, and the call that evaluates it returns an error that names the line.
///
/// An expression shares the memory that it reads. Where one is still in scope after its last use,
/// dropping its tensor frees that memory only when the expression is dropped too.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// fn second_difference(u: View<'_, f64, 1>) -> Expr<'_, f64, 1> {
///     u.slice(s![2..]) - 2.0 * u.slice(s![1..-1]) + u.slice(s![..-2])
/// }
/// let u = Tensor::from_vec(&Device::auto()?, [4], vec![0.0, 1.0, 8.0, 27.0])?;
/// assert_eq!(second_difference(u.view()).to_vec()?, [6.0, 12.0]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "an expression computes nothing until it is assigned or reduced"]
pub struct Expr<'a, T, const N: usize, S = Local> {
    pub(crate) term: Result<Term>,
    pub(crate) space: S,
    borrow: PhantomData<&'a T>,
}

impl<'a, T: Element, const N: usize, S: Space> Expr<'a, T, N, S> {
    /// `term` has elements `T` and rank `N`, and nothing writes what it reads during `'a`.
    pub(crate) fn new(term: Result<Term>, space: S) -> Self {
        const { assert!(N <= MAX_RANK, "ranks run from 0 to 7") };
        Self {
            term,
            space,
            borrow: PhantomData,
        }
    }

    /// An expression whose evaluation returns `error`.
    pub(crate) fn invalid(error: Error, space: S) -> Self {
        Self::new(Err(error), space)
    }

    /// The same values in another space.
    pub(crate) fn into_space<R: Space>(self, space: R) -> Expr<'a, T, N, R> {
        Expr::new(self.space.check().and(self.term), space)
    }

    /// Reads every operand through `map`, keeping the shape.
    ///
    /// The caller must be entitled to what lies there. Evaluation only checks that it is within
    /// the operand's buffer.
    pub(crate) fn reindexed(self, map: &Remap) -> Self {
        self.map(|value| value.remapped(map))
    }

    /// [`reindexed`](Self::reindexed) to read `by` points further along `axis`.
    pub(crate) fn shifted(self, axis: usize, by: isize) -> Self {
        self.reindexed(&Remap::shift(axis, by))
    }

    /// The term, or the first error kept.
    pub(crate) fn checked(self) -> Result<(Term, S)> {
        self.space.check()?;
        Ok((self.term?, self.space))
    }

    pub(crate) fn map<U: Element>(self, f: impl FnOnce(Value) -> Value) -> Expr<'a, U, N, S> {
        Expr::new(self.term.map(|term| term.map(f)), self.space)
    }

    #[track_caller]
    pub(crate) fn zip<U: Element, V: Element>(
        self,
        other: Expr<'a, U, N, S>,
        f: fn(Value, Value) -> Value,
    ) -> Expr<'a, V, N, S> {
        let at = Location::caller();
        Expr::new(
            zip(self.term, other.term, N, at, f),
            self.space.join(other.space, at),
        )
    }

    #[track_caller]
    pub(crate) fn zip3<U: Element>(
        self,
        second: Expr<'a, U, N, S>,
        third: Expr<'a, U, N, S>,
        f: fn(Value, Value, Value) -> Value,
    ) -> Expr<'a, U, N, S> {
        let at = Location::caller();
        let space = self.space.join(second.space, at).join(third.space, at);
        Expr::new(zip3([self.term, second.term, third.term], N, at, f), space)
    }
}

fn zip(
    a: Result<Term>,
    b: Result<Term>,
    rank: usize,
    at: &Location<'_>,
    f: fn(Value, Value) -> Value,
) -> Result<Term> {
    let (mut a, mut b) = (a?, b?);
    a.align(&mut b, rank, at)?;
    Ok(a.map(|a| f(a, b.value)))
}

fn zip3(
    [a, b, c]: [Result<Term>; 3],
    rank: usize,
    at: &Location<'_>,
    f: fn(Value, Value, Value) -> Value,
) -> Result<Term> {
    let (mut a, mut b, mut c) = (a?, b?, c?);
    a.align(&mut b, rank, at)?;
    a.align(&mut c, rank, at)?;
    // `c` may have stretched `a`, and `b` must follow.
    a.align(&mut b, rank, at)?;
    Ok(a.map(|a| f(a, b.value, c.value)))
}

impl<T: Element, const N: usize> Expr<'_, T, N> {
    /// The length of each axis, or the error that evaluation would return.
    pub fn shape(&self) -> Result<[usize; N]> {
        let term = self.term.as_ref().map_err(Error::clone)?;
        Ok(std::array::from_fn(|axis| term.shape[axis]))
    }

    /// Ties an expression that reads no tensor, such as [`Expr::indices`], to `device`. Without
    /// that, such an expression follows its destination, and is reduced on the CPU.
    #[track_caller]
    pub fn on(self, device: &Device) -> Self {
        let at = Location::caller();
        let term = self.term.and_then(|term| {
            term.device
                .iter()
                .try_for_each(|own| same_device(own, device, at))?;
            Ok(Term {
                device: Some(device.clone()),
                ..term
            })
        });
        Self::new(term, Local)
    }
}

impl<'a, T: Element, const N: usize> From<View<'a, T, N>> for Expr<'a, T, N> {
    fn from(view: View<'a, T, N>) -> Self {
        let term = Term {
            value: Value::load(Leaf::parts::<T, N>(view.buffer(), view.layout())),
            shape: padded(&view.shape(), 1),
            device: Some(view.device().clone()),
        };
        Self::new(Ok(term), Local)
    }
}

/// A scalar, which has length 1 on every axis and so fits any other operand.
impl<T: Element, const N: usize, S: Space> From<T> for Expr<'_, T, N, S> {
    fn from(scalar: T) -> Self {
        Self::new(Ok(Term::scalar(Value::scalar(scalar))), S::default())
    }
}

impl<T, const N: usize, S> fmt::Debug for Expr<'_, T, N, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = std::any::type_name::<T>();
        match &self.term {
            Ok(term) => write!(f, "Expr<{element}>({:?})", &term.shape[..N]),
            Err(error) => write!(f, "Expr<{element}>({error:?})"),
        }
    }
}
