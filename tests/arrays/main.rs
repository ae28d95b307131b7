//! The array language, on whichever device `FERROGRID_DEVICE` names.
//!
//! Expected values come from `ndarray` and plain loops, and are compared bit for bit. Transforms and
//! complex functions are compared with other crates, within tolerances.

#![allow(
    clippy::reversed_empty_ranges,
    reason = "negative bounds in the slices of `ndarray`"
)]

#[path = "../common/errors.rs"]
mod errors;
#[path = "../common/isolation.rs"]
mod isolation;

mod assign;
mod complex;
mod construct;
mod elementwise;
mod extremes;
mod generic;
mod half;
mod interop;
mod kernels;
mod limits;
mod npy;
mod property;
mod reduce;
mod repeats;
mod sharing;
mod stencils;
mod sums;
mod support;
mod take;
mod transforms;
mod tuning;
mod views;
