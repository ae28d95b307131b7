//! Halo exchange for plain tensors.

mod builder;
mod kept;
mod plan;
mod routes;

pub use builder::HaloPlanBuilder;
pub use plan::{Exchange, HaloPlan};

pub(crate) use kept::{Courier, KeptExchange};
pub(crate) use plan::Member;
pub(crate) use routes::Halo;
