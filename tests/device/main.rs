//! The device layer: discovery, streams, memory, workspace, own kernels, faults and diagnostics.

#[cfg(feature = "cust")]
mod cust;
mod diagnostics;
mod discovery;
mod faults;
#[cfg(feature = "cuda")]
mod foreign;
mod kernels;
mod memory;
mod ordering;
mod streams;
mod stress;
mod support;
mod transfers;
mod workspace;
