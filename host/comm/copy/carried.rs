//! Rounds whose messages the host hands to the carrier: staged, or direct.

use std::fmt::Display;

use super::kit::Kit;
use super::routes::{FROM, TO};
use crate::comm::carrier::Stamp;
use crate::device::Stream;
use crate::error::Result;
use crate::launch::is_recording;

impl Kit {
    /// Queues the copies to the host on `side`, after the handover, if there are any.
    pub fn stage(&mut self, side: &Stream) -> Result<()> {
        assert!(
            !is_recording(),
            "the host's messages are no part of a graph"
        );
        if let Some(mail) = &self.mail[FROM]
            && let Some(staging) = &mail.staging
        {
            self.handover.hold(side)?;
            for piece in self
                .pieces
                .iter_mut()
                .filter(|piece| !piece.bytes[FROM].is_empty())
            {
                let [to, from] = [staging, &mail.on_device]
                    .map(|buffer| buffer.ptr().wrapping_add(piece.bytes[FROM].start));
                // SAFETY: the piece lies in both, which this round has to itself.
                unsafe { side.copy(to, from, piece.bytes[FROM].len()) }?;
                piece.ready.set(side)?;
            }
        }
        Ok(())
    }

    /// Hands a piece to the carrier, once that is ready. Unless it `is_wanted`, the rank only counts the round.
    pub fn post(&mut self, number: usize, stamp: Stamp, is_wanted: bool) -> Result<()> {
        let (piece, is_staged) = (&self.pieces[number], self.pieces.len() > 1);
        match is_staged && !piece.bytes[FROM].is_empty() {
            true => piece.ready.synchronize()?,
            false if number == 0 => self.handover.synchronize()?,
            false => {}
        }
        let mut messages = piece.messages(&self.mail).filter(|_| is_wanted);
        // SAFETY: the messages tile the piece, on which the device has no work left. A kit with transfers in flight is neither
        // reused nor freed.
        self.transfers.as_mut().map_or(Ok(()), |transfers| unsafe {
            transfers.post(Some(stamp), &mut messages)
        })
    }

    /// Sends and receives piece after piece, and queues the copy of each to the device on `side`, where it leaves the
    /// handover. After a failure it still counts the other rounds, which keeps the ranks in step.
    pub fn carry(
        &mut self,
        side: &Stream,
        stamp: Stamp,
        is_posted: bool,
        call: &dyn Display,
    ) -> Result<()> {
        // An MPI that is given device pointers calls the driver on this thread.
        let (_context, mut outcome) = (side.device().bind()?, Ok(()));
        for number in 0..self.pieces.len() {
            if number > 0 || !is_posted {
                self.post(number, stamp, outcome.is_ok())?;
            }
            outcome = outcome.and(
                self.transfers
                    .as_mut()
                    .map_or(Ok(()), |transfers| transfers.wait(call)),
            );
            if self.in_flight() {
                return outcome;
            }
            // What a rank loops back has arrived once it could be sent.
            let source = self.mail[if self.transfers.is_some() { TO } else { FROM }].as_ref();
            if let Some((to, from)) = self
                .on_device(TO)
                .zip(source.map(|mail| mail.outermost()))
                .filter(|(to, from)| !std::ptr::eq(*to, *from))
            {
                let bytes = &self.pieces[number].bytes[TO];
                let [to, from] = [to, from].map(|buffer| buffer.ptr().wrapping_add(bytes.start));
                // SAFETY: the piece lies in both, which this round has to itself.
                unsafe { side.copy(to, from, bytes.len()) }?;
            }
        }
        self.handover.set(side).and(outcome)
    }
}
