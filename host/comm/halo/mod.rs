//! Halo exchange for plain tensors.

mod builder;
mod copies;
mod plan;
mod round;
mod routes;
mod table;

pub use builder::HaloPlanBuilder;
pub use plan::{Exchange, HaloPlan};
