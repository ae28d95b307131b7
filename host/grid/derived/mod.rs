//! Grids that are derived from others, and the work that leads from one grid to another.

mod coarse;
mod folded;
mod grids;
mod ordered_sum;
mod passage;
mod reduce;
mod resample;
mod transfer;

pub use reduce::ReduceAxes;
pub use transfer::Transfer;

pub(crate) use folded::Folded;
pub(crate) use passage::{AxisFold, Passage, Transposed};
pub(crate) use resample::{Resampling, Taps};
