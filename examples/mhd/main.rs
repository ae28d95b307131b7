//! Compressible magnetohydrodynamics in a periodic box. The equations are in `kernels/src/lib.rs`,
//! a time step is in `app/solver.rs`, and docs/mhd.md describes the flags and the keys.

mod app;
#[path = "../common/mod.rs"]
mod common;

use std::process::ExitCode;

use clap::Parser;
use ferrogrid::World;

fn main() -> ExitCode {
    let args = app::Args::parse();
    let outcome = World::init()
        .map_err(Into::into)
        .and_then(|world| app::run(&world, &args));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
