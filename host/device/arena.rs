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
use super::{Access, Buffer, MemoryKind, Stream};
use crate::error::{Result, err};

/// The first block of a growing arena is at least this large.
const SMALLEST_BLOCK: usize = 64 << 10;

pub(super) struct Arena {
    kind: MemoryKind,
    /// The bytes of the block that may be lent; `None` if the arena grows.
    fixed: Option<Range<usize>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    block: Option<Arc<Buffer>>,
    /// Sorted and disjoint.
    lent: Vec<Range<usize>>,
    needed: usize,
}

/// A piece of an arena, which goes back when this is dropped.
pub(super) struct Lease {
    arena: Arc<Arena>,
    pub block: Arc<Buffer>,
    pub range: Range<usize>,
}

impl Arena {
    pub fn growing(kind: MemoryKind) -> Arc<Self> {
        Arc::new(Self {
            kind,
            fixed: None,
            state: Mutex::default(),
        })
    }

    /// An arena of a range of `block`, from its first aligned address on.
    pub fn fixed(block: Arc<Buffer>, room: Range<usize>) -> Arc<Self> {
        let start = room.start + (block.ptr().addr() + room.start).wrapping_neg() % ALIGNMENT;
        Arc::new(Self {
            kind: block.kind(),
            fixed: Some(start..room.end.max(start)),
            state: Mutex::new(State {
                block: Some(block),
                ..State::default()
            }),
        })
    }

    /// The fixed size that would have served every lease so far.
    pub fn needed(&self) -> usize {
        self.state.lock().needed
    }

    /// Uninitialised memory that is ready in the order of `stream`, the arena's owner.
    pub fn lease(self: &Arc<Self>, stream: &Stream, bytes: usize) -> Result<Arc<Buffer>> {
        let too_large = || stream.device().out_of_memory(self.kind, bytes);
        let len = rounded(bytes).ok_or_else(too_large)?;
        let base = self.fixed.as_ref().map_or(0, |room| room.start);
        let mut state = self.state.lock();
        let (place, start) = first_fit(&state.lent, base, len);
        let end = start.checked_add(len).ok_or_else(too_large)?;
        if let Some(room) = self.fixed.as_ref().filter(|room| end > room.end) {
            return Err(err!(
                OutOfMemory,
                "the stream's workspace has {} bytes, and a request for {bytes} beside those in \
                 use needs {} bytes; give it that many, or let it grow",
                room.len(),
                end - base
            ));
        }
        let block = match state.block.as_ref().filter(|block| end <= block.len()) {
            Some(block) => block.clone(),
            None => {
                // An idle block goes first, so that the pool can use it for the new one.
                state.block = None;
                let size = end.saturating_add(end / 8).max(SMALLEST_BLOCK);
                let block = Buffer::allocate_on(stream, self.kind, size)
                    .or_else(|_| Buffer::allocate_on(stream, self.kind, end))?;
                state.block.insert(Arc::new(block)).clone()
            }
        };
        block.acquire(stream, Access::Write)?;
        state.lent.insert(place, start..end);
        state.needed = state.needed.max(end - base);
        drop(state);
        let lease = Lease {
            arena: self.clone(),
            block,
            range: start..end,
        };
        Ok(Arc::new(Buffer::leased(lease, stream)))
    }
}

/// The index in `lent` and the offset of the first gap of `len` bytes from `base` on.
fn first_fit(lent: &[Range<usize>], base: usize, len: usize) -> (usize, usize) {
    let mut start = base;
    for (place, range) in lent.iter().enumerate() {
        if range.start - start >= len {
            return (place, start);
        }
        start = range.end;
    }
    (lent.len(), start)
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.arena.state.lock();
        state.lent.retain(|range| *range != self.range);
    }
}
