//! Evaluates reductions to the host, several in one pass.

use std::panic::Location;

use ferrogrid_kernels::expression::WORDS;

use super::dispatch::Site;
use super::fold::{Folding, merge_ranks};
use super::reduction::Reduction;
use super::request::{Prepared, Request};
use crate::Result;
use crate::error::err;
use crate::expr::{Fold, Node, Placement, Space, home};
use crate::tensor::{Dims, Element};

/// Evaluates a tuple or an array of [reductions](Reduction) of one shape, reading what they share
/// once.
///
/// One pass holds 8 of them, counting twice those with a complex result and `argmin` and `argmax`.
/// More take further passes.
///
/// ```
/// use ferrogrid::prelude::*;
///
/// let a = Tensor::from_vec(&Device::auto()?, [3], vec![2.0, -1.0, 5.0])?;
/// let (low, mean, positive) =
///     reduce_all((Reduction::min(&a), Reduction::mean(&a), Reduction::count(a.greater(0.0))))?;
/// assert_eq!((low, mean, positive), (-1.0, 2.0, 2));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
///
/// # Errors
///
/// If one of them [would fail](crate::Reduce#errors), or their shapes or devices differ.
#[track_caller]
pub fn reduce_all<L: Reductions>(reductions: L) -> Result<L::Output> {
    reductions.evaluate()
}

/// What [`reduce_all`] takes: an array of [reductions](Reduction), or a tuple of up to 8.
#[expect(private_bounds, reason = "sealed")]
pub trait Reductions: Evaluate<Self::Output> {
    /// An array or tuple of their values.
    type Output;
}

trait Evaluate<Output> {
    #[track_caller]
    fn evaluate(self) -> Result<Output>;
}

impl<R: Element, const N: usize, S: Space, const K: usize> Reductions
    for [Reduction<'_, R, N, S>; K]
{
    type Output = [R; K];
}

impl<R: Element, const N: usize, S: Space, const K: usize> Evaluate<[R; K]>
    for [Reduction<'_, R, N, S>; K]
{
    fn evaluate(self) -> Result<[R; K]> {
        let values = evaluate(self.map(Reduction::request))?;
        Ok(std::array::from_fn(|k| R::from_wide(values[k])))
    }
}

macro_rules! tuples {
    ($(($($result:ident $k:tt),+))*) => {$(
        impl<$($result: Element,)+ const N: usize, S: Space> Reductions
            for ($(Reduction<'_, $result, N, S>,)+)
        {
            type Output = ($($result,)+);
        }

        impl<$($result: Element,)+ const N: usize, S: Space> Evaluate<($($result,)+)>
            for ($(Reduction<'_, $result, N, S>,)+)
        {
            fn evaluate(self) -> Result<($($result,)+)> {
                let values = evaluate([$(self.$k.request()),+])?;
                Ok(($($result::from_wide(values[$k]),)+))
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

/// The wide parts of each result.
#[track_caller]
fn evaluate<S: Space>(
    requests: impl IntoIterator<Item = Result<(Request, S)>>,
) -> Result<Vec<[u64; 2]>> {
    let at = Location::caller();
    let (requests, spaces): (Vec<_>, Vec<_>) = requests.into_iter().collect::<Result<_>>()?;
    let Some(space) = spaces.into_iter().reduce(|a, b| a.join(b, at)) else {
        return Ok(Vec::new());
    };
    space.check()?;
    evaluate_placed(
        &requests,
        &space.placement(&requests[0].term.shape),
        &|words| space.gather(words, at),
    )
}

/// The part of [`evaluate`] that is compiled once for all spaces.
#[track_caller]
fn evaluate_placed(
    requests: &[Request],
    place: &Placement,
    gather: &dyn Fn(&[u64]) -> Result<Vec<u64>>,
) -> Result<Vec<[u64; 2]>> {
    let site = Site::new(&home(requests.iter().map(|request| &request.term)));
    let prepare = |request: &Request| {
        let [first, own] = [&requests[0], request].map(|r| &r.term.shape[..r.rank]);
        if own != first {
            let at = site.at;
            return Err(err!(
                Shape,
                "reductions of shapes {first:?} and {own:?} met at {at}: one pass has one shape"
            ));
        }
        request.check_device(&site)?;
        request.prepare(place, None, site.at)
    };
    let prepared: Vec<Prepared> = requests.iter().map(prepare).collect::<Result<_>>()?;
    let folds: Vec<Fold> = prepared
        .iter()
        .flat_map(|p| p.folds.iter().copied())
        .collect();
    let terms: Vec<Node> = prepared
        .iter()
        .flat_map(|p| p.terms.iter().cloned())
        .collect();

    let state = fold_in_passes(&site, place.shape, &folds, &terms)?;
    let state = merge_ranks(&folds, terms.len(), &gather(&state)?);
    let finish =
        |rest: &mut &[u64], p: &Prepared| rest.split_off(..p.terms.len()).map(|own| p.finish(own));
    Ok(prepared.iter().scan(&state[..], finish).collect())
}

/// The words of all `folds` over this rank's points, in as few passes as hold them.
fn fold_in_passes(site: &Site, shape: Dims, folds: &[Fold], terms: &[Node]) -> Result<Vec<u64>> {
    let mut state = Vec::with_capacity(terms.len());
    let mut rest = folds;
    while !rest.is_empty() {
        let fits = |&(fold, first): &(Fold, usize)| first + fold.words() <= WORDS;
        let (folds, later) = rest.split_at(Fold::spread(rest).take_while(fits).count());
        let terms = &terms[state.len()..][..folds.iter().map(|fold| fold.words()).sum()];
        let pass = Folding {
            shape,
            folds,
            terms,
        };
        state.extend(pass.to_host(site)?);
        rest = later;
    }
    Ok(state)
}
