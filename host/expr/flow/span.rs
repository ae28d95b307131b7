//! The geometry of a flow, whose axes are x along rows, y across them, and z from plane to plane.

use std::array::from_fn;
use std::ops::RangeInclusive;

use crate::tensor::Block;

pub(crate) const AXES: usize = 3;

/// A position, or the way from one to another.
pub(crate) type Shift = [isize; AXES];

pub(super) fn sum(a: Shift, b: Shift) -> Shift {
    from_fn(|axis| a[axis] + b[axis])
}

pub(super) fn difference(a: Shift, b: Shift) -> Shift {
    from_fn(|axis| a[axis] - b[axis])
}

/// A box of positions or of shifts. Both corners belong to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub low: Shift,
    pub high: Shift,
}

impl Span {
    /// Larger than any other, with room to be moved.
    pub const ALL: Self = Self {
        low: [isize::MIN / 4; AXES],
        high: [isize::MAX / 4; AXES],
    };

    pub fn point(at: Shift) -> Self {
        Self { low: at, high: at }
    }

    /// A block of the formulas' indices, of which the flow's axes are these.
    pub fn of(block: Block, axes: [Option<usize>; AXES]) -> Self {
        Self {
            low: axes.map(|axis| axis.map_or(0, |axis| block.start[axis] as isize)),
            high: axes.map(|axis| axis.map_or(0, |axis| block.end(axis) as isize - 1)),
        }
    }

    pub fn along(&self, axis: usize) -> RangeInclusive<isize> {
        self.low[axis]..=self.high[axis]
    }

    pub fn shape(&self) -> [usize; AXES] {
        from_fn(|axis| (self.high[axis] + 1 - self.low[axis]).max(0) as usize)
    }

    pub fn points(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: from_fn(|axis| self.low[axis].min(other.low[axis])),
            high: from_fn(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    pub fn intersect(self, other: Self) -> Self {
        Self {
            low: from_fn(|axis| self.low[axis].max(other.low[axis])),
            high: from_fn(|axis| self.high[axis].min(other.high[axis])),
        }
    }

    /// All that the shifts of `by` lead to from here.
    pub fn widened(self, by: Self) -> Self {
        Self {
            low: sum(self.low, by.low),
            high: sum(self.high, by.high),
        }
    }

    pub fn moved(self, by: Shift) -> Self {
        self.widened(Self::point(by))
    }

    /// Makes `hull` hold this too.
    pub fn join(self, hull: &mut Option<Self>) {
        *hull = Some(hull.map_or(self, |hull| hull.hull(self)));
    }
}

/// Which index of an array a position along one axis stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Edge {
    /// The position modulo this period.
    Wrap(isize),
    /// The nearest from the first of these to the second. No result depends on a position outside.
    Clamp(isize, isize),
    /// The position, or its image in the wall that it lies beyond. These are twice the walls' positions.
    Mirror(isize, isize),
}

impl Edge {
    pub fn index(self, position: isize) -> isize {
        match self {
            Self::Wrap(period) if (0..period).contains(&position) => position,
            Self::Wrap(period) => position.rem_euclid(period),
            Self::Clamp(first, last) => position.clamp(first, last),
            Self::Mirror(low, high) => {
                let above = position.max(low - position);
                above.min(high - above).max(self.ends()[0])
            }
        }
    }

    /// Those of `positions` whose index does not follow that of the one before.
    pub fn jumps(self, positions: RangeInclusive<isize>) -> Vec<isize> {
        let ([first, last], (start, end)) = (self.ends(), positions.into_inner());
        let outside = (start..=end.min(first)).chain(start.max(last + 1)..=end);
        outside
            .filter(|&at| self.index(at) != self.index(at - 1) + 1)
            .collect()
    }

    /// The first index and the last.
    pub fn ends(self) -> [isize; 2] {
        match self {
            Self::Wrap(period) => [0, period - 1],
            Self::Clamp(first, last) => [first, last],
            Self::Mirror(low, high) => [(low + 1).div_euclid(2), high.div_euclid(2)],
        }
    }
}
