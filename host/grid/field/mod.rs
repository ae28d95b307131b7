//! Fields: their storage, and the ways to write them and to fill their ghosts.

mod assign;
mod conditions;
mod create;
mod exchange;
mod operand;
mod scatter;
mod storage;

pub use exchange::FieldExchange;
pub use storage::Field;

pub(super) use exchange::Ghosts;
