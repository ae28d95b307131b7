//! The parameter of the kernel that transforms all lines along the first axis of a box.
//!
//! A block takes a *tile* of neighbouring lines, whose work rows it interleaves in shared memory. The rows
//! of *long* lines lie in global memory instead. Then many blocks share a tile, and each launch is one
//! *phase*: to clear the rows, to place the inputs, to run a stage, or to pick the results.

use super::lanes::{Complex, Lanes};
use super::stages::{Recipe, Stage};
use crate::expression::{Divisor, RANK};

/// The names of the entries, for `f32` and for `f64`, and for each first that of short lines.
pub const ENTRIES: [[&str; 2]; 2] = [
    ["transform_f32", "transform_long_f32"],
    ["transform_f64", "transform_long_f64"],
];

/// No recipe has more.
pub const MAX_STAGES: usize = 44;

/// The inputs or the results of all lines.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Side<T> {
    /// The first. Complex ones are aligned as a [`Complex`] is.
    pub origin: *mut T,
    /// In floats.
    pub strides: [i64; RANK],
    /// Those of one line.
    pub len: u32,
    /// The logarithm of the neighbouring threads that take neighbours in a line, before the next line.
    pub run: u32,
}

/// The parameter of the kernel.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Transform<T: Lanes> {
    /// What is done to each line.
    pub recipe: Recipe<T>,
    /// Its stages, which a GPU reads sooner here than from a table.
    pub stages: [Stage; MAX_STAGES],
    /// How many there are.
    pub stage_count: u32,
    /// Its origin and its strides are unused if a hole computes the inputs.
    pub input: Side<T>,
    /// It may be where the inputs lie.
    pub output: Side<T>,
    /// The lines along each other axis. The first may be rounded up from `width`, so that tiles are aligned.
    pub lines: [Divisor; RANK - 1],
    /// The lines that the first of those axes has.
    pub width: u32,
    /// The logarithm of the lines in a tile.
    pub tile: u32,
    /// The work rows of long lines.
    pub rows: *mut Complex<T>,
    /// The phase that this launch of long lines runs.
    pub phase: u32,
    /// The address of a [`Clock`](crate::clock::Clock) that can halt it, or 0.
    pub clock: usize,
}
