//! Tracing, profiling, the PTX dump, and the switch of the numerics check.
//!
//! Code that evaluates anything calls the hooks [`observe`] and [`check_numerics`]. While no
//! diagnostic is on, each of them is one atomic load.

mod environment;
mod evaluation;
mod hooks;
mod profile;
mod settings;

pub use profile::{Profile, ProfileRow};
pub use settings::{Diagnostics, NumericsCheck};

pub(crate) use evaluation::{Evaluation, trimmed};
pub(super) use hooks::observe_compilation;
pub(crate) use hooks::{check_numerics, is_observed, observe};
