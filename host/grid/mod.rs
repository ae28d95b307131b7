//! Grids that are spread over ranks, and the fields on them.

mod builder;
mod derived;
mod expression;
mod field;
mod handle;
mod lattice;
mod point;
mod scattered;
mod wall;

pub use builder::GridBuilder;
pub use derived::{ReduceAxes, Transfer};
pub use expression::{
    Accuracy, Derivatives, FieldExpr, FieldOps, Mean, OnGrid, curl, curl_staggered, divergence,
    divergence_staggered,
};
pub use field::{Field, FieldExchange};
pub use handle::Grid;
pub use lattice::{Axis, AxisKind, Location, Side};
pub use point::{Equations, Exported, FieldArray, PointKernel, Rk3, Stage};
pub use scattered::{Interpolation, Points};
pub use wall::{Boundary, Ghost};

pub(crate) use derived::{AxisFold, Folded, Passage, Resampling, Taps, Transposed};
pub(crate) use expression::{Caller, outside_its_step, volume, volumes};
pub(crate) use field::{AnyField, WallKind, write_block};
pub(crate) use lattice::{Lattice, MAX_AXES, Modes, alignment};
pub(crate) use point::{AnyKernel, Purpose, WILLIAMSON, erase};
pub(crate) use scattered::{Cloud, Sampler, Spreader, Spreading, join_samples};
pub(crate) use wall::{Constraint, InlineLayer, paint};
