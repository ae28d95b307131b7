//! Orders the work of several streams on one buffer.
//!
//! A buffer remembers the queue that wrote it last and those that have read it since. No event is
//! recorded until a conflicting queue turns up, so work that stays on one stream pays one atomic
//! load, and queues that only read never wait for each other.
//!
//! An event that is recorded late covers the earlier work only if that has been queued by then,
//! which Rust's borrows ensure for a whole tensor. After `split_at`, one thread may have acquired
//! the buffer and not yet launched while another acquires it. So a split buffer also keeps each
//! thread's latest queue, and every access follows them all.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::device::driver::queue::Queue;
use crate::error::Result;

/// What a piece of work does to a buffer. `Write` covers reading too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The id of no queue.
const NOBODY: u64 = 0;

/// The queues that may have work in flight on one buffer.
#[derive(Default)]
pub(super) struct Tracker {
    /// For each `Access`, a queue that can go ahead with no change to `users`.
    cleared: [AtomicU64; 2],
    users: Mutex<Users>,
}

#[derive(Default)]
pub(super) struct Users {
    writer: Option<Arc<Queue>>,
    readers: SmallVec<[Arc<Queue>; 2]>,
    is_split: bool,
    by_thread: Vec<(Weak<()>, Arc<Queue>)>,
}

thread_local! {
    /// Stands for this thread, for as long as it lives.
    static THREAD: Arc<()> = Arc::new(());
}

impl Users {
    /// The readers, latest first, then the writers.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.readers.iter().rev().chain(self.writers())
    }

    fn writers(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.writer
            .iter()
            .chain(self.by_thread.iter().map(|(_, queue)| queue))
    }

    /// Orders `queue` after each thread's latest. Only living threads, which may be about to launch
    /// on theirs, stay on record.
    fn follow_all_threads(&mut self, queue: &Arc<Queue>) -> Result<()> {
        let this = THREAD.try_with(Arc::downgrade).unwrap_or_default();
        let mut outcome = Ok(());
        self.by_thread.retain(|(thread, earlier)| {
            let may_queue_more = thread.strong_count() > 0 && !thread.ptr_eq(&this);
            // A thread that has ended queued all its work before the event that is recorded next.
            std::sync::atomic::fence(Ordering::Acquire);
            outcome = outcome.clone().and_then(|()| queue.follow(earlier));
            may_queue_more || outcome.is_err()
        });
        self.by_thread.push((this, queue.clone()));
        outcome
    }

    fn is_reader(&self, queue: &Queue) -> bool {
        self.readers.iter().any(|reader| reader.id == queue.id)
    }
}

impl Tracker {
    /// The state of memory that becomes usable in the order of `queue`, if there is one.
    pub fn written_by(queue: Option<&Arc<Queue>>) -> Self {
        let id = queue.map_or(NOBODY, |queue| queue.id);
        Self {
            cleared: [id, id].map(AtomicU64::new),
            users: Mutex::new(Users {
                writer: queue.cloned(),
                ..Users::default()
            }),
        }
    }

    #[inline]
    pub fn acquire(&self, queue: &Arc<Queue>, access: Access) -> Result<()> {
        if self.cleared[access as usize].load(Ordering::Acquire) == queue.id {
            return Ok(());
        }
        self.hand_over(queue, access)
    }

    fn hand_over(&self, queue: &Arc<Queue>, access: Access) -> Result<()> {
        let mut users = self.users.lock();
        if users.is_split {
            users.follow_all_threads(queue)?;
        }
        let id = if users.is_split { NOBODY } else { queue.id };
        match access {
            Access::Read => {
                let is_writer = users.writer.as_ref().is_some_and(|w| w.id == queue.id);
                if !is_writer && !users.is_reader(queue) {
                    users.writer.iter().try_for_each(|w| queue.follow(w))?;
                    // A buffer that is never written again must not keep every stream that read it.
                    users.readers.retain(|reader| !reader.is_finished());
                    users.readers.push(queue.clone());
                }
                self.clear(id, NOBODY);
            }
            Access::Write => {
                users.all().try_for_each(|user| queue.follow(user))?;
                users.readers.clear();
                users.writer = Some(queue.clone());
                self.clear(id, id);
            }
        }
        Ok(())
    }

    /// Waits on the host for the work that conflicts with `access`.
    ///
    /// The users stay on record, since another thread may be between `acquire` and its launch.
    pub fn wait(&self, access: Access) -> Result<()> {
        let conflicting: SmallVec<[Arc<Queue>; 3]> = {
            let users = self.users.lock();
            match access {
                Access::Read => users.writers().cloned().collect(),
                Access::Write => users.all().cloned().collect(),
            }
        };
        conflicting.iter().try_for_each(|user| user.synchronize())
    }

    /// Makes the next write wait for the users of a part of this buffer that was lent out.
    pub fn adopt(&self, others: &Users) {
        let mut users = self.users.lock();
        for other in others.all() {
            if !users.all().any(|user| user.id == other.id) {
                users.readers.push(other.clone());
                self.clear(NOBODY, NOBODY);
            }
        }
    }

    pub fn split(&self) {
        self.users.lock().is_split = true;
        self.clear(NOBODY, NOBODY);
    }

    pub fn users(&mut self) -> &Users {
        self.users.get_mut()
    }

    /// Names the queues that may take the fast path of `acquire`.
    fn clear(&self, to_read: u64, to_write: u64) {
        self.cleared[Access::Read as usize].store(to_read, Ordering::Release);
        self.cleared[Access::Write as usize].store(to_write, Ordering::Release);
    }
}
