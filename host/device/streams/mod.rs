//! Streams, and the work that is ordered by them: allocations, copies, events and hints.

mod buffers;
mod current;
#[cfg(feature = "cust")]
mod cust;
pub(super) mod event;
pub(super) mod managed;
pub(super) mod stream;
mod transfer;
pub(super) mod workspace;
