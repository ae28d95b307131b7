//! One round of a copy: pack, send, receive, unpack.
//!
//! The messages travel on other streams than the caller's, so its later work runs meanwhile. Those start after a mark in the
//! caller's stream, which waits for them in turn when the round ends. So all buffers count as the caller's throughout.

use std::mem::ManuallyDrop;
use std::panic::Location;
use std::sync::Arc;

use super::arrays::Arrays;
use super::copies::Order;
use super::kit::Kit;
use super::plan::CopyPlan;
use super::routes::{FROM, TO};
use crate::comm::carrier::Stamp;
use crate::device::{Access, Stream, warn};
use crate::error::{Result, err};

type Caller = &'static Location<'static>;

/// A copy between its two halves.
pub(in crate::comm) struct Round {
    pub plan: Arc<CopyPlan>,
    /// It goes back to the plan, unless the carrier may still touch it.
    kit: ManuallyDrop<Kit>,
    stamp: Stamp,
    progress: Progress,
    /// Whether its unpacking has been queued.
    is_unpacked: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// The carrier has none of its messages.
    Packed,
    /// The carrier has the first piece.
    Posted,
    /// They arrive before the kit's handover.
    Queued,
    Done,
}

impl CopyPlan {
    /// Packs what other ranks need. Collective.
    ///
    /// # Safety
    /// The arrays are on the plan's device, and hold the boxes of their routes.
    pub(in crate::comm) unsafe fn begin(
        self: &Arc<Self>,
        arrays: &Arrays,
        at: Caller,
    ) -> Result<Round> {
        let (mut round, stream) = self.round(arrays, at)?;
        let kit = &mut *round.kit;
        // SAFETY: the kit is for this format, and the caller vouches for the arrays.
        unsafe {
            kit.packing.run(
                (&stream, Order::Tracked),
                arrays,
                Access::Read,
                kit.on_device(FROM),
                at,
            )
        }?;
        if kit.is_local() {
            return Ok(round);
        }
        kit.handover.set(&stream)?;
        if let Some(nccl) = &self.carriage.nccl {
            // A halo travels beside other kernels, and any other copy has the GPU to itself.
            let nccl = if arrays.format.ends == 2 {
                nccl.wide()?
            } else {
                nccl
            };
            round.progress = Progress::Queued;
            return kit.queue(nccl, &self.world, round.stamp).map(|()| round);
        }
        kit.stage(&self.side_streams[FROM])?;
        if self.posts_early {
            kit.post(0, round.stamp, true)?;
        }
        round.progress = if self.posts_early {
            Progress::Posted
        } else {
            Progress::Packed
        };
        Ok(round)
    }

    /// The same, but it may pack and unpack beside the caller's later work. With NCCL it does.
    ///
    /// # Safety
    /// As for [`begin`](Self::begin). Until it is finished, nothing writes the boxes that it reads or touches those that it writes.
    pub(in crate::comm) unsafe fn begin_aside(
        self: &Arc<Self>,
        arrays: &Arrays,
        at: Caller,
    ) -> Result<Round> {
        let Some(nccl) = &self.carriage.nccl else {
            // SAFETY: the caller's promise.
            return unsafe { self.begin(arrays, at) };
        };
        let ((mut round, stream), [first, last]) = (self.round(arrays, at)?, &self.side_streams);
        arrays
            .origins
            .iter()
            .try_for_each(|(buffer, _)| buffer.acquire(&stream, Access::Write))?;
        let kit = &mut *round.kit;
        kit.handover
            .set(&stream)
            .and_then(|()| kit.handover.hold(first))?;
        (round.progress, round.is_unpacked) = (Progress::Queued, true);
        // SAFETY: the kit is for this format, and the caller vouches for the arrays.
        unsafe {
            kit.packing.run(
                (first, Order::Given),
                arrays,
                Access::Read,
                kit.on_device(FROM),
                at,
            )
        }?;
        kit.handover.set(first)?;
        kit.queue(nccl, &self.world, round.stamp)?;
        kit.handover.hold(last)?;
        // SAFETY: as above.
        unsafe {
            kit.unpacking.run(
                (last, Order::Given),
                arrays,
                Access::Write,
                kit.on_device(TO),
                at,
            )
        }?;
        kit.handover.set(last)?;
        Ok(round)
    }

    /// One that has done nothing yet, and the stream that has acquired its buffers.
    fn round(self: &Arc<Self>, arrays: &Arrays, at: Caller) -> Result<(Round, Stream)> {
        let (kit, stream) = (self.kit(&arrays.format)?, self.device.current_stream());
        for mail in kit.mail.iter().flatten() {
            mail.on_device.acquire(&stream, Access::Write)?;
            mail.outermost().acquire(&stream, Access::Write)?;
        }
        let stamp = Stamp::new(arrays.format.fields(), arrays.element, arrays.identity, at);
        Ok((
            Round {
                plan: self.clone(),
                kit: ManuallyDrop::new(kit),
                stamp,
                progress: Progress::Done,
                is_unpacked: false,
            },
            stream,
        ))
    }
}

impl Round {
    /// Makes later work on `stream` wait for the messages, unless that is done.
    fn deliver(&mut self, stream: &Stream, remark: &str) -> Result<()> {
        let (progress, stamp) = (
            std::mem::replace(&mut self.progress, Progress::Done),
            self.stamp,
        );
        let outcome = match progress {
            Progress::Done => return Ok(()),
            Progress::Queued => Ok(()),
            _ => self.kit.carry(
                &self.plan.side_streams[TO],
                stamp,
                progress == Progress::Posted,
                &format_args!("{stamp}{remark}"),
            ),
        };
        outcome.and(self.kit.handover.hold(stream))
    }

    /// Waits for the messages, and queues the unpacking. Collective.
    ///
    /// # Safety
    /// As for [`CopyPlan::begin`], and nothing else touches the destinations.
    pub unsafe fn finish(mut self, arrays: &Arrays, at: Caller) -> Result<()> {
        let stream = self.plan.device.current_stream();
        self.deliver(&stream, "")?;
        let kit = &self.kit;
        if kit.format != arrays.format {
            return Err(err!(
                InvalidArgument,
                "the exchange began with {} fields of strides {:?}, but is finished with {} of \
                 strides {:?}; give both calls the same fields",
                kit.format.fields(),
                kit.format.strides,
                arrays.format.fields(),
                arrays.format.strides
            ));
        }
        if self.is_unpacked {
            return Ok(());
        }
        // SAFETY: the kit is for this format, and the caller vouches for the arrays.
        unsafe {
            kit.unpacking.run(
                (&stream, Order::Tracked),
                arrays,
                Access::Write,
                kit.on_device(TO),
                at,
            )
        }
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        // The neighbours count on these messages. After a panic it waits for none, and the end of the job frees them.
        if self.progress != Progress::Done
            && (self.progress == Progress::Queued || !std::thread::panicking())
            && let Err(error) =
                self.deliver(&self.plan.device.current_stream(), ", which it is dropping")
        {
            warn(format_args!("an exchange that was dropped failed: {error}"));
        }
        if !self.kit.in_flight() && self.progress == Progress::Done {
            // SAFETY: it is not used again.
            self.plan.keep(unsafe { ManuallyDrop::take(&mut self.kit) });
        }
    }
}
