//! One axis of a grid: how many points it has and where they lie.

use std::ops::Range;

use ferrogrid_kernels::ruler::Ruler;

use crate::Result;
use crate::error::err;

/// A row of cells over an interval, and the points that fields have along it by default. The cells
/// are equally wide unless the grid [stretches](crate::GridBuilder::stretch) them.
///
/// ```
/// # use ferrogrid::prelude::*;
/// assert_eq!(Axis::periodic(4, 0.0..1.0).coordinate(1), 0.25);
/// assert_eq!(Axis::cells(4, 0.0..1.0).coordinate(1), 0.375);
/// assert_eq!(Axis::nodes(5, 0.0..1.0).coordinate(4), 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    kind: AxisKind,
    len: usize,
    start: f64,
    end: f64,
    location: Location,
    is_stretched: bool,
}

/// Where a field lies along one axis. Centre `i` lies midway between the faces `i` and `i + 1`.
///
/// ```text
/// |  o  |  o  |  o  |      3 cells between walls have 3 centres and 4 faces
/// 0  0  1  1  2  2  3
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In the middle of each cell.
    Centre,
    /// Between the cells, and on the walls.
    Face,
}

impl Location {
    pub(crate) fn flipped(self) -> Self {
        match self {
            Self::Centre => Self::Face,
            Self::Face => Self::Centre,
        }
    }

    /// The *mark* of point `index`: how many half cells it lies beyond face 0.
    pub(crate) fn mark(self, index: isize) -> isize {
        2 * index + isize::from(self == Self::Centre)
    }
}

/// How an [`Axis`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AxisKind {
    /// It wraps round.
    Periodic,
    /// At two walls, each half a spacing beyond the outermost point.
    Cells,
    /// At two walls, on which the outermost points lie.
    Nodes,
}

/// One end of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The end at index 0.
    Low,
    /// The end at the last index.
    High,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Low, Self::High];

    /// The step in index that leads out of the grid.
    pub(crate) fn outward(self) -> isize {
        match self {
            Self::Low => -1,
            Self::High => 1,
        }
    }
}

impl Axis {
    /// `len` points on a ring. The first lies at the start of `extent`, and the end of `extent`
    /// is that same point.
    pub fn periodic(len: usize, extent: Range<f64>) -> Self {
        Self::new(AxisKind::Periodic, len, extent)
    }

    /// The centres of `len` cells between two walls at the ends of `extent`.
    pub fn cells(len: usize, extent: Range<f64>) -> Self {
        Self::new(AxisKind::Cells, len, extent)
    }

    /// `len` points, of which the first and the last lie on walls at the ends of `extent`.
    pub fn nodes(len: usize, extent: Range<f64>) -> Self {
        Self::new(AxisKind::Nodes, len, extent)
    }

    fn new(kind: AxisKind, len: usize, Range { start, end }: Range<f64>) -> Self {
        Self {
            kind,
            len,
            start,
            end,
            location: match kind {
                AxisKind::Cells => Location::Centre,
                AxisKind::Nodes | AxisKind::Periodic => Location::Face,
            },
            is_stretched: false,
        }
    }

    /// The same cells, with the points at `location`.
    pub(crate) fn at(self, location: Location) -> Self {
        let (kind, len) = match location {
            _ if self.is_periodic() => (self.kind, self.len),
            Location::Centre => (AxisKind::Cells, self.cell_count()),
            Location::Face => (AxisKind::Nodes, self.cell_count() + 1),
        };
        Self {
            kind,
            len,
            location,
            ..self
        }
    }

    pub(crate) fn stretched(self) -> Self {
        Self {
            is_stretched: true,
            ..self
        }
    }

    pub(crate) fn cell_count(&self) -> usize {
        self.len
            .saturating_sub((self.kind == AxisKind::Nodes).into())
    }

    /// Where its points lie.
    pub fn location(&self) -> Location {
        self.location
    }

    /// Whether it is an axis of a grid that [stretches](crate::GridBuilder::stretch) it.
    pub fn is_stretched(&self) -> bool {
        self.is_stretched
    }

    /// How the axis ends.
    pub fn kind(&self) -> AxisKind {
        self.kind
    }

    /// Whether the axis wraps round.
    pub fn is_periodic(&self) -> bool {
        self.kind == AxisKind::Periodic
    }

    /// The number of points, over all ranks.
    #[expect(clippy::len_without_is_empty, reason = "no grid has an empty axis")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The interval that the axis covers.
    pub fn extent(&self) -> Range<f64> {
        self.start..self.end
    }

    /// The distance between neighbouring points, or NaN if the axis is stretched.
    pub fn spacing(&self) -> f64 {
        self.if_even(self.ruler().spacing())
    }

    /// The position of the point with global index `index`. That of a point on a wall is exactly
    /// that end of the [extent](Self::extent). If the axis is stretched it is NaN, and
    /// [`Grid::positions`](crate::Grid::positions) has the answer. Only that has the sign of a wavenumber.
    pub fn coordinate(&self, index: usize) -> f64 {
        self.if_even(self.ruler().at(index as f64))
    }

    fn if_even(&self, value: f64) -> f64 {
        if self.is_stretched { f64::NAN } else { value }
    }

    /// The positions of the global indices, before any stretching.
    pub(crate) fn ruler(&self) -> Ruler {
        let inset = 0.5 * self.location.mark(0) as f64;
        Ruler::new(self.start, self.end, self.cell_count(), inset)
    }

    /// The fewest points with which a rank can fill `ghosts` layers from its own values.
    pub(crate) fn smallest_part(&self, ghosts: usize) -> usize {
        match self.kind {
            // The point on a wall is its own mirror image.
            AxisKind::Nodes => ghosts.saturating_add(1),
            AxisKind::Periodic | AxisKind::Cells => ghosts.max(1),
        }
    }

    /// Refuses an axis that has no spacing. `number` is its place in the grid.
    pub(crate) fn check(&self, number: usize) -> Result<()> {
        let Self {
            kind,
            len,
            start,
            end,
            ..
        } = *self;
        let fewest = if kind == AxisKind::Nodes { 2 } else { 1 };
        if len < fewest {
            return Err(err!(
                InvalidArgument,
                "axis {number} has {len} points, but an axis of kind {kind:?} needs at least {fewest}"
            ));
        }
        if !(start.is_finite() && end.is_finite() && start < end) {
            return Err(err!(
                InvalidArgument,
                "axis {number} covers {start}..{end}; give finite ends, with the smaller one first"
            ));
        }
        let spacing = self.ruler().spacing();
        if !(spacing.is_finite() && spacing > 0.0) {
            return Err(err!(
                InvalidArgument,
                "axis {number} has {len} points in {start:e}..{end:e}, and no `f64` holds their \
                 spacing; measure lengths in another unit"
            ));
        }
        Ok(())
    }
}
