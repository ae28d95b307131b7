//! What moves bytes between ranks: MPI, with its feature, or copies between threads. NCCL can help MPI.

mod interface;
mod launcher;
#[cfg(feature = "mpi")]
pub(super) mod mpi;
pub(super) mod nccl;
#[cfg(test)]
mod pretence;
mod stall;
mod stamp;
mod threads;

pub(crate) use stamp::Identity;

pub(super) use interface::{AGREED, Carrier, Link, Message, SAME_CALLS, Transfers};
pub(super) use launcher::require_alone;
pub(super) use stamp::Stamp;
pub(super) use threads::Team;

/// What a build without MPI knows of it.
#[cfg(not(feature = "mpi"))]
pub(super) mod mpi {
    pub(in crate::comm) fn world() -> crate::Result<Option<super::Link>> {
        super::require_alone("it was built without MPI; build it with `--features mpi`")?;
        Ok(None)
    }

    pub(in crate::comm) fn library() -> Option<String> {
        None
    }

    pub(in crate::comm) fn claims_device_pointers() -> Option<bool> {
        None
    }
}
