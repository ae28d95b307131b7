//! Compressible magnetohydrodynamics in a periodic box. The equations are in `kernels/src/lib.rs`,
//! a time step is in `app/solver.rs`, and docs/mhd.md describes the flags and the keys.

mod app;
#[path = "../common/mod.rs"]
mod common;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let args = app::Args::parse();
    match common::on_ranks(args.ranks, |world| app::run(world, &args)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
