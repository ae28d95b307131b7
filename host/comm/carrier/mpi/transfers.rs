//! Rounds of point-to-point messages.

use std::ffi::c_int;
use std::fmt::Display;

use bytemuck::{Zeroable, bytes_of, bytes_of_mut};
use mpi::ffi;

use super::census::Ticket;
use super::communicator::Communicator;
use super::raw::{MpiHandle, PIECE, check_thread, null_request};
use crate::comm::carrier::{Message, Stamp, Transfers};
use crate::error::Result;

/// Every MPI library offers at least this many tags.
const TAGS: u64 = 32768;

/// The messages of one round. A stamp is a short message of its own, just ahead of the one that it
/// belongs to, since that may lie in device memory.
pub(super) struct Requests {
    link: Communicator,
    ticket: Ticket,
    stamp: Box<Stamp>,
    /// Room for the stamps that arrive, at addresses that stay the same while the list grows.
    #[expect(clippy::vec_box, reason = "MPI holds their addresses")]
    inbox: Vec<Box<Stamp>>,
    /// The receives of stamps, in the order of the inbox, each with its sender.
    stamps: Vec<(usize, MpiHandle<ffi::MPI_Request>)>,
    /// All other requests, each with whether it is for a later piece of a long message.
    pending: Vec<(bool, MpiHandle<ffi::MPI_Request>)>,
}

impl Requests {
    pub fn on(link: &Communicator) -> Self {
        Self {
            link: link.clone(),
            ticket: Ticket::zeroed(),
            stamp: Box::new(Stamp::zeroed()),
            inbox: Vec::new(),
            stamps: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// # Safety
    /// The message has at most [`PIECE`] bytes, which stay valid until the request is complete.
    unsafe fn start(&self, message: Message) -> MpiHandle<ffi::MPI_Request> {
        let (data, count, peer) = (
            message.data.cast(),
            message.bytes as c_int,
            message.peer as c_int,
        );
        let (tag, comm) = ((self.ticket.number % TAGS) as c_int, self.link.comm.0);
        let mut request = null_request();
        // SAFETY: the caller's promise.
        unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            match message.incoming {
                true => ffi::MPI_Irecv(data, count, byte, peer, tag, comm, &mut request),
                false => ffi::MPI_Isend(data, count, byte, peer, tag, comm, &mut request),
            }
        };
        MpiHandle(request)
    }

    /// Sets whether MPI ends the job on an error, such as a message that is longer than expected.
    fn make_errors_fatal(&self, fatal: bool) {
        // SAFETY: the communicator is live, and both handlers are constants.
        unsafe {
            let handler = if fatal {
                ffi::RSMPI_ERRORS_ARE_FATAL
            } else {
                ffi::RSMPI_ERRORS_RETURN
            };
            ffi::MPI_Comm_set_errhandler(self.link.comm.0, handler)
        };
    }
}

impl Transfers for Requests {
    fn in_flight(&self) -> bool {
        !(self.pending.is_empty() && self.stamps.is_empty())
    }

    unsafe fn post(
        &mut self,
        stamp: Option<Stamp>,
        messages: &mut dyn Iterator<Item = Message>,
    ) -> Result<()> {
        check_thread()?;
        let link = self.link.clone();
        let mut rounds = link.rounds.lock();
        *rounds += 1;
        self.ticket = link.watch.next_call(link.channel_of_rounds(), *rounds);
        *self.stamp = stamp.unwrap_or_else(Stamp::zeroed);

        for message @ Message {
            peer, data, bytes, ..
        } in messages
        {
            if stamp.is_some() && message.incoming {
                if self.inbox.len() == self.stamps.len() {
                    self.inbox.push(Box::new(Stamp::zeroed()));
                }
                let room =
                    Message::incoming(peer, bytes_of_mut(&mut *self.inbox[self.stamps.len()]));
                // SAFETY: the box is left alone while the round is in flight.
                self.stamps.push((peer, unsafe { self.start(room) }));
            } else if stamp.is_some() {
                // SAFETY: as above.
                let request =
                    unsafe { self.start(Message::outgoing(peer, bytes_of(&*self.stamp))) };
                self.pending.push((false, request));
            }
            // Even an empty message is sent, so that it meets that of a rank which disagrees.
            for first in (0..bytes.max(1)).step_by(PIECE) {
                let (data, bytes) = (data.wrapping_add(first), PIECE.min(bytes - first));
                // SAFETY: the piece lies within the message, whose memory the caller vouches for.
                let request = unsafe {
                    self.start(Message {
                        data,
                        bytes,
                        ..message
                    })
                };
                self.pending.push((first > 0, request));
            }
        }
        Ok(())
    }

    fn wait(&mut self, call: &dyn Display) -> Result<()> {
        check_thread()?;
        let (link, mut outcome) = (self.link.clone(), Ok(()));
        for ((peer, mut request), stamp) in self.stamps.drain(..).zip(&self.inbox) {
            link.watch.wait(self.ticket, call, &mut request.0);
            outcome = outcome.and_then(|()| self.stamp.check(link.rank, stamp, peer));
        }
        // Ranks that disagree may also differ in their lengths. Then a first piece is cut short,
        // and a later one may never be matched, so it stays in flight.
        let disagree = outcome.is_err();
        if disagree {
            self.make_errors_fatal(false);
        }
        self.pending.retain_mut(|(is_later, request)| {
            let stays = disagree && *is_later;
            if !stays {
                link.watch.wait(self.ticket, call, &mut request.0);
            }
            stays
        });
        if disagree {
            self.make_errors_fatal(true);
        }
        outcome
    }
}
