//! Which boxes of a rank's array go where in an exchange.

use crate::comm::copy::{FROM, TO};
use crate::comm::{Partition, Routes};
use crate::tensor::Block;

/// Along one axis, what travels `step` ranks: where it starts, where it lands, and how long it is.
#[derive(Clone, Copy)]
struct Span {
    step: isize,
    from: usize,
    to: usize,
    len: usize,
}

/// The boxes that fill the ghosts of `me` and of its neighbours, in the order of their direction of
/// travel. On axes that are split, `interior` must be no thinner than `ghosts`.
pub(super) fn routes(
    partition: &Partition,
    me: usize,
    interior: &[usize],
    ghosts: &[usize],
) -> Routes {
    let choices = Vec::from_iter((0..interior.len()).map(|axis| {
        let open = [-1, 1].map(|side| partition.neighbour_along(me, axis, side).is_some());
        spans(interior[axis], ghosts[axis], open)
    }));
    let mut routes = Routes::default();
    for mut direction in 0..choices.iter().map(Vec::len).product() {
        let spans = Vec::from_iter(choices.iter().map(|choices| {
            let span = choices[direction % choices.len()];
            direction /= choices.len();
            span
        }));
        let from = Block::from_iter(spans.iter().map(|span| span.from..span.from + span.len));
        let to = Block::from_iter(spans.iter().map(|span| span.to..span.to + span.len));
        if from.is_empty() || spans.iter().all(|span| span.step == 0) {
            continue;
        }
        for (end, block, sign) in [(FROM, from, 1), (TO, to, -1)] {
            match partition.neighbour(me, spans.iter().map(|span| sign * span.step)) {
                Some(rank) if rank != me => routes.peers.entry(rank).or_default()[end].push(block),
                Some(_) if end == FROM => routes.own.push([from, to]),
                _ => {}
            }
        }
    }
    routes
}

/// The spans of an axis with `n` points, from the lowest step to the highest. `open` says whether
/// there is a neighbour below and above.
fn spans(n: usize, ghosts: usize, open: [bool; 2]) -> Vec<Span> {
    // A periodic axis shorter than its halo wraps more than once.
    let reach = if open == [false; 2] || n == 0 {
        0
    } else {
        ghosts.div_ceil(n) as isize
    };
    let span = |step: isize| {
        if step == 0 {
            // Ghosts beyond a wall travel with their rows, as they would lie on a single rank.
            let [below, above] = open.map(|open| if open { 0 } else { ghosts });
            return Span {
                step,
                from: ghosts - below,
                to: ghosts - below,
                len: below + n + above,
            };
        }
        let nearer = (step.unsigned_abs() - 1) * n;
        let len = n.min(ghosts - nearer);
        if step < 0 {
            Span {
                step,
                from: ghosts,
                to: ghosts + n + nearer,
                len,
            }
        } else {
            Span {
                step,
                from: ghosts + n - len,
                to: ghosts - nearer - len,
                len,
            }
        }
    };
    (-reach..=reach).map(span).collect()
}
