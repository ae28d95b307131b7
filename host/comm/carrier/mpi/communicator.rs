//! One of Ferrogrid's own communicators, and the way in which every call on it waits.

use std::ffi::c_int;
use std::fmt::Display;
use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use mpi::ffi;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::raw::{MpiHandle, check_thread, duplicate, null_request, rank_and_size};
use super::watch::Watch;
use crate::comm::carrier::AGREED;
use crate::error::{Result, err};

/// Shared by a link and by the messages that are in flight on it.
#[derive(Clone)]
pub(super) struct Communicator(Arc<OwnedComm>);

pub(super) struct OwnedComm {
    pub comm: MpiHandle<ffi::MPI_Comm>,
    pub rank: usize,
    pub size: usize,
    pub watch: Arc<Watch>,
    /// Names this rank's node, once that has been asked for.
    pub node: OnceLock<usize>,
    /// Names it, alike on all ranks.
    id: u64,
    /// Counts the collective calls. Held during one, as MPI forbids two threads to make such calls
    /// on one communicator at once.
    collectives: Mutex<u64>,
    /// Counts the rounds of messages. Held while one is posted.
    pub rounds: Mutex<u64>,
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
        Ok(Some(Self::own(duplicate(comm), watch, 0)))
    }

    /// Takes over `comm`, which the latest collective call on this one has made.
    pub fn child(&self, comm: ffi::MPI_Comm) -> Self {
        let id = FxBuildHasher.hash_one((self.id, *self.collectives.lock()));
        Self::own(comm, self.watch.clone(), id)
    }

    /// Names its rounds of messages, which MPI matches apart from its collective calls.
    pub fn channel_of_rounds(&self) -> u64 {
        !self.id
    }

    fn own(comm: ffi::MPI_Comm, watch: Arc<Watch>, id: u64) -> Self {
        let (rank, size) = rank_and_size(comm);
        Self(Arc::new(OwnedComm {
            comm: MpiHandle(comm),
            rank,
            size,
            watch,
            id,
            node: OnceLock::new(),
            collectives: Mutex::new(0),
            rounds: Mutex::new(0),
        }))
    }

    /// Starts a collective call and waits for it.
    pub fn collective(
        &self,
        call: &dyn Display,
        start: impl FnOnce(ffi::MPI_Comm, &mut ffi::MPI_Request) -> c_int,
    ) -> Result<()> {
        check_thread()?;
        let mut count = self.collectives.lock();
        *count += 1;
        let ticket = self.watch.next_call(self.id, *count);
        let mut request = null_request();
        start(self.comm.0, &mut request);
        self.watch.wait(ticket, call, &mut request);
        Ok(())
    }

    /// Makes a call that MPI offers only in blocking form, once all ranks are known to have come.
    pub fn blocking<R>(&self, call: impl FnOnce(ffi::MPI_Comm) -> R) -> Result<R> {
        // SAFETY: no memory is involved.
        self.collective(AGREED, |comm, request| unsafe {
            ffi::MPI_Ibarrier(comm, request)
        })?;
        let _turn = self.collectives.lock();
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
