//! Ends the job when a rank leaves while others wait for it.
//!
//! All ranks of a world make the same calls, so each counts its own. One that leaves sends its
//! count to the next rank in a ring. If that rank is waiting in a later call, or has made one, it
//! aborts the job. That costs one message a rank in the whole run, and needs no time limit.
//!
//! Ranks that stay, and wait in different calls, cannot be told from slow ones. So a long wait only
//! draws a warning.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use mpi::ffi;
use parking_lot::Mutex;

use super::raw::{MpiHandle, null_request, rank_and_size};
use crate::comm::carrier::SAME_CALLS;
use crate::device::warn;

/// Polls before a wait begins to yield the processor and to look for a farewell.
const EAGER_POLLS: usize = 200;

/// How long a rank waits in one call before it warns.
const LONG_WAIT: Duration = Duration::from_secs(10);

/// Every watch whose previous rank may not have left yet.
static WATCHES: Mutex<Vec<Arc<Watch>>> = Mutex::new(Vec::new());

/// Callers of its methods must be allowed to call MPI.
pub(super) struct Watch {
    comm: MpiHandle<ffi::MPI_Comm>,
    rank: usize,
    previous: c_int,
    next: c_int,
    calls: AtomicU64,
    farewells: Mutex<Farewells>,
    warned: AtomicBool,
}

#[derive(Default)]
struct Farewells {
    said: bool,
    /// The count of the previous rank, once it has left.
    heard: Option<u64>,
}

impl Watch {
    /// Watches the ranks of `comm`, and takes it over.
    pub fn start(comm: ffi::MPI_Comm) -> Arc<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(close_all_at_finalize);

        let (rank, size) = rank_and_size(comm);
        let watch = Arc::new(Self {
            comm: MpiHandle(comm),
            rank,
            previous: ((rank + size - 1) % size) as c_int,
            next: ((rank + 1) % size) as c_int,
            calls: AtomicU64::new(0),
            farewells: Mutex::default(),
            warned: AtomicBool::new(false),
        });
        let mut watches = WATCHES.lock();
        // MPI has few communicators to give, so those of dropped worlds go back to it.
        watches.retain(|old| Arc::strong_count(old) > 1 || !old.try_close());
        watches.push(watch.clone());
        watch
    }

    /// Counts a call that all ranks make, and returns its number.
    pub fn next_call(&self) -> u64 {
        self.calls.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Waits for a request of the given call.
    pub fn wait(&self, call: u64, request: &mut ffi::MPI_Request) -> ffi::MPI_Status {
        if let Some(status) = (0..EAGER_POLLS).find_map(|_| test(request)) {
            return status;
        }
        let start = Instant::now();
        loop {
            // When a job hangs, rank 0 waits, or else a rank whose previous one has left. The others
            // keep quiet: they may be thousands, and rightly wait while rank 0 works alone.
            let speaks = self.listen(call) || self.rank == 0;
            if speaks && start.elapsed() > LONG_WAIT && !self.warned.swap(true, Ordering::Relaxed) {
                warn(format_args!(
                    "rank {} has waited {LONG_WAIT:?} for other ranks, and waits on. Unless they \
                     are just slow, {SAME_CALLS}",
                    self.rank
                ));
            }
            std::thread::yield_now();
            if let Some(status) = test(request) {
                return status;
            }
        }
    }

    /// Waits until all ranks are exiting, and ends the job if that takes longer than `patience`.
    pub fn leave_together(&self, status: c_int, patience: Option<Duration>) {
        let start = Instant::now();
        let calls = self.say_farewell();
        let mut barrier = null_request();
        // SAFETY: the communicator is live, and this is its only collective call.
        unsafe { ffi::MPI_Ibarrier(self.comm.0, &mut barrier) };
        while test(&mut barrier).is_none() {
            self.listen(calls);
            if patience.is_some_and(|patience| start.elapsed() > patience) {
                let rank = self.rank;
                self.abort(
                    status,
                    &format!("rank {rank} failed with exit status {status}"),
                );
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Tells the next rank, once, how many calls this one made, and returns that count.
    fn say_farewell(&self) -> u64 {
        let calls = self.calls.load(Ordering::Relaxed);
        if !std::mem::replace(&mut self.farewells.lock().said, true) {
            let count = (&raw const calls).cast();
            // SAFETY: one value is sent. MPI libraries buffer so small a message.
            unsafe { ffi::MPI_Send(count, 1, ffi::RSMPI_UINT64_T, self.next, 0, self.comm.0) };
        }
        calls
    }

    /// Whether the previous rank has left. Ends the job if it left before making `call`.
    fn listen(&self, call: u64) -> bool {
        let mut farewells = self.farewells.lock();
        if farewells.heard.is_none() {
            let (mut arrived, mut calls) = (0, 0_u64);
            // SAFETY: one value is received, and the lock keeps other threads from taking it.
            unsafe {
                let (comm, ignore) = (self.comm.0, ffi::RSMPI_STATUS_IGNORE);
                ffi::MPI_Iprobe(self.previous, 0, comm, &mut arrived, ignore);
                if arrived != 0 {
                    let count = (&raw mut calls).cast();
                    ffi::MPI_Recv(
                        count,
                        1,
                        ffi::RSMPI_UINT64_T,
                        self.previous,
                        0,
                        comm,
                        ignore,
                    );
                    farewells.heard = Some(calls);
                }
            }
        }
        if farewells.heard.is_some_and(|calls| calls < call) {
            let cause = format!(
                "rank {} left while others still need it. Unless it reported an error, {SAME_CALLS}",
                self.previous
            );
            self.abort(1, &cause);
        }
        farewells.heard.is_some()
    }

    /// Leaves, and frees the communicator if the previous rank has left too. After `true`, the
    /// watch must not be used again.
    fn try_close(&self) -> bool {
        let done = self.listen(self.say_farewell());
        if done {
            let mut comm = self.comm.0;
            // SAFETY: both farewells have passed, so nothing is in flight.
            unsafe { ffi::MPI_Comm_free(&mut comm) };
        }
        done
    }

    fn abort(&self, status: c_int, cause: &str) -> ! {
        // The process is about to be killed, so there is no caller to give an error to.
        eprintln!("ferrogrid: ending the job, because {cause}");
        // MPICH's launcher drops the output that it has not yet passed on.
        std::thread::sleep(Duration::from_millis(250));
        // SAFETY: allowed at any time while MPI runs.
        unsafe { ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, status) };
        std::process::abort()
    }
}

fn test(request: &mut ffi::MPI_Request) -> Option<ffi::MPI_Status> {
    let (mut done, mut status) = (0, MaybeUninit::zeroed());
    // SAFETY: the request is live or null, and a status is plain integers.
    unsafe {
        ffi::MPI_Test(request, &mut done, status.as_mut_ptr());
        (done != 0).then(|| status.assume_init())
    }
}

/// `MPI_Finalize` first deletes the attributes of `MPI_COMM_SELF`. That is where a rank says its
/// farewells, even if it is the caller that finalises MPI, perhaps while a panic unwinds.
fn close_all_at_finalize() {
    extern "C" fn close_all(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        let mut watches = std::mem::take(&mut *WATCHES.lock());
        loop {
            watches.retain(|watch| !watch.try_close());
            if watches.is_empty() {
                return 0;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let mut key = 0;
    // SAFETY: the attribute has no value, and its callbacks read none.
    unsafe {
        ffi::MPI_Comm_create_keyval(Some(keep_to_self), Some(close_all), &mut key, null_mut());
        ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut());
        ffi::MPI_Comm_free_keyval(&mut key);
    }
}

/// Keeps an attribute off the copies of its communicator.
unsafe extern "C" fn keep_to_self(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copy: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a place for the answer.
    unsafe { copy.write(0) };
    0
}
