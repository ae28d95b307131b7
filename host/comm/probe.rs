//! Finds out whether MPI takes device pointers, without crashing if it does not.
//!
//! MPI's own answer is no proof: Open MPI says yes whenever it was built with CUDA, even if the
//! components in use then copy from a device pointer with the CPU, and crash.
//!
//! The driver reserves the addresses of device memory in the host's address space too, as pages
//! that cannot be touched. For the trial, those pages are opened. An MPI that knows device memory
//! moves the data on the device. One that does not moves the zeros of the host's pages, does no
//! harm, and is found out when nothing arrives.

use super::World;
use super::carrier::{AGREED, Carrier, Message};
#[cfg(target_os = "linux")]
use super::decoy::Decoy;
use crate::device::{Access, Buffer, Device, MemoryKind};
use crate::error::Result;

/// MPI libraries send short and long messages by different routes.
const SIZES: [usize; 2] = [256, 1 << 20];

/// The driver gives an allocation of whole multiples of this a range of addresses to itself.
pub(super) const GRANULE: usize = 2 << 20;

/// Whether messages between device buffers of `neighbours` arrive on all ranks, or `None` if some
/// rank cannot make the trial safe. Collective; `neighbours` must be mutual.
pub(super) fn device_pointers_work(
    world: &World,
    link: &dyn Carrier,
    device: &Device,
    neighbours: &[usize],
) -> Result<Option<bool>> {
    let mut peers: Vec<usize> = neighbours
        .iter()
        .copied()
        .filter(|&r| r != world.rank())
        .collect();
    peers.sort_unstable();
    peers.dedup();
    // The first slot is sent to every peer, and each peer's message lands in a slot of its own.
    let slot = SIZES.iter().sum::<usize>();
    let mut host = vec![0; (slot * (1 + peers.len())).next_multiple_of(GRANULE)];
    host[..slot].fill(mark(world.rank()));

    let buffer = world.agree(Buffer::allocate_plain(
        device,
        MemoryKind::Device,
        host.len(),
    ))?;
    // SAFETY: the buffer is as long as `host`.
    world.agree(unsafe { copy(&buffer, buffer.ptr(), host.as_ptr(), host.len()) })?;
    let decoy = Decoy::open(buffer.ptr().addr()..buffer.ptr().addr() + host.len());
    if world.first_rank_where(decoy.is_none())?.is_some() {
        return Ok(None);
    }

    let _context = world.agree(device.bind())?;
    let mut start = 0;
    for bytes in SIZES {
        let message = |index: usize, peer: usize| Message {
            peer,
            incoming: index > 0,
            data: buffer.ptr().wrapping_add(index * slot + start),
            bytes,
        };
        let receives = peers
            .iter()
            .enumerate()
            .map(|(index, &peer)| message(index + 1, peer));
        let sends = peers.iter().map(|&peer| message(0, peer));
        let mut transfers = link.transfers(&device.current_stream());
        // SAFETY: the messages lie within the buffer, whose addresses are valid on the device and
        // on the host until the wait is over. A thread that may post may wait.
        unsafe { transfers.post(None, &mut receives.chain(sends))? };
        transfers.wait(AGREED)?;
        start += bytes;
    }
    drop(decoy);

    // SAFETY: as above.
    world.agree(unsafe { copy(&buffer, host.as_mut_ptr(), buffer.ptr(), host.len()) })?;
    let mut inboxes = peers.iter().zip(host.chunks(slot).skip(1));
    let arrived = inboxes.all(|(&peer, inbox)| inbox.iter().all(|&byte| byte == mark(peer)));
    Ok(Some(world.first_rank_where(!arrived)?.is_none()))
}

/// The byte that a rank sends, which is never 0.
fn mark(rank: usize) -> u8 {
    (rank % 255) as u8 + 1
}

/// Copies between `buffer` and a host array, and waits.
///
/// # Safety
/// Both hold `bytes`.
unsafe fn copy(buffer: &Buffer, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
    let stream = buffer.device().current_stream();
    buffer.acquire(&stream, Access::Write)?;
    // SAFETY: both ends hold `bytes`, and the copy is over before this returns.
    unsafe { stream.copy(to, from, bytes)? };
    stream.synchronize()
}

/// Only Linux tells whether addresses are merely reserved, so elsewhere there is no safe trial.
#[cfg(not(target_os = "linux"))]
struct Decoy;

#[cfg(not(target_os = "linux"))]
impl Decoy {
    fn open(_: std::ops::Range<usize>) -> Option<Self> {
        None
    }
}
