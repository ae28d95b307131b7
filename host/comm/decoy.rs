//! Opens the host's pages at the addresses of device memory, for the trial of `probe`.

use std::ops::Range;

/// Host pages of zeros, at addresses that were only reserved.
pub(super) struct Decoy(Range<usize>);

impl Decoy {
    /// `None` unless the caller's `addresses` are whole pages with nothing behind them.
    pub fn open(addresses: Range<usize>) -> Option<Self> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::probe::GRANULE;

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
