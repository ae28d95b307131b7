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

/// The ghosts round a rank's points.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Halo {
    /// For each axis, the layers below and above.
    pub ghosts: Vec<[usize; 2]>,
    /// Whether the ghosts that lie beyond two or more faces are filled.
    pub corners: bool,
}

impl Halo {
    /// The boxes that fill the ghosts of `me` and of its neighbours, in the order of their direction
    /// of travel. On axes that are split, `interior` must be no thinner than the ghosts.
    pub fn routes(&self, partition: &Partition, me: usize, interior: &[usize]) -> Routes {
        let choices = Vec::from_iter((0..self.ghosts.len()).map(|axis| {
            let open = [-1, 1].map(|side| partition.neighbour_along(me, axis, side).is_some());
            self.spans(axis, interior[axis], open)
        }));
        let most_steps = if self.corners { choices.len() } else { 1 };
        let mut routes = Routes::default();
        for number in 0..choices.iter().map(Vec::len).product() {
            let mut direction = number;
            let spans = Vec::from_iter(choices.iter().map(|choices| {
                let span = choices[direction % choices.len()];
                direction /= choices.len();
                span
            }));
            let from = Block::from_iter(spans.iter().map(|span| span.from..span.from + span.len));
            let to = Block::from_iter(spans.iter().map(|span| span.to..span.to + span.len));
            let steps = spans.iter().filter(|span| span.step != 0).count();
            if from.is_empty() || !(1..=most_steps).contains(&steps) {
                continue;
            }
            for (end, block, sign) in [(FROM, from, 1), (TO, to, -1)] {
                match partition.neighbour(me, spans.iter().map(|span| sign * span.step)) {
                    Some(_) if partition.loops_back => {
                        routes.peers.entry(number).or_default()[end].push(block)
                    }
                    Some(rank) if rank != me => {
                        routes.peers.entry(rank).or_default()[end].push(block)
                    }
                    Some(_) if end == FROM => routes.own.push([from, to]),
                    _ => {}
                }
            }
        }
        routes
    }

    /// The spans of an axis with `n` points, from the lowest step to the highest. `open` says
    /// whether there is a neighbour below and above.
    fn spans(&self, axis: usize, n: usize, open: [bool; 2]) -> Vec<Span> {
        let [low, high] = self.ghosts[axis];
        // A periodic axis shorter than its halo wraps more than once.
        let reach = |ghosts: usize| match open == [false; 2] || n == 0 {
            true => 0,
            false => ghosts.div_ceil(n) as isize,
        };
        // Ghosts beyond a wall travel with their rows, as they would lie on a single rank.
        let beyond =
            |side: usize| usize::from(self.corners && !open[side]) * self.ghosts[axis][side];
        let span = |step: isize| {
            let nearer = step.unsigned_abs().saturating_sub(1) * n;
            let (from, to, len) = match step {
                0 => (low - beyond(0), low - beyond(0), beyond(0) + n + beyond(1)),
                ..0 => (low, low + n + nearer, n.min(high - nearer)),
                _ => {
                    let len = n.min(low - nearer);
                    (low + n - len, low - nearer - len, len)
                }
            };
            Span {
                step,
                from,
                to,
                len,
            }
        };
        (-reach(high)..=reach(low)).map(span).collect()
    }
}
