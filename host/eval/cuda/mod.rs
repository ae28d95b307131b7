//! The GPU back end: it plans a program's kernel and launch, and submits them.

mod arguments;
mod arranged;
mod assign;
mod plan;
mod reduce;
#[cfg(test)]
mod tests;
mod variants;

pub(super) use assign::assign;
pub(super) use plan::AXIS_PARTS;
pub(super) use reduce::{exact_sum, fold_axis, fold_blocks};
