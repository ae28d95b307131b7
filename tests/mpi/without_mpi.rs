//! A build without MPI refuses to run as one of several ranks.

use std::process::Command;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::Program;
use crate::collective::CHILD;

cases!(without_mpi: init_fails_under_a_launcher_of_several_ranks);

pub const PROGRAMS: &[Program] = &[("init", || World::init().map(drop))];

fn init_fails_under_a_launcher_of_several_ranks(_: &World) -> Result<()> {
    for (variable, value, alone) in [
        ("OMPI_COMM_WORLD_SIZE", "2", false),
        ("PMI_SIZE", "4", false),
        ("SLURM_STEP_NUM_TASKS", "8", false),
        ("PMIX_RANK", "1", false),
        ("OMPI_COMM_WORLD_SIZE", "1", true),
        ("SLURM_NTASKS", "8", true),
    ] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command
            .env(CHILD, "init")
            .env(variable, value)
            .output()
            .unwrap();
        let refused = String::from_utf8_lossy(&output.stderr).contains("--features mpi");
        assert_eq!(
            (output.status.success(), refused),
            (alone, !alone),
            "{variable}={value}"
        );
    }
    Ok(())
}
