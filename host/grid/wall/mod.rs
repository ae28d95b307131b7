//! What happens beyond the ends of an axis that is not periodic.

mod boundary;
mod constraint;
mod formulas;
mod inline;
mod prepared;
mod stroke;
mod values;
mod walls;

pub use boundary::{Boundary, Ghost};

pub(crate) use constraint::Constraint;
pub(crate) use inline::InlineLayer;
pub(crate) use stroke::{Stroke, paint};

pub(super) use prepared::Wall;
pub(super) use values::{Border, Use};
pub(super) use walls::{Walls, apply};
