//! Reductions as values: described first, and evaluated alone, together, along an axis or on the
//! device.

use std::marker::PhantomData;
use std::panic::Location;

use super::assign::Output;
use super::dispatch::CallSite;
use super::numerics::check_finite;
use super::request::{Method, Request};
use super::to_host::evaluate;
use crate::Result;
use crate::error::err;
use crate::expr::{Expr, Local, Node, Op, Operand, Space, Value, home, located};
use crate::tensor::{
    Element, Inexact, Logical, Number, Ordered, Precedes, Rank, Remap, Tensor, Type, ViewMut,
    check_axis,
};

/// A reduction of an expression of rank `N` to a value of type `R`, not yet evaluated.
///
/// For one value on the host, the methods of [`Reduce`](crate::Reduce) are shorter, and say what
/// each reduction means. This type is for the rest: several reductions in one pass
/// ([`reduce_all`](crate::reduce_all)), a reduction [along an axis](Self::eval_axis), or a result that
/// [stays on the device](Self::eval_into).
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let device = Device::auto()?;
/// let mut v = Tensor::from_vec(&device, [2], vec![3.0, 4.0])?;
/// let mut length = Tensor::zeros(&device, [])?;
/// Reduction::norm_l2(&v).eval_into(&mut length)?; // the host does not wait
/// v.div_assign(length.splat())?;
/// assert_eq!(v.to_vec()?, [0.6, 0.8]);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a reduction computes nothing until it is evaluated"]
pub struct Reduction<'a, R, const N: usize, S = Local> {
    /// What is folded. Its values are `f64` or `i64`: the `bool` only fills the type parameter.
    input: Expr<'a, bool, N, S>,
    method: Method,
    /// The type of the operand's parts, before they were widened.
    operand: Type,
    result: PhantomData<R>,
}

fn widen(value: Value) -> Value {
    value.map(|part| {
        let wide = part.ty().wide();
        part.cast(wide)
    })
}

macro_rules! constructors {
    ($($name:ident: $class:ident -> $result:ty = $method:expr, $prepare:expr;)*) => {$(
        #[doc = concat!("Describes [`Reduce::", stringify!($name), "`](crate::Reduce::", stringify!($name), ").")]
        pub fn $name(source: impl Operand<'a, N, S, Element = T>) -> Reduction<'a, $result, N, S>
        where
            T: $class,
        {
            let input = source.into_expr().map::<T>(widen).map::<bool>($prepare);
            Reduction { input, method: $method, operand: T::TYPE, result: PhantomData }
        }
    )*};
}

impl<'a, T: Element, const N: usize, S: Space> Reduction<'a, T, N, S> {
    constructors! {
        sum: Number -> T = Method::Plain(Op::Add), |x| x;
        product: Number -> T = Method::Plain(Op::Mul), |x| x;
        min: Ordered -> T = Method::Plain(Op::Minimum), |x| x;
        max: Ordered -> T = Method::Plain(Op::Maximum), |x| x;
        mean: Inexact -> T = Method::Mean, |x| x;
        rms: Inexact -> T::Abs = Method::RootMean, |x| x;
        sum_squares: Number -> T::Abs = Method::Plain(Op::Add), |x| x.norm_sqr().into();
        norm_l1: Number -> T::Abs = Method::Plain(Op::Add), |x| x.abs().into();
        norm_l2: Inexact -> T::Abs = Method::Root, |x| x;
        norm_max: Number -> T::Abs = Method::Plain(Op::Maximum), |x| x.abs().into();
        argmin: Ordered -> i64 = Method::ArgMax, |x| sort_key(reversed(x.re)).into();
        argmax: Ordered -> i64 = Method::ArgMax, |x| sort_key(x.re).into();
        any: Logical -> bool = Method::Plain(Op::Add), |x| x;
        all: Logical -> bool = Method::Plain(Op::Mul), |x| x;
        count: Logical -> i64 = Method::Plain(Op::Add), |x| x;
    }

    /// Describes [`Reduce::dot`](crate::Reduce::dot).
    #[track_caller]
    pub fn dot(
        a: impl Operand<'a, N, S, Element = T>,
        b: impl Operand<'a, N, S, Element = T>,
    ) -> Self
    where
        T: Number,
    {
        let input = a
            .into_expr()
            .zip(b.into_expr(), |a, b| widen(a).binary(Op::Mul, widen(b)));
        Self {
            input,
            method: Method::Plain(Op::Add),
            operand: T::TYPE,
            result: PhantomData,
        }
    }
}

fn sort_key(x: Node) -> Node {
    if x.ty().is_float() {
        Node::apply(Op::SortKey, Type::I64, [x])
    } else {
        x
    }
}

/// A value that sorts the other way round. For integers, `-1 - x` cannot overflow.
fn reversed(x: Node) -> Node {
    if x.ty().is_float() {
        x.unary(Op::Neg)
    } else {
        &Node::constant(x.ty(), -1.0) - &x
    }
}

impl<'a, R: Element, const N: usize, S: Space> Reduction<'a, R, N, S> {
    pub(crate) fn input_mut(&mut self) -> &mut Expr<'a, bool, N, S> {
        &mut self.input
    }

    pub(super) fn request(self) -> Result<(Request, S)> {
        let (term, space) = self.input.checked()?;
        Ok((
            Request {
                term,
                method: self.method,
                operand: self.operand,
                rank: N,
            },
            space,
        ))
    }

    /// Reduces all points, and waits for the value. That of `argmin` or `argmax` is the position
    /// when the first axis counts fastest.
    #[track_caller]
    pub fn eval(self) -> Result<R> {
        Ok(R::from_wide(evaluate([self.request()])?[0]))
    }

    /// Reduces all points into a rank-0 tensor, which later expressions read through `splat`.
    /// The host does not wait, unless the points are spread over several ranks.
    #[track_caller]
    pub fn eval_into<'o>(self, output: impl Into<ViewMut<'o, R, 0>>) -> Result<()> {
        let mut output = output.into();
        if self.input.space.is_distributed() {
            return output.assign(self.eval()?);
        }
        self.store(Output::of(&mut output), &[], None)
    }

    /// Reduces into `output`, of `shape`: along `axis`, or else over all points.
    #[track_caller]
    fn store(self, output: Output, shape: &[usize], axis: Option<usize>) -> Result<()> {
        let ((request, space), site) = (self.request()?, CallSite::new(output.device()));
        let placed = request.place(&space.placement(&request.term.shape), axis, &site)?;
        let stores = |spread: &Remap| placed.stores::<R>(&output, spread);
        match axis {
            None => placed.folding().over_all(&site, &stores(&Remap::IDENTITY)),
            Some(axis) => {
                let (spread, _) = Remap::insert_axis(shape, axis)?;
                placed.folding().along(&site, axis, &stores(&spread))
            }
        }?;
        check_finite(
            output.leaves.into_iter(),
            shape,
            None,
            "the result",
            site.at,
        )
    }
}

impl<R: Element, const N: usize> Reduction<'_, R, N> {
    /// Reduces along `axis` into a new tensor without that axis. `argmin` and `argmax` give
    /// indices along it.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// let a = Tensor::from_vec(&Device::auto()?, [3, 2], vec![1, 9, 4, 8, 2, 5])?;
    /// assert_eq!(Reduction::argmax(&a).eval_axis(0)?.to_vec()?, [1, 0]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn eval_axis<const M: usize>(self, axis: usize) -> Result<Tensor<R, M>>
    where
        Rank<M>: Precedes<N>,
    {
        let shape = self.shape_without::<M>(axis)?;
        // SAFETY: the tensor is returned only if the reduction covers it.
        let mut tensor = unsafe { Tensor::builder(&home(&self.input.term), shape).uninit() }?;
        self.eval_axis_into(axis, &mut tensor).map(|()| tensor)
    }

    /// Reduces along `axis` into `output`, which has the other axes.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or `output` has another shape or is on another device.
    #[track_caller]
    pub fn eval_axis_into<'o, const M: usize>(
        self,
        axis: usize,
        output: impl Into<ViewMut<'o, R, M>>,
    ) -> Result<()>
    where
        Rank<M>: Precedes<N>,
    {
        let (mut output, shape) = (output.into(), self.shape_without::<M>(axis)?);
        if output.shape() != shape {
            let (given, at) = (output.shape(), Location::caller());
            return Err(err!(
                Shape,
                "the reduction along axis {axis} at {at} has shape {shape:?}, but its output {given:?}"
            ));
        }
        self.store(Output::of(&mut output), &shape, Some(axis))
    }

    #[track_caller]
    fn shape_without<const M: usize>(&self, axis: usize) -> Result<[usize; M]> {
        let (shape, at) = (self.input.shape()?, Location::caller());
        check_axis(axis, &shape).map_err(|error| located(&error, at))?;
        Ok(std::array::from_fn(|k| shape[k + usize::from(k >= axis)]))
    }
}
