//! How ranks are laid out along axes, and which indices each gets. Nothing here communicates.

use std::ops::Range;

/// The number of ranks along each axis, and which axes wrap around.
///
/// There may be more ranks than parts. Those that have the same part are *replicas*.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    pub parts: Vec<usize>,
    /// The difference in number between neighbouring ranks along each axis.
    pub strides: Vec<usize>,
    pub periodic: Vec<bool>,
}

impl Partition {
    /// One in whose ranks' numbers the first axis varies fastest.
    pub fn new(parts: Vec<usize>, periodic: Vec<bool>) -> Self {
        let strides = (0..parts.len())
            .map(|axis| parts[..axis].iter().product())
            .collect();
        Self {
            parts,
            strides,
            periodic,
        }
    }

    /// Whether two ranks are of one set, which has each part once.
    pub fn are_of_one_set(&self, a: usize, b: usize) -> bool {
        self.replica(a) == self.replica(b)
    }

    /// Makes replicas of neighbours along `axis`, until that has at most so many parts, which is not 0.
    pub fn join(&mut self, axis: usize, most: usize) {
        let all = self.parts[axis];
        let parts = (1..=most.min(all))
            .rfind(|&parts| all.is_multiple_of(parts))
            .unwrap_or(1);
        (self.parts[axis], self.strides[axis]) = (parts, self.strides[axis] * (all / parts));
    }

    /// Names the set of ranks that hold the whole once, to which `rank` belongs. The first set is 0.
    pub fn replica(&self, rank: usize) -> usize {
        let places = (0..self.parts.len()).map(|axis| self.coord(rank, axis) * self.strides[axis]);
        rank - places.sum::<usize>()
    }

    /// The place of `rank` along `axis`.
    pub fn coord(&self, rank: usize, axis: usize) -> usize {
        rank / self.strides[axis] % self.parts[axis]
    }

    /// The rank that lies `step` away from `rank` along `axis`, or `None` beyond a wall.
    pub fn neighbour_along(&self, rank: usize, axis: usize, step: isize) -> Option<usize> {
        let (from, parts) = (self.coord(rank, axis), self.parts[axis]);
        let to = match self.periodic[axis] {
            true => (from + step.rem_euclid(parts as isize) as usize) % parts,
            false => from.checked_add_signed(step).filter(|&to| to < parts)?,
        };
        Some(rank - from * self.strides[axis] + to * self.strides[axis])
    }

    /// The rank that lies `steps[axis]` away along each axis, or `None` beyond a wall.
    pub fn neighbour(&self, rank: usize, steps: impl IntoIterator<Item = isize>) -> Option<usize> {
        let mut steps = steps.into_iter().enumerate();
        steps.try_fold(rank, |rank, (axis, step)| {
            self.neighbour_along(rank, axis, step)
        })
    }

    /// The indices that `rank` gets of `len` along `axis`. The first ranks get what is left over.
    pub fn share(&self, rank: usize, axis: usize, len: usize) -> Range<usize> {
        let (each, extra) = (len / self.parts[axis], len % self.parts[axis]);
        let start = |coord: usize| coord * each + coord.min(extra);
        let coord = self.coord(rank, axis);
        start(coord)..start(coord + 1)
    }
}
