//! Which points of one level of a multigrid merge into one of the next. Nothing here depends on the ranks.
//!
//! A smoother leaves errors smooth only where points are close. So two neighbours merge only if they are
//! nearer than a *reach*, which at least doubles from level to level. That covers thin cells, stretching and
//! odd sizes alike.

use std::ops::Range;

use crate::grid::{Lattice, Side, Taps};

/// The first reach, over the least distance between two points.
const SLACK: f64 = 1.5;

/// One axis of a level.
#[derive(Clone)]
pub(super) struct Row {
    /// Its points, with those that a wall sets.
    pub len: usize,
    /// The others.
    pub free: Range<usize>,
    /// Of those, counted from the axis's start.
    positions: Vec<f64>,
    lengths: Vec<f64>,
    extent: f64,
    is_periodic: bool,
    /// The root of its typical β. A distance counts as that much shorter.
    stiffness: f64,
}

/// How the points of a row merge.
pub(super) struct Merger {
    pub fine: Row,
    pub coarse: Row,
    /// For each coarse point, one or two fine ones.
    children: Vec<Range<usize>>,
    /// For each fine point, how far it lies from its coarse one.
    shifts: Vec<f64>,
}

/// How much longer a path grows at one end, as shares of two distances.
#[derive(Clone, Copy, Default)]
pub(super) struct Growth {
    /// Of the path itself.
    pub own: f64,
    /// Of the link between the two points that merge there.
    pub inner: f64,
}

impl Row {
    pub fn of(lattice: &Lattice, axis: usize, free: Range<usize>, beta: f64) -> Self {
        let (metric, location) = (lattice.metric(axis), lattice.location(axis));
        let marks = free.clone().map(|index| location.mark(index as isize));
        let positions = marks.scan((0, 0.0), |(before, position), mark| {
            *position += metric.distance(std::mem::replace(before, mark), mark);
            Some(*position)
        });
        let extent = metric.axis.extent();
        Self {
            len: lattice.axis(axis).len(),
            positions: positions.collect(),
            lengths: free
                .clone()
                .map(|index| lattice.length(axis, index))
                .collect(),
            free,
            extent: extent.end - extent.start,
            is_periodic: lattice.is_periodic(axis),
            stiffness: beta.sqrt(),
        }
    }

    /// The length that belongs to a point, or 0 if that is not free.
    pub fn length(&self, index: usize) -> f64 {
        if self.free.contains(&index) {
            self.lengths[index - self.free.start]
        } else {
            0.0
        }
    }

    fn position(&self, index: usize) -> f64 {
        self.positions[index - self.free.start]
    }

    /// The free point below a free one, unless there is no other, and the distance to that.
    pub fn below(&self, index: usize) -> Option<(usize, f64)> {
        let wraps = self.is_periodic && index == 0 && self.len > 1;
        let other = if wraps {
            self.len - 1
        } else {
            index.checked_sub(1)?
        };
        let are_free = self.free.contains(&index) && self.free.contains(&other);
        are_free.then(|| {
            (
                other,
                self.position(index) - self.position(other) + f64::from(wraps) * self.extent,
            )
        })
    }

    /// How far each free point lies from the next, for a smoother.
    fn gaps(&self) -> impl Iterator<Item = f64> {
        self.positions
            .windows(2)
            .map(|pair| (pair[1] - pair[0]) / self.stiffness)
    }

    fn merged(&self, reach: f64) -> Merger {
        let (gaps, mut children, mut first) =
            (Vec::from_iter(self.gaps()), Vec::new(), self.free.start);
        while first < self.free.end {
            let merges = gaps
                .get(first - self.free.start)
                .is_some_and(|&gap| gap.is_nan() || gap <= reach);
            children.push(first..first + 1 + usize::from(merges));
            first += 1 + usize::from(merges);
        }
        let (mut positions, mut lengths, mut shifts) =
            (Vec::new(), Vec::new(), vec![0.0; self.len]);
        for points in &children {
            let (low, high) = (points.start, points.end - 1);
            let (length, gap) = (
                points.clone().map(|index| self.length(index)).sum(),
                self.position(high) - self.position(low),
            );
            shifts[high] = gap * self.length(low) / length;
            shifts[low] = gap * self.length(high) / length;
            positions.push(self.position(low) + shifts[low]);
            lengths.push(length);
        }
        let coarse = Self {
            len: children.len(),
            free: 0..children.len(),
            positions,
            lengths,
            ..*self
        };
        Merger {
            fine: self.clone(),
            coarse,
            children,
            shifts,
        }
    }
}

/// The mergers of each level but the last, which has one point.
pub(super) fn mergers<const N: usize>(mut rows: [Row; N]) -> Vec<[Merger; N]> {
    let (mut all, mut reach) = (Vec::new(), 0.0_f64);
    while rows.iter().any(|row| row.len > 1) {
        let nearest = rows
            .iter()
            .flat_map(Row::gaps)
            .fold(f64::INFINITY, f64::min);
        reach = (2.0 * reach).max(SLACK * nearest);
        let level = rows.map(|row| row.merged(reach));
        rows = level.each_ref().map(|merger| merger.coarse.clone());
        all.push(level);
    }
    all
}

impl Merger {
    /// Those that add up each coarse point's children.
    pub fn sums(&self) -> Taps {
        let taps = |children: &Range<usize>| {
            children
                .clone()
                .map(|index| (index as isize, 1.0))
                .collect()
        };
        self.children.iter().map(taps).collect()
    }

    /// Those that give each fine point its parent's value.
    pub fn copies(&self) -> Taps {
        (0..self.fine.len)
            .map(|index| vec![(self.parent(index) as isize, 1.0)])
            .collect()
    }

    fn parent(&self, index: usize) -> usize {
        self.children
            .partition_point(|children| children.start <= index)
            .saturating_sub(1)
    }

    /// The growth of a path of this `length` that ends at a fine point.
    fn growth(&self, index: usize, length: f64) -> Growth {
        let children = &self.children[self.parent(index)];
        let gap = self.fine.position(children.end - 1) - self.fine.position(children.start);
        match self.shifts[index] {
            0.0 => Growth::default(),
            // A point on a wall has no distance from it.
            shift => Growth {
                own: (shift / length.abs()).min(1e30),
                inner: shift / gap,
            },
        }
    }

    /// Those at the two ends of the link below a fine point, if that joins two coarse points.
    pub fn link(&self, index: usize) -> Option<[Growth; 2]> {
        let (other, distance) = self.fine.below(index)?;
        (self.parent(other) != self.parent(index))
            .then(|| [other, index].map(|end| self.growth(end, distance)))
    }

    /// The same for the paths from a fine point to the walls.
    pub fn leak(&self, index: usize) -> [Growth; 2] {
        let Row { free, extent, .. } = &self.fine;
        [Side::High, Side::Low].map(|side| match side {
            Side::High if index + 1 == free.end => {
                self.growth(index, extent - self.fine.position(index))
            }
            Side::Low if index == free.start => self.growth(index, self.fine.position(index)),
            _ => Growth::default(),
        })
    }
}
