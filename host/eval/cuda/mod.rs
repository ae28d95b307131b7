//! The GPU back end: it plans a program's kernel and launch, and submits them.

mod arguments;
mod arranged;
mod assign;
mod kept;
mod plan;
mod reduce;
#[cfg(test)]
mod tests;
mod variants;

pub(super) use assign::assign;
pub(super) use kept::{Kept, keep_exact_sum, keep_fold, keep_rounding};
pub(super) use plan::AXIS_PARTS;
pub(super) use reduce::{exact_sum, fold_axis, fold_blocks};
