//! Rounds of point-to-point messages.

use std::ffi::c_int;
use std::fmt::Display;

use bytemuck::{Zeroable, bytes_of_mut};
use mpi::ffi;

use super::census::Ticket;
use super::communicator::Communicator;
use super::raw::{MpiHandle, PIECE, check_thread, null_request};
use crate::comm::carrier::{Message, Stamp, Transfers};
use crate::error::{Result, err};

/// A prime. Every MPI library offers twice as many tags.
const TAGS: u64 = 16_381;

/// The messages of one round. A stamp is a short message of its own, just ahead of the one that it
/// belongs to, since that may lie in device memory.
///
/// The tag of a stamped message depends on its length, so that it passes by a receive of another
/// length. It must: Open MPI 4 writes all of a long message, past the end of a shorter buffer.
pub(super) struct Requests {
    link: Communicator,
    ticket: Ticket,
    stamp: Stamp,
    /// Room for the stamps that leave and arrive, at addresses that stay while the list grows.
    #[expect(clippy::vec_box, reason = "MPI holds their addresses")]
    stamps: Vec<Box<Stamp>>,
    arrivals: Vec<Arrival>,
    /// All requests but those of `arrivals`. Each receive has its sender.
    pending: Vec<(Option<usize>, MpiHandle<ffi::MPI_Request>)>,
}

/// The receive of a stamp.
struct Arrival {
    peer: usize,
    /// Its place in [`Requests::stamps`].
    place: usize,
    /// The length that this rank expects of its message.
    bytes: usize,
    request: MpiHandle<ffi::MPI_Request>,
}

impl Requests {
    pub fn on(link: &Communicator) -> Self {
        Self {
            link: link.clone(),
            ticket: Ticket::zeroed(),
            stamp: Stamp::zeroed(),
            stamps: Vec::new(),
            arrivals: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// Starts a piece of a message. `stamped` is the whole length of one that follows a stamp.
    ///
    /// # Safety
    /// The piece has at most [`PIECE`] bytes, which stay valid until the request is complete.
    unsafe fn start(&self, piece: Message, stamped: Option<usize>) -> MpiHandle<ffi::MPI_Request> {
        let (data, count, peer) = (piece.data.cast(), piece.bytes as c_int, piece.peer as c_int);
        let tag = match stamped {
            None => self.ticket.number % TAGS,
            Some(bytes) => TAGS + (self.ticket.number + bytes as u64) % TAGS,
        };
        let (tag, comm, mut request) = (tag as c_int, self.link.comm.0, null_request());
        // SAFETY: the caller's promise.
        unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            match piece.incoming {
                true => ffi::MPI_Irecv(data, count, byte, peer, tag, comm, &mut request),
                false => ffi::MPI_Isend(data, count, byte, peer, tag, comm, &mut request),
            }
        };
        MpiHandle(request)
    }

    /// Sends or receives the stamp of `message`, which is number `place` of its round.
    fn start_stamp(&mut self, place: usize, message: Message) {
        if self.stamps.len() == place {
            self.stamps.push(Box::new(Stamp::zeroed()));
        }
        let (Message { peer, bytes, .. }, stamp) = (message, &mut *self.stamps[place]);
        *stamp = self.stamp;
        stamp.bytes = bytes as u64;
        let room = Message {
            incoming: message.incoming,
            ..Message::incoming(peer, bytes_of_mut(stamp))
        };
        // SAFETY: the box is left alone while the round is in flight.
        let request = unsafe { self.start(room, None) };
        match message.incoming {
            true => self.arrivals.push(Arrival {
                peer,
                place,
                bytes,
                request,
            }),
            false => self.pending.push((None, request)),
        }
    }

    /// Gives up the receives from `peer`, and discards the message of `bytes` that it has sent.
    fn discard(&mut self, peer: usize, bytes: usize, call: &dyn Display) {
        for (_, request) in self
            .pending
            .iter_mut()
            .filter(|(from, _)| *from == Some(peer))
        {
            // SAFETY: the request is live, and is waited for later.
            unsafe { ffi::MPI_Cancel(&mut request.0) };
        }
        let mut scratch = vec![0; bytes.min(PIECE)];
        for (_, len) in pieces(bytes) {
            // SAFETY: the piece fits, and the request is complete before the scratch is freed.
            let mut request =
                unsafe { self.start(Message::incoming(peer, &mut scratch[..len]), Some(bytes)) };
            self.link.watch.wait(self.ticket, call, &mut request.0);
        }
    }
}

/// The start and the length of each piece of a message. Even an empty message has one, so that it
/// meets that of a rank which disagrees.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let starts = (0..bytes.max(1)).step_by(PIECE);
    starts.map(move |first| (first, PIECE.min(bytes - first)))
}

impl Transfers for Requests {
    fn in_flight(&self) -> bool {
        !(self.pending.is_empty() && self.arrivals.is_empty())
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
        self.stamp = stamp.unwrap_or_else(Stamp::zeroed);

        for (place, message) in messages.enumerate() {
            if stamp.is_some() {
                self.start_stamp(place, message);
            }
            for (first, bytes) in pieces(message.bytes) {
                let piece = Message {
                    data: message.data.wrapping_add(first),
                    bytes,
                    ..message
                };
                // SAFETY: the piece lies within the message, whose memory the caller vouches for.
                let request = unsafe { self.start(piece, stamp.map(|_| message.bytes)) };
                self.pending
                    .push((message.incoming.then_some(message.peer), request));
            }
        }
        Ok(())
    }

    fn wait(&mut self, call: &dyn Display) -> Result<()> {
        check_thread()?;
        let (link, mut outcome) = (self.link.clone(), Ok(()));
        while let Some(Arrival {
            peer,
            place,
            bytes,
            mut request,
        }) = self.arrivals.pop()
        {
            link.watch.wait(self.ticket, call, &mut request.0);
            let (rank, theirs) = (link.rank, *self.stamps[place]);
            outcome = self.stamp.check(rank, &theirs, peer).and(outcome);
            if theirs.bytes != bytes as u64 {
                self.discard(peer, theirs.bytes as usize, call);
                outcome = outcome.and(Err(err!(
                    Communication,
                    "rank {rank} expects {bytes} bytes in {call}, but rank {peer} sends {} in \
                     {theirs}. All ranks must exchange fields of the same shapes",
                    theirs.bytes
                )));
            }
        }
        for (_, mut request) in self.pending.drain(..) {
            link.watch.wait(self.ticket, call, &mut request.0);
        }
        outcome
    }
}
