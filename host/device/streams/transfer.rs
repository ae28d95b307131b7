//! Copies and fills in the order of a stream.

use std::ptr;

use bytemuck::Pod;

use crate::device::driver::*;
use crate::device::{Access, Buffer, MemoryKind, Stream};
use crate::error::Result;

impl Stream {
    /// Queues a copy between the host and this stream's device, or within either.
    ///
    /// # Safety
    /// The ranges are disjoint, and nothing frees them or conflicts with the copy until it is done.
    pub(crate) unsafe fn copy(&self, dst: *mut u8, src: *const u8, bytes: usize) -> Result<()> {
        match self.queue() {
            _ if bytes == 0 => {}
            Some(queue) => {
                // SAFETY: the caller vouches for the ranges.
                let call = || unsafe { cuMemcpyAsync(dst, src, bytes, queue.raw) };
                queue.context.run(call)?;
            }
            // SAFETY: the caller vouches for the ranges.
            None => unsafe { ptr::copy_nonoverlapping(src, dst, bytes) },
        }
        Ok(())
    }

    /// Queues the setting of each byte of a range in a buffer of this stream's device.
    ///
    /// # Safety
    /// Nothing frees the range or conflicts with the fill until it is done.
    pub(crate) unsafe fn fill(&self, dst: *mut u8, byte: u8, bytes: usize) -> Result<()> {
        match self.queue() {
            _ if bytes == 0 => {}
            Some(queue) => {
                // SAFETY: the caller vouches for the range.
                let call = || unsafe { cuMemsetD8Async(dst, byte, bytes, queue.raw) };
                queue.context.run(call)?;
            }
            // SAFETY: the caller vouches for the range.
            None => unsafe { ptr::write_bytes(dst, byte, bytes) },
        }
        Ok(())
    }
}

impl Buffer {
    /// Copies `values` from the byte `offset` on to the host, and waits for them.
    pub fn read<T: Pod>(&self, offset: usize, values: &mut [T]) -> Result<()> {
        let (stream, bytes) = (self.device().current_stream(), size_of_val(values));
        assert!(offset + bytes <= self.len());
        self.acquire(&stream, Access::Read)?;
        // SAFETY: the range is in bounds and acquired, and `values` is borrowed until the copy is done.
        unsafe { stream.copy(values.as_mut_ptr().cast(), self.ptr().add(offset), bytes) }
            .and(stream.synchronize())
    }

    /// Copies `values` from the host to the byte `offset`, and waits for that.
    ///
    /// # Safety
    ///
    /// The caller may write that range.
    pub unsafe fn write<T: Pod>(&self, offset: usize, values: &[T]) -> Result<()> {
        let (stream, bytes) = (self.device().current_stream(), size_of_val(values));
        assert!(offset + bytes <= self.len());
        self.acquire(&stream, Access::Write)?;
        // SAFETY: as for `read`, and the caller's promise.
        unsafe { stream.copy(self.ptr().add(offset), values.as_ptr().cast(), bytes) }
            .and(stream.synchronize())
    }

    /// Sets all its bytes to 0.
    ///
    /// # Safety
    ///
    /// The caller may write it.
    pub unsafe fn clear(&self) -> Result<()> {
        let stream = self.device().current_stream();
        self.acquire(&stream, Access::Write)?;
        // SAFETY: the range is its own and acquired, and the caller's promise.
        unsafe { stream.fill(self.ptr(), 0, self.len()) }
    }

    /// Copies from a buffer of any device, on the current stream of one of the two. It returns at
    /// once, unless one of the buffers is the CPU's.
    ///
    /// # Safety
    /// The ranges are disjoint, and the caller may write the one and read the other.
    pub unsafe fn copy_from(
        &self,
        offset: usize,
        source: &Buffer,
        source_offset: usize,
        bytes: usize,
    ) -> Result<()> {
        let within = |buffer: &Buffer, at: usize| at <= buffer.len() && bytes <= buffer.len() - at;
        if bytes == 0 {
            return Ok(());
        }
        assert!(within(self, offset) && within(source, source_offset));
        let dst = self.ptr().wrapping_add(offset);
        let src = source.ptr().wrapping_add(source_offset);
        let (to, from) = (self.device(), source.device());
        let [to_kind, from_kind] =
            [self, source].map(|end| end.device().context().and(Some(end.kind())));
        let stream = if sender_copies(to_kind, from_kind) {
            from
        } else {
            to
        }
        .current_stream();
        let on_devices = [to_kind, from_kind] == [Some(MemoryKind::Device); 2];
        if on_devices && to != from {
            to.connect(from)?;
        }
        for (buffer, access) in [(source, Access::Read), (self, Access::Write)] {
            if !buffer.device().is_cpu() {
                buffer.acquire(&stream, access)?;
            }
        }
        match (to.context(), from.context()) {
            // One GPU's pool may not be mapped on another, so the driver is told both contexts.
            // SAFETY: the ranges are in bounds and have been acquired.
            (Some(to), Some(from)) if on_devices && to.raw != from.raw => to.run(|| unsafe {
                cuMemcpyPeerAsync(dst, to.raw, src, from.raw, bytes, Handle(stream.as_raw()))
            }),
            // SAFETY: the ranges are in bounds and have been acquired.
            (Some(_), Some(_)) => unsafe { stream.copy(dst, src, bytes) },
            // SAFETY: the ranges are in bounds, and the CPU's stays borrowed until the copy is done.
            _ => unsafe { stream.copy(dst, src, bytes) }.and(stream.synchronize()),
        }
    }
}

/// Whether the sending device makes a copy, rather than the receiving one. Each end is a kind of
/// memory of a GPU, or `None` on the CPU. Every GPU reaches managed and pinned memory, but a plain
/// copy reaches a pool only from the pool's own GPU.
fn sender_copies(to: Option<MemoryKind>, from: Option<MemoryKind>) -> bool {
    match to {
        None => true,
        Some(MemoryKind::Device) => false,
        Some(_) => from == Some(MemoryKind::Device),
    }
}

#[cfg(test)]
mod tests {
    use super::MemoryKind::{Device, Managed, Pinned};
    use super::sender_copies;

    #[test]
    fn a_gpu_makes_the_copies_of_its_own_pool_and_the_cpu_none_of_a_gpu_s() {
        for other in [None, Some(Managed), Some(Pinned)] {
            assert!(sender_copies(other, Some(Device)), "to {other:?}");
            assert!(!sender_copies(Some(Device), other), "from {other:?}");
        }
        assert!(sender_copies(None, Some(Pinned)));
        assert!(!sender_copies(Some(Managed), None));
    }
}
