//! Ranks laid out as a process grid.

use std::array::from_fn;
use std::ops::Range;

use super::{Partition, World};
use crate::error::{Result, err};
use crate::tensor::leading;

/// The ranks of a world laid out along `N` axes, with messages that meet no others. Under MPI, that
/// is a Cartesian communicator. Ranks keep their numbers, and the first axis varies fastest.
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
    pub(crate) partition: Partition,
}

impl<const N: usize> Cartesian<N> {
    /// Lays out `parts[axis]` ranks along each axis. An axis that is not periodic ends in two
    /// walls. Collective.
    ///
    /// # Errors
    /// On every rank, if the ranks' arguments differ, or `parts` does not multiply to their number.
    #[track_caller]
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
        let partition = Partition::new(parts.into(), periodic.into());
        let world = world.duplicate(Some(&partition))?;
        Ok(Self { world, partition })
    }

    /// The ranks of a partition that all are known to share. Collective.
    pub(crate) fn agreed(world: &World, partition: Partition) -> Result<Self> {
        let world = world.duplicate(None)?;
        Ok(Self { world, partition })
    }

    /// The same ranks, for collective calls on this communicator.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The number of ranks along each axis.
    pub fn parts(&self) -> [usize; N] {
        leading(&self.partition.parts)
    }

    /// Which axes wrap around.
    pub fn periodic(&self) -> [bool; N] {
        from_fn(|axis| self.partition.periodic[axis])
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
        self.check(rank);
        from_fn(|axis| self.partition.coord(rank, axis))
    }

    /// The rank that lies `step` away from this one, or `None` beyond a wall.
    pub fn neighbour(&self, step: [isize; N]) -> Option<usize> {
        self.partition.neighbour(self.world.rank(), step)
    }

    /// The indices that `rank` gets when an array of shape `global` is dealt out as evenly as can
    /// be. Along each axis, the first ranks get what is left over.
    ///
    /// # Panics
    /// If there is no such rank.
    pub fn block_of(&self, rank: usize, global: [usize; N]) -> [Range<usize>; N] {
        self.check(rank);
        from_fn(|axis| self.partition.share(rank, axis, global[axis]))
    }

    fn check(&self, rank: usize) {
        let size = self.world.size();
        assert!(rank < size, "no rank {rank} among {size}");
    }
}
