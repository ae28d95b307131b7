//! Lazy array expressions, stencils and halo exchange on CPUs, NVIDIA GPUs and MPI clusters.

mod error;

pub use error::{Error, ErrorKind, Result};
