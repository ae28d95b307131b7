//! Runs point kernels on fields, once or as the stages of a time step.

mod apply;
mod boxes;
mod cpu;
mod cuda;
mod erased;
mod pass;
mod rk3;
#[cfg(test)]
mod tests;
mod variants;

pub use apply::PointKernel;
pub use ferrogrid_kernels::point::{Equations, Exported};
pub use rk3::{FieldArray, Rk3, Stage};

pub(crate) use erased::{AnyKernel, erase};
pub(crate) use pass::Purpose;
pub(crate) use rk3::WILLIAMSON;
