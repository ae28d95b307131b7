//! Whole time steps: their statements, their planning, and their replay.
//!
//! A [`StepBuilder`] writes a *script*, whose formulas read placeholders. The passes of `plan/` rewrite
//! that, and choose the buffers. `commands.rs` then puts real memory into each statement, and
//! `replay.rs` runs the result. There are many plans for one script: `survey.rs` lists them, and
//! `pilot.rs` picks among them.

mod advance;
mod builder;
mod checkpoint;
mod clock;
mod commands;
mod cost;
mod explain;
mod garage;
mod handle;
mod member;
mod pilot;
mod plan;
mod replay;
mod scalar;
mod scheme;
mod script;
mod state;
mod survey;
mod tuning;
mod words;

pub use builder::{Colour, StepBuilder};
pub use handle::{History, StepField};
pub use scalar::{InStep, ScalarExpr, StepScalar};
pub use scheme::Scheme;
pub use state::Step;
