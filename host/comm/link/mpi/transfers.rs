//! Rounds of point-to-point messages.

use std::ffi::c_int;

use mpi::ffi;

use super::{Handle, Link, PIECE, null_request, runtime};
use crate::comm::link::Message;
use crate::error::{Result, err};

/// Every MPI library offers at least this many tags.
const TAGS: usize = 32768;

/// The messages of one round. Reusing it for the next allocates nothing.
#[derive(Default)]
pub(in crate::comm) struct Transfers {
    call: u64,
    pending: Vec<Pending>,
}

struct Pending {
    request: Handle<ffi::MPI_Request>,
    /// For a receive, the sender and the byte count expected.
    expected: Option<(usize, c_int)>,
}

impl Transfers {
    /// Whether MPI may still touch the memory of these messages.
    pub fn in_flight(&self) -> bool {
        !self.pending.is_empty()
    }
}

impl Link {
    /// Starts a round. Collective: it matches the round that the others start at the same point,
    /// and no other.
    ///
    /// # Safety
    /// The messages' memory must be valid, and left alone, while `transfers` is in flight.
    pub unsafe fn post(
        &self,
        transfers: &mut Transfers,
        receives: impl Iterator<Item = Message>,
        sends: impl Iterator<Item = Message>,
    ) -> Result<()> {
        runtime::check_thread()?;
        let mut rounds = self.0.rounds.lock();
        *rounds = (*rounds + 1) % TAGS;
        let (tag, comm) = (*rounds as c_int, self.0.comm.0);
        transfers.call = self.0.watch.next_call();

        let messages = receives.map(|m| (m, true)).chain(sends.map(|m| (m, false)));
        for (Message { peer, data, bytes }, incoming) in messages {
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
                transfers.pending.push(Pending {
                    request: Handle(request),
                    expected,
                });
            }
        }
        Ok(())
    }

    /// Completes a round. It stays in flight only if this thread may not call MPI.
    pub fn wait(&self, transfers: &mut Transfers) -> Result<()> {
        runtime::check_thread()?;
        let mut outcome = Ok(());
        for mut pending in transfers.pending.drain(..) {
            let status = self.0.watch.wait(transfers.call, &mut pending.request.0);
            if let Some((peer, expected)) = pending.expected {
                let mut count = 0;
                // SAFETY: the status is that of a completed receive.
                unsafe { ffi::MPI_Get_count(&status, ffi::RSMPI_UINT8_T, &mut count) };
                if count != expected {
                    outcome = Err(err!(
                        Communication,
                        "rank {} expected {expected} bytes from rank {peer}, but got {count}; \
                         all ranks must exchange as many fields, of the same type",
                        self.rank()
                    ));
                }
            }
        }
        outcome
    }
}
