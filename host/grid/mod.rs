//! Grids that are spread over ranks, and the fields on them.

mod builder;
mod expression;
mod field;
mod handle;
mod lattice;
mod point;
mod wall;

pub use builder::GridBuilder;
pub use expression::{Accuracy, Derivatives, FieldExpr, FieldOps, OnGrid, curl, divergence};
pub use field::{Field, FieldExchange};
pub use handle::Grid;
pub use lattice::{Axis, AxisKind, Side};
pub use point::{Equations, Exported, FieldArray, PointKernel, Rk3, Stage};
pub use wall::Boundary;

pub(crate) use lattice::Lattice;
