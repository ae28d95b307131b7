//! Boxes of indices.

use std::array;
use std::ops::Range;

use super::remap::{Dims, padded};
use super::slice::Slice;

/// The indices `start[a]..start[a] + shape[a]` along each axis `a`. Axes past those in use hold
/// only index 0, so one type serves any number of axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    pub start: Dims,
    pub shape: Dims,
}

/// The first `N` of `dims`.
#[inline]
pub(crate) fn leading<const N: usize>(dims: &[usize]) -> [usize; N] {
    array::from_fn(|axis| dims[axis])
}

impl Block {
    #[inline]
    pub fn new(start: &[usize], shape: &[usize]) -> Self {
        Self {
            start: padded(start, 0),
            shape: padded(shape, 1),
        }
    }

    /// The block of this shape that starts at the origin.
    #[inline]
    pub fn of_shape(shape: &[usize]) -> Self {
        Self::new(&[], shape)
    }

    /// The index after the last along `axis`.
    pub fn end(&self, axis: usize) -> usize {
        self.start[axis] + self.shape[axis]
    }

    pub fn range(&self, axis: usize) -> Range<usize> {
        self.start[axis]..self.end(axis)
    }

    pub fn slices<const N: usize>(&self) -> [Slice; N] {
        array::from_fn(|axis| self.range(axis).into())
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// This block if `keep`, and else one with no points.
    pub fn or_empty(mut self, keep: bool) -> Self {
        self.shape[0] *= usize::from(keep);
        self
    }

    /// The points in both blocks. If there are none, the start still lies within `self`.
    #[inline]
    pub fn intersect(&self, other: Self) -> Self {
        let start = array::from_fn(|a| other.start[a].clamp(self.start[a], self.end(a)));
        let shape = array::from_fn(|a| self.end(a).min(other.end(a)).saturating_sub(start[a]));
        Self { start, shape }
    }

    /// The smallest block that holds the points of both.
    pub fn hull(self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self };
        }
        let start: Dims = array::from_fn(|a| self.start[a].min(other.start[a]));
        let shape = array::from_fn(|a| self.end(a).max(other.end(a)) - start[a]);
        Self { start, shape }
    }

    /// The points of `other` that lie in this block, counted from this block's start.
    #[inline]
    pub fn share_of(&self, other: Self) -> Self {
        let Self { start, shape } = self.intersect(other);
        let start = array::from_fn(|a| start[a] - self.start[a]);
        Self { start, shape }
    }

    /// Cuts slabs of the given depths (low and high, by axis) off the block, and returns them
    /// with what is left. No two overlap, and no slab is empty.
    ///
    /// The later axes go first, so that the largest slabs are made of whole rows.
    pub fn peel(mut self, depths: &[[usize; 2]]) -> (Vec<Self>, Self) {
        let mut slabs = Vec::new();
        for (axis, depths) in depths.iter().enumerate().rev() {
            let [mut low, mut high] = [self; 2];
            low.shape[axis] = depths[0].min(self.shape[axis]);
            high.shape[axis] = depths[1].min(self.shape[axis] - low.shape[axis]);
            high.start[axis] = self.end(axis) - high.shape[axis];
            self.start[axis] = low.end(axis);
            self.shape[axis] -= low.shape[axis] + high.shape[axis];
            slabs.extend([low, high].into_iter().filter(|slab| !slab.is_empty()));
        }
        (slabs, self)
    }
}

impl FromIterator<Range<usize>> for Block {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut block = Self::of_shape(&[]);
        for (axis, range) in ranges.into_iter().enumerate() {
            (block.start[axis], block.shape[axis]) = (range.start, range.len());
        }
        block
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_and_core_cover_each_point_once() {
        for code in 0..4usize.pow(4) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|digit| code >> (2 * digit) & 3);
            let (slabs, core) = Block::of_shape(&[5, 3]).peel(&[[a, b], [c, d]]);
            for (x, y) in (0..5).flat_map(|x| (0..3).map(move |y| (x, y))) {
                let point = Block::new(&[x, y], &[]);
                let in_slabs: usize = slabs.iter().map(|slab| slab.intersect(point).len()).sum();
                let near_a_face = x < a || x + b >= 5 || y < c || y + d >= 3;
                assert_eq!(in_slabs, usize::from(near_a_face));
                assert_eq!(core.intersect(point).len(), usize::from(!near_a_face));
            }
        }
    }

    #[test]
    fn disjoint_blocks_meet_in_an_empty_one_inside_the_first() {
        let block = |start, len| Block::new(&[start], &[len]);
        assert_eq!(block(4, 4).intersect(block(6, 9)), block(6, 2));
        assert_eq!(block(4, 4).intersect(block(0, 2)), block(4, 0));
        assert_eq!(block(4, 4).share_of(block(20, 2)), block(4, 0));
    }
}
