//! Runs the tables of the pack kernel, on either kind of device.

use std::panic::Location;

use ferrogrid_kernels::pack::{Arguments, BASES, THREADS};
use rayon::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::round::Fields;
use super::table::{FIELDS_PER_LAUNCH, MESSAGES, Table};
use crate::device::{Access, Buffer, Device, Kernel, MemoryKind, Stream};
use crate::error::Result;
use crate::launch::{Blueprint, Command, Evaluation, LaunchShape, observe};

/// The most words that one CPU thread copies sooner than it could wake the others.
const SERIAL_WORDS: usize = 1 << 15;

/// Blocks differ tenfold in cost, by the length of their rows, so threads take few at a time.
const BLOCKS_PER_TASK: usize = 4;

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
struct Shared<'a>(&'a Arguments);

// SAFETY: the blocks of a launch write disjoint words, which no block reads.
unsafe impl Sync for Shared<'_> {}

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

    /// Queues the copies, which do `access` to the fields.
    ///
    /// # Safety
    /// The tables were made for the format of `fields`, from routes within their shape. `messages`
    /// is a buffer of all their messages, acquired for `stream`.
    pub unsafe fn run(
        &self,
        stream: &Stream,
        fields: &Fields,
        access: Access,
        messages: *mut u8,
        at: &'static Location<'static>,
    ) -> Result<()> {
        if self.launches.is_empty() {
            return Ok(());
        }
        let work = || Evaluation {
            name: match access {
                Access::Read => "pack halos".into(),
                Access::Write => "fill ghosts".into(),
            },
            shape: vec![self.bytes(fields) / fields.format.element_bytes],
            bytes: 2 * self.bytes(fields),
        };
        // SAFETY: passed on to the caller.
        observe(stream, at, work, || unsafe {
            self.launch(stream, fields, access, messages)
        })
    }

    fn bytes(&self, fields: &Fields) -> usize {
        self.launches
            .iter()
            .map(|launch| launch.words)
            .sum::<usize>()
            * fields.format.word_bytes
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn launch(
        &self,
        stream: &Stream,
        fields: &Fields,
        access: Access,
        messages: *mut u8,
    ) -> Result<()> {
        for (launch, origins) in self
            .launches
            .iter()
            .zip(fields.origins.chunks(FIELDS_PER_LAUNCH))
        {
            let mut arguments = Arguments {
                pieces: launch.table.ptr().cast(),
                owners: launch.table.ptr().wrapping_add(launch.owners_offset).cast(),
                word_bytes: fields.format.word_bytes,
                bases: [std::ptr::null_mut(); BASES],
            };
            arguments.bases[MESSAGES] = messages;
            for (base, (buffer, offset)) in arguments.bases.iter_mut().zip(origins) {
                *base = buffer.ptr().wrapping_add(*offset);
            }
            let buffers = origins.iter().map(|(buffer, _)| &**buffer);
            let mut reads: SmallVec<[&Buffer; BASES]> = smallvec![&launch.table];
            let mut writes = SmallVec::<[&Buffer; BASES]>::new();
            match access {
                Access::Read => reads.extend(buffers.clone()),
                Access::Write => writes.extend(buffers.clone()),
            }
            let shape = LaunchShape {
                grid: [launch.blocks, 1, 1],
                block: [THREADS, 1, 1],
                shared_bytes: 0,
            };
            // SAFETY: the fields are borrowed mutably, so they are disjoint. A launch reads no
            // ghost that it writes, and writes each once. The caller has acquired `messages`.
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
                    None => copy_on_cpu(&Shared(&arguments), launch),
                }
            }
            // Another thread may hold a view of the same buffer. If it acquired that just before
            // the launch was queued, the buffer no longer names this stream, and later work would
            // not wait for the launch.
            for buffer in buffers {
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
unsafe fn copy_on_cpu(arguments: &Shared<'_>, launch: &Batch) {
    let copy = move |block| {
        let shared: &Shared<'_> = arguments;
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
