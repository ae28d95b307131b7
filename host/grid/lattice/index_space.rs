//! The index space of a field.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::{Axis, Location, Mesh, Side};
use crate::error::err;
use crate::tensor::{Block, Remap, padded};
use crate::{Result, Slice};

/// A field's points: a [`Mesh`], and a location along each of its axes. It is cheap to clone.
///
/// *Global* indices count from the first point of all, and *local* ones from this rank's first.
/// Ghosts have local indices below 0 or past the rank's shape.
#[derive(Clone)]
pub(crate) struct Lattice {
    mesh: Arc<Mesh>,
    /// A bit for each axis along which the points are centres.
    centred: u8,
}

impl Deref for Lattice {
    type Target = Mesh;

    fn deref(&self) -> &Mesh {
        &self.mesh
    }
}

impl PartialEq for Lattice {
    fn eq(&self, other: &Self) -> bool {
        self.shares_mesh(other) && self.centred == other.centred
    }
}

impl Lattice {
    /// The default points of each axis.
    pub fn new(mesh: Mesh) -> Self {
        let mut lattice = Self {
            mesh: Arc::new(mesh),
            centred: 0,
        };
        for axis in lattice.axes() {
            lattice.move_to(axis, lattice.metric(axis).axis.location());
        }
        lattice
    }

    pub fn shares_mesh(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.mesh, &other.mesh) || self.mesh.equals(&other.lines, &other.partition)
    }

    pub fn location(&self, axis: usize) -> Location {
        [Location::Face, Location::Centre][usize::from(self.centred >> axis & 1)]
    }

    /// Those along all axes, for a message.
    pub fn locations(&self) -> Vec<Location> {
        self.axes().map(|axis| self.location(axis)).collect()
    }

    pub fn move_to(&mut self, axis: usize, location: Location) {
        self.centred &= !(1 << axis);
        self.centred |= u8::from(location == Location::Centre) << axis;
    }

    /// The points along one axis.
    pub fn axis(&self, axis: usize) -> Axis {
        self.metric(axis).axis.at(self.location(axis))
    }

    /// The coordinate of the points with this global index along `axis`.
    pub fn position(&self, axis: usize, index: usize) -> f64 {
        self.metric(axis)
            .position(self.location(axis).mark(index as isize))
    }

    /// The length of `axis` that belongs to the points with this global index. It ends at a wall.
    pub fn length(&self, axis: usize, index: usize) -> f64 {
        let (metric, mark) = (self.metric(axis), self.location(axis).mark(index as isize));
        let is_on_wall =
            !self.is_periodic(axis) && (mark as usize).is_multiple_of(2 * metric.axis.cell_count());
        metric.width(mark) * if is_on_wall { 0.5 } else { 1.0 }
    }

    /// The global index of the point that lies `depth` inwards from the outermost on that side.
    pub fn index_at(&self, axis: usize, side: Side, depth: isize) -> isize {
        match side {
            Side::Low => depth,
            Side::High => self.axis(axis).len() as isize - 1 - depth,
        }
    }

    /// The number of points along each axis, over all ranks.
    pub fn shape(&self) -> Vec<usize> {
        self.whole().shape[self.axes()].to_vec()
    }

    /// All global indices.
    pub fn whole(&self) -> Block {
        self.axes().map(|axis| 0..self.axis(axis).len()).collect()
    }

    /// The global indices that this rank owns.
    pub fn own(&self) -> Block {
        self.points_in(self.frame)
    }

    /// The global indices that `rank` owns.
    pub fn part(&self, rank: usize) -> Block {
        self.points_in(self.frame_of(rank))
    }

    /// Those for which `rank` answers in a reduction or a file. A replica answers for none.
    pub fn counted(&self, rank: usize) -> Block {
        self.part(rank).or_empty(self.partition.replica(rank) == 0)
    }

    fn points_in(&self, mut frame: Block) -> Block {
        for axis in self
            .axes()
            .filter(|&axis| self.location(axis) == Location::Centre)
        {
            let cells = self.metric(axis).axis.cell_count();
            frame.shape[axis] = frame.end(axis).min(cells) - frame.start[axis];
        }
        frame
    }

    /// The local indices of this rank's points.
    pub fn interior(&self) -> Block {
        Block::of_shape(&self.own().shape)
    }

    /// All of this rank's storage that lies beyond a wall, which may be nothing.
    pub fn beyond(&self, axis: usize, side: Side) -> Block {
        let (mut block, own) = (
            Block::of_shape(&self.storage_shape()),
            self.in_storage(self.interior()),
        );
        (block.start[axis], block.shape[axis]) = match side {
            _ if self.neighbour(axis, side).is_some() => (0, 0),
            Side::Low => (0, own.start[axis]),
            Side::High => (own.end(axis), block.end(axis) - own.end(axis)),
        };
        block
    }

    /// The global indices that `slices` name.
    pub fn region(&self, slices: &[Slice]) -> Result<Block> {
        let (map, shape) = Remap::slice(&self.whole().shape[self.axes()], slices)?;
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
            Side::High => self.axis(axis).len() - region.end(axis),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::Partition;
    use crate::grid::lattice::{Line, Metric};
    use crate::{Device, World, s};

    fn lattice(axes: &[Axis], parts: &[usize]) -> Lattice {
        let partition =
            Partition::new(parts.to_vec(), axes.iter().map(Axis::is_periodic).collect());
        let metrics = axes.iter().map(|&axis| Metric::new(0, axis, None).unwrap());
        let lines = Line::of_new_grid(metrics.collect(), &[1; 6]);
        Lattice::new(Mesh::new(
            &World::single(),
            &Device::cpu(),
            partition,
            lines,
        ))
    }

    #[test]
    fn six_axes_are_dealt_out_and_cut_like_three() {
        let axes = [5, 2, 3, 1, 4, 7].map(|len| Axis::periodic(len, 0.0..1.0));
        let lattice = lattice(&axes, &[2, 1, 1, 1, 1, 3]);
        let last = lattice.part(5);
        assert_eq!(lattice.ranges(last), [3..5, 0..2, 0..3, 0..1, 0..4, 5..7]);
        assert_eq!(lattice.storage_shape(), [5, 4, 5, 3, 6, 5, 1]);
        assert_eq!(lattice.neighbour(5, Side::Low), Some(4));
        let region = lattice.region(&s![1.., .., .., .., ..-1, 2..6]).unwrap();
        assert_eq!(last.share_of(region).shape, [2, 2, 3, 1, 3, 1, 1]);
    }

    #[test]
    fn a_centre_goes_with_the_face_below_it() {
        let mut lattice = lattice(
            &[Axis::cells(5, 0.0..1.0), Axis::nodes(6, 0.0..1.0)],
            &[2, 2],
        );
        assert_eq!(lattice.ranges(lattice.part(3)), [3..5, 3..6]);
        lattice.move_to(0, Location::Face);
        lattice.move_to(1, Location::Centre);
        assert_eq!(lattice.ranges(lattice.part(0)), [0..3, 0..3]);
        assert_eq!(lattice.ranges(lattice.part(3)), [3..6, 3..5]);
    }
}
