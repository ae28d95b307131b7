//! Where a rank's share of an array lies in a file.

use crate::comm::World;
use crate::grid::Lattice;
use crate::tensor::Block;

/// An array that is spread over ranks. Axes are in the order of the file, the fastest first.
#[derive(Clone)]
pub(super) struct Spread {
    pub world: World,
    pub shape: Vec<usize>,
    /// The indices that this rank has.
    pub own: Block,
}

impl Spread {
    pub fn of(lattice: &Lattice) -> Self {
        Self {
            world: lattice.world.clone(),
            shape: lattice.shape().to_vec(),
            own: lattice.own(),
        }
    }

    /// An array of which one rank has all, and in which no other takes part.
    pub fn alone(shape: &[usize]) -> Self {
        Self {
            world: World::single(),
            shape: shape.to_vec(),
            own: Block::of_shape(shape),
        }
    }

    /// The same array, in a file that has its last axis fastest.
    pub fn reversed(mut self) -> Self {
        self.shape.reverse();
        self.own = Block::from_iter((0..self.shape.len()).rev().map(|axis| self.own.range(axis)));
        self
    }

    /// The number of points, over all ranks.
    pub fn len(&self) -> u64 {
        self.shape.iter().map(|&len| len as u64).product()
    }

    /// This rank's share as runs of adjacent points: the length of all, and where each starts.
    pub fn runs(&self) -> (usize, impl Iterator<Item = u64>) {
        let Block { start, shape } = self.own;
        let is_whole = |axis: &usize| shape[*axis] == self.shape[*axis];
        let whole_axes = (0..self.shape.len()).take_while(is_whole).count();
        let run = shape.iter().take(whole_axes + 1).product::<usize>().max(1);
        let position = move |mut rest: usize| {
            let (mut position, mut stride) = (0, 1);
            for (axis, &len) in self.shape.iter().enumerate() {
                position += (start[axis] + rest % shape[axis]) as u64 * stride;
                rest /= shape[axis];
                stride *= len as u64;
            }
            position
        };
        (run, (0..self.own.len()).step_by(run).map(position))
    }
}
