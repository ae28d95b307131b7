//! Ranks, collectives and halo exchange. No other layer calls MPI.

mod cartesian;
mod collectives;
mod halo;
mod link;
mod partition;
mod placement;
mod probe;
mod transport;
mod world;

pub use cartesian::Cartesian;
pub use halo::{Exchange, HaloPlan, HaloPlanBuilder};
pub use transport::Transport;
pub use world::World;

pub(crate) use partition::Partition;
