//! MPI's handles, and who may use them.

use std::sync::atomic::{AtomicBool, Ordering};

use mpi::environment::{is_finalized, is_initialized, threading_support};
use mpi::{Threading, ffi};

use crate::error::{Result, err};

/// Set once the process has begun to exit.
pub(super) static EXITING: AtomicBool = AtomicBool::new(false);

/// The most bytes in one MPI call, whose counts are `i32`.
pub(super) const PIECE: usize = 1 << 30;

/// An MPI handle: a pointer in Open MPI, an integer in MPICH.
#[derive(Clone, Copy)]
pub(super) struct MpiHandle<H>(pub H);

// SAFETY: a handle is only a name. `check_thread` decides which threads may call MPI.
unsafe impl<H> Send for MpiHandle<H> {}
// SAFETY: as above.
unsafe impl<H> Sync for MpiHandle<H> {}

/// Whether MPI is running, and this thread may call it.
pub(super) fn check_thread() -> Result<()> {
    if EXITING.load(Ordering::Acquire) || !is_initialized() || is_finalized() {
        return Err(err!(
            Communication,
            "MPI is not running any more; finish with worlds and grids before MPI is finalised"
        ));
    }
    let level = threading_support();
    if level != Threading::Multiple {
        let mut is_main = 0;
        // SAFETY: MPI is running, and any thread may ask this.
        unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
        if is_main == 0 {
            return Err(err!(
                Communication,
                "this thread did not start MPI, which runs with `Threading::{level:?}`; \
                 communicate from the thread that did, or start MPI with `Threading::Multiple`"
            ));
        }
    }
    Ok(())
}

pub(super) fn null_request() -> ffi::MPI_Request {
    // SAFETY: a constant.
    unsafe { ffi::RSMPI_REQUEST_NULL }
}

/// The caller has passed `check_thread`, and `comm` is live.
pub(super) fn rank_and_size(comm: ffi::MPI_Comm) -> (usize, usize) {
    let (mut rank, mut size) = (0, 0);
    // SAFETY: by this function's condition.
    unsafe {
        ffi::MPI_Comm_rank(comm, &mut rank);
        ffi::MPI_Comm_size(comm, &mut size);
    }
    (rank as usize, size as usize)
}

/// The caller has passed `check_thread`, and `comm` is live.
pub(super) fn duplicate(mut comm: ffi::MPI_Comm) -> ffi::MPI_Comm {
    // SAFETY: by this function's condition.
    unsafe {
        ffi::MPI_Comm_dup(comm, &mut comm);
        ffi::MPI_Comm_set_errhandler(comm, ffi::RSMPI_ERRORS_ARE_FATAL);
    }
    comm
}
