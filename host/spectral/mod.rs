//! Transforms of tensors and fields along several axes, and across ranks.

mod basis;
mod journey;
mod lines;
mod shells;
mod spread;
mod tensors;
mod transform;
mod tridiagonal;
mod way;

pub use basis::Basis;
pub use tensors::Transforms;
pub use transform::Transform;

pub(crate) use basis::passes;
pub(crate) use lines::WholeLines;
pub(crate) use tridiagonal::Tridiagonal;
