//! Buffers: where their memory comes from, and which queues are using it.

pub(super) mod allocator;
pub(super) mod arena;
pub(super) mod buffer;
#[cfg(feature = "cust")]
mod cust;
pub(super) mod kind;
mod lease;
pub(super) mod ordering;
mod room;
