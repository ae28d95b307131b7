//! The device layer: discovery, streams, memory, workspace, own kernels, faults and diagnostics.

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
