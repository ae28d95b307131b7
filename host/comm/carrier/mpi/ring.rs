//! The short messages by which ranks watch over each other, on a communicator of their own.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi;

use super::raw::{MpiHandle, rank_and_size};

/// What a message is about, which is its tag.
#[derive(Clone, Copy)]
pub(super) enum Topic {
    Farewell,
    Token,
    Whereabouts,
}

/// Callers of its methods must be allowed to call MPI, and take turns.
pub(super) struct Ring {
    pub comm: MpiHandle<ffi::MPI_Comm>,
    pub rank: usize,
    pub size: usize,
    pub previous: usize,
    pub next: usize,
}

impl Ring {
    pub fn new(comm: ffi::MPI_Comm) -> Self {
        let (rank, size) = rank_and_size(comm);
        let (previous, next) = ((rank + size - 1) % size, (rank + 1) % size);
        Self {
            comm: MpiHandle(comm),
            rank,
            size,
            previous,
            next,
        }
    }

    /// It returns at once for a few words, which every MPI library buffers.
    pub fn send(&self, to: usize, topic: Topic, bytes: &[u8]) {
        let (data, count) = (bytes.as_ptr().cast(), bytes.len() as c_int);
        // SAFETY: the slice holds `count` bytes, and the call is over when it returns.
        unsafe {
            ffi::MPI_Send(
                data,
                count,
                ffi::RSMPI_UINT8_T,
                to as c_int,
                topic as c_int,
                self.comm.0,
            )
        };
    }

    /// The next such message, if it has arrived.
    pub fn try_receive(&self, from: usize, topic: Topic) -> Option<Vec<u8>> {
        let (from, tag, comm) = (from as c_int, topic as c_int, self.comm.0);
        let (mut arrived, mut count, mut status) = (0, 0, MaybeUninit::zeroed());
        // SAFETY: the outputs are locals, and the vector has room for the message that was found,
        // which no other thread takes meanwhile.
        unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            ffi::MPI_Iprobe(from, tag, comm, &mut arrived, status.as_mut_ptr());
            (arrived != 0).then(|| {
                ffi::MPI_Get_count(status.as_ptr(), byte, &mut count);
                let mut bytes = vec![0_u8; count as usize];
                let data = bytes.as_mut_ptr().cast();
                ffi::MPI_Recv(data, count, byte, from, tag, comm, status.as_mut_ptr());
                bytes
            })
        }
    }

    /// Waits for the next such message.
    pub fn receive(&self, from: usize, topic: Topic) -> Vec<u8> {
        loop {
            match self.try_receive(from, topic) {
                Some(bytes) => return bytes,
                None => std::thread::yield_now(),
            }
        }
    }
}
