//! Runs the tables of the pack kernel, on either kind of device.

use std::panic::Location;

use ferrogrid_kernels::pack::{Arguments, BASES, THREADS};
use rayon::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::arrays::Arrays;
use super::table::{MESSAGES, Table};
use crate::device::{Access, Buffer, Device, Kernel, MemoryKind, Stream};
use crate::error::Result;
use crate::launch::{Blueprint, Command, Evaluation, LaunchShape, observe};

/// The most words that one CPU thread copies sooner than it could wake the others.
const SERIAL_WORDS: usize = 1 << 15;

/// Blocks differ tenfold in cost, by the length of their rows, so threads take few at a time.
const BLOCKS_PER_TASK: usize = 4;

/// What orders a launch among the work of other streams.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Its buffers do, each as a whole.
    Tracked,
    Given,
}

/// Tables in a device's memory.
pub(super) struct Copies {
    launches: Vec<Batch>,
    /// `None` on the CPU.
    kernel: Option<Kernel>,
}

struct Batch {
    /// The pieces, then the owners.
    table: Buffer,
    owners_offset: usize,
    blocks: u32,
    words: usize,
}

/// Lets CPU threads share the arguments of a launch.
struct SharedArguments<'a>(&'a Arguments);

// SAFETY: the blocks of a launch write disjoint words, which no block reads.
unsafe impl Sync for SharedArguments<'_> {}

impl Copies {
    pub fn new(device: &Device, tables: Vec<Table>) -> Result<Self> {
        let tables = tables.iter().filter(|table| !table.owners.is_empty());
        Ok(Self {
            launches: tables
                .map(|table| Batch::upload(device, table))
                .collect::<Result<_>>()?,
            kernel: (!device.is_cpu())
                .then(|| Blueprint::Pack.kernel(device))
                .transpose()?,
        })
    }

    /// Queues the copies, which do `access` to the destinations, and only read sources.
    ///
    /// # Safety
    /// The tables were made for the format of `arrays`, from routes within their shape. `messages`
    /// holds all their messages, if they have any. Unless they are `Order::Tracked`, the caller orders them after and before
    /// all other work on their memory.
    pub unsafe fn run(
        &self,
        (stream, order): (&Stream, Order),
        arrays: &Arrays,
        access: Access,
        messages: Option<&Buffer>,
        at: &'static Location<'static>,
    ) -> Result<()> {
        if self.launches.is_empty() {
            return Ok(());
        }
        let work = || Evaluation {
            name: match (access, arrays.format.ends) {
                (Access::Read, 1) => "pack halos".into(),
                (Access::Write, 1) => "fill ghosts".into(),
                (Access::Read, _) => "pack boxes".into(),
                (Access::Write, _) => "unpack boxes".into(),
            },
            shape: vec![self.bytes(arrays) / arrays.format.element_bytes],
            bytes: 2 * self.bytes(arrays),
        };
        // SAFETY: passed on to the caller.
        observe(stream, at, work, || unsafe {
            self.launch((stream, order), arrays, access, messages)
        })
    }

    fn bytes(&self, arrays: &Arrays) -> usize {
        self.launches
            .iter()
            .map(|launch| launch.words)
            .sum::<usize>()
            * arrays.format.word_bytes
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn launch(
        &self,
        (stream, order): (&Stream, Order),
        arrays: &Arrays,
        access: Access,
        messages: Option<&Buffer>,
    ) -> Result<()> {
        let ends = arrays.format.ends.max(1);
        let origins = arrays
            .origins
            .chunks(arrays.format.fields_per_launch() * ends);
        for (launch, origins) in self.launches.iter().zip(origins) {
            let mut arguments = Arguments {
                pieces: launch.table.ptr().cast(),
                owners: launch.table.ptr().wrapping_add(launch.owners_offset).cast(),
                word_bytes: arrays.format.word_bytes,
                bases: [std::ptr::null_mut(); BASES],
            };
            arguments.bases[MESSAGES] = messages.map_or(std::ptr::null_mut(), Buffer::ptr);
            for (base, (buffer, offset)) in arguments.bases.iter_mut().zip(origins) {
                *base = buffer.ptr().wrapping_add(*offset);
            }
            // The last array of each field is its destination.
            let accesses = (1..).map(|place| {
                if place % ends == 0 {
                    access
                } else {
                    Access::Read
                }
            });
            let buffers = origins.iter().map(|(buffer, _)| &**buffer).zip(accesses);
            let mut reads: SmallVec<[&Buffer; BASES]> = smallvec![&launch.table];
            let mut writes = SmallVec::<[&Buffer; BASES]>::new();
            for (buffer, access) in buffers.clone() {
                match access {
                    Access::Read => reads.push(buffer),
                    Access::Write => writes.push(buffer),
                }
            }
            // Packing reads the arrays and writes the messages, and unpacking does the opposite.
            match access {
                Access::Read => writes.extend(messages),
                Access::Write => reads.extend(messages),
            }
            if order == Order::Given {
                (reads, writes) = Default::default();
            }
            let shape = LaunchShape {
                grid: [launch.blocks, 1, 1],
                block: [THREADS, 1, 1],
                shared_bytes: 0,
            };
            // SAFETY: the destinations are borrowed mutably, so they are disjoint. A launch reads no
            // word that it writes, and writes each once.
            unsafe {
                match &self.kernel {
                    Some(kernel) => Command {
                        kernel,
                        shape,
                        parameters: &[&arguments][..],
                        reads: &reads[..],
                        writes: &writes[..],
                    }
                    .submit(stream)?,
                    None => copy_on_cpu(&SharedArguments(&arguments), launch),
                }
            }
            // Another thread may hold a view of the same buffer. If it acquired that just before
            // the launch was queued, the buffer no longer names this stream, and later work would
            // not wait for the launch.
            for (buffer, access) in buffers.filter(|_| order == Order::Tracked) {
                buffer.acquire(stream, access)?;
            }
        }
        Ok(())
    }
}

impl Batch {
    fn upload(device: &Device, table: &Table) -> Result<Self> {
        let pieces: &[u8] = bytemuck::cast_slice(&table.pieces);
        let bytes = [pieces, bytemuck::cast_slice(&table.owners)].concat();
        let buffer = Buffer::allocate(device, MemoryKind::Device, bytes.len())?;
        let stream = device.current_stream();
        // SAFETY: the buffer is new on this stream, and `bytes` outlives the copy.
        unsafe { stream.copy(buffer.ptr(), bytes.as_ptr(), bytes.len()) }
            .and(stream.synchronize())?;
        Ok(Self {
            table: buffer,
            owners_offset: pieces.len(),
            blocks: table.owners.len() as u32,
            words: table.pieces.iter().map(|piece| piece.words as usize).sum(),
        })
    }
}

/// # Safety
/// As for [`Arguments::copy_block`], for each of the blocks.
unsafe fn copy_on_cpu(arguments: &SharedArguments<'_>, launch: &Batch) {
    let copy = move |block| {
        let shared: &SharedArguments<'_> = arguments;
        // SAFETY: passed on to the caller.
        unsafe { shared.0.copy_block(block) }
    };
    if launch.words <= SERIAL_WORDS {
        (0..launch.blocks).for_each(copy);
    } else {
        (0..launch.blocks)
            .into_par_iter()
            .with_max_len(BLOCKS_PER_TASK)
            .for_each(copy);
    }
}
