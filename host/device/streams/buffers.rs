//! Making and using buffers in the order of a stream.

use std::ptr;

use crate::device::{Access, Buffer, Device, MemoryKind, Stream};
use crate::error::Result;

impl Buffer {
    /// Uninitialised memory that is ready in the order of the current stream.
    pub fn allocate(device: &Device, kind: MemoryKind, bytes: usize) -> Result<Self> {
        Self::allocate_on(device, device.current_stream().queue(), kind, bytes)
    }

    /// Memory that the caller owns, taken to be ready in the order of the current stream. Dropping
    /// the buffer waits for the work on it.
    ///
    /// # Safety
    /// `ptr` is `bytes` of memory of this kind and device, and outlives the buffer.
    pub unsafe fn foreign(device: &Device, kind: MemoryKind, ptr: *mut u8, bytes: usize) -> Self {
        let memory = ptr::slice_from_raw_parts_mut(ptr, bytes);
        // SAFETY: the caller vouches for the memory.
        unsafe { Self::foreign_on(device, device.current_stream().queue(), kind, memory) }
    }

    /// Orders what is queued on `stream` from now on after other streams' conflicting work.
    /// Call it before each piece of work.
    #[inline]
    pub fn acquire(&self, stream: &Stream, access: Access) -> Result<()> {
        self.acquire_on(stream.queue(), access)
    }
}
