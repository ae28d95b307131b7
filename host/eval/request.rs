//! What each reduction folds, and how its result follows from the folds' state.

use super::assign::Output;
use super::dispatch::CallSite;
use super::fold::Folding;
use crate::Result;
use crate::error::err;
use crate::expr::{Fold, Leaf, Node, Op, Placement, Term, UnaryFn, Value, same_device};
use crate::tensor::{Dims, Element, MAX_RANK, Remap, Strides, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// The fold of `Add`, `Mul`, `Minimum` or `Maximum`.
    Plain(Op),
    /// The sum over the count.
    Mean,
    /// The square root of the sum.
    Root,
    /// The square root of the mean.
    RootMean,
    /// The position of the first largest key.
    ArgMax,
}

/// A reduction without its static types. Its values are `f64` or `i64`.
pub(super) struct Request {
    pub(super) term: Term,
    pub(super) method: Method,
    pub(super) rank: usize,
}

/// A request, fitted to the points that it reduces.
pub(super) struct PlacedRequest {
    pub(super) shape: Dims,
    pub(super) folds: Vec<Fold>,
    pub(super) terms: Vec<Node>,
    method: Method,
    /// The points of each result, over all ranks.
    count: f64,
}

impl Request {
    /// Fits it to this rank's points, to be reduced along `axis` or else over all of them.
    pub(super) fn place(
        &self,
        place: &Placement,
        axis: Option<usize>,
        site: &CallSite,
    ) -> Result<PlacedRequest> {
        let at = site.at;
        (self.term.device.iter()).try_for_each(|own| same_device(site.device(), own, at))?;
        let reduced = |a: usize| axis.is_none_or(|axis| axis == a);
        let lengths: Dims =
            std::array::from_fn(|a| if reduced(a) { place.region.shape[a] } else { 1 });
        let count: usize = lengths.iter().product();
        if count == 0 && !matches!(self.method, Method::Plain(Op::Add | Op::Mul) | Method::Root) {
            return Err(err!(
                Shape,
                "the reduction at {at} has no value, since shape {:?} gives it no points",
                &place.region.shape[..self.rank]
            ));
        }
        let value = self.term.clone().block(&place.local).value;
        let mut terms: Vec<Node> = value.parts().collect();
        let each = |op| {
            terms
                .iter()
                .map(|term| Fold::Plain(op, term.ty()))
                .collect()
        };
        let folds = match self.method {
            Method::Plain(Op::Mul) if terms.len() == 2 => vec![Fold::ComplexProduct],
            Method::Plain(op) => each(op),
            Method::Mean | Method::Root | Method::RootMean => each(Op::Add),
            Method::ArgMax => {
                let stride =
                    |a: usize| lengths[..a].iter().product::<usize>() * usize::from(reduced(a));
                let strides: Strides = std::array::from_fn(|a| stride(a) as isize);
                let offset = (0..MAX_RANK)
                    .map(|a| place.origin[a] as isize * strides[a])
                    .sum();
                terms.push(Node::index(offset, strides));
                vec![Fold::ArgMax]
            }
        };
        Ok(PlacedRequest {
            shape: place.local.shape,
            folds,
            terms,
            method: self.method,
            count: count as f64,
        })
    }
}

impl PlacedRequest {
    pub(super) fn folding(&self) -> Folding<'_> {
        Folding {
            shape: self.shape,
            folds: &self.folds,
            terms: &self.terms,
        }
    }

    /// The wide parts of the result, from the words of the state, on the host.
    pub(super) fn finish(&self, state: &[u64]) -> [u64; 2] {
        let state = [state[0], state[state.len() - 1]];
        let real = |f: &dyn Fn(f64) -> f64| state.map(|word| f(f64::from_bits(word)).to_bits());
        match self.method {
            Method::Plain(_) => state,
            Method::Mean => real(&|sum| sum / self.count),
            Method::Root => real(&f64::sqrt),
            Method::RootMean => real(&|sum| (sum / self.count).sqrt()),
            Method::ArgMax => [state[1], 0],
        }
    }

    /// The same as [`finish`](Self::finish) on the device, into `output` under the indices that
    /// `spread` gives it.
    pub(super) fn stores<R: Element>(&self, output: &Output, spread: &Remap) -> Vec<(Leaf, Node)> {
        let words = self
            .terms
            .iter()
            .enumerate()
            .map(|(word, term)| Node::state(term.ty(), word));
        let mean = |sum: Node| &sum / &Node::constant(Type::F64, self.count);
        let root = |x: Node| x.unary(Op::Unary(UnaryFn::sqrt));
        let state = Value::from_parts(words);
        let result = match self.method {
            Method::Plain(_) => state,
            Method::Mean => state.map(mean),
            Method::Root => state.map(root),
            Method::RootMean => state.map(mean).map(root),
            Method::ArgMax => state.imaginary().into(),
        };
        let leaves = output.leaves.iter().map(|leaf| {
            let (offset, strides) = spread.apply(leaf.offset, &leaf.strides);
            Leaf {
                offset,
                strides,
                ..leaf.clone()
            }
        });
        leaves.zip(result.cast::<R>().parts()).collect()
    }
}
