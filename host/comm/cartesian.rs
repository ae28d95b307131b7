//! Ranks laid out as a process grid.

use std::array::from_fn;
use std::ops::Range;

use super::World;
use crate::error::{Result, err};

/// The ranks of a world laid out along `N` axes, on an MPI Cartesian communicator of their own.
/// Ranks keep their numbers, and the first axis varies fastest.
///
/// ```
/// use ferrogrid::{Cartesian, World};
///
/// let world = World::init()?;
/// let ranks = Cartesian::new(&world, [1, world.size()], [true, false])?;
/// assert_eq!(ranks.coords(), [0, world.rank()]);
/// assert_eq!(ranks.neighbour([1, 0]), Some(world.rank()));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cartesian<const N: usize> {
    world: World,
    parts: [usize; N],
    periodic: [bool; N],
}

impl<const N: usize> Cartesian<N> {
    /// Lays out `parts[axis]` ranks along each axis. An axis that is not periodic ends in two
    /// walls. Collective.
    ///
    /// # Errors
    /// On every rank, if the ranks' arguments differ, or `parts` does not multiply to their number.
    pub fn new(world: &World, parts: [usize; N], periodic: [bool; N]) -> Result<Self> {
        world.require_same("the process grid and its periodic axes", &(parts, periodic))?;
        let product = parts
            .iter()
            .try_fold(1_usize, |product, &n| product.checked_mul(n));
        if product != Some(world.size()) {
            return Err(err!(
                InvalidArgument,
                "the process grid {parts:?} does not fit {0} ranks; its parts must multiply to {0}",
                world.size()
            ));
        }
        let link = world
            .link()
            .map(|link| link.cartesian(&parts, &periodic))
            .transpose()?;
        Ok(Self {
            world: World::over(link),
            parts,
            periodic,
        })
    }

    /// The same ranks, for collective calls on this communicator.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The number of ranks along each axis.
    pub fn parts(&self) -> [usize; N] {
        self.parts
    }

    /// Which axes wrap around.
    pub fn periodic(&self) -> [bool; N] {
        self.periodic
    }

    /// This rank's place along each axis.
    pub fn coords(&self) -> [usize; N] {
        self.coords_of(self.world.rank())
    }

    /// The place of `rank` along each axis.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn coords_of(&self, rank: usize) -> [usize; N] {
        assert!(
            rank < self.world.size(),
            "no rank {rank} among {}",
            self.world.size()
        );
        let mut rest = rank;
        self.parts.map(|parts| {
            let coord = rest % parts;
            rest /= parts;
            coord
        })
    }

    /// The rank that lies `step` away from this one, or `None` beyond a wall.
    pub fn neighbour(&self, step: [isize; N]) -> Option<usize> {
        let coords = self.coords();
        (0..N).rev().try_fold(0, |rank, axis| {
            let parts = self.parts[axis];
            let coord = if self.periodic[axis] {
                (coords[axis] + step[axis].rem_euclid(parts as isize) as usize) % parts
            } else {
                coords[axis]
                    .checked_add_signed(step[axis])
                    .filter(|&coord| coord < parts)?
            };
            Some(rank * parts + coord)
        })
    }

    pub(super) fn face_neighbour(&self, axis: usize, step: isize) -> Option<usize> {
        self.neighbour(from_fn(|other| if other == axis { step } else { 0 }))
    }

    /// The indices that `rank` gets when an array of shape `global` is dealt out as evenly as can
    /// be. Along each axis, the first ranks get what is left over.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn block_of(&self, rank: usize, global: [usize; N]) -> [Range<usize>; N] {
        let coords = self.coords_of(rank);
        from_fn(|axis| {
            let (each, extra) = (
                global[axis] / self.parts[axis],
                global[axis] % self.parts[axis],
            );
            let start = |coord: usize| coord * each + coord.min(extra);
            start(coords[axis])..start(coords[axis] + 1)
        })
    }
}
