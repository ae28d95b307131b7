//! H1 in a build without MPI.

use crate::harness::{Bench, Outcome};

pub fn run(_: &mut Bench) -> Outcome {
    println!("H1 is left out: it needs the `mpi` feature, and `mpirun -n 2`");
    Ok(())
}
