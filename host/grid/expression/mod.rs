//! Lazy formulas over the points of a lattice, and the checks of what they read.

mod averages;
mod blank;
mod broadcast;
mod derivatives;
mod gather;
mod operands;
mod ops;
mod profile;
mod reach;
mod site;
mod space;
mod stencil;

pub use averages::Mean;
pub use derivatives::{Derivatives, curl, curl_staggered, divergence, divergence_staggered};
pub use ops::FieldOps;
pub use space::{FieldExpr, OnGrid};
pub use stencil::Accuracy;

pub(crate) use averages::{volume, volumes, volumes_along};
pub(crate) use reach::Caller;
pub(crate) use site::Site;
pub(crate) use space::outside_its_step;

pub(super) use blank::Blank;
pub(super) use reach::Reach;
pub(super) use site::different_grids;
