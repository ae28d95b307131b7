//! Evaluates reductions over all ranks, and brings their values to the host.

use std::panic::Location;

use ferrogrid_kernels::expression::WORDS;

use super::dispatch::CallSite;
use super::fold::{Folding, merge_ranks};
use super::numerics::check_reduced;
use super::request::{PlacedRequest, Request};
use crate::Result;
use crate::error::err;
use crate::expr::{Fold, Node, Placement, Space, home};

/// The wide parts of each result.
#[track_caller]
pub(super) fn evaluate<S: Space>(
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
        &|words, folds| space.gather(words, folds, at),
    )
}

/// Gives the words of all ranks for those of one, and the folds that made them.
type Gather<'a> = dyn Fn(&[u64], &[Fold]) -> Result<Vec<u64>> + 'a;

/// The part of [`evaluate`] that is compiled once for all spaces.
#[track_caller]
fn evaluate_placed(
    requests: &[Request],
    place: &Placement,
    gather: &Gather<'_>,
) -> Result<Vec<[u64; 2]>> {
    let site = CallSite::new(&home(requests.iter().map(|request| &request.term)));
    let fit = |request: &Request| {
        let [first, own] = [&requests[0], request].map(|r| &r.term.shape[..r.rank]);
        if own != first {
            let at = site.at;
            return Err(err!(
                Shape,
                "reductions of shapes {first:?} and {own:?} met at {at}: one pass has one shape"
            ));
        }
        request.place(place, None, &site)
    };
    let placed: Vec<PlacedRequest> = requests.iter().map(fit).collect::<Result<_>>()?;
    let folds: Vec<Fold> = placed
        .iter()
        .flat_map(|p| p.folds.iter().copied())
        .collect();
    let terms: Vec<Node> = placed
        .iter()
        .flat_map(|p| p.terms.iter().cloned())
        .collect();

    let state = fold_in_passes(&site, place, &folds, &terms)?;
    // A scaled sum may overflow where the result does not, so it is the result that is checked.
    let (mut rest, mut checked) = (&state[..], Ok(()));
    for p in &placed {
        let own;
        (own, rest) = rest.split_at(p.terms.len());
        for (term, part) in p.operand_terms().iter().zip(p.finish(own)) {
            checked =
                checked.and_then(|()| check_reduced(&site, place, term, || f64::from_bits(part)));
        }
    }
    // The other ranks wait for this one, whatever it has found.
    let state = merge_ranks(&folds, terms.len(), &gather(&state, &folds)?);
    checked?;
    let finish = |rest: &mut &[u64], p: &PlacedRequest| {
        rest.split_off(..p.terms.len()).map(|own| p.finish(own))
    };
    Ok(placed.iter().scan(&state[..], finish).collect())
}

/// The words of all `folds` over this rank's points, in as few passes as hold them.
fn fold_in_passes(
    site: &CallSite,
    place: &Placement,
    folds: &[Fold],
    terms: &[Node],
) -> Result<Vec<u64>> {
    let mut state = Vec::with_capacity(terms.len());
    let mut rest = folds;
    while !rest.is_empty() {
        let fits = |&(fold, first): &(Fold, usize)| first + fold.words() <= WORDS;
        let (folds, later) = rest.split_at(Fold::spread(rest).take_while(fits).count());
        let terms = &terms[state.len()..][..folds.iter().map(|fold| fold.words()).sum()];
        let pass = Folding {
            shape: place.local.shape,
            folds,
            terms,
        };
        state.extend(pass.to_host(site)?);
        rest = later;
    }
    Ok(state)
}
