//! The machine that the process runs on: its processor, its memory and its log.

use std::fmt;

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};
use tracing::subscriber::NoSubscriber;

use crate::error::{Result, err};

/// Host memory in bytes, within the limit of the container if there is one.
pub(super) struct HostMemory {
    pub total: usize,
    pub free: usize,
}

pub(super) fn memory() -> Result<HostMemory> {
    let ram = MemoryRefreshKind::nothing().with_ram();
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(ram)).map_err(|why| {
            err!(
                Unsupported,
                "cannot find how much memory the host has: {why}"
            )
        })?;
    let (mut total, mut free) = (system.total_memory(), system.available_memory());
    if let Some(limits) = system.cgroup_limits() {
        // The group's own figure for free memory counts the page cache as taken.
        total = total.min(limits.total_memory);
        free = free.min(total.saturating_sub(limits.rss));
    }
    let bytes = |count| usize::try_from(count).unwrap_or(usize::MAX);
    Ok(HostMemory {
        total: bytes(total),
        free: bytes(free),
    })
}

pub(super) fn processor_name() -> String {
    let names = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(names).ok();
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    let brand = cpu.map(|cpu| cpu.brand().trim());
    let brand = brand.filter(|brand| !brand.is_empty());
    brand.unwrap_or(std::env::consts::ARCH).to_owned()
}

/// Whether the application has set up `tracing` for this thread.
pub(crate) fn has_subscriber() -> bool {
    tracing::dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

/// Warns through `tracing`, or on standard error if nothing listens there.
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    if has_subscriber() {
        tracing::warn!(target: "ferrogrid", "{message}");
    } else {
        eprintln!("ferrogrid: warning: {message}");
    }
}
