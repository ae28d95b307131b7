//! One of Ferrogrid's own communicators, and the way in which every call on it waits.

use std::ffi::c_int;
use std::ops::Deref;
use std::sync::Arc;

use mpi::ffi;
use parking_lot::Mutex;

use super::raw::{MpiHandle, check_thread, duplicate, null_request, rank_and_size};
use super::watch::Watch;
use crate::error::{Result, err};

/// OwnedComm by a link and by the messages that are in flight on it.
#[derive(Clone)]
pub(super) struct Communicator(Arc<OwnedComm>);

pub(super) struct OwnedComm {
    pub comm: MpiHandle<ffi::MPI_Comm>,
    pub rank: usize,
    pub size: usize,
    pub watch: Arc<Watch>,
    /// Counts the rounds of messages. Held during a call, as MPI forbids two threads to make
    /// collective calls on one communicator at once.
    pub rounds: Mutex<usize>,
}

impl Deref for Communicator {
    type Target = OwnedComm;

    fn deref(&self) -> &OwnedComm {
        &self.0
    }
}

impl Communicator {
    /// A copy of `comm`, with a watch of its own, or `None` if it has only one rank.
    pub fn adopt(comm: ffi::MPI_Comm) -> Result<Option<Self>> {
        check_thread()?;
        let mut between_groups = 0;
        // SAFETY: MPI is running, this thread may call it, and `comm` is live.
        unsafe { ffi::MPI_Comm_test_inter(comm, &mut between_groups) };
        if between_groups != 0 {
            return Err(err!(
                InvalidArgument,
                "a world needs an intra-communicator, but was given an inter-communicator; \
                 merge its two groups first"
            ));
        }
        if rank_and_size(comm).1 == 1 {
            return Ok(None);
        }
        let watch = Watch::start(duplicate(comm));
        Ok(Some(Self::own(duplicate(comm), watch)))
    }

    pub fn own(comm: ffi::MPI_Comm, watch: Arc<Watch>) -> Self {
        let (rank, size) = rank_and_size(comm);
        Self(Arc::new(OwnedComm {
            comm: MpiHandle(comm),
            rank,
            size,
            watch,
            rounds: Mutex::new(0),
        }))
    }

    /// Starts a collective call and waits for it.
    pub fn collective(
        &self,
        start: impl FnOnce(ffi::MPI_Comm, &mut ffi::MPI_Request) -> c_int,
    ) -> Result<()> {
        check_thread()?;
        let _turn = self.rounds.lock();
        let ticket = self.watch.next_call();
        let mut request = null_request();
        start(self.comm.0, &mut request);
        self.watch.wait(ticket, &mut request);
        Ok(())
    }

    /// Makes a call that MPI offers only in blocking form, once all ranks are known to have come.
    pub fn blocking<R>(&self, call: impl FnOnce(ffi::MPI_Comm) -> R) -> Result<R> {
        // SAFETY: no memory is involved.
        self.collective(|comm, request| unsafe { ffi::MPI_Ibarrier(comm, request) })?;
        let _turn = self.rounds.lock();
        Ok(call(self.comm.0))
    }
}

impl Drop for OwnedComm {
    fn drop(&mut self) {
        // After MPI's end there is nothing to free, and on the wrong thread it has to leak.
        if check_thread().is_ok() {
            // SAFETY: this was the last use of a communicator that the link owns.
            unsafe { ffi::MPI_Comm_free(&mut self.comm.0) };
        }
    }
}
