//! The device layer: discovery, streams, memory, workspace, own kernels, faults and diagnostics.
//!
//! The CPU has no work in flight, so only on a GPU do the tests of ordering meet a race.

#[path = "../common/errors.rs"]
mod errors;
#[path = "../common/isolation.rs"]
mod isolation;

#[cfg(feature = "cust")]
mod cust;
mod diagnostics;
mod discovery;
mod faults;
#[cfg(feature = "cuda")]
mod foreign;
mod kernels;
#[cfg(target_os = "linux")]
mod limits;
mod memory;
#[cfg(feature = "mpi")]
mod mpi_threads;
mod ordering;
mod streams;
mod stress;
mod support;
mod transfers;
mod transport;
mod workspace;
