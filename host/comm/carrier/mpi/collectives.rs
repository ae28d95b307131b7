//! A communicator as a carrier.

use std::ffi::c_int;
use std::fmt::Display;
use std::sync::Arc;

use mpi::ffi;

use super::communicator::Communicator;
use super::raw::{PIECE, duplicate};
use super::transfers::Requests;
use crate::comm::Partition;
use crate::comm::carrier::{AGREED, Carrier, Link, Transfers};
use crate::device::Stream;
use crate::error::Result;

impl Carrier for Communicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn is_in_process(&self) -> bool {
        false
    }

    fn duplicate(&self, layout: Option<&Partition>) -> Result<Link> {
        let comm = self.blocking(|mut comm| {
            let Some(Partition {
                parts, periodic, ..
            }) = layout
            else {
                return duplicate(comm);
            };
            // MPI's last axis varies fastest.
            let parts: Vec<c_int> = parts.iter().rev().map(|&n| n as c_int).collect();
            let periodic: Vec<c_int> = periodic.iter().rev().map(|&p| p.into()).collect();
            let axes = parts.len() as c_int;
            // SAFETY: both arrays hold `axes` values.
            unsafe {
                ffi::MPI_Cart_create(comm, axes, parts.as_ptr(), periodic.as_ptr(), 0, &mut comm)
            };
            comm
        })?;
        Ok(Arc::new(self.child(comm)))
    }

    fn split(&self, group: &[usize]) -> Result<Option<Link>> {
        let own = self.blocking(|mut comm| {
            // SAFETY: the new communicator is copied, and then freed.
            unsafe {
                ffi::MPI_Comm_split(comm, group[0] as c_int, self.rank as c_int, &mut comm);
                // The groups make calls of their own, which one watch could not count.
                let own = Self::adopt(comm);
                ffi::MPI_Comm_free(&mut comm);
                own
            }
        })?;
        Ok(own?.map(|own| Arc::new(own) as Link))
    }

    fn node(&self) -> Result<usize> {
        if let Some(&node) = self.node.get() {
            return Ok(node);
        }
        let mut lowest = self.rank as i32;
        self.blocking(|mut comm| {
            // SAFETY: the new communicator is used for one value, then freed.
            unsafe {
                let shared = ffi::RSMPI_COMM_TYPE_SHARED;
                ffi::MPI_Comm_split_type(comm, shared, lowest, ffi::RSMPI_INFO_NULL, &mut comm);
                ffi::MPI_Bcast((&raw mut lowest).cast(), 1, ffi::RSMPI_INT32_T, 0, comm);
                ffi::MPI_Comm_free(&mut comm);
            }
        })?;
        Ok(*self.node.get_or_init(|| lowest as usize))
    }

    fn broadcast(&self, data: &mut [u8], root: usize) -> Result<()> {
        data.chunks_mut(PIECE).try_for_each(|piece| {
            let (data, count) = (piece.as_mut_ptr().cast(), piece.len() as c_int);
            // SAFETY: `piece` stays borrowed until the request is complete.
            self.collective(AGREED, |comm, request| unsafe {
                ffi::MPI_Ibcast(
                    data,
                    count,
                    ffi::RSMPI_UINT8_T,
                    root as c_int,
                    comm,
                    request,
                )
            })
        })
    }

    fn all_gather(&self, mine: &[u8], all: &mut [u8], call: &dyn Display) -> Result<()> {
        assert_eq!(all.len(), mine.len() * self.size);
        if all.len() > PIECE {
            all[self.rank * mine.len()..][..mine.len()].copy_from_slice(mine);
            let mut parts = all.chunks_mut(mine.len()).enumerate();
            return parts.try_for_each(|(rank, part)| self.broadcast(part, rank));
        }
        let (from, to, count) = (
            mine.as_ptr().cast(),
            all.as_mut_ptr().cast(),
            mine.len() as c_int,
        );
        // SAFETY: both slices stay borrowed until the request is complete; `all` is long enough.
        self.collective(call, |comm, request| unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            ffi::MPI_Iallgather(from, count, byte, to, count, byte, comm, request)
        })
    }

    fn all_sum(&self, values: &mut [i64]) -> Result<()> {
        values
            .chunks_mut(PIECE / size_of::<i64>())
            .try_for_each(|sums| {
                let terms = sums.to_vec();
                let (from, to) = (terms.as_ptr().cast(), sums.as_mut_ptr().cast());
                let count = terms.len() as c_int;
                // SAFETY: both arrays hold `count` values, and outlive the request.
                self.collective(AGREED, |comm, request| unsafe {
                    let (word, sum) = (ffi::RSMPI_INT64_T, ffi::RSMPI_SUM);
                    ffi::MPI_Iallreduce(from, to, count, word, sum, comm, request)
                })
            })
    }

    fn transfers(&self, _: &Stream) -> Box<dyn Transfers> {
        Box::new(Requests::on(self))
    }
}
