//! Streams: the order in which a device does its work.

use std::ffi::c_void;
use std::sync::Arc;
use std::{fmt, ptr};

use parking_lot::Mutex;

use crate::device::driver::Handle;
use crate::device::driver::queue::Queue;
use crate::device::memory::arena::Arena;
use crate::device::{Device, MemoryKind, Priority};
use crate::error::{Result, err};

/// A sequence of work on one device. Work on different streams of a GPU may overlap.
///
/// Tensor work goes to the [current stream](Device::current_stream), which [`scope`](Self::scope)
/// sets. Work on one tensor from several streams happens in the order of the calls, without any
/// help. On the CPU each call finishes before it returns, so streams only hold a workspace.
///
/// ```
/// use ferrogrid::{Device, Stream};
///
/// let device = Device::auto()?;
/// let side = Stream::new(&device)?;
/// side.scope(|| assert_eq!(device.current_stream(), side));
/// assert_ne!(device.current_stream(), side);
/// side.synchronize()?;
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream(pub(super) Arc<StreamState>);

pub(super) struct StreamState {
    device: Device,
    /// Absent on the CPU.
    queue: Option<Arc<Queue>>,
    pub workspace: Mutex<Arc<Arena>>,
    pub mailboxes: Arc<Arena>,
    /// The owner of the queue's handle, if that is cust. It is dropped after the queue has retired.
    #[cfg(feature = "cust")]
    pub cust: std::sync::OnceLock<Arc<cust::stream::Stream>>,
}

impl Stream {
    /// A new stream of normal priority.
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_priority(device, Priority::Normal)
    }

    /// A new stream of the given priority.
    pub fn with_priority(device: &Device, priority: Priority) -> Result<Self> {
        let queue = device.context().map(|gpu| Queue::create(gpu, priority));
        Ok(Self::around(device, queue.transpose()?.map(Arc::new)))
    }

    /// Works on the caller's own `CUstream` or `cudaStream_t`, which must belong to the device's
    /// primary context. Null is CUDA's legacy default stream, and the only value for the CPU.
    ///
    /// # Errors
    /// If the stream is of another context, or is `CU_STREAM_PER_THREAD`.
    ///
    /// # Safety
    /// `raw` is null or a stream that lives until this value and all its clones are dropped.
    /// Tensors that were used on it may live longer.
    pub unsafe fn from_raw(device: &Device, raw: *mut c_void) -> Result<Self> {
        if device.is_cpu() && !raw.is_null() {
            return Err(err!(
                DeviceMismatch,
                "a CUDA stream was given for the CPU; pass the stream's GPU, or null"
            ));
        }
        // SAFETY: the queue is retired when the last clone is dropped.
        let borrow = |context| unsafe { Queue::borrow(context, Handle(raw)) };
        let queue = device.context().map(borrow).transpose()?;
        Ok(Self::around(device, queue.map(Arc::new)))
    }

    pub(super) fn around(device: &Device, queue: Option<Arc<Queue>>) -> Self {
        Self(Arc::new(StreamState {
            device: device.clone(),
            queue,
            workspace: Mutex::new(Arena::growing(MemoryKind::Device)),
            mailboxes: Arena::growing(MemoryKind::Pinned),
            #[cfg(feature = "cust")]
            cust: Default::default(),
        }))
    }

    /// The `CUstream`, for queuing another library's work in order with this stream's. It is good
    /// while this value lives, and null on the CPU.
    #[inline]
    pub fn as_raw(&self) -> *mut c_void {
        self.queue().map_or(ptr::null_mut(), |queue| queue.raw.0)
    }

    /// The device that this stream runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Waits for all work queued on this stream, and reports a fault.
    pub fn synchronize(&self) -> Result<()> {
        self.queue().map_or(Ok(()), |queue| queue.synchronize())
    }

    /// Makes later work on this stream wait for all that `earlier` holds now, with no new event.
    pub(crate) fn follow(&self, earlier: &Stream) -> Result<()> {
        match (self.queue(), earlier.queue()) {
            (Some(queue), Some(earlier)) => queue.follow(earlier),
            _ => earlier.synchronize(),
        }
    }

    #[inline]
    pub(super) fn queue(&self) -> Option<&Arc<Queue>> {
        self.0.queue.as_ref()
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if let Some(queue) = &self.queue {
            queue.retire();
        }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:p} on {})", Arc::as_ptr(&self.0), self.device())
    }
}
