//! Points at any position, at which formulas are sampled, and from which values are spread.

mod cloud;
mod points;
mod sampler;
mod spreader;
mod weights;

pub use points::Points;
pub use weights::Interpolation;

pub(crate) use cloud::Cloud;
pub(crate) use sampler::{Sampler, join_samples};
pub(crate) use spreader::{Spreader, Spreading};
