//! Transforms of all lines along one axis.

mod fourier;
mod keep;
mod kinds;
mod lines;
mod tables;

pub(crate) use kinds::{LineKind, LineTransform};

pub(super) use lines::{Lines, Strided};
#[cfg(test)]
pub(super) use tables::Tables;
