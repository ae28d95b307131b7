//! A piece of memory that knows which streams are using it.

use std::fmt;
use std::sync::Arc;

use super::allocator::{Source, rounded};
use super::arena::Lease;
use super::ordering::{Access, Tracker};
use super::{Device, MemoryKind, Stream};
use crate::error::Result;

/// Untyped memory on one device. Dropping it is ordered after all work that has acquired it.
pub(crate) struct Buffer {
    ptr: *mut u8,
    len: usize,
    device: Device,
    kind: MemoryKind,
    origin: Origin,
    pub(super) tracker: Tracker,
}

enum Origin {
    Allocated(Source),
    Leased(Lease),
    Foreign,
}

// SAFETY: a buffer hands out only its address; the layers above decide who may write through it.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Uninitialised memory, aligned to 256 bytes and rounded up to a multiple of that. A GPU's
    /// own memory comes from its pool, in the order of the current stream.
    pub fn allocate(device: &Device, kind: MemoryKind, bytes: usize) -> Result<Self> {
        Self::allocate_on(&device.current_stream(), kind, bytes)
    }

    pub(super) fn allocate_on(stream: &Stream, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let device = stream.device();
        match device
            .context()
            .map(|context| (context, &context.pool, kind))
        {
            Some((context, Some(pool), MemoryKind::Device)) => Self::from_source(
                Source::Pool(context, pool),
                device,
                kind,
                bytes,
                Some(stream),
            ),
            _ => Self::allocate_plain(device, kind, bytes),
        }
    }

    /// As `allocate`, but never from the pool, whose memory MPI cannot share between processes.
    pub fn allocate_plain(device: &Device, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let source = device.context().map_or(Source::Heap, Source::Driver);
        Self::from_source(source, device, kind, bytes, None)
    }

    fn from_source(
        source: Source,
        device: &Device,
        kind: MemoryKind,
        bytes: usize,
        stream: Option<&Stream>,
    ) -> Result<Self> {
        let len = rounded(bytes).ok_or_else(|| device.out_of_memory(kind, bytes))?;
        let queue = stream.and_then(Stream::queue);
        Ok(Self {
            ptr: source.allocate(device, kind, len, queue.map(Arc::as_ref))?,
            len,
            device: device.clone(),
            kind,
            origin: Origin::Allocated(source),
            tracker: Tracker::written_by(queue),
        })
    }

    /// Memory that the caller owns, taken to be ready in the order of the current stream. Dropping
    /// the buffer waits for the work on it.
    ///
    /// # Safety
    /// `ptr` is `bytes` of memory of this kind and device, and outlives the buffer.
    pub unsafe fn foreign(device: &Device, kind: MemoryKind, ptr: *mut u8, bytes: usize) -> Self {
        Self {
            ptr,
            len: bytes,
            device: device.clone(),
            kind,
            origin: Origin::Foreign,
            tracker: Tracker::written_by(device.current_stream().queue()),
        }
    }

    /// A part of an arena's block, ready in the order of `stream`.
    pub(super) fn leased(lease: Lease, stream: &Stream) -> Self {
        Self {
            ptr: lease.block.ptr.wrapping_add(lease.range.start),
            len: lease.range.len(),
            device: lease.block.device.clone(),
            kind: lease.block.kind,
            origin: Origin::Leased(lease),
            tracker: Tracker::written_by(stream.queue()),
        }
    }

    #[inline]
    pub fn ptr(&self) -> *mut u8 {
        self.ptr
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub fn kind(&self) -> MemoryKind {
        self.kind
    }

    /// Whether the host may use `ptr`, after `acquire_host`.
    #[inline]
    pub fn host_visible(&self) -> bool {
        self.device.is_cpu() || self.kind != MemoryKind::Device
    }

    /// Orders what is queued on `stream` from now on after other streams' conflicting work.
    /// Call it before each piece of work.
    #[inline]
    pub fn acquire(&self, stream: &Stream, access: Access) -> Result<()> {
        match stream.queue() {
            Some(queue) => self.tracker.acquire(queue, access),
            None => self.acquire_host(access),
        }
    }

    /// Declares that from now on several threads may write disjoint parts of this buffer at once.
    pub fn allow_split(&self) {
        self.tracker.split();
    }

    /// Waits for the work that conflicts with this access by the host.
    #[inline]
    pub fn acquire_host(&self, access: Access) -> Result<()> {
        match self.device.context() {
            None => Ok(()),
            Some(context) if self.kind == MemoryKind::Managed && !context.concurrent_managed => {
                context.synchronize()
            }
            Some(context) => context.bind().and_then(|_| self.tracker.wait(access)),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match &self.origin {
            // SAFETY: these are the arguments of the allocation, whose only owner this is.
            Origin::Allocated(source) => unsafe {
                source.free(
                    &self.device,
                    self.kind,
                    self.ptr,
                    self.len,
                    self.tracker.users(),
                );
            },
            Origin::Leased(lease) => lease.block.tracker.adopt(self.tracker.users()),
            // A failure is a fault, which has ended all work and which the next call reports.
            Origin::Foreign => drop(self.tracker.wait(Access::Write)),
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} bytes of {} memory on {}",
            self.len, self.kind, self.device
        )
    }
}
