//! The way of all work onto a GPU.
//!
//! The layers below plan. They name a kernel by its [`Blueprint`], which the store prints and
//! compiles once, and they describe a launch of it as a [`Command`]. Where there are several ways
//! to launch, [`Candidates`] finds the fastest.

mod blueprint;
mod command;
mod diagnostics;
mod order;
mod own_kernel;
mod point;
mod print;
mod ptx;
mod recording;
mod store;
mod sweep;
#[cfg(test)]
mod tests;
mod transform;
mod tuner;

pub use diagnostics::{Diagnostics, NumericsCheck, Profile, ProfileRow};
pub use own_kernel::Launch;
pub use store::KernelStats;

pub(crate) use blueprint::Blueprint;
pub(crate) use command::{Command, LaunchShape, Prepared};
pub(crate) use diagnostics::{Evaluation, check_numerics, is_observed, observe, trimmed};
pub(crate) use ferrogrid_kernels::holes::Entry;
pub(crate) use order::{Fork, Mark};
pub(crate) use point::{PointCode, PointFilling};
pub(crate) use print::{MAX_LANES, Specialisation, Tiling, VECTOR};
pub(crate) use recording::{foreign, is_recording, record, tune};
pub(crate) use store::{stored, stored_by_spelling};
pub(crate) use sweep::{Holding, Inputs, Schedule, SweepFilling};
pub(crate) use transform::TransformFilling;
pub(crate) use tuner::Candidates;
