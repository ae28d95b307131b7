//! Fits a flow into the sweep kernel of `ferrogrid_kernels::sweep`.

mod addresses;
mod division;
mod print;
mod schedule;

pub(crate) use print::SweepFilling;
pub(crate) use schedule::{Holding, Inputs, Schedule};
