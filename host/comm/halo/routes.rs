//! Which boxes of a rank's array go where in an exchange.

use std::collections::BTreeMap;

use crate::comm::Cartesian;

/// A box in an array with ghosts.
#[derive(Clone)]
pub(super) struct Region {
    pub start: Vec<usize>,
    pub shape: Vec<usize>,
}

impl Region {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

/// All that passes between this rank and one other, in however many directions they are neighbours.
/// Both list the boxes in the order of the direction of travel.
#[derive(Default)]
pub(super) struct Peer {
    pub sends: Vec<Region>,
    pub receives: Vec<Region>,
}

impl Peer {
    /// The points of a field that are sent, and equally those that are received.
    pub fn points(&self) -> usize {
        self.sends.iter().map(Region::len).sum()
    }
}

#[derive(Default)]
pub(super) struct Routes {
    pub peers: BTreeMap<usize, Peer>,
    /// Sources and destinations where the rank is its own neighbour. The list is symmetric: the
    /// copies at equal distances from its two ends go in opposite directions.
    pub own: Vec<[Region; 2]>,
    /// The points and ghost layers of the first axis, if the padding of rows may be overwritten.
    pub padded_rows: Option<(usize, usize)>,
}

/// Along one axis, what travels `step` ranks: where it starts, where it lands, and how long it is.
#[derive(Clone, Copy)]
struct Span {
    step: isize,
    from: usize,
    to: usize,
    len: usize,
}

impl Routes {
    /// On axes that are split, `interior` must be no thinner than `ghosts`.
    pub fn new<const N: usize>(
        ranks: &Cartesian<N>,
        interior: [usize; N],
        ghosts: [usize; N],
    ) -> Self {
        let spans: [Vec<Span>; N] = std::array::from_fn(|axis| {
            let open = [-1, 1].map(|side| ranks.face_neighbour(axis, side).is_some());
            spans(interior[axis], ghosts[axis], open)
        });

        let (mut routes, me) = (Self::default(), ranks.world().rank());
        for mut direction in 0..spans.iter().map(Vec::len).product() {
            let spans = spans.each_ref().map(|choices| {
                let span = choices[direction % choices.len()];
                direction /= choices.len();
                span
            });
            let (step, shape) = (spans.map(|span| span.step), spans.map(|span| span.len));
            if step == [0; N] || shape.contains(&0) {
                continue;
            }
            let region = |start: [usize; N]| Region {
                start: start.into(),
                shape: shape.into(),
            };
            let (from, to) = (
                region(spans.map(|span| span.from)),
                region(spans.map(|span| span.to)),
            );
            match ranks.neighbour(step) {
                Some(rank) if rank == me => {
                    routes.own.push([from, to]);
                    continue;
                }
                Some(rank) => routes.peers.entry(rank).or_default().sends.push(from),
                None => {}
            }
            if let Some(rank) = ranks.neighbour(step.map(|step| -step)) {
                routes.peers.entry(rank).or_default().receives.push(to);
            }
        }
        routes
    }

    pub fn sent_points(&self) -> usize {
        self.peers.values().map(Peer::points).sum()
    }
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
