//! One round of a copy: pack, send, receive, unpack.
//!
//! Both launches go to the caller's stream. Staging copies go to a stream of the plan, which is
//! the only one that the host waits for, so the caller's later work runs while messages travel.

use std::collections::BTreeMap;
use std::mem::take;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;

use super::arrays::{ArrayFormat, Arrays};
use super::copies::Copies;
use super::routes::{FROM, Routes, TO};
use crate::comm::carrier::{Message, Stamp, Transfers};
use crate::comm::{Transport, World};
use crate::device::{Access, Buffer, Device, MemoryKind, Stream, warn};
use crate::error::{Result, err};
use crate::tensor::{Element, View, ViewMut};

/// The idle kits that a plan keeps. Beyond that, the one unused for longest is freed.
const IDLE_KITS: usize = 16;

/// Moves boxes of any number of fields, of any type and strides, each by its own [`Routes`].
///
/// Boxes that stay on a rank are copied by the launch that unpacks. The others go by the carrier of
/// its world, in one message to each peer.
pub(crate) struct CopyPlan {
    pub(in crate::comm) device: Device,
    pub(in crate::comm) transport: Transport,
    world: World,
    /// The ranks that get a message in every round, if only an empty one that shows a disagreement.
    neighbours: Vec<usize>,
    /// Whether messages leave in `begin`. It is alike on all ranks, as rounds are matched in the
    /// order in which they are posted.
    posts_early: bool,
    side_stream: Stream,
    idle: Mutex<Vec<Kit>>,
    most_idle: usize,
    /// Kept for its capacity.
    spare_arrays: Mutex<Arrays>,
}

/// The tables and buffers for copies of one format.
struct Kit {
    format: ArrayFormat,
    /// By the other rank, the bytes of the message to it and of that from it.
    messages: BTreeMap<usize, [usize; 2]>,
    packing: Copies,
    unpacking: Copies,
    /// What is sent, and what is received; `None` if that is nothing.
    mail: [Option<Mail>; 2],
    /// `None` on a rank that is alone.
    transfers: Option<Box<dyn Transfers>>,
}

/// The messages of one direction, one peer after another.
struct Mail {
    bytes: usize,
    on_device: Buffer,
    /// Their copy in host memory, if the transport is staged.
    staging: Option<Buffer>,
}

impl CopyPlan {
    /// A plan for arrays on `device`. `transport` is not `Auto`. Collective.
    #[track_caller]
    pub fn new(
        world: &World,
        device: &Device,
        neighbours: Vec<usize>,
        transport: Transport,
    ) -> Result<Arc<Self>> {
        let all_on_cpus = world.first_rank_where(!device.is_cpu())?.is_none();
        Ok(Arc::new(Self {
            side_stream: world.agree(Stream::new(device))?,
            device: device.clone(),
            transport,
            neighbours,
            world: world.clone(),
            // A CPU has packed by then, and will be busy with the core. A GPU's host is idle
            // instead, and must first let the caller queue the core.
            posts_early: all_on_cpus,
            idle: Mutex::new(Vec::with_capacity(IDLE_KITS)),
            most_idle: IDLE_KITS,
            spare_arrays: Mutex::default(),
        }))
    }

    /// A plan on the same carrier for copies that recur, and that all ranks have agreed on. It frees no
    /// table or buffer before it is dropped, and sends no empty messages to compare notes.
    pub(in crate::comm) fn for_replays(&self) -> Arc<Self> {
        Arc::new(Self {
            device: self.device.clone(),
            world: self.world.clone(),
            neighbours: Vec::new(),
            side_stream: self.side_stream.clone(),
            idle: Mutex::default(),
            most_idle: usize::MAX,
            spare_arrays: Mutex::default(),
            ..*self
        })
    }

    /// Copies once, between views on the CPU. Collective.
    ///
    /// # Errors
    /// On every rank, if one has no memory for its messages.
    ///
    /// # Panics
    /// Unless the views are on the CPU and hold the boxes of `routes`.
    #[track_caller]
    pub fn copy_on_host<T: Element, const N: usize>(
        world: &World,
        routes: Routes,
        from: View<'_, T, N>,
        to: ViewMut<'_, T, N>,
    ) -> Result<()> {
        let (ends, at) = ([from, to.view()], Location::caller());
        for (end, view) in ends.iter().enumerate() {
            assert!(view.device().is_cpu() && routes.fit(end, &view.shape()));
        }
        let plan = Self::new(world, &Device::cpu(), Vec::new(), Transport::Direct)?;
        let mut arrays = Arrays::default();
        arrays.push(&Arc::new(routes), &ends);
        let kit = world.agree(plan.kit(&arrays.format))?;
        plan.idle.lock().push(kit);
        // SAFETY: the views were checked, and the destination is borrowed mutably.
        unsafe { plan.begin(&arrays, at)?.finish(&arrays, at) }
    }

    /// Lends `body` an empty list of arrays, which has the room that earlier calls needed.
    pub(in crate::comm) fn with_arrays<R>(&self, body: impl FnOnce(&mut Arrays) -> R) -> R {
        let mut arrays = take(&mut *self.spare_arrays.lock());
        let outcome = body(&mut arrays);
        arrays.clear();
        *self.spare_arrays.lock() = arrays;
        outcome
    }

    /// Packs what other ranks need. Collective.
    ///
    /// # Safety
    /// The arrays are on the plan's device, and hold the boxes of their routes.
    pub(in crate::comm) unsafe fn begin(
        self: &Arc<Self>,
        arrays: &Arrays,
        at: &'static Location<'static>,
    ) -> Result<Round> {
        let (mut kit, side) = (self.kit(&arrays.format)?, &self.side_stream);
        if let Some(incoming) = &kit.mail[TO] {
            // Taken now, so that it waits for the last unpacking and not for the caller's core.
            incoming.on_device.acquire(side, Access::Write)?;
        }
        if let Some(outgoing) = &kit.mail[FROM] {
            let (stream, messages) = (self.device.current_stream(), &outgoing.on_device);
            // SAFETY: the kit is for this format, and the caller vouches for the arrays.
            unsafe {
                kit.packing
                    .run(&stream, arrays, Access::Read, Some(messages), at)?
            };
            messages.acquire(side, Access::Read)?;
            if let Some(staging) = &outgoing.staging {
                copy(side, staging, messages, outgoing.bytes)?;
            }
        }
        let stamp = Stamp::new(arrays.format.fields(), arrays.element, arrays.identity, at);
        if self.posts_early {
            self.post(&mut kit, stamp)?;
        }
        Ok(Round {
            plan: self.clone(),
            kit: Some(kit),
            stamp,
            posted: self.posts_early,
            finished: false,
        })
    }

    fn kit(&self, format: &ArrayFormat) -> Result<Kit> {
        let mut idle = self.idle.lock();
        if let Some(found) = idle.iter().rposition(|kit| kit.format == *format) {
            return Ok(idle.remove(found));
        }
        drop(idle);

        let is_staged = self.transport == Transport::Staged;
        let mail = |bytes: usize| -> Result<Mail> {
            let on_host = || Buffer::allocate(&self.device, MemoryKind::Pinned, bytes);
            Ok(Mail {
                bytes,
                on_device: Buffer::allocate_plain(&self.device, MemoryKind::Device, bytes)?,
                staging: is_staged.then(on_host).transpose()?,
            })
        };
        let mut messages = BTreeMap::from_iter(self.neighbours.iter().map(|&rank| (rank, [0; 2])));
        messages.extend(format.messages());
        let [outgoing, incoming] = [FROM, TO].map(|end| {
            let bytes = messages.values().map(|bytes| bytes[end]).sum();
            (bytes > 0).then(|| mail(bytes)).transpose()
        });
        let stream = if is_staged {
            &Device::cpu().current_stream()
        } else {
            &self.side_stream
        };
        Ok(Kit {
            mail: [outgoing?, incoming?],
            packing: Copies::new(&self.device, format.packing())?,
            unpacking: Copies::new(&self.device, format.unpacking())?,
            format: format.clone(),
            messages,
            transfers: self.world.link().map(|link| link.transfers(stream)),
        })
    }

    /// Hands the messages to the carrier. A rank that has none still counts the round.
    fn post(&self, kit: &mut Kit, stamp: Stamp) -> Result<()> {
        let Some(transfers) = &mut kit.transfers else {
            return Ok(());
        };
        self.side_stream.synchronize()?;
        let mut messages = [TO, FROM].into_iter().flat_map(|end| {
            let buffer = |mail: &Mail| mail.staging.as_ref().unwrap_or(&mail.on_device).ptr();
            let mut next = kit.mail[end].as_ref().map_or(std::ptr::null_mut(), buffer);
            kit.messages.iter().map(move |(&peer, bytes)| {
                let (data, bytes) = (next, bytes[end]);
                next = next.wrapping_add(bytes);
                Message {
                    peer,
                    incoming: end == TO,
                    data,
                    bytes,
                }
            })
        });
        // SAFETY: the messages tile the kit's buffers, on which the device has no work left. A kit
        // with transfers in flight is neither reused nor freed.
        unsafe { transfers.post(Some(stamp), &mut messages) }
    }
}

/// A copy between its two halves.
pub(in crate::comm) struct Round {
    pub plan: Arc<CopyPlan>,
    /// `None` only while it is dropped.
    kit: Option<Kit>,
    stamp: Stamp,
    posted: bool,
    /// Set by `finish`, which returns any error itself.
    finished: bool,
}

impl Round {
    /// Waits for the messages, and queues the unpacking. Collective.
    ///
    /// # Safety
    /// As for [`CopyPlan::begin`], and nothing else touches the destinations.
    pub unsafe fn finish(mut self, arrays: &Arrays, at: &'static Location<'static>) -> Result<()> {
        self.finished = true;
        self.deliver()?;
        let Some(kit) = &self.kit else { return Ok(()) };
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
        let stream = self.plan.device.current_stream();
        let mail = kit.mail[TO].as_ref();
        if let Some(mail) = mail
            && let Some(staging) = &mail.staging
        {
            copy(&self.plan.side_stream, &mail.on_device, staging, mail.bytes)?;
        }
        let messages = mail.map(|mail| &mail.on_device);
        // SAFETY: the kit is for this format, and the caller vouches for the arrays.
        unsafe {
            kit.unpacking
                .run(&stream, arrays, Access::Write, messages, at)
        }
    }

    /// Sends and receives the messages, unless that is done.
    fn deliver(&mut self) -> Result<()> {
        let dropped = if self.finished {
            ""
        } else {
            ", which it is dropping"
        };
        let Some(kit) = self.kit.as_mut().filter(|kit| kit.transfers.is_some()) else {
            return Ok(());
        };
        // An MPI that is given device pointers calls the driver on this thread.
        let _context = self.plan.device.bind()?;
        if !std::mem::replace(&mut self.posted, true) {
            self.plan.post(kit, self.stamp)?;
        }
        let call = format_args!("{}{dropped}", self.stamp);
        kit.in_flight()
            .map_or(Ok(()), |transfers| transfers.wait(&call))
    }
}

impl Kit {
    fn in_flight(&mut self) -> Option<&mut Box<dyn Transfers>> {
        self.transfers
            .as_mut()
            .filter(|transfers| transfers.in_flight())
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        // The neighbours count on these messages. After a panic, the end of the job frees them.
        if !self.finished
            && !std::thread::panicking()
            && let Err(error) = self.deliver()
        {
            warn(format_args!("an exchange that was dropped failed: {error}"));
        }
        let Some(mut kit) = self.kit.take() else {
            return;
        };
        if kit.in_flight().is_some() {
            return std::mem::forget(kit);
        }
        let mut idle = self.plan.idle.lock();
        if idle.len() == self.plan.most_idle {
            idle.remove(0);
        }
        idle.push(kit);
    }
}

fn copy(stream: &Stream, to: &Buffer, from: &Buffer, bytes: usize) -> Result<()> {
    to.acquire(stream, Access::Write)?;
    from.acquire(stream, Access::Read)?;
    // SAFETY: both are buffers of one `Mail`, which hold `bytes`, and are acquired for this stream.
    unsafe { stream.copy(to.ptr(), from.ptr(), bytes) }
}
