//! Lazy formulas over the points of a lattice, and the checks of what they read.

mod derivatives;
mod gather;
mod operands;
mod ops;
mod profile;
mod reach;
mod space;

pub use derivatives::{Accuracy, Derivatives, curl, divergence};
pub use ops::FieldOps;
pub use space::{FieldExpr, OnGrid};

pub(super) use reach::Reach;
pub(super) use space::different_grids;
