//! The index space of a field.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Axis, AxisKind, Side};
use crate::comm::{Partition, World};
use crate::device::Device;
use crate::error::err;
use crate::expr::Leaf;
use crate::tensor::{Block, Dims, Remap, padded};
use crate::{Result, Slice};

/// A field's points, for any number of axes: where they lie, how many ghosts surround them, and
/// which of them each rank has.
///
/// *Global* indices count from the first point of all, and *local* ones from this rank's first.
/// Ghosts have local indices below 0 or past the rank's shape.
pub(crate) struct Lattice {
    pub world: World,
    /// Holds this rank's points.
    pub device: Device,
    partition: Partition,
    pub(super) lines: Vec<Line>,
    whole: Block,
    own: Block,
}

/// Where points lie in the row of cells that an axis is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::grid) enum Stagger {
    /// In the middle of each cell, so that a wall lies half a spacing beyond the last point.
    Centre,
    /// Between the cells, and on the walls.
    Face,
}

/// The points along one axis.
pub(super) struct Line {
    axis: Axis,
    stagger: Stagger,
    ghosts: usize,
    /// This rank's coordinates on the device, in `f32` and in `f64`, each computed on first use.
    pub coordinates: [OnceLock<Leaf>; 2],
}

impl Lattice {
    /// The axes' own points, dealt out over the ranks of `world`.
    pub fn new(
        world: &World,
        device: &Device,
        partition: Partition,
        axes: &[Axis],
        ghosts: &[usize],
    ) -> Self {
        let line = |(&axis, &ghosts): (&Axis, &usize)| Line {
            axis,
            stagger: match axis.kind() {
                AxisKind::Cells => Stagger::Centre,
                AxisKind::Nodes | AxisKind::Periodic => Stagger::Face,
            },
            ghosts,
            coordinates: Default::default(),
        };
        let whole = Block::from_iter(axes.iter().map(|axis| 0..axis.len()));
        let mut lattice = Self {
            world: world.clone(),
            device: device.clone(),
            partition,
            lines: axes.iter().zip(ghosts).map(line).collect(),
            whole,
            own: whole,
        };
        lattice.own = lattice.part(world.rank());
        lattice
    }

    /// The numbers of the axes.
    pub fn axes(&self) -> Range<usize> {
        0..self.lines.len()
    }

    /// Refuses an axis that the lattice does not have.
    pub fn check_axis(&self, axis: usize) -> Result<()> {
        let count = self.lines.len();
        if axis < count {
            return Ok(());
        }
        Err(err!(
            InvalidArgument,
            "there is no axis {axis}: the grid has {count} axes, counted from 0"
        ))
    }

    /// The positions along `axis`, and their spacing.
    pub fn metric(&self, axis: usize) -> Axis {
        self.lines[axis].axis
    }

    pub(in crate::grid) fn stagger(&self, axis: usize) -> Stagger {
        self.lines[axis].stagger
    }

    /// The ghost layers on either side of `axis`.
    pub fn ghosts(&self, axis: usize) -> usize {
        self.lines[axis].ghosts
    }

    pub fn is_periodic(&self, axis: usize) -> bool {
        self.partition.periodic[axis]
    }

    /// The number of ranks along each axis.
    pub fn parts(&self) -> &[usize] {
        &self.partition.parts
    }

    /// The number of points along each axis, over all ranks.
    pub fn shape(&self) -> &[usize] {
        &self.whole.shape[self.axes()]
    }

    /// All global indices.
    pub fn whole(&self) -> Block {
        self.whole
    }

    /// The global indices that this rank owns.
    pub fn own(&self) -> Block {
        self.own
    }

    /// The global indices that `rank` owns.
    pub fn part(&self, rank: usize) -> Block {
        let lengths = self.shape().iter().enumerate();
        Block::from_iter(lengths.map(|(axis, &len)| self.partition.share(rank, axis, len)))
    }

    /// The local indices of this rank's points.
    pub fn interior(&self) -> Block {
        Block::of_shape(&self.own.shape)
    }

    /// Where this rank's points lie in an array that holds their ghosts too.
    pub fn within_storage(&self) -> Block {
        let range = |axis| self.ghosts(axis)..self.ghosts(axis) + self.own.shape[axis];
        self.axes().map(range).collect()
    }

    /// The shape of that array.
    pub fn storage_shape(&self) -> Dims {
        let Block { start, shape } = self.within_storage();
        std::array::from_fn(|axis| shape[axis] + 2 * start[axis])
    }

    /// The global indices that `slices` name.
    pub fn region(&self, slices: &[Slice]) -> Result<Block> {
        let (map, shape) = Remap::slice(self.shape(), slices)?;
        let range = |axis: usize| {
            // Under a unit stride, a slice's offset is its start and its stride is its step.
            let mut unit = padded(&[], 0);
            unit[axis] = 1;
            let (start, steps) = map.apply(0, &unit);
            if steps[axis] != 1 {
                return Err(err!(
                    Shape,
                    "a region is a box of neighbouring points, but {} has a step. To pick out \
                     points of it, use `select` with a mask made of `grid.indices()`",
                    slices[axis]
                ));
            }
            Ok(start as usize..start as usize + shape[axis])
        };
        self.axes().map(range).collect()
    }

    /// A region as users write it.
    pub fn ranges(&self, region: Block) -> Vec<Range<usize>> {
        self.axes().map(|axis| region.range(axis)).collect()
    }

    /// How many points lie between `region` and one end of `axis`.
    pub fn margin(&self, region: Block, axis: usize, side: Side) -> usize {
        match side {
            Side::Low => region.start[axis],
            Side::High => self.whole.end(axis) - region.end(axis),
        }
    }

    /// The rank whose points follow this rank's on that side, or `None` at a wall.
    pub fn neighbour(&self, axis: usize, side: Side) -> Option<usize> {
        self.partition
            .neighbour_along(self.world.rank(), axis, side.outward())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::s;

    #[test]
    fn six_axes_are_dealt_out_and_cut_like_three() {
        let axes = [5, 2, 3, 1, 4, 7].map(|len| Axis::periodic(len, 0.0..1.0));
        let partition = Partition {
            parts: vec![2, 1, 1, 1, 1, 3],
            periodic: vec![true; 6],
        };
        let lattice = Lattice::new(&World::single(), &Device::cpu(), partition, &axes, &[1; 6]);
        let last = lattice.part(5);
        assert_eq!(lattice.ranges(last), [3..5, 0..2, 0..3, 0..1, 0..4, 5..7]);
        assert_eq!(lattice.storage_shape(), [5, 4, 5, 3, 6, 5, 1]);
        assert_eq!(lattice.neighbour(5, Side::Low), Some(4));
        let region = lattice.region(&s![1.., .., .., .., ..-1, 2..6]).unwrap();
        assert_eq!(last.share_of(region).shape, [2, 2, 3, 1, 3, 1, 1]);
    }
}
