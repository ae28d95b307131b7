//! Point kernels, time stepping and the MHD example, on any number of ranks.
//!
//! Run it with `cargo test --test point`, or build it with the `mpi` feature and start the binary
//! under `mpirun`. `FERROGRID_DEVICE` names the device.

#[path = "../../examples/mhd/app/mod.rs"]
mod app;
#[macro_use]
#[path = "../common/collective.rs"]
mod collective;
#[path = "../../examples/common/mod.rs"]
mod common;

mod analytic;
mod apply;
mod command;
mod generic;
mod reference;
mod rounding;
mod same_bits;
mod stepping;
mod stretched;
mod support;

fn main() {
    let cases = [
        apply::CASES,
        rounding::CASES,
        generic::CASES,
        stepping::CASES,
        stretched::CASES,
        reference::CASES,
        analytic::CASES,
        same_bits::CASES,
        command::CASES,
    ];
    collective::run(&cases.concat());
}
