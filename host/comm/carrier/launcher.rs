//! Notices a process that was started as one of several ranks, yet finds itself alone.

use crate::error::{Result, err};

/// Variables that launchers set, and the most that each is for a lone process. Open MPI, MPICH's
/// Hydra, MVAPICH and Slurm's `srun` give the rank count; PMIx and Cray's give only the rank.
/// `SLURM_NTASKS` is not among them, since it is also set in the batch script itself.
const VARIABLES: [(&str, usize); 7] = [
    ("OMPI_COMM_WORLD_SIZE", 1),
    ("PMI_SIZE", 1),
    ("MV2_COMM_WORLD_SIZE", 1),
    ("SLURM_STEP_NUM_TASKS", 1),
    ("PMIX_RANK", 0),
    ("PMI_RANK", 0),
    ("PALS_RANKID", 0),
];

/// Fails, with `advice`, if a launcher has started other ranks beside this one.
pub(in crate::comm) fn require_alone(advice: &str) -> Result<()> {
    for (name, most) in VARIABLES {
        let value = std::env::var(name)
            .ok()
            .and_then(|text| text.parse::<usize>().ok());
        if let Some(value) = value.filter(|&value| value > most) {
            return Err(err!(
                Unsupported,
                "this program was started as one of several ranks ({name}={value}), but each \
                 would solve the whole problem alone: {advice}"
            ));
        }
    }
    Ok(())
}
