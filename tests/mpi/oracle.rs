//! What every cell of a distributed array must hold, worked out point by point from global indices.

use std::array::from_fn;

use ferrogrid::Result;
use ferrogrid::prelude::*;

/// A global array, split among ranks.
pub struct Split<const N: usize> {
    pub ranks: Cartesian<N>,
    pub device: Device,
    pub global: [usize; N],
    pub ghosts: [usize; N],
}

/// The indices of `shape`, the first axis fastest.
pub fn indices<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        shape.map(|len| {
            let index = rest % len;
            rest /= len;
            index
        })
    })
}

impl<const N: usize> Split<N> {
    pub fn new(
        world: &World,
        parts: [usize; N],
        periodic: [bool; N],
        global: [usize; N],
        ghosts: [usize; N],
    ) -> Result<Self> {
        Ok(Self {
            ranks: Cartesian::new(world, parts, periodic)?,
            device: world.device()?,
            global,
            ghosts,
        })
    }

    /// Periodic, and split along the last axis.
    pub fn ring(world: &World, global: [usize; N], ghosts: usize) -> Result<Self> {
        let parts = from_fn(|axis| if axis == N - 1 { world.size() } else { 1 });
        Self::new(world, parts, [true; N], global, [ghosts; N])
    }

    fn block(&self) -> [std::ops::Range<usize>; N] {
        self.ranks.block_of(self.ranks.world().rank(), self.global)
    }

    pub fn shape(&self) -> [usize; N] {
        let block = self.block();
        from_fn(|axis| block[axis].len() + 2 * self.ghosts[axis])
    }

    pub fn plan(&self, transport: Transport) -> Result<HaloPlan<N>> {
        let builder = HaloPlan::builder(
            &self.ranks,
            &self.device,
            self.block().map(|range| range.len()),
        );
        builder.ghosts(self.ghosts).transport(transport).build()
    }

    /// Each local cell's global index as a positive number, and whether this rank is the one that
    /// sets it. Ghosts beyond a wall are cells of their own, set by the rank at that wall.
    fn cells(&self) -> impl Iterator<Item = (i64, bool)> {
        let (block, periodic) = (self.block(), self.ranks.periodic());
        indices(self.shape()).map(move |local| {
            (0..N).fold((1, true), |(code, mine), axis| {
                let (len, ghosts) = (self.global[axis] as i64, self.ghosts[axis] as i64);
                let index = (block[axis].start + local[axis]) as i64 - ghosts;
                let beyond_wall = !periodic[axis] && !(0..len).contains(&index);
                let owned = usize::try_from(index).is_ok_and(|index| block[axis].contains(&index));
                let index = if periodic[axis] {
                    index.rem_euclid(len)
                } else {
                    index
                };
                (
                    code * (len + 2 * ghosts) + index + ghosts,
                    mine && (owned || beyond_wall),
                )
            })
        })
    }

    /// A field before the exchange, with the default value in the cells that others set.
    pub fn before<T: Element>(&self, value: impl Fn(i64) -> T) -> Result<Tensor<T, N>> {
        let values = self
            .cells()
            .map(|(code, mine)| if mine { value(code) } else { T::default() });
        Tensor::from_vec(&self.device, self.shape(), values.collect())
    }

    /// The values of that field after the exchange.
    pub fn after<T>(&self, value: impl Fn(i64) -> T) -> Vec<T> {
        self.cells().map(|(code, _)| value(code)).collect()
    }

    /// Exchanges one field by each route, and compares every cell.
    pub fn check<T: Element>(&self, value: impl Fn(i64) -> T) -> Result<()> {
        self.check_by(&[Transport::Auto, Transport::Staged], value)
    }

    pub fn check_by<T: Element>(
        &self,
        transports: &[Transport],
        value: impl Fn(i64) -> T,
    ) -> Result<()> {
        for &transport in transports {
            let mut field = self.before(&value)?;
            self.plan(transport)?.exchange([&mut field])?;
            assert_eq!(
                field.to_vec()?,
                self.after(&value),
                "{:?}, {transport}, ghosts {:?}",
                self.ranks,
                self.ghosts
            );
        }
        Ok(())
    }
}
