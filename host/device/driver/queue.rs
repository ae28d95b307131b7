//! The driver's side of a stream, which buffers remember after the `Stream` is gone.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::context::Context;
use super::*;
use crate::error::{Result, err};

/// Which stream's blocks a GPU starts first when several have work. The CPU ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// That of the default stream, and the lowest that CUDA has.
    #[default]
    Normal,
    /// The middle of the device's range.
    High,
    /// The top of the device's range.
    Highest,
}

/// A CUDA stream, with the means to order other streams and the host after it.
pub(in crate::device) struct Queue {
    /// Unique in the process, and never 0.
    pub id: u64,
    pub context: &'static Context,
    pub raw: Handle,
    /// False for a caller's stream, whose handle is only good until `retire`.
    pub owned: bool,
    /// An event that is recorded afresh whenever something has to wait for this queue.
    fence: Handle,
    retired: Mutex<bool>,
}

impl Queue {
    pub fn create(context: &'static Context, priority: Priority) -> Result<Self> {
        let (mut raw, mut least, mut greatest) = (Handle::NULL, 0, 0);
        // SAFETY: the outputs are locals.
        context.run(|| unsafe {
            cuCtxGetStreamPriorityRange(&mut least, &mut greatest)?;
            let level = match priority {
                Priority::Normal => least,
                Priority::High => (least + greatest).div_euclid(2),
                Priority::Highest => greatest,
            };
            cuStreamCreateWithPriority(&mut raw, CU_STREAM_NON_BLOCKING, level)
        })?;
        Self::new(context, raw, true)
    }

    /// # Safety
    /// `raw` is a stream that lives until `retire` has been called.
    pub unsafe fn borrow(context: &'static Context, raw: Handle) -> Result<Self> {
        const PER_THREAD: usize = 2;
        if raw.0.addr() == PER_THREAD {
            return Err(err!(
                InvalidArgument,
                "CU_STREAM_PER_THREAD names another stream on each thread; pass a stream of your own"
            ));
        }
        let mut owner = Handle::NULL;
        // SAFETY: the caller vouches for the stream, and the output is a local.
        context.run(|| unsafe { cuStreamGetCtx(raw, &mut owner) })?;
        if owner != context.raw {
            return Err(err!(
                DeviceMismatch,
                "the stream does not belong to the primary context of cuda:{}; create it there",
                context.ordinal
            ));
        }
        Self::new(context, raw, false)
    }

    fn new(context: &'static Context, raw: Handle, owned: bool) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let mut queue = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            context,
            raw,
            owned,
            fence: Handle::NULL,
            retired: Mutex::new(false),
        };
        // SAFETY: the output is a field of a local.
        context.run(|| unsafe { cuEventCreate(&mut queue.fence, CU_EVENT_DISABLE_TIMING) })?;
        Ok(queue)
    }

    /// Moves the fence behind all work queued so far. Another thread may move it further at any
    /// time, which only makes a wait on it cover more.
    fn advance_fence(&self, retire: bool) -> Result<()> {
        let mut retired = self.retired.lock();
        if *retired {
            return Ok(());
        }
        *retired = retire;
        // SAFETY: the stream lives until it is retired, which the lock holds off.
        self.context
            .run(|| unsafe { cuEventRecord(self.fence, self.raw) })
    }

    /// Records the fence a last time, when the `Stream` is dropped. Buffers can then wait for its
    /// work without the stream's handle, which a caller who owns it may now destroy.
    pub fn retire(&self) {
        // A failure is a fault, which the context keeps.
        let _ = self.advance_fence(true);
    }

    /// Whether the queue is retired and all its work on buffers is done.
    pub fn is_finished(&self) -> bool {
        // SAFETY: the event lives as long as the queue.
        let query = || unsafe { cuEventQuery(self.fence) };
        *self.retired.lock() && self.context.run(query).is_ok()
    }

    /// Makes later work on this queue wait for what `earlier` holds. This one must be owned, or
    /// not retired.
    pub fn follow(&self, earlier: &Queue) -> Result<()> {
        if self.id == earlier.id {
            return Ok(());
        }
        earlier.advance_fence(false)?;
        // SAFETY: the stream is alive, and the event lives as long as `earlier`.
        self.context
            .run(|| unsafe { cuStreamWaitEvent(self.raw, earlier.fence, 0) })
    }

    /// Waits on the host for all work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        if self.owned {
            // SAFETY: an owned stream lives as long as the queue.
            let wait = || unsafe { cuStreamSynchronize(self.raw) };
            return self.context.run(wait);
        }
        self.advance_fence(false)?;
        // SAFETY: the event lives as long as the queue.
        self.context
            .run(|| unsafe { cuEventSynchronize(self.fence) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: nothing else holds these handles, and the driver lets queued work finish.
        self.context.release(|| unsafe {
            if self.owned {
                cuStreamDestroy_v2(self.raw)?;
            }
            cuEventDestroy_v2(self.fence)
        });
    }
}
