//! How large a new allocation may be.
//!
//! Linux and the driver both grant more memory than they have, and kill or stall the process when
//! it is touched. Neither counts memory until then, so what Ferrogrid holds is a second bound.

use crate::device::cgroup::HostMemory;
use crate::device::{Device, MemoryKind, host};
use crate::error::Result;

const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned];

/// What is known of a GPU's memory, in bytes.
#[derive(Clone, Copy)]
struct GpuMemory {
    total: usize,
    /// By the driver's count.
    free: usize,
    /// Ferrogrid's device and managed memory.
    held: usize,
    /// What Linux could free, if it manages this GPU's memory as well as the host's. The driver then
    /// counts the page cache as used, although an allocation would evict it.
    free_to_linux: Option<usize>,
}

impl GpuMemory {
    fn room(self, kind: MemoryKind) -> usize {
        let unclaimed = self.total.saturating_sub(self.held);
        match (kind, self.free_to_linux) {
            // The driver never refuses managed memory, so a try would prove nothing.
            (MemoryKind::Managed, _) => self.free.min(unclaimed),
            (_, Some(reclaimable)) => self.free.max(reclaimable.min(unclaimed)),
            (_, None) => self.free,
        }
    }
}

impl Device {
    /// The most memory of this kind that is worth asking for.
    pub(crate) fn room(&self, kind: MemoryKind) -> Result<usize> {
        let in_use = |kind| self.memory_usage(kind).in_use;
        let Some(context) = self.context().filter(|_| kind != MemoryKind::Pinned) else {
            let HostMemory { total, free } = host::memory()?;
            let on_cpu = KINDS.map(|kind| Device::cpu().memory_usage(kind).in_use);
            let pinned = self.context().map_or(0, |_| in_use(MemoryKind::Pinned));
            return Ok(free.min(total.saturating_sub(on_cpu.iter().sum::<usize>() + pinned)));
        };
        let host = context.shares_host_memory.then(host::memory).transpose()?;
        let memory = GpuMemory {
            total: context.total_memory,
            free: context.free_memory()?,
            held: in_use(MemoryKind::Device) + in_use(MemoryKind::Managed),
            free_to_linux: host.map(|host| host.free),
        };
        Ok(memory.room(kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_page_cache_is_room_for_device_memory_but_never_for_managed() {
        let rooms = |free, held, free_to_linux| {
            let memory = GpuMemory {
                total: 128,
                free,
                held,
                free_to_linux,
            };
            [MemoryKind::Device, MemoryKind::Managed].map(|kind| memory.room(kind))
        };
        assert_eq!(rooms(5, 20, None), [5, 5], "a card of its own");
        assert_eq!(rooms(5, 20, Some(90)), [90, 5], "one memory for both");
        assert_eq!(rooms(5, 20, Some(500)), [108, 5], "beside a larger host");
        assert_eq!(rooms(120, 100, None), [120, 28], "untouched managed memory");
    }
}
