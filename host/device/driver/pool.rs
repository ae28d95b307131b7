//! A GPU's stream-ordered pool.
//!
//! The driver takes a few microseconds to allocate and free. A time loop asks for the sizes that it
//! has just dropped, so the latest blocks are kept here, and go back to the stream that last used
//! them with no call to the driver.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::context::attribute;
use super::queue::Queue;
use super::*;

/// The most blocks that wait for reuse, and the most bytes in them all.
const SPARE_BLOCKS: usize = 16;
const SPARE_BYTES: usize = 64 << 20;

/// Not the driver's default pool: telling that to keep freed memory would affect other libraries.
/// It is never destroyed. Its methods need its context to be current.
pub(in crate::device) struct Pool {
    raw: Handle,
    /// The oldest first.
    spares: Mutex<VecDeque<Spare>>,
}

/// A block that nothing owns, and that is free in the order of `queue`.
struct Spare {
    address: usize,
    bytes: usize,
    queue: Arc<Queue>,
}

impl Spare {
    fn release(self) -> Status {
        let block = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: nothing owns the block, and the queue is alive and follows all work on it.
        unsafe { cuMemFreeAsync(block, self.queue.raw) }
    }
}

impl Pool {
    /// `None` on GPUs, mostly virtual ones, that have no stream-ordered allocator.
    pub fn create(gpu: i32) -> Status<Option<Self>> {
        if attribute(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Ok(None);
        }
        let properties = PoolProperties {
            allocation_type: CU_MEM_ALLOCATION_TYPE_PINNED,
            handle_types: 0,
            location_type: CU_MEM_LOCATION_TYPE_DEVICE,
            location_id: gpu,
            reserved: [0; 9],
        };
        let (mut raw, mut keep) = (Handle::NULL, u64::MAX);
        // SAFETY: all pointers are to locals, and the threshold is a 64-bit attribute.
        unsafe {
            cuMemPoolCreate(&mut raw, &properties)?;
            cuMemPoolSetAttribute(raw, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &mut keep)?;
        }
        let spares = Mutex::default();
        Ok(Some(Self { raw, spares }))
    }

    /// Memory that is usable in the order of `queue`, which is not retired.
    pub fn allocate(&self, bytes: usize, queue: &Queue) -> Status<*mut u8> {
        let mut spares = self.spares.lock();
        let fits = |spare: &Spare| spare.bytes == bytes && spare.queue.id == queue.id;
        let latest = spares.iter().rposition(fits);
        if let Some(spare) = latest.and_then(|at| spares.remove(at)) {
            return Ok(ptr::with_exposed_provenance_mut(spare.address));
        }
        drop(spares);
        let mut ptr = ptr::null_mut();
        // SAFETY: the output is a local, and the stream is alive.
        unsafe { cuMemAllocFromPoolAsync(&mut ptr, bytes, self.raw, queue.raw) }.map(|()| ptr)
    }

    /// # Safety
    /// The block is from `allocate`, and nothing else will use it. `queue` owns its stream, and
    /// follows all work on the block.
    pub unsafe fn free(&self, ptr: *mut u8, bytes: usize, queue: &Arc<Queue>) -> Status {
        let spare = Spare {
            address: ptr.expose_provenance(),
            bytes,
            queue: queue.clone(),
        };
        if bytes > SPARE_BYTES {
            return spare.release();
        }
        let mut spares = self.spares.lock();
        spares.push_back(spare);
        let held = |spares: &VecDeque<Spare>| spares.iter().map(|spare| spare.bytes).sum::<usize>();
        while spares.len() > SPARE_BLOCKS || held(&spares) > SPARE_BYTES {
            spares.pop_front().map_or(Ok(()), Spare::release)?;
        }
        Ok(())
    }

    /// Lets another GPU, which must be able to, reach all present and future blocks.
    pub fn open_to(&self, gpu: i32) -> Status {
        let access = PoolAccess {
            location_type: CU_MEM_LOCATION_TYPE_DEVICE,
            location_id: gpu,
            flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        // SAFETY: the list is one local.
        unsafe { cuMemPoolSetAccess(self.raw, &access, 1) }
    }

    /// The bytes that the pool holds, in use or not.
    pub fn reserved(&self) -> Status<usize> {
        let (which, mut bytes) = (CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, 0);
        // SAFETY: the output is a local of the attribute's 64 bits.
        unsafe { cuMemPoolGetAttribute(self.raw, which, &mut bytes) }.map(|()| bytes as usize)
    }

    /// Waits for the device, and gives up all memory that is not in use.
    pub fn trim(&self) -> Status {
        self.spares.lock().drain(..).try_for_each(Spare::release)?;
        // SAFETY: trimming leaves live allocations alone.
        unsafe {
            cuCtxSynchronize()?;
            cuMemPoolTrimTo(self.raw, 0)
        }
    }
}
