//! Where points lie, and which rank has which. Nothing here knows of fields.

mod axis;
mod coordinates;
mod decomposition;
mod index_space;

pub use axis::{Axis, AxisKind, Side};

pub(crate) use index_space::Lattice;

pub(super) use decomposition::process_grid;
pub(super) use index_space::Stagger;

/// The most axes that a [`Grid`](crate::Grid) has. A lattice takes as many as a tensor.
pub(super) const MAX_AXES: usize = 3;

/// The most ghost layers on one side, and so the longest shift.
pub(super) const MAX_GHOSTS: usize = 1024;
