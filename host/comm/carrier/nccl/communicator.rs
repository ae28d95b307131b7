//! Communicators of NCCL. Starting one is slow and ending one can wait for other ranks, so they are kept and lent out again.

use std::ffi::{CStr, c_int};
use std::fmt::Display;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{ptr, thread};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxBuildHasher;

use super::library::{BYTE, Comm, Config, INTEGER, Library, SUM, UniqueId, library};
use crate::comm::World;
use crate::comm::carrier::Message;
use crate::device::{Access, Buffer, Device, MemoryKind, Priority, Stream};
use crate::error::{Result, err};
use crate::expr::Joiner;
use crate::launch::{Mark, foreign};

/// The most blocks in one of NCCL's kernels, unless `NCCL_MAX_CTAS` says otherwise. Each fills a multiprocessor for as long as
/// its messages travel, so a *narrow* communicator keeps to those that an H100 has beyond 128.
const NARROW: c_int = 4;
const WIDE: c_int = 32;

/// Those that nothing has borrowed.
static IDLE: Mutex<Vec<Arc<Communicator>>> = Mutex::new(Vec::new());

struct Communicator {
    library: &'static Library,
    /// Held during each call, since NCCL takes one at a time.
    raw: Mutex<Comm>,
    /// Alike on all its ranks, and never 0.
    id: u64,
    /// This rank, and the number of all.
    place: [usize; 2],
    blocks: c_int,
    /// Takes all its work, which keeps that in one order on all ranks.
    stream: Stream,
}

/// The loan of a communicator among the ranks of a world.
pub(crate) struct Nccl {
    own: Arc<Communicator>,
    /// The same ranks, for their hosts to meet.
    world: World,
    /// A byte from each of them, kept so that a meeting allocates nothing.
    roll: Mutex<Vec<u8>>,
    turn: Mutex<()>,
    wide: OnceLock<Arc<Self>>,
}

impl Nccl {
    /// A narrow one that has passed a trial. The library is there, and all devices are GPUs. Collective.
    pub(in crate::comm) fn borrow(world: &World, device: &Device) -> Result<Arc<Self>> {
        Self::with_blocks(world, device, NARROW)
    }

    /// Its twin for messages that have the GPU to themselves. The first call is collective.
    pub(in crate::comm) fn wide(&self) -> Result<&Self> {
        if let Some(wide) = self.wide.get() {
            return Ok(wide);
        }
        let wide = Self::with_blocks(&self.world, self.stream().device(), WIDE)?;
        Ok(self.wide.get_or_init(|| wide))
    }

    fn with_blocks(world: &World, device: &Device, blocks: c_int) -> Result<Arc<Self>> {
        let (world, place) = (world.duplicate(None)?, [world.rank(), world.size()]);
        let found = {
            let mut idle = IDLE.lock();
            let fitting = (0..idle.len()).filter(|&k| {
                (idle[k].place, idle[k].blocks) == (place, blocks)
                    && idle[k].stream.device() == device
            });
            fitting
                .min_by_key(|&k| idle[k].id)
                .map(|k| idle.swap_remove(k))
        };
        let lend = |own| Self {
            own,
            world: world.clone(),
            roll: Mutex::new(vec![0; world.size()]),
            turn: Mutex::default(),
            wide: OnceLock::new(),
        };
        let found = found.map(lend);
        let ids = world.all_gather(&[found.as_ref().map_or(0, |found| found.own.id)])?;
        match found.filter(|found| ids.iter().all(|&id| id == found.own.id)) {
            Some(found) => Ok(Arc::new(found)),
            None => Communicator::start(&world, device, blocks)
                .map(lend)
                .map(Arc::new),
        }
    }

    /// Whether NCCL has a network of this name on this node.
    pub(in crate::comm) fn has_network(device: &Device, name: &'static CStr) -> bool {
        let attempt = || {
            let library = library()?;
            let comm = connect(
                library,
                device,
                unique_id(library)?,
                [0, 1],
                Config::new(NARROW, Some(name)),
            )?;
            // SAFETY: it has no work, and no other rank to wait for.
            library.check("end", unsafe { (library.ncclCommDestroy)(comm) })
        };
        attempt().is_ok()
    }

    pub(in crate::comm) fn stream(&self) -> &Stream {
        &self.own.stream
    }

    /// Keeps this rank's other threads from agreeing on messages until these are queued. One that queued its own in between would
    /// have them matched with these on another rank.
    pub(in crate::comm) fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock()
    }

    /// Waits until the hosts of all ranks have come to `call`, after which each can queue its part of that without waiting. A GPU
    /// must not wait in NCCL for a host that may never come: its own host would block in the driver, where no deadlock is noticed.
    /// Collective.
    pub(in crate::comm) fn meet(&self, call: &dyn Display) -> Result<()> {
        let link = self.world.link();
        link.map_or(Ok(()), |link| {
            link.all_gather(&[0], &mut self.roll.lock(), call)
        })
    }

    /// Queues messages on its [stream](Self::stream). Those between two ranks meet in their order.
    ///
    /// # Safety
    ///
    /// They lie in the device's memory, which is left alone until the stream is past them. Each peer queues their counterparts.
    pub(in crate::comm) unsafe fn trade(
        &self,
        messages: impl Iterator<Item = Message>,
    ) -> Result<()> {
        let mut messages = messages.peekable();
        if messages.peek().is_none() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.own.trade(messages) }
    }

    /// Makes a collective call as if on `stream`, once the hosts of all ranks have come.
    ///
    /// # Safety
    ///
    /// The call touches only `buffers`.
    unsafe fn on(
        &self,
        stream: &Stream,
        buffers: &[&Buffer],
        call: impl FnOnce(&Library, Comm) -> c_int,
    ) -> Result<()> {
        self.meet(&"a reduction through NCCL")?;
        buffers
            .iter()
            .try_for_each(|buffer| buffer.acquire(stream, Access::Write))?;
        let mut mark = Mark::new(stream.device())?;
        mark.set(stream).and_then(|()| mark.hold(self.stream()))?;
        self.own.call("queue a reduction", call)?;
        mark.set(self.stream()).and_then(|()| mark.hold(stream))
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        IDLE.lock().push(self.own.clone());
    }
}

impl Joiner for Nccl {
    fn ranks(&self) -> usize {
        self.world.size()
    }

    unsafe fn gather(
        &self,
        stream: &Stream,
        own: &Buffer,
        all: &Buffer,
        words: usize,
    ) -> Result<()> {
        let raw = self.stream().as_raw();
        // SAFETY: the caller's promise.
        unsafe {
            self.on(stream, &[own, all], |library, comm| {
                (library.ncclAllGather)(own.ptr(), all.ptr(), words, INTEGER, comm, raw)
            })
        }
    }

    unsafe fn add_up(&self, stream: &Stream, sums: &Buffer, words: usize) -> Result<()> {
        let raw = self.stream().as_raw();
        // SAFETY: the caller's promise.
        unsafe {
            self.on(stream, &[sums], |library, comm| {
                (library.ncclAllReduce)(sums.ptr(), sums.ptr(), words, INTEGER, SUM, comm, raw)
            })
        }
    }
}

fn unique_id(library: &Library) -> Result<UniqueId> {
    let mut id = UniqueId([0; _]);
    // SAFETY: the output is a local.
    library
        .check("start", unsafe { (library.ncclGetUniqueId)(&mut id) })
        .map(|()| id)
}

/// It waits for all ranks, even for one that has failed.
fn connect(
    library: &Library,
    device: &Device,
    id: UniqueId,
    [rank, size]: [usize; 2],
    mut config: Config,
) -> Result<Comm> {
    let (_context, mut comm) = (device.bind()?, Comm(ptr::null_mut()));

    // SAFETY: the output and the settings are locals.
    let code = unsafe {
        (library.ncclCommInitRankConfig)(&mut comm, size as c_int, id, rank as c_int, &mut config)
    };
    library.check("start", code).map(|()| comm)
}

impl Communicator {
    /// Each rank starts it on a thread of its own, which is left behind if another rank fails. Collective.
    fn start(world: &World, device: &Device, blocks: c_int) -> Result<Arc<Self>> {
        let library = library()?;
        let mut bytes = world.agree(if world.is_root() {
            unique_id(library).map(|id| id.0.to_vec())
        } else {
            Ok(Vec::new())
        })?;
        world.broadcast(&mut bytes, 0)?;
        let (id, place) = (
            UniqueId(bytes.try_into().expect("it is the root's")),
            [world.rank(), world.size()],
        );
        let stream = world.agree(Stream::with_priority(device, Priority::Highest))?;
        let starter = thread::spawn(move || {
            let raw = Mutex::new(connect(
                library,
                stream.device(),
                id,
                place,
                Config::new(blocks, None),
            )?);
            let this = Self {
                library,
                raw,
                id: FxBuildHasher.hash_one(id.0) | 1,
                place,
                blocks,
                stream,
            };
            this.trial().map(|()| Arc::new(this))
        });
        let (mut starter, mut started) = (Some(starter), None);
        loop {
            let outcome = starter
                .take_if(|starter| starter.is_finished())
                .map(|starter| starter.join().expect("it does not panic"));
            started = world.agree(outcome.transpose())?.or(started);
            if world.first_rank_where(started.is_none())?.is_none() {
                return Ok(started.expect("all ranks have one"));
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Each rank sends its number to the next.
    fn trial(&self) -> Result<()> {
        const WORD: usize = size_of::<usize>();
        let ([rank, size], mut found) = (self.place, [usize::MAX]);
        let previous = (rank + size - 1) % size;
        self.stream.scope(|| {
            let words = Buffer::allocate_plain(self.stream.device(), MemoryKind::Device, 2 * WORD)?;
            let word = |place: usize| {
                ptr::slice_from_raw_parts_mut(words.ptr().wrapping_add(place * WORD), WORD)
            };
            // SAFETY: the buffer is new, and is used only on this stream. All ranks make the same calls.
            unsafe {
                words.write(0, &[rank, usize::MAX])?;
                self.trade(
                    [
                        Message::outgoing((rank + 1) % size, word(0)),
                        Message::incoming(previous, word(1)),
                    ]
                    .into_iter(),
                )?;
            }
            words.read(WORD, &mut found)
        })?;
        match found == [previous] {
            true => Ok(()),
            false => Err(err!(
                Communication,
                "NCCL failed to deliver a trial message"
            )),
        }
    }

    /// # Safety
    ///
    /// As for [`Nccl::trade`].
    unsafe fn trade(&self, messages: impl Iterator<Item = Message>) -> Result<()> {
        let stream = self.stream.as_raw();
        // SAFETY: the caller's promise. The group is ended, whatever happens in it.
        self.call("queue messages", |library, comm| unsafe {
            let mut worst = (library.ncclGroupStart)();
            for Message {
                peer,
                incoming,
                data,
                bytes,
            } in messages
            {
                worst = worst.max(match incoming {
                    true => (library.ncclRecv)(data, bytes, BYTE, peer as c_int, comm, stream),
                    false => (library.ncclSend)(data, bytes, BYTE, peer as c_int, comm, stream),
                });
            }
            worst.max((library.ncclGroupEnd)())
        })
    }

    fn call(&self, act: &str, call: impl FnOnce(&Library, Comm) -> c_int) -> Result<()> {
        let (_context, comm) = (self.stream.device().bind()?, self.raw.lock());
        // SAFETY: only those who have borrowed it use its stream, in calls that all ranks make in one order.
        unsafe {
            foreign(&self.stream, || {
                self.library.check(act, call(self.library, *comm))
            })
        }
    }
}
