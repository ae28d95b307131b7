//! Files from one process: what they convert, what they leave in their folder, and the memory
//! that they take. The suite `mpi` has the formats, on any number of ranks.

#[path = "../common/errors.rs"]
mod errors;

mod checkpoints;
mod conversions;
mod drafts;
mod memory;

use std::path::{Path, PathBuf};
use std::process::Command;

use errors::refused;
use ferrogrid::Result;
use ferrogrid::prelude::*;

/// Tells a test that it runs in a process of its own, and names its folder.
const FOLDER: &str = "FERROGRID_TEST_FOLDER";

/// The folder, if this is the process that [`child`] started.
fn child_folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER).map(PathBuf::from)
}

/// The command that runs the test `name` again, in a process of its own.
fn child(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", name, "--include-ignored", "--nocapture"]);
    command.env(FOLDER, folder);
    command
}

/// Runs a [`child`], which must pass, and returns its standard error.
fn run_child(name: &str, folder: &Path) -> String {
    let output = child(name, folder).output().unwrap();
    let [out, log] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(out.contains("1 passed"), "{}\n{out}\n{log}", output.status);
    log
}

fn grid<const N: usize>(axes: [Axis; N]) -> Result<Grid<N>> {
    Grid::builder(axes).build(&World::single(), &Device::auto()?)
}
