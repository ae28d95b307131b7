//! Fields: their storage, and the ways to write them and to fill their ghosts.

mod assign;
mod conditions;
mod create;
mod erased;
mod exchange;
mod operand;
mod scatter;
mod storage;

pub use exchange::FieldExchange;
pub use storage::Field;

pub(crate) use assign::write_block;
pub(crate) use erased::{AnyField, WallKind};

pub(super) use exchange::Ghosts;
