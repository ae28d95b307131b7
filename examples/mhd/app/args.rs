//! The command line.

use std::collections::HashMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use ferrogrid::Transport;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Precision {
    F32,
    F64,
}

/// Compressible magnetohydrodynamics in a periodic box. With no flags: forced turbulence.
#[derive(clap::Parser)]
#[command(name = "mhd")]
pub struct Args {
    /// The grid and the physics, in TOML [default: examples/mhd/turbulence.toml, built in]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use this many points along every axis of the same box
    #[arg(long)]
    pub n: Option<NonZeroUsize>,
    /// The initial state, of shape [8, nz, ny, nx] [default: a uniform gas at rest]
    #[arg(long, value_name = "FILE.npy", conflicts_with = "restart")]
    pub init: Option<PathBuf>,
    /// Stop at this step. After a restart, the earlier steps count
    #[arg(long, value_name = "N", default_value_t = 400)]
    pub steps: u64,
    /// Write the final state, in the layout of --init
    #[arg(long, value_name = "FILE.npy")]
    pub out: Option<PathBuf>,
    /// [default: the checkpoint's, or else f64]
    #[arg(long)]
    pub precision: Option<Precision>,
    /// auto, cpu, cuda (a GPU chosen by rank) or cuda:N [default: FERROGRID_DEVICE, or else auto]
    #[arg(long)]
    pub device: Option<String>,
    /// Run this many ranks as threads of one process, with no MPI
    #[arg(long, value_name = "N")]
    pub ranks: Option<usize>,
    /// How ghosts travel between GPUs: auto, staged, direct or nccl
    #[arg(long, default_value = "auto")]
    pub transport: Transport,

    /// Write a time series of the reductions
    #[arg(long, value_name = "FILE.csv")]
    pub csv: Option<PathBuf>,
    /// The steps between two rows of --csv
    #[arg(long, value_name = "N", default_value = "10")]
    pub csv_every: NonZeroU64,
    /// Draw slices of the density, speed, magnetic field and entropy into this folder
    #[arg(long, value_name = "FOLDER")]
    pub png: Option<PathBuf>,
    /// Write the eight fields for ParaView or VisIt into this folder
    #[arg(long, value_name = "FOLDER")]
    pub vtk: Option<PathBuf>,
    /// Write the kinetic and the magnetic energy of each shell of wavenumbers into this folder
    #[arg(long, value_name = "FOLDER")]
    pub spectra: Option<PathBuf>,
    /// The steps between two snapshots of --png, --vtk and --spectra [default: the last step alone]
    #[arg(long, value_name = "N")]
    pub snapshot_every: Option<NonZeroU64>,

    /// Save the run to this file, now and then and at the end
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The steps between two checkpoints
    #[arg(long, value_name = "N", default_value = "100")]
    pub checkpoint_every: NonZeroU64,
    /// Carry on from a checkpoint, with its settings unless --config gives others
    #[arg(long, value_name = "FILE")]
    pub restart: Option<PathBuf>,
}

impl Args {
    /// Refuses a file that two flags would use in different formats, since one would be lost.
    pub fn check_files(&self) -> Result<(), String> {
        let flags = [
            ("--config", "TOML", &self.config),
            ("--init", "npy", &self.init),
            ("--out", "npy", &self.out),
            ("--csv", "CSV", &self.csv),
            ("--checkpoint", "checkpoint", &self.checkpoint),
            ("--restart", "checkpoint", &self.restart),
        ];
        let mut uses = HashMap::new();
        for (flag, format, path) in flags {
            if let Some(path) = path
                .as_ref()
                .and_then(|path| std::path::absolute(path).ok())
                && let Some((other, other_format)) = uses.insert(path.clone(), (flag, format))
                && other_format != format
            {
                let path = path.display();
                return Err(format!(
                    "{other} and {flag} both name {path}: give each its own file"
                ));
            }
        }
        Ok(())
    }
}
