//! One block of memory, lent out in pieces.
//!
//! Each lease takes the lowest offset at which it fits among the live ones, whatever the size of
//! the block. A growing arena that needs more moves to a larger block, and the old one lasts until
//! its leases end. So the highest offset ever reached is exactly the fixed size that the same work
//! would need.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::allocator::{ALIGNMENT, rounded};
use super::lease::Ledger;
use crate::device::driver::queue::Queue;
use crate::device::{Access, Buffer, Device, MemoryKind};
use crate::error::{Result, err};

/// The first block of a growing arena is at least this large.
const SMALLEST_BLOCK: usize = 64 << 10;

pub(in crate::device) struct Arena {
    kind: MemoryKind,
    /// The bytes of the block that may be lent; `None` if the arena grows.
    fixed: Option<Range<usize>>,
    loans: Mutex<Loans>,
}

#[derive(Default)]
struct Loans {
    block: Option<Arc<Buffer>>,
    ledger: Ledger,
    needed: usize,
}

impl Arena {
    pub fn growing(kind: MemoryKind) -> Arc<Self> {
        Arc::new(Self {
            kind,
            fixed: None,
            loans: Mutex::default(),
        })
    }

    /// An arena of a range of `block`, from its first aligned address on.
    pub fn fixed(block: Arc<Buffer>, room: Range<usize>) -> Arc<Self> {
        let start = room.start + (block.ptr().addr() + room.start).wrapping_neg() % ALIGNMENT;
        Arc::new(Self {
            kind: block.kind(),
            fixed: Some(start..room.end.max(start)),
            loans: Mutex::new(Loans {
                block: Some(block),
                ..Loans::default()
            }),
        })
    }

    /// The fixed size that would have served every lease so far.
    pub fn needed(&self) -> usize {
        self.loans.lock().needed
    }

    /// Uninitialised memory that is ready in the order of `queue`, that of the arena's stream.
    pub fn lease(
        &self,
        device: &Device,
        queue: Option<&Arc<Queue>>,
        bytes: usize,
    ) -> Result<Arc<Buffer>> {
        let too_large = || device.out_of_memory(self.kind, bytes);
        let len = rounded(bytes).ok_or_else(too_large)?;
        let base = self.fixed.as_ref().map_or(0, |room| room.start);
        let mut loans = self.loans.lock();
        let lease = loans.ledger.take(base, len).ok_or_else(too_large)?;
        let end = lease.1.end;
        if let Some(room) = self.fixed.as_ref().filter(|room| end > room.end) {
            return Err(err!(
                OutOfMemory,
                "the stream's workspace has {} bytes, and a request for {bytes} beside those in \
                 use needs {} bytes; give it that many, or let it grow",
                room.len(),
                end - base
            ));
        }
        let block = match loans.block.as_ref().filter(|block| end <= block.len()) {
            Some(block) => block.clone(),
            None => {
                // If no lease holds the old block this frees it, so the new one can reuse its memory.
                loans.block = None;
                let size = end.saturating_add(end / 8).max(SMALLEST_BLOCK);
                let block = Buffer::allocate_on(device, queue, self.kind, size)
                    .or_else(|_| Buffer::allocate_on(device, queue, self.kind, end))?;
                loans.block.insert(Arc::new(block)).clone()
            }
        };
        block.acquire_on(queue, Access::Write)?;
        loans.needed = loans.needed.max(end - base);
        Ok(Arc::new(Buffer::leased(block, lease, queue)))
    }
}
