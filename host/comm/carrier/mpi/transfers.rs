//! Rounds of point-to-point messages.

use std::ffi::c_int;

use mpi::ffi;

use super::communicator::Communicator;
use super::raw::{MpiHandle, PIECE, check_thread, null_request};
use crate::comm::carrier::interface::{Message, Transfers, wrong_length};
use crate::error::Result;

/// Every MPI library offers at least this many tags.
const TAGS: usize = 32768;

/// The messages of one round.
pub(super) struct Requests {
    link: Communicator,
    /// The round's number among the calls that the watch counts.
    call: u64,
    pending: Vec<Pending>,
}

struct Pending {
    request: MpiHandle<ffi::MPI_Request>,
    /// For a receive, the sender and the byte count expected.
    expected: Option<(usize, c_int)>,
}

impl Requests {
    pub fn on(link: &Communicator) -> Self {
        Self {
            link: link.clone(),
            call: 0,
            pending: Vec::new(),
        }
    }
}

impl Transfers for Requests {
    fn in_flight(&self) -> bool {
        !self.pending.is_empty()
    }

    unsafe fn post(&mut self, messages: &mut dyn Iterator<Item = Message>) -> Result<()> {
        check_thread()?;
        let mut rounds = self.link.rounds.lock();
        *rounds = (*rounds + 1) % TAGS;
        let (tag, comm) = (*rounds as c_int, self.link.comm.0);
        self.call = self.link.watch.next_call();

        for Message {
            peer,
            incoming,
            data,
            bytes,
        } in messages
        {
            for start in (0..bytes).step_by(PIECE) {
                let count = PIECE.min(bytes - start) as c_int;
                let (piece, rank) = (data.wrapping_add(start).cast(), peer as c_int);
                let mut request = null_request();
                // SAFETY: the piece lies within the message, whose memory the caller vouches for.
                unsafe {
                    let byte = ffi::RSMPI_UINT8_T;
                    if incoming {
                        ffi::MPI_Irecv(piece, count, byte, rank, tag, comm, &mut request);
                    } else {
                        ffi::MPI_Isend(piece, count, byte, rank, tag, comm, &mut request);
                    }
                }
                let expected = incoming.then_some((peer, count));
                self.pending.push(Pending {
                    request: MpiHandle(request),
                    expected,
                });
            }
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        check_thread()?;
        let mut outcome = Ok(());
        for mut pending in self.pending.drain(..) {
            let status = self.link.watch.wait(self.call, &mut pending.request.0);
            if let Some((peer, expected)) = pending.expected {
                let mut count = 0;
                // SAFETY: the status is that of a completed receive.
                unsafe { ffi::MPI_Get_count(&status, ffi::RSMPI_UINT8_T, &mut count) };
                if count != expected {
                    let [expected, count] = [expected, count].map(|bytes| bytes as usize);
                    outcome = Err(wrong_length(self.link.rank, peer, expected, count));
                }
            }
        }
        outcome
    }
}
