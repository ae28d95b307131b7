//! What happens beyond the ends of an axis that is not periodic.

mod boundary;
mod prepared;
mod walls;

pub use boundary::Boundary;

pub(super) use prepared::Wall;
pub(super) use walls::Walls;
