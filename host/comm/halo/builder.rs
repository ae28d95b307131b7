//! Checks a halo's geometry over all ranks, and makes its plan.

use super::HaloPlan;
use super::routes::routes;
use crate::comm::{Cartesian, CopyPlan, Transport};
use crate::device::Device;
use crate::error::{Result, err};
use crate::tensor::{MAX_RANK, element_count};

/// The most directions, edges and corners included, that a plan serves. Seven axes have 3⁷; more
/// arise only where a periodic axis is many times shorter than its halo.
const MAX_DIRECTIONS: usize = 1 << 14;

/// The ghost widths and the transport of a new [`HaloPlan`].
#[derive(Clone, Debug)]
#[must_use]
pub struct HaloPlanBuilder<const N: usize> {
    ranks: Cartesian<N>,
    device: Device,
    interior: [usize; N],
    ghosts: [usize; N],
    transport: Transport,
    padded_rows: bool,
}

impl<const N: usize> HaloPlan<N> {
    /// Starts a plan for tensors on `device`, of which this rank has `interior` points, ghosts
    /// apart. [`Cartesian::block_of`] deals out a global shape.
    pub fn builder(
        ranks: &Cartesian<N>,
        device: &Device,
        interior: [usize; N],
    ) -> HaloPlanBuilder<N> {
        const { assert!(N <= MAX_RANK, "ranks run from 0 to 7") };
        let (ranks, device) = (ranks.clone(), device.clone());
        HaloPlanBuilder {
            ranks,
            device,
            interior,
            ghosts: [1; N],
            transport: Transport::Auto,
            padded_rows: false,
        }
    }
}

impl<const N: usize> HaloPlanBuilder<N> {
    /// The number of ghost layers on both sides of each axis; 1 by default. It may be 0.
    pub fn ghosts(self, ghosts: [usize; N]) -> Self {
        Self { ghosts, ..self }
    }

    /// How messages travel; [`Transport::Auto`] by default.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// Lets exchanges overwrite the padding between rows, which makes them faster.
    ///
    /// # Safety
    /// Every field given to the plan is a whole tensor, built in the default order with
    /// `align_rows` of the first axis's ghost width.
    pub(crate) unsafe fn overwrite_padding(self) -> Self {
        Self {
            padded_rows: true,
            ..self
        }
    }

    /// Makes the plan. Collective.
    ///
    /// # Errors
    /// The same on every rank: if the ranks' settings differ, if neighbours' faces differ in shape,
    /// if a part is thinner than the halo along an axis that is split, or if
    /// [`Transport::Direct`] cannot work.
    #[track_caller]
    pub fn build(self) -> Result<HaloPlan<N>> {
        let (world, ghosts) = (self.ranks.world(), self.ghosts);
        world.require_same(
            "the ghost widths and the transport",
            &(ghosts, self.transport),
        )?;
        self.check_parts(&world.all_gather(&[self.interior])?)?;
        let shape = world.agree(self.shape())?;

        let mut routes = routes(&self.ranks.partition, world.rank(), &self.interior, &ghosts);
        routes.padded_rows = (self.padded_rows && N > 1).then(|| (self.interior[0], ghosts[0]));
        let transport = self
            .transport
            .resolve(world, &self.device, &self.face_neighbours())?;
        let copies = CopyPlan::new(&world.duplicate(None)?, &self.device, routes, transport)?;
        Ok(HaloPlan { copies, shape })
    }

    /// Every rank looks at all parts, and so finds the same fault.
    fn check_parts(&self, interiors: &[[usize; N]]) -> Result<()> {
        let parts = self.ranks.parts();
        for (rank, interior) in interiors.iter().enumerate() {
            let coords = self.ranks.coords_of(rank);
            for axis in 0..N {
                let (points, ghosts) = (interior[axis], self.ghosts[axis]);
                let wraps_nothing = self.ranks.periodic()[axis] && points == 0;
                if points < ghosts && (parts[axis] > 1 || wraps_nothing) {
                    return Err(err!(
                        InvalidArgument,
                        "the part of rank {rank} is thinner than the halo: along axis {axis}, \
                         split {} ways, it has {points} points for {ghosts} ghost layers; use \
                         fewer ranks along that axis, or more points",
                        parts[axis]
                    ));
                }
                let first = coords[axis] * self.ranks.partition.stride(axis);
                if points != interiors[first][axis] {
                    return Err(err!(
                        Communication,
                        "the ranks disagree on the shape: ranks {first} and {rank} lie level on \
                         axis {axis}, but have the interiors {:?} and {interior:?}; \
                         `Cartesian::block_of` gives parts that fit",
                        interiors[first]
                    ));
                }
            }
        }
        Ok(())
    }

    fn shape(&self) -> Result<[usize; N]> {
        let (interior, ghosts) = (self.interior, self.ghosts);
        let shape: [usize; N] = std::array::from_fn(|axis| {
            interior[axis].saturating_add(ghosts[axis].saturating_mul(2))
        });
        element_count(&shape)?;
        let directions = (0..N).fold(1_usize, |count, axis| {
            let wraps = ghosts[axis].div_ceil(interior[axis].max(1));
            let reach = if self.ranks.periodic()[axis] {
                wraps
            } else {
                wraps.min(1)
            };
            count.saturating_mul(reach.saturating_mul(2).saturating_add(1))
        });
        if directions > MAX_DIRECTIONS {
            return Err(err!(
                Limit,
                "ghost widths {ghosts:?} around the interior {interior:?} take {directions} \
                 periodic images, and the limit is {MAX_DIRECTIONS}; use thinner ghosts"
            ));
        }
        Ok(shape)
    }

    fn face_neighbours(&self) -> Vec<usize> {
        let steps = (0..N).flat_map(|axis| [-1, 1].map(|side| (axis, side)));
        let (partition, me) = (&self.ranks.partition, self.ranks.world().rank());
        steps
            .filter_map(|(axis, side)| partition.neighbour_along(me, axis, side))
            .collect()
    }
}
