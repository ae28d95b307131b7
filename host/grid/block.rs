//! Boxes of grid points.

use std::array;

use crate::Slice;

/// The points `start[a]..start[a] + shape[a]` along each axis `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block<const N: usize> {
    pub start: [usize; N],
    pub shape: [usize; N],
}

impl<const N: usize> Block<N> {
    /// The block of this shape that starts at the origin.
    pub fn of_shape(shape: [usize; N]) -> Self {
        Self {
            start: [0; N],
            shape,
        }
    }

    /// The index after the last along `axis`.
    pub fn end(&self, axis: usize) -> usize {
        self.start[axis] + self.shape[axis]
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The points in both blocks. If there are none, the start still lies within `self`.
    pub fn intersect(&self, other: Self) -> Self {
        let start = array::from_fn(|a| other.start[a].clamp(self.start[a], self.end(a)));
        let shape = array::from_fn(|a| self.end(a).min(other.end(a)).saturating_sub(start[a]));
        Self { start, shape }
    }

    /// The same points, counted from `origin`.
    pub fn relative_to(&self, origin: [usize; N]) -> Self {
        Self {
            start: array::from_fn(|a| self.start[a] - origin[a]),
            shape: self.shape,
        }
    }

    /// The same points with axes dropped, or added with length 1.
    pub fn with_rank<const M: usize>(&self) -> Block<M> {
        Block {
            start: array::from_fn(|a| self.start.get(a).copied().unwrap_or(0)),
            shape: array::from_fn(|a| self.shape.get(a).copied().unwrap_or(1)),
        }
    }

    pub fn slices(&self) -> [Slice; N] {
        array::from_fn(|a| (self.start[a]..self.end(a)).into())
    }

    /// Cuts slabs of the given depths (low and high, by axis) off the block, and returns them
    /// with what is left. No two overlap, and no slab is empty.
    ///
    /// The later axes go first, so that the largest slabs are made of whole rows.
    pub fn peel(mut self, depths: [[usize; 2]; N]) -> (Vec<Self>, Self) {
        let mut slabs = Vec::new();
        for axis in (0..N).rev() {
            let [mut low, mut high] = [self; 2];
            low.shape[axis] = depths[axis][0].min(self.shape[axis]);
            high.shape[axis] = depths[axis][1].min(self.shape[axis] - low.shape[axis]);
            high.start[axis] = self.end(axis) - high.shape[axis];
            self.start[axis] = low.end(axis);
            self.shape[axis] -= low.shape[axis] + high.shape[axis];
            slabs.extend([low, high].into_iter().filter(|slab| !slab.is_empty()));
        }
        (slabs, self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slabs_and_core_cover_each_point_once() {
        for code in 0..4usize.pow(4) {
            let [a, b, c, d] = [0, 1, 2, 3].map(|digit| code >> (2 * digit) & 3);
            let (slabs, core) = Block::of_shape([5, 3]).peel([[a, b], [c, d]]);
            for (x, y) in (0..5).flat_map(|x| (0..3).map(move |y| (x, y))) {
                let point = Block {
                    start: [x, y],
                    shape: [1, 1],
                };
                let in_slabs: usize = slabs.iter().map(|slab| slab.intersect(point).len()).sum();
                let near_a_face = x < a || x + b >= 5 || y < c || y + d >= 3;
                assert_eq!(in_slabs, usize::from(near_a_face));
                assert_eq!(core.intersect(point).len(), usize::from(!near_a_face));
            }
        }
    }

    #[test]
    fn disjoint_blocks_meet_in_an_empty_one_inside_the_first() {
        let block = |start, len| Block {
            start: [start],
            shape: [len],
        };
        assert_eq!(block(4, 4).intersect(block(6, 9)), block(6, 2));
        assert_eq!(block(4, 4).intersect(block(0, 2)), block(4, 0));
        assert_eq!(block(4, 4).intersect(block(20, 2)), block(8, 0));
    }
}
