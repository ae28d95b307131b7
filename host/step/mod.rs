//! Whole time steps: their statements, their planning, and their replay.
//!
//! A [`StepBuilder`] writes a *script*, whose formulas read placeholders. The passes of `plan/` rewrite
//! that, and choose the buffers. `commands.rs` then puts real memory into each statement, and
//! `replay.rs` runs the result.

mod advance;
mod builder;
mod checkpoint;
mod clock;
mod commands;
mod explain;
mod handle;
mod member;
mod plan;
mod replay;
mod scalar;
mod scheme;
mod script;
mod state;
mod words;

pub use builder::{Colour, StepBuilder};
pub use handle::{History, StepField};
pub use scalar::{InStep, ScalarExpr, StepScalar};
pub use scheme::Scheme;
pub use state::Step;
