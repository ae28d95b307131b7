//! How ranks are laid out along axes, and which indices each gets. Nothing here communicates.

use std::ops::Range;

/// The number of ranks along each axis, and which axes wrap around. In the ranks' numbers, the
/// first axis varies fastest.
#[derive(Clone, Debug)]
pub(crate) struct Partition {
    pub parts: Vec<usize>,
    pub periodic: Vec<bool>,
}

impl Partition {
    /// The difference in number between neighbouring ranks along `axis`.
    pub fn stride(&self, axis: usize) -> usize {
        self.parts[..axis].iter().product()
    }

    /// The place of `rank` along `axis`.
    pub fn coord(&self, rank: usize, axis: usize) -> usize {
        rank / self.stride(axis) % self.parts[axis]
    }

    /// The rank that lies `step` away from `rank` along `axis`, or `None` beyond a wall.
    pub fn neighbour_along(&self, rank: usize, axis: usize, step: isize) -> Option<usize> {
        let (from, parts) = (self.coord(rank, axis), self.parts[axis]);
        let to = match self.periodic[axis] {
            true => (from + step.rem_euclid(parts as isize) as usize) % parts,
            false => from.checked_add_signed(step).filter(|&to| to < parts)?,
        };
        Some(rank - from * self.stride(axis) + to * self.stride(axis))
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
