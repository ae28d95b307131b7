//! Worlds, collectives, halo plans and files, on any number of ranks.
//!
//! Run it with `cargo test --test mpi`, or build it with the `mpi` feature and start the binary
//! under `mpirun`. `FERROGRID_DEVICE` names the device.

#[path = "../common/allocator.rs"]
mod allocator;
#[macro_use]
#[path = "../common/collective.rs"]
mod collective;
#[path = "../common/errors.rs"]
mod errors;

mod allocations;
mod checkpoints;
mod collectives;
mod deadlocks;
mod exchanges;
mod failures;
mod ghosts;
#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod hosted;
mod npy;
mod oracle;
mod pictures;
mod samples;
mod series;
mod series_failures;
mod staggered;
mod threads;
mod vtk;
#[cfg(feature = "zarr")]
mod zarr;

use errors::refused;
use ferrogrid::Result;

fn main() -> Result<()> {
    // These cases stand for a user's whole `main`, so they run outside the runner.
    let mut programs = failures::PROGRAMS
        .iter()
        .chain(deadlocks::PROGRAMS)
        .chain(hosted::PROGRAMS)
        .chain(checkpoints::PROGRAMS)
        .chain(series_failures::PROGRAMS);
    if let Some((_, program)) =
        programs.find(|(name, _)| collective::child().as_deref() == Some(name))
    {
        return program();
    }
    let cases = [
        collectives::CASES,
        ghosts::CASES,
        exchanges::CASES,
        allocations::CASES,
        failures::CASES,
        deadlocks::CASES,
        hosted::CASES,
        threads::CASES,
        npy::CASES,
        vtk::CASES,
        staggered::CASES,
        checkpoints::CASES,
        series::CASES,
        series_failures::CASES,
        #[cfg(feature = "zarr")]
        zarr::CASES,
        pictures::CASES,
    ];
    collective::run(&cases.concat());
    Ok(())
}

/// A name, and the `main` of a relaunched binary.
type Program = (&'static str, fn() -> Result<()>);

/// Asserts that all ranks have one `error`.
#[track_caller]
fn assert_unanimous(world: &ferrogrid::World, error: &ferrogrid::Error) {
    let message = error.to_string();
    let mut first = message.as_bytes().to_vec();
    world.broadcast(&mut first, 0).unwrap();
    assert_eq!(message.as_bytes(), first);
}
