//! Grids that are derived from others, and the work that leads from one grid to another.

mod folded;
mod grids;
mod ordered_sum;
mod passage;
mod reduce;

pub use reduce::ReduceAxes;

pub(crate) use folded::{AxisFold, Folded};
pub(crate) use passage::Passage;
