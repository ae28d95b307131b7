//! Rounds whose messages NCCL takes, in the order of a stream.

use bytemuck::{Zeroable, bytes_of, bytes_of_mut};

use super::kit::{Kit, Note};
use crate::comm::World;
use crate::comm::carrier::nccl::Nccl;
use crate::comm::carrier::{Message, Stamp};
use crate::error::Result;

impl Kit {
    /// Gives NCCL the messages after the handover, and moves that behind them.
    /// It leaves out those of peers whose hosts are in another copy, and fails then.
    pub fn queue(&mut self, nccl: &Nccl, world: &World, stamp: Stamp) -> Result<()> {
        let _turn = nccl.turn();
        self.trade_notes(stamp)?;
        // A peer that has sent its note may still be stuck, waiting for that of another.
        nccl.meet(&stamp)?;
        let piece = &self.pieces[0];
        let verdicts = || {
            piece
                .messages
                .keys()
                .zip(&self.notes)
                .map(|(&peer, [own, other])| (peer, own.check(world.rank(), other, peer)))
        };
        let agreement = verdicts().try_for_each(|(_, verdict)| verdict);
        let is_agreed = |peer: usize| {
            agreement.is_ok() || verdicts().any(|(other, verdict)| other == peer && verdict.is_ok())
        };
        let messages = piece
            .messages(&self.mail)
            .filter(|message| message.bytes > 0 && is_agreed(message.peer));
        self.handover.hold(nccl.stream())?;
        // SAFETY: the messages tile the kit's buffers, which this round has to itself, and the peers have said what they queue.
        unsafe {
            nccl.trade(messages.map(|message| Message {
                peer: message.peer % world.size(),
                ..message
            }))
        }?;
        self.handover.set(nccl.stream())?;
        agreement
    }

    /// Tells each peer's host what this rank is about to send and to receive.
    fn trade_notes(&mut self, stamp: Stamp) -> Result<()> {
        let Kit {
            transfers,
            pieces,
            notes,
            ..
        } = self;
        let (Some(transfers), peers) = (transfers, &pieces[0].messages) else {
            return Ok(());
        };
        notes.clear();
        notes.extend(
            peers
                .values()
                .map(|&bytes| [Note { stamp, bytes }, Note::zeroed()]),
        );
        let pairs = peers.keys().zip(&mut *notes);
        let mut messages = pairs.flat_map(|(&peer, [own, other])| {
            [
                Message::incoming(peer, bytes_of_mut(other)),
                Message::outgoing(peer, bytes_of(own)),
            ]
        });
        // SAFETY: a kit with transfers in flight is neither reused nor freed.
        unsafe { transfers.post(None, &mut messages) }?;
        transfers.wait(&stamp)
    }
}
