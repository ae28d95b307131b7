//! A communicator of two or more ranks, which moves bytes. It has two forms: with the `mpi`
//! feature it wraps MPI, and without it no such communicator can exist.

#[cfg_attr(feature = "mpi", path = "mpi/mod.rs")]
#[cfg_attr(not(feature = "mpi"), path = "absent.rs")]
mod backend;
mod launcher;

pub(super) use backend::{Link, Transfers, claims_device_pointers, library};

/// The cure for ranks that are out of step.
pub(super) const SAME_CALLS: &str = "look for a reduction, exchange or file call that only some \
    ranks make, as inside `if world.is_root()`: all ranks must make the same ones, in the same order";

/// One message of a [`Transfers`].
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only the MPI form reads it")]
pub(super) struct Message {
    pub peer: usize,
    pub data: *mut u8,
    pub bytes: usize,
}

impl Message {
    /// A message that is only ever sent, so that nothing writes through its pointer.
    pub fn outgoing(peer: usize, data: &[u8]) -> Self {
        Self {
            peer,
            data: data.as_ptr().cast_mut(),
            bytes: data.len(),
        }
    }

    pub fn incoming(peer: usize, data: &mut [u8]) -> Self {
        Self {
            peer,
            data: data.as_mut_ptr(),
            bytes: data.len(),
        }
    }
}
