//! The form over MPI.
//!
//! Calls go through `mpi::ffi`: rsmpi's requests are tied to a scope, allocate, and take no device
//! pointers. Every communicator here has MPI's fatal error handler, so return codes say nothing.
//! Every wait is a poll, which lets it notice a rank that has left (see [`watch`]).

mod query;
mod runtime;
mod transfers;
mod watch;

use std::ffi::c_int;
use std::sync::Arc;

use mpi::ffi;
use mpi::traits::Communicator;
use parking_lot::Mutex;

pub(in crate::comm) use query::{claims_device_pointers, library};
pub(in crate::comm) use transfers::Transfers;
use watch::Watch;

use crate::comm::World;
use crate::error::{Result, err};

/// The most bytes in one MPI call, whose counts are `i32`.
const PIECE: usize = 1 << 30;

/// An MPI handle: a pointer in Open MPI, an integer in MPICH.
#[derive(Clone, Copy)]
struct Handle<H>(H);

// SAFETY: a handle is only a name. `runtime::check_thread` decides which threads may call MPI.
unsafe impl<H> Send for Handle<H> {}
// SAFETY: as above.
unsafe impl<H> Sync for Handle<H> {}

#[derive(Clone)]
pub(in crate::comm) struct Link(Arc<Shared>);

struct Shared {
    comm: Handle<ffi::MPI_Comm>,
    rank: usize,
    size: usize,
    watch: Arc<Watch>,
    /// Counts the rounds of messages. Held during a call, as MPI forbids two threads to make
    /// collective calls on one communicator at once.
    rounds: Mutex<usize>,
}

impl World {
    /// A world on a copy of `comm`, for a caller that starts and ends MPI itself. Collective over
    /// `comm`, which is of version 0.8 of the `mpi` crate. Ferrogrid's messages never meet the
    /// caller's.
    ///
    /// Ask MPI for at least `Threading::Funneled`, because CPU work runs on a thread pool. Below
    /// `Threading::Multiple`, a world of several ranks refuses calls from any thread but MPI's
    /// main one. It also refuses all calls once MPI is finalised.
    ///
    /// ```
    /// let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    /// let world = ferrogrid::World::from_comm(&universe.world())?;
    /// world.barrier()?;
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `comm` is an inter-communicator, or this thread may not call MPI.
    pub fn from_comm(comm: &impl Communicator) -> Result<Self> {
        Link::adopt(comm.as_raw()).map(Self::over)
    }
}

impl Link {
    /// The link of all ranks, or `None` if there is only one.
    pub fn init() -> Result<Option<Self>> {
        runtime::world()
    }

    /// A link on a copy of `comm`, with a watch of its own.
    fn adopt(comm: ffi::MPI_Comm) -> Result<Option<Self>> {
        runtime::check_thread()?;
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

    fn own(comm: ffi::MPI_Comm, watch: Arc<Watch>) -> Self {
        let (rank, size) = rank_and_size(comm);
        Self(Arc::new(Shared {
            comm: Handle(comm),
            rank,
            size,
            watch,
            rounds: Mutex::new(0),
        }))
    }

    pub fn rank(&self) -> usize {
        self.0.rank
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The same ranks, with messages that meet no others.
    pub fn duplicate(&self) -> Result<Self> {
        let comm = self.blocking(duplicate)?;
        Ok(Self::own(comm, self.0.watch.clone()))
    }

    /// The same ranks on a Cartesian communicator, the first axis varying fastest.
    /// The product of `parts` must be the number of ranks.
    pub fn cartesian(&self, parts: &[usize], periodic: &[bool]) -> Result<Self> {
        // MPI's last axis varies fastest.
        let parts: Vec<c_int> = parts.iter().rev().map(|&n| n as c_int).collect();
        let periodic: Vec<c_int> = periodic.iter().rev().map(|&p| p.into()).collect();
        let comm = self.blocking(|mut comm| {
            let axes = parts.len() as c_int;
            // SAFETY: both arrays hold `axes` values.
            unsafe {
                ffi::MPI_Cart_create(comm, axes, parts.as_ptr(), periodic.as_ptr(), 0, &mut comm)
            };
            comm
        })?;
        Ok(Self::own(comm, self.0.watch.clone()))
    }

    /// Names this rank's node, by the lowest rank on it.
    pub fn node(&self) -> Result<usize> {
        let mut lowest = self.rank() as i32;
        self.blocking(|mut comm| {
            // SAFETY: the new communicator is used for one value, then freed.
            unsafe {
                let shared = ffi::RSMPI_COMM_TYPE_SHARED;
                ffi::MPI_Comm_split_type(comm, shared, lowest, ffi::RSMPI_INFO_NULL, &mut comm);
                ffi::MPI_Bcast((&raw mut lowest).cast(), 1, ffi::RSMPI_INT32_T, 0, comm);
                ffi::MPI_Comm_free(&mut comm);
            }
        })?;
        Ok(lowest as usize)
    }

    pub fn barrier(&self) -> Result<()> {
        // SAFETY: no memory is involved.
        self.collective(|comm, request| unsafe { ffi::MPI_Ibarrier(comm, request) })
    }

    /// `data` must have one length on all ranks.
    pub fn broadcast(&self, data: &mut [u8], root: usize) -> Result<()> {
        data.chunks_mut(PIECE).try_for_each(|piece| {
            let (data, count) = (piece.as_mut_ptr().cast(), piece.len() as c_int);
            // SAFETY: `piece` stays borrowed until the request is complete.
            self.collective(|comm, request| unsafe {
                ffi::MPI_Ibcast(
                    data,
                    count,
                    ffi::RSMPI_UINT8_T,
                    root as c_int,
                    comm,
                    request,
                )
            })
        })
    }

    /// `mine` must have one length on all ranks, and `all` room for that of every rank.
    pub fn all_gather(&self, mine: &[u8], all: &mut [u8]) -> Result<()> {
        assert_eq!(all.len(), mine.len() * self.size());
        if all.len() > PIECE {
            all[self.rank() * mine.len()..][..mine.len()].copy_from_slice(mine);
            let mut parts = all.chunks_mut(mine.len()).enumerate();
            return parts.try_for_each(|(rank, part)| self.broadcast(part, rank));
        }
        let (from, to, count) = (
            mine.as_ptr().cast(),
            all.as_mut_ptr().cast(),
            mine.len() as c_int,
        );
        // SAFETY: both slices stay borrowed until the request is complete; `all` is long enough.
        self.collective(|comm, request| unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            ffi::MPI_Iallgather(from, count, byte, to, count, byte, comm, request)
        })
    }

    /// `values` must have one length on all ranks.
    pub fn all_sum(&self, values: &mut [i64]) -> Result<()> {
        values
            .chunks_mut(PIECE / size_of::<i64>())
            .try_for_each(|sums| {
                let terms = sums.to_vec();
                let (from, to) = (terms.as_ptr().cast(), sums.as_mut_ptr().cast());
                let count = terms.len() as c_int;
                // SAFETY: both arrays hold `count` values, and outlive the request.
                self.collective(|comm, request| unsafe {
                    let (word, sum) = (ffi::RSMPI_INT64_T, ffi::RSMPI_SUM);
                    ffi::MPI_Iallreduce(from, to, count, word, sum, comm, request)
                })
            })
    }

    /// Starts a collective call and waits for it.
    fn collective(
        &self,
        start: impl FnOnce(ffi::MPI_Comm, &mut ffi::MPI_Request) -> c_int,
    ) -> Result<()> {
        runtime::check_thread()?;
        let _turn = self.0.rounds.lock();
        let ticket = self.0.watch.next_call();
        let mut request = null_request();
        start(self.0.comm.0, &mut request);
        self.0.watch.wait(ticket, &mut request);
        Ok(())
    }

    /// Makes a call that MPI offers only in blocking form, once all ranks are known to have come.
    fn blocking<R>(&self, call: impl FnOnce(ffi::MPI_Comm) -> R) -> Result<R> {
        self.barrier()?;
        let _turn = self.0.rounds.lock();
        Ok(call(self.0.comm.0))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // After MPI's end there is nothing to free, and on the wrong thread it has to leak.
        if runtime::check_thread().is_ok() {
            // SAFETY: this was the last use of a communicator that the link owns.
            unsafe { ffi::MPI_Comm_free(&mut self.comm.0) };
        }
    }
}

fn null_request() -> ffi::MPI_Request {
    // SAFETY: a constant.
    unsafe { ffi::RSMPI_REQUEST_NULL }
}

/// The caller has passed `runtime::check_thread`, and `comm` is live.
fn rank_and_size(comm: ffi::MPI_Comm) -> (usize, usize) {
    let (mut rank, mut size) = (0, 0);
    // SAFETY: by this function's condition.
    unsafe {
        ffi::MPI_Comm_rank(comm, &mut rank);
        ffi::MPI_Comm_size(comm, &mut size);
    }
    (rank as usize, size as usize)
}

/// The caller has passed `runtime::check_thread`, and `comm` is live.
fn duplicate(mut comm: ffi::MPI_Comm) -> ffi::MPI_Comm {
    // SAFETY: by this function's condition.
    unsafe {
        ffi::MPI_Comm_dup(comm, &mut comm);
        ffi::MPI_Comm_set_errhandler(comm, ffi::RSMPI_ERRORS_ARE_FATAL);
    }
    comm
}
