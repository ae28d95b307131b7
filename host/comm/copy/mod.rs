//! Moves boxes of points between the arrays of ranks: a halo exchange, a gather and a scatter are
//! each a list of boxes.

mod arrays;
mod carried;
mod copies;
mod kit;
mod plan;
mod queued;
mod round;
mod routes;
mod table;

pub(crate) use plan::CopyPlan;
pub(crate) use routes::Routes;

pub(super) use arrays::Arrays;
pub(super) use round::Round;
pub(super) use routes::{FROM, TO};
