//! One round of an exchange: pack, send, receive, unpack.
//!
//! Both launches go to the caller's stream. Staging copies go to a stream of the plan, which is
//! the only one that the host waits for, so the caller's later work runs while messages travel.

use std::mem::take;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;

use super::copies::Copies;
use super::routes::Routes;
use super::table::Format;
use crate::comm::Transport;
use crate::comm::link::{Link, Message, Transfers};
use crate::device::{Access, Buffer, Device, MemoryKind, Stream, warn};
use crate::error::{Result, err};

/// The idle kits that a plan keeps. Beyond that, the one unused for longest is freed.
const IDLE_KITS: usize = 16;

/// The fields of one call, which its caller has borrowed mutably.
#[derive(Default)]
pub(super) struct Fields {
    pub format: Format,
    /// Each field's buffer, and the byte offset of its first element.
    pub origins: Vec<(Arc<Buffer>, usize)>,
}

impl Fields {
    pub fn push(&mut self, buffer: &Arc<Buffer>, offset: usize, strides: &[isize]) {
        self.origins
            .push((buffer.clone(), offset * self.format.element_bytes));
        self.format.strides.extend(strides);
        self.format.fields += 1;
    }
}

/// What a plan knows, without its rank as a type.
pub(super) struct Channel {
    pub device: Device,
    pub routes: Routes,
    pub transport: Transport,
    link: Option<Link>,
    /// Whether messages leave in `begin`. It is alike on all ranks, as rounds are matched in the
    /// order in which they are posted.
    posts_early: bool,
    side_stream: Stream,
    idle: Mutex<Vec<Kit>>,
    /// Kept for its capacity.
    spare_fields: Mutex<Fields>,
}

/// The tables and buffers for exchanges of one format.
struct Kit {
    format: Format,
    packing: Copies,
    unpacking: Copies,
    /// `None` if nothing goes to other ranks.
    mail: Option<Mail>,
    transfers: Transfers,
}

/// The buffers of all messages, one peer after another.
struct Mail {
    bytes: usize,
    outgoing: Buffer,
    incoming: Buffer,
    /// Their copies in host memory, in the same order.
    staging: Option<[Buffer; 2]>,
}

impl Channel {
    pub fn new(
        link: Option<Link>,
        device: &Device,
        routes: Routes,
        transport: Transport,
        all_on_cpus: bool,
    ) -> Result<Self> {
        Ok(Self {
            side_stream: Stream::new(device)?,
            device: device.clone(),
            routes,
            transport,
            link,
            // A CPU has packed by then, and will be busy with the core. A GPU's host is idle
            // instead, and must first let the caller queue the core.
            posts_early: all_on_cpus,
            idle: Mutex::new(Vec::with_capacity(IDLE_KITS)),
            spare_fields: Mutex::default(),
        })
    }

    pub fn empty_fields(&self, element_bytes: usize, word_bytes: usize) -> Fields {
        let mut fields = take(&mut *self.spare_fields.lock());
        let mut strides = fields.format.strides;
        strides.clear();
        fields.format = Format {
            element_bytes,
            word_bytes,
            fields: 0,
            strides,
        };
        fields
    }

    pub fn recycle(&self, mut fields: Fields) {
        fields.origins.clear();
        *self.spare_fields.lock() = fields;
    }

    pub fn begin(
        self: &Arc<Self>,
        fields: &Fields,
        at: &'static Location<'static>,
    ) -> Result<Round> {
        let mut kit = self.kit(&fields.format)?;
        if let Some(mail) = &kit.mail {
            let (stream, side) = (self.device.current_stream(), &self.side_stream);
            // Taken now, so that it waits for the last unpacking and not for the caller's core.
            mail.incoming.acquire(side, Access::Write)?;
            mail.outgoing.acquire(&stream, Access::Write)?;
            // SAFETY: the kit is for this format, and the plan has checked the fields' shape.
            unsafe {
                kit.packing
                    .run(&stream, fields, Access::Read, mail.outgoing.ptr(), at)?
            };
            mail.outgoing.acquire(side, Access::Read)?;
            if let Some([outgoing, _]) = &mail.staging {
                copy(side, outgoing, &mail.outgoing, mail.bytes)?;
            }
        }
        if self.posts_early {
            self.post(&mut kit)?;
        }
        Ok(Round {
            channel: self.clone(),
            kit: Some(kit),
            posted: self.posts_early,
            finished: false,
        })
    }

    fn kit(&self, format: &Format) -> Result<Kit> {
        let mut idle = self.idle.lock();
        if let Some(found) = idle.iter().rposition(|kit| kit.format == *format) {
            return Ok(idle.remove(found));
        }
        drop(idle);

        let bytes = self.routes.sent_points() * format.fields * format.element_bytes;
        let on_device = || Buffer::allocate_plain(&self.device, MemoryKind::Device, bytes);
        let on_host = || Buffer::allocate(&self.device, MemoryKind::Pinned, bytes);
        let mail = || -> Result<Mail> {
            let staged = self.transport == Transport::Staged;
            let staging = if staged {
                Some([on_host()?, on_host()?])
            } else {
                None
            };
            Ok(Mail {
                bytes,
                outgoing: on_device()?,
                incoming: on_device()?,
                staging,
            })
        };
        Ok(Kit {
            mail: (bytes > 0).then(mail).transpose()?,
            packing: Copies::new(&self.device, format.packing(&self.routes))?,
            unpacking: Copies::new(&self.device, format.unpacking(&self.routes))?,
            format: format.clone(),
            transfers: Transfers::default(),
        })
    }

    fn post(&self, kit: &mut Kit) -> Result<()> {
        let Some(link) = &self.link else {
            return Ok(());
        };
        let [outgoing, incoming] = match &kit.mail {
            Some(mail) => {
                self.side_stream.synchronize()?;
                let direct = [&mail.outgoing, &mail.incoming];
                mail.staging
                    .as_ref()
                    .map_or(direct, <[_; 2]>::each_ref)
                    .map(Buffer::ptr)
            }
            // A rank with nothing to send still counts the round.
            None => [std::ptr::null_mut(); 2],
        };
        let point_bytes = kit.format.fields * kit.format.element_bytes;
        let messages = |mut next: *mut u8| {
            self.routes.peers.iter().map(move |(&peer, boxes)| {
                let (data, bytes) = (next, boxes.points() * point_bytes);
                next = next.wrapping_add(bytes);
                Message { peer, data, bytes }
            })
        };
        // SAFETY: the messages tile the kit's buffers, on which the device has no work left. A kit
        // with transfers in flight is neither reused nor freed.
        unsafe { link.post(&mut kit.transfers, messages(incoming), messages(outgoing)) }
    }
}

/// An exchange between its two halves.
pub(super) struct Round {
    channel: Arc<Channel>,
    /// `None` only while it is dropped.
    kit: Option<Kit>,
    posted: bool,
    /// Set by `finish`, which returns any error itself.
    finished: bool,
}

impl Round {
    pub fn channel(&self) -> &Arc<Channel> {
        &self.channel
    }

    pub fn finish(mut self, fields: &Fields, at: &'static Location<'static>) -> Result<()> {
        self.finished = true;
        self.deliver()?;
        let Some(kit) = &self.kit else { return Ok(()) };
        if kit.format != fields.format {
            return Err(err!(
                InvalidArgument,
                "the exchange began with {} fields of strides {:?}, but is finished with {} of \
                 strides {:?}; give both calls the same fields",
                kit.format.fields,
                kit.format.strides,
                fields.format.fields,
                fields.format.strides
            ));
        }
        let stream = self.channel.device.current_stream();
        let mut messages = std::ptr::null_mut();
        if let Some(mail) = &kit.mail {
            if let Some([_, incoming]) = &mail.staging {
                copy(
                    &self.channel.side_stream,
                    &mail.incoming,
                    incoming,
                    mail.bytes,
                )?;
            }
            mail.incoming.acquire(&stream, Access::Read)?;
            messages = mail.incoming.ptr();
        }
        // SAFETY: the kit is for this format, and the plan has checked the fields' shape.
        unsafe {
            kit.unpacking
                .run(&stream, fields, Access::Write, messages, at)
        }
    }

    /// Sends and receives the messages, unless that is done.
    fn deliver(&mut self) -> Result<()> {
        let (Some(kit), Some(link)) = (&mut self.kit, &self.channel.link) else {
            return Ok(());
        };
        // An MPI that is given device pointers calls the driver on this thread.
        let _context = self.channel.device.bind()?;
        if !std::mem::replace(&mut self.posted, true) {
            self.channel.post(kit)?;
        }
        if kit.transfers.in_flight() {
            link.wait(&mut kit.transfers)
        } else {
            Ok(())
        }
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
        let Some(kit) = self.kit.take() else { return };
        if kit.transfers.in_flight() {
            return std::mem::forget(kit);
        }
        let mut idle = self.channel.idle.lock();
        if idle.len() == IDLE_KITS {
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
