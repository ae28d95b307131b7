//! Runs point kernels on fields, once or as the stages of a time step.

mod apply;
mod boxes;
mod cpu;
mod cuda;
mod pass;
mod rk3;
#[cfg(test)]
mod tests;
mod variants;

pub use apply::PointKernel;
pub use ferrogrid_kernels::point::{Equations, Exported};
pub use rk3::{FieldArray, Rk3, Stage};
