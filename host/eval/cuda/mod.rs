//! The GPU back end: it plans a program's kernel and launch, and submits them.

mod arguments;
mod arranged;
mod assign;
mod kept;
mod model;
mod plan;
mod reduce;
mod sweep;
mod swept;
#[cfg(test)]
mod tests;
mod tiles;
mod transform;
mod variants;

pub(super) use assign::assign;
pub(super) use kept::{Kept, keep_exact_sum, keep_fold, keep_rounding};
pub(super) use model::Machine;
pub(super) use plan::AXIS_PARTS;
pub(super) use reduce::{exact_sum, fold_axis, fold_blocks};
pub(super) use sweep::Sweep;
pub(super) use swept::assign_wrapped;
pub(super) use tiles::Tiles;
pub(super) use transform::Transform;
