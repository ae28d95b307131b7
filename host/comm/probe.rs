//! Finds out whether MPI takes device pointers, without crashing if it does not.
//!
//! MPI's own answer is no proof: Open MPI says yes whenever it was built with CUDA, even if the
//! components in use then copy from a device pointer with the CPU, and crash.
//!
//! The driver reserves the addresses of device memory in the host's address space too, as pages
//! that cannot be touched. For the trial, those pages are opened. An MPI that knows device memory
//! moves the data on the device. One that does not moves the zeros of the host's pages, does no
//! harm, and is found out when nothing arrives.

use std::ops::Range;

use super::World;
use super::carrier::{AGREED, Carrier, Message};
use crate::device::{Access, Buffer, Device, MemoryKind};
use crate::error::Result;

/// MPI libraries send short and long messages by different routes.
const SIZES: [usize; 2] = [256, 1 << 20];

/// The driver gives an allocation of whole multiples of this a range of addresses to itself.
const GRANULE: usize = 2 << 20;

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

/// Host pages of zeros, at addresses that were only reserved.
struct Decoy(Range<usize>);

impl Decoy {
    /// `None` unless the caller's `addresses` are whole pages with nothing behind them.
    fn open(addresses: Range<usize>) -> Option<Self> {
        let maps = std::fs::read("/proc/self/maps").ok()?;
        if !is_only_reserved(&String::from_utf8_lossy(&maps), &addresses) {
            return None;
        }
        let decoy = Self(addresses);
        decoy
            .protect(libc::PROT_READ | libc::PROT_WRITE)
            .then_some(decoy)
    }

    fn protect(&self, access: libc::c_int) -> bool {
        // SAFETY: nothing lives at these addresses on the host.
        unsafe { libc::mprotect(self.0.start as *mut _, self.0.len(), access) == 0 }
    }
}

impl Drop for Decoy {
    fn drop(&mut self) {
        // SAFETY: the pages hold nothing of use. This frees them, and tells a network library that
        // has registered them to forget them.
        unsafe { libc::madvise(self.0.start as *mut _, self.0.len(), libc::MADV_DONTNEED) };
        self.protect(libc::PROT_NONE);
    }
}

/// Whether private, nameless mappings without any access cover `addresses`. There may be several,
/// since the system does not always join the pages of an earlier decoy to their neighbours again.
fn is_only_reserved(maps: &str, addresses: &Range<usize>) -> bool {
    let reserved = maps.lines().filter_map(|line| {
        let [range, "---p", _, _, "0"] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    });
    // The mappings are listed in order.
    let reach = |covered, mapping: Range<usize>| {
        if mapping.contains(&covered) {
            mapping.end
        } else {
            covered
        }
    };
    reserved.fold(addresses.start, reach) >= addresses.end
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn adjacent_reservations_count_as_one() {
        let maps = "1000-3000 ---p 00000000 00:00 0\n\
                    3000-5000 ---p 00000000 00:00 0\n\
                    5000-6000 ---p 00000000 00:05 7 /dev/nvidiactl\n\
                    6000-7000 ---p 00000000 00:00 0\n";
        assert!(is_only_reserved(maps, &(0x2000..0x5000)));
        assert!(!is_only_reserved(maps, &(0x2000..0x7000)));
        assert!(!is_only_reserved(maps, &(0..0x2000)));
    }

    #[test]
    fn a_decoy_opens_reserved_pages_and_no_others() {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping, at an address of the system's choice.
        let pages =
            unsafe { libc::mmap(std::ptr::null_mut(), GRANULE, libc::PROT_NONE, flags, -1, 0) };
        let addresses = pages.addr()..pages.addr() + GRANULE;
        for _ in 0..2 {
            let _decoy = Decoy::open(addresses.clone()).expect("the pages are only reserved");
            // SAFETY: the decoy has opened the page.
            assert_eq!(unsafe { pages.cast::<u8>().replace(7) }, 0);
            assert!(
                Decoy::open(addresses.clone()).is_none(),
                "the pages are in use"
            );
        }
    }
}
