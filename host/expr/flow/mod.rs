//! Flows: formulas in stages, each of which is computed once a point and then read at shifts.
//!
//! A statement that feeds the next, a flux that two cells share, and a step that feeds the next step
//! are all stages. `shifts.rs` finds what is equal but for a shift, `cuts.rs` picks the stages, and
//! `levels.rs` writes their programs. A back end then *sweeps* the flow over a box, plane by plane.

mod cuts;
mod levels;
mod shifts;
mod span;
mod staged;
#[cfg(test)]
mod tests;

pub(crate) use cuts::Sharing;
pub(crate) use shifts::{ShiftGraph, Shifted};
pub(crate) use span::{AXES, Edge, Shift, Span};
pub(crate) use staged::{Array, Body, Flow, Level, Port};
