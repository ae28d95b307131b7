//! A piece of memory that knows which streams are using it.

use std::fmt;
use std::sync::Arc;

use super::allocator::{Allocator, rounded};
use super::lease::Lease;
use super::ordering::{Access, Tracker};
use crate::device::driver::queue::Queue;
use crate::device::{Device, MemoryKind};
use crate::error::Result;

/// Untyped memory on one device. Dropping it is ordered after all work that has acquired it.
pub(crate) struct Buffer {
    ptr: *mut u8,
    len: usize,
    device: Device,
    kind: MemoryKind,
    owner: Owner,
    tracker: Tracker,
}

/// Who gets a buffer's memory back.
enum Owner {
    Allocator(Allocator),
    /// The range of an arena's block that the lease names.
    Arena {
        _lease: Lease,
        block: Arc<Buffer>,
    },
    Foreign,
}

// SAFETY: a buffer hands out only its address; the layers above decide who may write through it.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Uninitialised memory, aligned to 256 bytes and rounded up to a multiple of that. Given a
    /// queue, a GPU's own memory comes from its pool, and is ready in the order of that queue.
    pub(in crate::device) fn allocate_on(
        device: &Device,
        queue: Option<&Arc<Queue>>,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<Self> {
        let queue = queue.filter(|_| kind == MemoryKind::Device && device.pool().is_some());
        let allocator = match queue.and(device.pool()) {
            Some((context, pool)) => Allocator::Pool(context, pool),
            None => device.context().map_or(Allocator::Heap, Allocator::Driver),
        };
        let len = rounded(bytes).ok_or_else(|| device.out_of_memory(kind, bytes))?;
        Ok(Self {
            ptr: allocator.allocate(device, kind, len, queue.map(Arc::as_ref))?,
            len,
            device: device.clone(),
            kind,
            owner: Owner::Allocator(allocator),
            tracker: Tracker::written_by(queue),
        })
    }

    /// As `allocate`, but never from the pool, whose memory MPI cannot share between processes.
    pub fn allocate_plain(device: &Device, kind: MemoryKind, bytes: usize) -> Result<Self> {
        Self::allocate_on(device, None, kind, bytes)
    }

    /// # Safety
    /// As for [`Buffer::foreign`], with `queue` in place of the current stream.
    pub(in crate::device) unsafe fn foreign_on(
        device: &Device,
        queue: Option<&Arc<Queue>>,
        kind: MemoryKind,
        memory: *mut [u8],
    ) -> Self {
        Self {
            ptr: memory.cast(),
            len: memory.len(),
            device: device.clone(),
            kind,
            owner: Owner::Foreign,
            tracker: Tracker::written_by(queue),
        }
    }

    /// No memory, but a name that formulas can use until the real buffer is known.
    ///
    /// # Safety
    ///
    /// Nothing that addresses it may be run.
    pub unsafe fn placeholder(device: &Device, bytes: usize) -> Arc<Self> {
        let len = rounded(bytes).unwrap_or(bytes);
        let nowhere = std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), len);
        // SAFETY: the caller's promise.
        Arc::new(unsafe { Self::foreign_on(device, None, MemoryKind::Device, nowhere) })
    }

    /// A part of an arena's block, ready in the order of `queue`.
    pub(super) fn leased(block: Arc<Buffer>, lease: Lease, queue: Option<&Arc<Queue>>) -> Self {
        Self {
            ptr: block.ptr.wrapping_add(lease.1.start),
            len: lease.1.len(),
            device: block.device.clone(),
            kind: block.kind,
            owner: Owner::Arena {
                _lease: lease,
                block,
            },
            tracker: Tracker::written_by(queue),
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

    /// [`acquire`](Self::acquire) for a stream's queue. The CPU's streams have none.
    #[inline]
    pub(in crate::device) fn acquire_on(
        &self,
        queue: Option<&Arc<Queue>>,
        access: Access,
    ) -> Result<()> {
        match queue {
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
                // Another GPU may be copying to or from it too.
                context
                    .synchronize()
                    .and_then(|()| self.tracker.wait(access))
            }
            Some(context) => context.bind().and_then(|_| self.tracker.wait(access)),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let (device, users) = (&self.device, self.tracker.users());
        match &self.owner {
            // SAFETY: these are the arguments of the allocation, whose only owner this is.
            Owner::Allocator(allocator) => unsafe {
                allocator.free(device, self.kind, self.ptr, self.len, users);
            },
            Owner::Arena { block, .. } => block.tracker.adopt(users),
            // A failure is a fault, which has ended all work and which the next call reports.
            Owner::Foreign => drop(self.tracker.wait(Access::Write)),
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (len, kind) = (self.len, self.kind);
        write!(f, "{len} bytes of {kind} memory on {}", self.device)
    }
}
