//! The GPU back end: it fills the holes of the Rust kernels with a program, and launches them.

mod arguments;
mod assign;
mod cache;
mod kernel;
mod plan;
mod print;
pub(crate) mod ptx;
mod reduce;
#[cfg(test)]
mod tests;
mod tuner;
mod variants;

pub use cache::KernelStats;

pub(super) use assign::assign;
pub(crate) use cache::{Cache, compile};
pub(super) use reduce::{AXIS_PARTS, exact_sum, fold_axis, fold_blocks};
pub(crate) use tuner::Tuner;
