//! Ends the job when a rank leaves while others wait for it, or when all wait for each other.
//!
//! All ranks of a world make the same calls, so each counts its own. One that leaves sends its
//! count to the next rank in a ring. If that rank is waiting in a later call, or has made one, it
//! aborts the job. That costs one message a rank in the whole run, and needs no time limit.
//! Ranks that stay, and wait in different calls, are found by the [census](super::census).

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use mpi::ffi;
use parking_lot::Mutex;

use super::census::{Census, Ticket};
use super::raw::{MpiHandle, null_request};
use super::ring::{Ring, Topic};
use crate::comm::carrier::SAME_CALLS;
use crate::comm::carrier::stall::{Callers, GONE, STALL};
use crate::device::warn;

/// Polls before a wait begins to yield the processor and to look for a farewell.
const EAGER_POLLS: usize = 200;

/// How long a rank waits in one call before it warns.
const LONG_WAIT: Duration = Duration::from_secs(10);

/// Every watch that is not closed yet.
static WATCHES: Mutex<Vec<Arc<Watch>>> = Mutex::new(Vec::new());

/// Callers of its methods must be allowed to call MPI.
pub(super) struct Watch {
    ring: Ring,
    callers: Callers,
    log: Mutex<Log>,
    warned: AtomicBool,
}

/// What a rank knows of the job's progress. Whoever uses the ring holds its lock.
struct Log {
    calls: u64,
    census: Census,
    /// The count of the previous rank, once it has left.
    previous_calls: Option<u64>,
    /// Once this rank has left: a barrier that ends when all have.
    leaving: Option<MpiHandle<ffi::MPI_Request>>,
}

impl Watch {
    /// Watches the ranks of `comm`, and takes it over.
    pub fn start(comm: ffi::MPI_Comm) -> Arc<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(close_all_at_finalize);

        let log = Log {
            calls: 0,
            census: Census::new(),
            previous_calls: None,
            leaving: None,
        };
        let watch = Arc::new(Self {
            ring: Ring::new(comm),
            callers: Callers::default(),
            log: Mutex::new(log),
            warned: AtomicBool::new(false),
        });
        let mut watches = WATCHES.lock();
        // MPI has few communicators to give, so those of dropped worlds go back to it.
        watches.retain(|old| Arc::strong_count(old) > 1 || !old.try_close());
        watches.push(watch.clone());
        watch
    }

    /// Counts a call that all ranks make, which is the one of this `number` on `channel`.
    pub fn next_call(&self, channel: u64, number: u64) -> Ticket {
        self.callers.note();
        let mut log = self.log.lock();
        log.calls += 1;
        let ticket = Ticket {
            count: log.calls,
            channel,
            number,
        };
        log.census.begin(ticket);
        ticket
    }

    /// Waits for a request of the call that has this ticket.
    pub fn wait(&self, ticket: Ticket, call: &dyn Display, request: &mut ffi::MPI_Request) {
        if (0..EAGER_POLLS).any(|_| is_complete(request)) {
            return;
        }
        let (start, rank) = (Instant::now(), self.ring.rank);
        while !is_complete(request) {
            let mut log = self.log.lock();
            // When a job hangs, rank 0 waits, or else a rank whose previous one has left. The others
            // keep quiet: they may be thousands, and rightly wait while rank 0 works alone.
            let speaks = self.listen(&mut log, ticket.count) || rank == 0;
            if start.elapsed() > STALL && self.callers.are_one() {
                self.serve(&mut log, ticket, call);
            }
            drop(log);
            if speaks && start.elapsed() > LONG_WAIT && !self.warned.swap(true, Ordering::Relaxed) {
                warn(format_args!(
                    "rank {rank} has waited {LONG_WAIT:?} for other ranks in {call}, and waits on. \
                     Unless they are just slow, {SAME_CALLS}"
                ));
            }
            std::thread::yield_now();
        }
    }

    /// Waits until all ranks are exiting, and ends the job if that takes longer than `patience`.
    pub fn leave_together(&self, status: c_int, patience: Option<Duration>) {
        let (start, rank) = (Instant::now(), self.ring.rank);
        while !self.leave() {
            if patience.is_some_and(|patience| start.elapsed() > patience) {
                self.abort(
                    status,
                    &format!("rank {rank} failed with exit status {status}"),
                );
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Goes on with leaving, and says whether all ranks have left and nothing is in flight.
    fn leave(&self) -> bool {
        let log = &mut *self.log.lock();
        let calls = log.calls;
        let barrier = log.leaving.get_or_insert_with(|| {
            self.ring
                .send(self.ring.next, Topic::Farewell, &calls.to_ne_bytes());
            let mut barrier = null_request();
            // SAFETY: the communicator is live, and this is its only collective call.
            unsafe { ffi::MPI_Ibarrier(self.ring.comm.0, &mut barrier) };
            MpiHandle(barrier)
        });
        let all_have_left = is_complete(&mut barrier.0);
        let has_heard = self.listen(log, calls);
        if !all_have_left {
            self.serve(log, Ticket::NONE, &GONE);
        }
        all_have_left && log.census.close(&self.ring) && has_heard
    }

    fn serve(&self, log: &mut Log, ticket: Ticket, call: &dyn Display) {
        if let Some(report) = log.census.serve(&self.ring, ticket, call) {
            self.abort(1, &report);
        }
    }

    /// Whether the previous rank has left. Ends the job if it left before its call of this `count`.
    fn listen(&self, log: &mut Log, count: u64) -> bool {
        let previous = self.ring.previous;
        log.previous_calls = log.previous_calls.or_else(|| {
            let farewell = self.ring.try_receive(previous, Topic::Farewell)?;
            Some(bytemuck::pod_read_unaligned(&farewell))
        });
        if log.previous_calls.is_some_and(|calls| calls < count) {
            let cause = format!(
                "rank {previous} left while others still need it. Unless it reported an error, {SAME_CALLS}"
            );
            self.abort(1, &cause);
        }
        log.previous_calls.is_some()
    }

    /// Leaves, and frees the communicator if all ranks have left. After `true`, the watch must not
    /// be used again.
    fn try_close(&self) -> bool {
        let (done, mut comm) = (self.leave(), self.ring.comm.0);
        if done {
            // SAFETY: nothing is in flight.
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

fn is_complete(request: &mut ffi::MPI_Request) -> bool {
    let mut done = 0;
    // SAFETY: the request is live or null.
    unsafe { ffi::MPI_Test(request, &mut done, ffi::RSMPI_STATUS_IGNORE) };
    done != 0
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
