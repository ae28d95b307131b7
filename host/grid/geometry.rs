//! What an expression knows of its grid, whose rank is not part of its space's type.

use std::array;
use std::ops::Range;

use super::reach::Reach;
use super::{Axis, Block, MAX_AXES, Side};
use crate::comm::World;
use crate::error::err;
use crate::tensor::{Layout, Remap};
use crate::{Result, Slice};

/// A box of global indices. Axes past the grid's have length 1.
pub(super) type Region = Block<MAX_AXES>;

#[derive(Debug)]
pub(super) struct Geometry {
    pub world: World,
    pub axes: Vec<Axis>,
    pub ghosts: Vec<usize>,
    /// The points that this rank owns.
    pub own: Region,
}

impl Geometry {
    pub fn whole(&self) -> Region {
        Block::of_shape(array::from_fn(|a| self.axes.get(a).map_or(1, Axis::len)))
    }

    pub fn axis(&self, axis: usize) -> Result<Axis> {
        let count = self.axes.len();
        self.axes.get(axis).copied().ok_or_else(|| {
            err!(
                InvalidArgument,
                "there is no axis {axis}: the grid has {count} axes, counted from 0"
            )
        })
    }

    pub fn region(&self, slices: &[Slice]) -> Result<Region> {
        let shape = &self.whole().shape[..self.axes.len()];
        let change = Remap::slice(shape, slices)?;
        // Under unit strides, a slice's stride is its step and its offset is its start.
        let along = |axis: usize| -> Layout<MAX_AXES> {
            let strides = array::from_fn(|a| (a == axis).into());
            Layout {
                offset: 0,
                shape: self.whole().shape,
                strides,
            }
            .remapped(change)
        };
        if let Some(axis) = (0..shape.len()).find(|&axis| along(axis).strides[axis] != 1) {
            return Err(err!(
                Shape,
                "a region is a box of neighbouring points, but {} has a step. To pick out points \
                 of it, use `select` with a mask made of `grid.indices()`",
                slices[axis]
            ));
        }
        Ok(Block {
            start: array::from_fn(|axis| along(axis).offset),
            shape: along(0).shape,
        })
    }

    /// This rank's share of `region`, counted from its first point.
    pub fn to_local(&self, region: Region) -> Region {
        self.own.intersect(region).relative_to(self.own.start)
    }

    /// How many points lie between `region` and one end of the grid.
    pub fn margin(&self, region: Region, axis: usize, side: Side) -> usize {
        match side {
            Side::Low => region.start[axis],
            Side::High => self.axes[axis].len() - region.end(axis),
        }
    }

    /// Whether this rank's points end at a wall on that side.
    pub fn touches_wall(&self, axis: usize, side: Side) -> bool {
        !self.axes[axis].is_periodic() && self.margin(self.own, axis, side) == 0
    }

    /// Checks what an evaluation over `region` would read.
    pub fn check(&self, reach: &Reach, region: Region) -> Result<()> {
        let margin = |axis, side| match region.is_empty() {
            true => usize::MAX,
            false => self.margin(region, axis, side),
        };
        reach.check(&self.axes, &self.ghosts, margin)
    }

    /// A region as users write it.
    pub fn ranges(&self, region: Region) -> Vec<Range<usize>> {
        (0..self.axes.len())
            .map(|axis| region.start[axis]..region.end(axis))
            .collect()
    }
}
