//! Assignment, and updates in place.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::cuda;
use super::deferred::Assignment;
use super::dispatch::CallSite;
use super::numerics::check_finite;
use crate::Result;
use crate::device::{Buffer, Device};
use crate::error::err;
use crate::expr::{
    Expr, Leaf, Local, Node, Op, Operand, Space, Term, UpdateId, Value, Work, same_device,
};
use crate::tensor::{Block, Dims, Element, Layout, Promote, Tensor, ViewMut, padded};

/// A destination, without its static types.
#[derive(Clone)]
pub(crate) struct Output {
    /// One for each part of an element.
    pub(super) leaves: SmallVec<[Leaf; 2]>,
    pub(super) shape: Dims,
    rank: usize,
}

impl Output {
    /// # Safety
    ///
    /// `layout` must address distinct elements within `buffer`. While this output is assigned to,
    /// nothing may touch them except through its [`argument`](Self::argument).
    pub(crate) unsafe fn new<T: Element, const N: usize>(
        buffer: &Arc<Buffer>,
        layout: Layout<N>,
    ) -> Self {
        Self {
            leaves: Leaf::parts::<T, N>(buffer, layout).collect(),
            shape: padded(&layout.shape, 1),
            rank: N,
        }
    }

    /// An output of `shape` that has memory only from the index `start` on, as far as `layout`
    /// reaches.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new), and it is stored to and read only where it has memory.
    pub(crate) unsafe fn partial<T: Element, const N: usize>(
        buffer: &Arc<Buffer>,
        layout: Layout<N>,
        start: &Dims,
        shape: Dims,
    ) -> Self {
        // SAFETY: the caller's promise.
        let mut output = unsafe { Self::new::<T, N>(buffer, layout) };
        for leaf in &mut output.leaves {
            let skipped = start.iter().zip(leaf.strides);
            leaf.offset -= skipped
                .map(|(&n, stride)| n as isize * stride)
                .sum::<isize>();
        }
        Self { shape, ..output }
    }

    pub(super) fn of<T: Element, const N: usize>(view: &mut ViewMut<'_, T, N>) -> Self {
        // SAFETY: a mutable view is exclusive, and its elements are distinct.
        unsafe { Self::new::<T, N>(view.buffer(), view.layout()) }
    }

    pub(crate) fn leaves(&self) -> &[Leaf] {
        &self.leaves
    }

    pub(super) fn device(&self) -> &Device {
        self.leaves[0].buffer.device()
    }

    /// An expression for the value at the point being written, which only an assignment to this
    /// output, or to a block of it, will read.
    pub(crate) fn argument<'a, T: Element, const N: usize>(&mut self) -> Expr<'a, T, N> {
        for leaf in &mut self.leaves {
            leaf.update.get_or_insert_with(UpdateId::fresh);
        }
        let value = Value::load(self.leaves.iter().cloned());
        Expr::new(
            Ok(Term {
                value,
                shape: self.shape,
                device: Some(self.device().clone()),
            }),
            Local,
        )
    }

    /// The part of it at these indices.
    pub(crate) fn block(&self, &Block { start, shape }: &Block) -> Self {
        let mut block = Self {
            shape,
            ..self.clone()
        };
        for (axis, (&start, &len)) in start.iter().zip(&shape).enumerate().take(self.rank) {
            assert!(
                start + len <= self.shape[axis],
                "the block sticks out of its output"
            );
            block
                .leaves
                .iter_mut()
                .for_each(|leaf| leaf.offset += start as isize * leaf.strides[axis]);
        }
        block
    }
}

/// Evaluates each source into its output, all in one pass. The outputs hold elements `T`.
#[track_caller]
fn assign_parts<'a, T: Element, const N: usize, S: Space>(
    outputs: &[Output],
    sources: impl IntoIterator<Item = Expr<'a, T, N, S>>,
) -> Result<()> {
    let at = Location::caller();
    let mut terms = sources.into_iter().map(|source| Ok(source.checked()?.0));
    assign_terms(outputs, &mut terms, at)?;
    check_outputs(outputs, None, at)
}

/// As [`assign_parts`], on behalf of the line `at`, and without the numerics check.
pub(crate) fn assign_terms(
    outputs: &[Output],
    terms: &mut dyn Iterator<Item = Result<Term>>,
    at: &'static Location<'static>,
) -> Result<()> {
    with_work(outputs, terms, at, |site, work| {
        match Assignment::defer(work, at) {
            true => Ok(()),
            false => site.observe(work, || site.assign(work)),
        }
    })
}

/// As [`assign_terms`] for outputs that cover a periodic grid, and so many of their ghosts. It does
/// nothing unless that is faster than an assignment and an exchange, and tells whether it was.
pub(crate) fn assign_wrapped(
    outputs: &[Output],
    terms: &mut dyn Iterator<Item = Result<Term>>,
    ghosts: &Dims,
    at: &'static Location<'static>,
) -> Result<bool> {
    if outputs.iter().all(|output| output.device().is_cpu()) {
        return Ok(false);
    }
    with_work(outputs, terms, at, |site, work| {
        cuda::assign_wrapped(&site.stream, work, ghosts)
    })
}

/// Gives `run` the work of storing each term to its output, unless there are no points.
#[inline]
fn with_work<R: Default>(
    outputs: &[Output],
    terms: &mut dyn Iterator<Item = Result<Term>>,
    at: &'static Location<'static>,
    run: impl FnOnce(&CallSite, Work<'_>) -> Result<R>,
) -> Result<R> {
    let Some(first) = outputs.first() else {
        return Ok(R::default());
    };
    let stream = first.device().current_stream();
    let (site, shape, rank) = (CallSite { stream, at }, first.shape, first.rank);
    let mut stores: SmallVec<[(Leaf, Node); 2]> = SmallVec::new();
    for (output, term) in outputs.iter().zip(terms) {
        if output.shape != shape {
            return Err(err!(
                Shape,
                "outputs of shapes {:?} and {:?} met at {}: one kernel writes one shape",
                &shape[..rank],
                &output.shape[..rank],
                site.at
            ));
        }
        same_device(site.device(), output.device(), site.at)?;
        let value = term?.fit(&shape, rank, site.device(), site.at)?;
        stores.extend(output.leaves.iter().cloned().zip(value.parts()));
    }
    if shape.contains(&0) {
        return Ok(R::default());
    }
    let work = Work {
        shape,
        stores: &stores,
        folds: &[],
        terms: &[],
        axis: None,
    };
    run(&site, work)
}

/// Applies the numerics check to what the line `at` has written. On a grid, `firsts` has the global
/// index of each output's first point.
#[inline]
pub(crate) fn check_outputs(
    outputs: &[Output],
    firsts: Option<&[Dims]>,
    at: &'static Location<'static>,
) -> Result<()> {
    let check = |k: usize, what: fmt::Arguments<'_>| {
        let (output, first) = (&outputs[k], firsts.map(|firsts| &firsts[k][..]));
        let (parts, shape) = (output.leaves.iter().cloned(), &output.shape[..output.rank]);
        check_finite(parts, shape, first, what, at)
    };
    match outputs.len() {
        1 => check(0, format_args!("the result")),
        count => (0..count).try_for_each(|k| check(k, format_args!("output {k}"))),
    }
}

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// [`assign`](Self::assign) for values that are only being moved, which the numerics check lets
    /// pass: a NaN must not keep an array from being saved or looked at.
    #[track_caller]
    pub(crate) fn assign_as_is<'a>(
        &mut self,
        source: impl Operand<'a, N, Element = T>,
    ) -> Result<()> {
        let mut term = std::iter::once(source.into_expr().term);
        assign_terms(&[Output::of(self)], &mut term, Location::caller())
    }
}

/// Assigns several expressions in one kernel, which computes what they share once. The outputs
/// have one shape.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let z = Tensor::from_vec(&Device::auto()?, [2], vec![0.0, 1.0])?;
/// let (mut up, mut down) = (z.zeros_like()?, z.zeros_like()?);
/// let shared = 3.0 * &z;
/// assign_all([&mut up, &mut down], [1.0 + &shared, 1.0 - &shared])?;
/// assert_eq!((up.to_vec()?, down.to_vec()?), (vec![1.0, 4.0], vec![1.0, -2.0]));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[track_caller]
pub fn assign_all<'o, 'a, T: Element, const N: usize, const K: usize>(
    outputs: [impl Into<ViewMut<'o, T, N>>; K],
    sources: [impl Operand<'a, N, Element = T>; K],
) -> Result<()> {
    let outputs = outputs.map(|output| Output::of(&mut output.into()));
    assign_parts(&outputs, sources.map(Operand::into_expr))
}

/// Updates several tensors or views in one kernel. Every new value is computed from the old ones,
/// as in [`Tensor::update`].
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let mut x = Tensor::full(&Device::auto()?, [3], 1.0)?;
/// let mut y = x.full_like(5.0)?;
/// update_all([&mut x, &mut y], |[x, y]| [&x + &y, &x - &y])?;
/// assert_eq!((x.max()?, y.max()?), (6.0, -4.0));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[track_caller]
pub fn update_all<'a, T: Element, const N: usize, const K: usize>(
    outputs: [impl Into<ViewMut<'a, T, N>>; K],
    f: impl FnOnce([Expr<'a, T, N>; K]) -> [Expr<'a, T, N>; K],
) -> Result<()> {
    let mut outputs = outputs.map(|output| Output::of(&mut output.into()));
    let sources = f(outputs.each_mut().map(Output::argument));
    assign_parts(&outputs, sources)
}

macro_rules! compound_assignments {
    ($($name:ident $op:ident $operator:literal,)*) => {$(
        #[doc = concat!("`self ", $operator, "= source`, in one pass.")]
        #[track_caller]
        pub fn $name<'a, R: Operand<'a, N>>(&mut self, source: R) -> Result<()>
        where
            T: Promote<R::Element, Output = T>,
        {
            let mut output = Output::of(&mut self.view_mut());
            let old: Expr<'a, T, N> = output.argument();
            let new: Expr<'a, T, N> = old.zip(source.into_expr(), |a, b| a.binary(Op::$op, b));
            assign_parts(&[output], [new])
        }
    )*};
}

macro_rules! assignments {
    ($($destination:ty),*) => {$(
        impl<T: Element, const N: usize> $destination {
            /// Evaluates `source` into these elements, in one pass. Its axes of length 1
            /// broadcast, and a scalar fills.
            ///
            /// On a GPU the work is queued, and the call returns at once. The source cannot borrow
            /// the destination: use [`update`](Self::update) for that.
            #[doc(alias = "fill")]
            #[track_caller]
            pub fn assign<'a>(&mut self, source: impl Operand<'a, N, Element = T>) -> Result<()> {
                assign_parts(&[Output::of(&mut self.view_mut())], [source.into_expr()])
            }

            /// Replaces each element by a function of its old value, in one pass:
            /// `a.update(|a| a * 0.5 + &b)`.
            ///
            /// The argument stands for the point being written. Reading it at another point, or
            /// outside this call, is an error.
            #[track_caller]
            pub fn update<'a>(
                &'a mut self,
                f: impl FnOnce(Expr<'a, T, N>) -> Expr<'a, T, N>,
            ) -> Result<()> {
                update_all([self], |[old]| [f(old)])
            }

            compound_assignments! {
                add_assign Add "+",
                sub_assign Sub "-",
                mul_assign Mul "*",
                div_assign Div "/",
            }
        }
    )*};
}
assignments!(Tensor<T, N>, ViewMut<'_, T, N>);
