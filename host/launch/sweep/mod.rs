//! Fits a flow into the sweep kernel of `ferrogrid_kernels::sweep`.

mod addresses;
mod division;
mod frame;
mod hole;
mod print;
mod schedule;

pub(crate) use frame::SweepFilling;
pub(crate) use schedule::{Holding, Inputs, Schedule};
