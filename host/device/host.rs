//! The machine that the process runs on: its hardware and its log.

use std::path::Path;
use std::sync::LazyLock;
use std::{fmt, fs};

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};
use tracing::subscriber::NoSubscriber;

use super::cgroup::{self, HostMemory};
use crate::error::{Result, err};

/// The host's memory, within the limits of the job or the container.
pub(super) fn memory() -> Result<HostMemory> {
    let ram = MemoryRefreshKind::nothing().with_ram();
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(ram)).map_err(|why| {
            err!(
                Unsupported,
                "cannot find how much memory the host has: {why}"
            )
        })?;
    let bytes = |count| usize::try_from(count).unwrap_or(usize::MAX);
    Ok(cgroup::confine(HostMemory {
        total: bytes(system.total_memory()),
        free: bytes(system.available_memory()),
    }))
}

pub(super) fn processor_name() -> String {
    let names = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
    let system = System::new_with_specifics(names).ok();
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    let brand = cpu.map(|cpu| cpu.brand().trim());
    let brand = brand.filter(|brand| !brand.is_empty());
    brand.unwrap_or(std::env::consts::ARCH).to_owned()
}

/// Whether Linux knows of an NVIDIA GPU, with or without a driver for it.
pub(super) fn has_nvidia_gpu() -> bool {
    static FOUND: LazyLock<bool> = LazyLock::new(|| {
        Path::new("/dev/nvidiactl").exists() || lists_nvidia_gpu("/sys/bus/pci/devices".as_ref())
    });
    *FOUND
}

fn lists_nvidia_gpu(pci_devices: &Path) -> bool {
    const NVIDIA: &str = "0x10de";
    const DISPLAY_CONTROLLER: &str = "0x03";
    let mut devices = fs::read_dir(pci_devices).into_iter().flatten().flatten();
    devices.any(|device| {
        let read = |name| fs::read_to_string(device.path().join(name)).unwrap_or_default();
        read("vendor").trim() == NVIDIA && read("class").starts_with(DISPLAY_CONTROLLER)
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nvidia_s_display_controllers_count_as_its_gpus() {
        let bus = tempfile::tempdir().unwrap();
        assert!(!lists_nvidia_gpu(&bus.path().join("absent")));
        for (name, vendor, class, found) in [
            ("other maker", "0x8086\n", "0x030000\n", false),
            ("bridge", "0x10de\n", "0x068000\n", false),
            ("accelerator", "0x10de\n", "0x030200\n", true),
        ] {
            let device = bus.path().join(name);
            fs::create_dir(&device).unwrap();
            fs::write(device.join("vendor"), vendor).unwrap();
            fs::write(device.join("class"), class).unwrap();
            assert_eq!(lists_nvidia_gpu(bus.path()), found, "{name}");
        }
    }
}
