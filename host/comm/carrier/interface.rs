//! What every carrier does.

use std::fmt::Display;
use std::sync::Arc;

use super::Stamp;
use crate::comm::Partition;
use crate::device::{Device, Stream};
use crate::error::Result;

/// The cure for ranks that are out of step.
pub(in crate::comm) const SAME_CALLS: &str = "look for a reduction, exchange or file call that only some \
    ranks make, as inside `if world.is_root()`: all ranks must make the same ones, in the same order";

/// How a rank is described in the later rounds of a call, which all ranks are known to be in.
pub(in crate::comm) const AGREED: &dyn Display = &"a collective call that all have begun";

/// One rank's end of a carrier. Messages on different links never meet.
pub(in crate::comm) type Link = Arc<dyn Carrier>;

/// Moves bytes among two or more ranks. The calls that can fail are collective.
///
/// Only `all_gather` may meet another call than itself on other ranks. So every collective call of
/// a world starts with one of a fixed length, which tells whether the ranks are in step.
pub(in crate::comm) trait Carrier: Send + Sync {
    fn rank(&self) -> usize;

    fn size(&self) -> usize;

    /// Whether all ranks are in this process, where they can reach each other's memory.
    fn is_in_process(&self) -> bool;

    /// A new link among the same ranks. `layout` tells the carrier which will be neighbours.
    fn duplicate(&self, layout: Option<&Partition>) -> Result<Link>;

    /// A link among `group`, which is this rank's part of a split of all ranks, in their order. There is
    /// none if that is this rank alone.
    fn split(&self, group: &[usize]) -> Result<Option<Link>>;

    /// Names this rank's node, by the lowest rank on it.
    fn node(&self) -> Result<usize>;

    /// `data` must have one length on all ranks.
    fn broadcast(&self, data: &mut [u8], root: usize) -> Result<()>;

    /// `mine` must have one length on all ranks, and `all` room for that of every rank.
    /// `call` says where this rank is, should the others never come.
    fn all_gather(&self, mine: &[u8], all: &mut [u8], call: &dyn Display) -> Result<()>;

    /// `values` must have one length on all ranks.
    fn all_sum(&self, values: &mut [i64]) -> Result<()>;

    /// A holder for rounds of messages that lie in the memory of the device of `stream`.
    fn transfers(&self, stream: &Stream) -> Box<dyn Transfers>;

    /// One whole round of messages in host memory, from and to the given ranks.
    fn trade(
        &self,
        receives: Vec<(usize, &mut [u8])>,
        sends: Vec<(usize, &[u8])>,
        call: &dyn Display,
    ) -> Result<()> {
        let receives = receives
            .into_iter()
            .map(|(peer, data)| Message::incoming(peer, data));
        let sends = sends
            .into_iter()
            .map(|(peer, data)| Message::outgoing(peer, data));
        let mut transfers = self.transfers(&Device::cpu().current_stream());
        // SAFETY: the slices stay borrowed until this returns. A thread that may post may wait.
        unsafe { transfers.post(None, &mut receives.chain(sends))? };
        transfers.wait(call)
    }
}

/// The messages of one round at a time. Reusing it for the next allocates nothing.
pub(in crate::comm) trait Transfers: Send + Sync {
    /// Starts a round, with at most one message each way for each peer. Collective: it matches the
    /// round that the others start at the same point, and no other. A `stamp` travels beside each
    /// message, and all ranks give one or none.
    ///
    /// # Safety
    /// The messages' memory must be valid, and left alone, while the round is in flight.
    unsafe fn post(
        &mut self,
        stamp: Option<Stamp>,
        messages: &mut dyn Iterator<Item = Message>,
    ) -> Result<()>;

    /// Completes the round, and fails if a message came with another stamp than this rank's. Only
    /// after an error can the round stay in flight.
    fn wait(&mut self, call: &dyn Display) -> Result<()>;

    /// Whether the carrier may still touch the memory of the messages.
    fn in_flight(&self) -> bool;
}

/// One message to send or to receive.
#[derive(Clone, Copy)]
pub(in crate::comm) struct Message {
    pub peer: usize,
    pub incoming: bool,
    /// Nothing writes through it unless the message is incoming.
    pub data: *mut u8,
    pub bytes: usize,
}

// SAFETY: whoever posts a message leaves its memory to the carrier, on whichever thread.
unsafe impl Send for Message {}
// SAFETY: it is only an address, which nothing follows in safe code.
unsafe impl Sync for Message {}

impl Message {
    pub fn outgoing(peer: usize, data: *const [u8]) -> Self {
        Self {
            incoming: false,
            ..Self::incoming(peer, data.cast_mut())
        }
    }

    pub fn incoming(peer: usize, data: *mut [u8]) -> Self {
        Self {
            peer,
            incoming: true,
            data: data.cast(),
            bytes: data.len(),
        }
    }
}
