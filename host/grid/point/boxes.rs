//! Cuts the points of a kernel into boxes for the CPU's threads. No result depends on the cut.

use crate::tensor::{Block, leading};

/// With this many boxes for each thread, the last ones keep few threads waiting, and not for long.
const BOXES_PER_THREAD: usize = 4;

/// Boxes are not halved to fewer rows or planes than this, since each reads its margins again.
const THINNEST: usize = 4;

/// Nor to fewer values of all fields than this, which would not pay for waking a thread.
const FEWEST_VALUES: usize = 4096;

/// Disjoint boxes that cover some points.
pub(super) struct Boxes {
    points: Block,
    /// The shape of a box. The last along each axis may be shorter.
    shape: [usize; 3],
}

impl Boxes {
    /// Boxes no larger than `most`, and enough for `threads` if the points allow it. `points` is
    /// not empty, and has `fields` values at each.
    pub(super) fn new(points: Block, most: [usize; 3], fields: usize, threads: usize) -> Self {
        let [nx, ny, nz] = leading(&points.shape);
        // Rows stay whole strips. Along the other axes, the boxes are as even as can be.
        let even = |len: usize, most: usize| len.div_ceil(len.div_ceil(most));
        let shape = [nx.min(most[0]), even(ny, most[1]), even(nz, most[2])];
        let mut boxes = Self { points, shape };
        while threads > 1 && boxes.count() < BOXES_PER_THREAD * threads {
            let mut shape = boxes.shape;
            let thicker = if shape[1] > shape[2] { 1 } else { 2 };
            shape[thicker] = shape[thicker].div_ceil(2);
            if shape[thicker] < THINNEST || shape.iter().product::<usize>() * fields < FEWEST_VALUES
            {
                break;
            }
            boxes.shape = shape;
        }
        boxes
    }

    pub(super) fn count(&self) -> usize {
        self.counts().iter().product()
    }

    /// The box of this `index`, which is below [`count`](Self::count).
    pub(super) fn get(&self, index: usize) -> Block {
        let [nx, ny, _] = self.counts();
        let place = [index % nx, index / nx % ny, index / nx / ny];
        let start = [0, 1, 2].map(|axis| self.points.start[axis] + place[axis] * self.shape[axis]);
        self.points.intersect(Block::new(&start, &self.shape))
    }

    fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.points.shape[axis].div_ceil(self.shape[axis]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOST: [usize; 3] = [64, 8, 32];

    fn cube(side: usize, fields: usize, threads: usize) -> Boxes {
        Boxes::new(Block::of_shape(&[side; 3]), MOST, fields, threads)
    }

    #[test]
    fn each_thread_gets_several_boxes() {
        for side in [48, 64, 100, 256] {
            for threads in [2, 7, 16] {
                assert!(cube(side, 16, threads).count() >= 4 * threads, "{side}");
            }
        }
        assert_eq!(cube(64, 2, 16).shape, [64, 8, 8]);
    }

    #[test]
    fn boxes_shrink_only_where_that_helps() {
        assert_eq!(cube(256, 16, 16).shape, MOST);
        assert_eq!(cube(64, 16, 1).shape, MOST);
        assert_eq!(cube(64, 16, 1000).shape, [64, 4, 4]);
        assert_eq!(cube(8, 2, 16).count(), 1);
    }

    #[test]
    fn boxes_fit_and_cover_each_point_once() {
        for [nx, ny, nz] in [[1, 1, 1], [131, 1, 1], [70, 9, 33], [3, 41, 70]] {
            for threads in [1, 3, 64] {
                let boxes = Boxes::new(Block::new(&[5, 0, 2], &[nx, ny, nz]), MOST, 16, threads);
                let mut visits = vec![0; nx * ny * nz];
                for points in (0..boxes.count()).map(|index| boxes.get(index)) {
                    assert!((0..3).all(|axis| (1..=MOST[axis]).contains(&points.shape[axis])));
                    let [xs, ys, zs] = [0, 1, 2].map(|axis| points.range(axis));
                    for (y, z) in zs.flat_map(|z| ys.clone().map(move |y| (y, z))) {
                        for x in xs.clone() {
                            visits[x - 5 + nx * (y + ny * (z - 2))] += 1;
                        }
                    }
                }
                assert!(visits.iter().all(|&count| count == 1));
            }
        }
    }
}
