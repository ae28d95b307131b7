//! Tracing, profiling, the numerics check and the PTX dump.
//!
//! Code that evaluates anything calls the hooks [`observe`], [`compile`] and [`check_finite`].
//! While no diagnostic is on, each of them is one atomic load.

mod describe;
mod environment;
mod numerics;
mod observer;
mod profile;
mod settings;

pub use numerics::NumericsCheck;
pub use profile::{Profile, ProfileRow};
pub use settings::Diagnostics;

pub(crate) use numerics::check_finite;
pub(super) use numerics::{check_leaves, check_reduced};
pub(crate) use observer::{Work, compile, observe};
