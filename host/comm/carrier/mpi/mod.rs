//! The carrier for ranks that are MPI processes.
//!
//! Calls go through `mpi::ffi`: rsmpi's requests are tied to a scope, allocate, and take no device
//! pointers. Every communicator here has MPI's fatal error handler, so return codes say nothing.
//! Every wait is a poll, which lets it notice a rank that has left (see [`watch`]), and ranks that
//! wait for each other (see [`census`]).

mod census;
mod collectives;
mod communicator;
mod query;
mod raw;
mod ring;
mod runtime;
mod transfers;
mod watch;

pub(in crate::comm) use query::{claims_device_pointers, library};
pub(in crate::comm) use runtime::{adopt, world};
