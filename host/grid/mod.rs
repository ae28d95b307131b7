//! Grids that are spread over ranks, and the fields on them.

mod assign;
mod axis;
mod block;
mod boundary;
mod builder;
mod coordinates;
mod decomposition;
mod derivatives;
mod exchange;
mod field;
mod files;
mod gather;
mod geometry;
mod handle;
mod lockstep;
mod ops;
mod point;
mod profile;
mod reach;
mod space;
mod wall;

pub use axis::{Axis, AxisKind, Side};
pub use boundary::Boundary;
pub use builder::GridBuilder;
pub use derivatives::{Accuracy, Derivatives, curl, divergence};
pub use exchange::FieldExchange;
pub use field::Field;
pub use files::{Checkpoint, CheckpointBuilder};
pub use handle::Grid;
pub use ops::FieldOps;
pub use point::{Equations, Exported, FieldArray, PointKernel, Rk3, Stage};
pub use space::{FieldExpr, OnGrid};

use block::Block;

/// The most axes that a grid has.
const MAX_AXES: usize = 3;

/// The most ghost layers on one side, and so the longest shift.
const MAX_GHOSTS: usize = 1024;
