//! The tables and the buffers for copies of one format.

use std::collections::BTreeMap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::arrays::ArrayFormat;
use super::copies::Copies;
use super::routes::{FROM, TO};
use super::table::MARGIN;
use crate::comm::carrier::{Message, Stamp, Transfers};
use crate::device::{Buffer, Device, MemoryKind};
use crate::error::{Result, err};
use crate::launch::Mark;

/// The pieces in which staged messages travel, so that the copy to the host, the carrier and the copy back work at once.
pub(super) const STAGED_PIECES: usize = 8;

pub(super) struct Kit {
    pub format: ArrayFormat,
    pub packing: Copies,
    pub unpacking: Copies,
    /// What is sent, and what is received; `None` if that is nothing.
    pub mail: [Option<Mail>; 2],
    /// There is at least one.
    pub pieces: Vec<Piece>,
    /// `None` on a rank that is alone.
    pub transfers: Option<Box<dyn Transfers>>,
    /// Where one stream hands the round on to another.
    pub handover: Mark,
    /// If NCCL carries the messages: what this rank tells each peer of them, and what it hears.
    pub notes: Vec<[Note; 2]>,
}

/// The messages of one direction, piece after piece and peer after peer.
pub(super) struct Mail {
    pub on_device: Buffer,
    /// Their copy in host memory, if the transport is staged.
    pub staging: Option<Buffer>,
}

/// The part of all messages that the carrier takes at once.
pub(super) struct Piece {
    /// Where it lies in each mail.
    pub bytes: [Range<usize>; 2],
    /// By the other rank, the bytes of the message to it and of that from it.
    pub messages: BTreeMap<usize, [usize; 2]>,
    /// From here on it can be sent.
    pub ready: Mark,
}

/// A rank's account of the two messages between it and a peer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Note {
    pub stamp: Stamp,
    pub bytes: [usize; 2],
}

impl Note {
    /// Fails unless this note, of `rank`, and that of `peer` are of one copy.
    pub fn check(&self, rank: usize, other: &Self, peer: usize) -> Result<()> {
        self.stamp.check(rank, &other.stamp, peer)?;
        if self.bytes == [other.bytes[TO], other.bytes[FROM]] {
            return Ok(());
        }
        Err(err!(
            Communication,
            "rank {rank} expects {} bytes in {}, but rank {peer} sends {} in {}. All ranks must exchange fields of the same shapes",
            self.bytes[TO],
            self.stamp,
            other.bytes[FROM],
            other.stamp
        ))
    }
}

impl Kit {
    /// `neighbours` get a message even if it is empty.
    pub fn new(
        device: &Device,
        format: &ArrayFormat,
        is_staged: bool,
        neighbours: &[usize],
        transfers: Option<Box<dyn Transfers>>,
    ) -> Result<Self> {
        let count = if is_staged { STAGED_PIECES } else { 1 };
        let cargo = [FROM, TO].map(|end| format.cargo(end, count));
        let (mut pieces, mut ends) = (Vec::new(), [MARGIN; 2]);
        for number in 0..count {
            let (starts, mut messages) = (
                ends,
                BTreeMap::from_iter(
                    neighbours
                        .iter()
                        .filter(|_| number == 0)
                        .map(|&rank| (rank, [0; 2])),
                ),
            );
            for end in [FROM, TO] {
                for parcel in cargo[end].iter().filter(|parcel| parcel.piece == number) {
                    let bytes = parcel.block.len() * format.element_bytes;
                    messages.entry(parcel.peer).or_default()[end] += bytes;
                    ends[end] += bytes;
                }
            }
            pieces.push(Piece {
                bytes: [FROM, TO].map(|end| starts[end]..ends[end]),
                messages,
                ready: Mark::new(device)?,
            });
        }
        let [outgoing, incoming] = ends.map(|end| {
            (end > MARGIN)
                .then(|| Mail::new(device, end + MARGIN, is_staged))
                .transpose()
        });
        Ok(Self {
            format: format.clone(),
            packing: Copies::new(device, format.packing(&cargo[FROM]))?,
            unpacking: Copies::new(device, format.unpacking(&cargo[TO]))?,
            mail: [outgoing?, incoming?],
            pieces,
            transfers,
            handover: Mark::new(device)?,
            notes: Vec::new(),
        })
    }

    /// Whether all its copies stay within the arrays of a lone rank.
    pub fn is_local(&self) -> bool {
        self.transfers.is_none() && self.mail[TO].is_none()
    }

    pub fn on_device(&self, end: usize) -> Option<&Buffer> {
        self.mail[end].as_ref().map(|mail| &mail.on_device)
    }

    pub fn in_flight(&self) -> bool {
        self.transfers
            .as_ref()
            .is_some_and(|transfers| transfers.in_flight())
    }
}

impl Mail {
    fn new(device: &Device, bytes: usize, is_staged: bool) -> Result<Self> {
        let on_device = Buffer::allocate_plain(device, MemoryKind::Device, bytes)?;
        // SAFETY: it is new. Its margins are read, and never written.
        unsafe { on_device.clear() }?;
        Ok(Self {
            on_device,
            staging: is_staged
                .then(|| Buffer::allocate(device, MemoryKind::Pinned, bytes))
                .transpose()?,
        })
    }

    /// The buffer that the carrier is given.
    pub fn outermost(&self) -> &Buffer {
        self.staging.as_ref().unwrap_or(&self.on_device)
    }
}

impl Piece {
    /// Those to receive, and then those to send.
    pub fn messages<'a>(
        &'a self,
        mail: &'a [Option<Mail>; 2],
    ) -> impl Iterator<Item = Message> + 'a {
        [TO, FROM].into_iter().flat_map(move |end| {
            let first = |mail: &Mail| mail.outermost().ptr().wrapping_add(self.bytes[end].start);
            let mut next = mail[end].as_ref().map_or(std::ptr::null_mut(), first);
            self.messages.iter().map(move |(&peer, bytes)| {
                let (data, bytes) = (next, bytes[end]);
                next = next.wrapping_add(bytes);
                Message {
                    peer,
                    incoming: end == TO,
                    data,
                    bytes,
                }
            })
        })
    }
}
