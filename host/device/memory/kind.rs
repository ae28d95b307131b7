//! Kinds of memory, and how much of each is in use.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

use crate::device::Device;
use crate::error::{Error, Result, err};

/// Where a tensor's elements are kept. On the CPU every kind is ordinary host memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// The device's own memory, from its pool. The fastest for kernels.
    #[default]
    Device,
    /// Memory that the driver moves to whichever of the host and the GPU touches it.
    Managed,
    /// Page-locked host memory, which a GPU copies to and from while the host carries on.
    Pinned,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Device => "device",
            Self::Managed => "managed",
            Self::Pinned => "pinned",
        })
    }
}

/// Reads `device`, `managed` or `pinned`, in any letter case.
impl FromStr for MemoryKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut kinds = [Self::Device, Self::Managed, Self::Pinned].into_iter();
        let kind = kinds.find(|kind| name.trim().eq_ignore_ascii_case(&kind.to_string()));
        kind.ok_or_else(|| {
            err!(
                InvalidArgument,
                "there is no {name:?} memory; choose device, managed or pinned"
            )
        })
    }
}

/// The bytes of one kind that this process's tensors and workspaces hold on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// Held now. Each allocation is rounded up to 256 bytes.
    pub in_use: usize,
    /// The most held at once since the start, or since [`Device::reset_peak_memory`].
    pub peak: usize,
}

impl Device {
    /// How much memory of one kind is in use on this device, and its peak.
    ///
    /// ```
    /// use ferrogrid::{Device, MemoryKind};
    ///
    /// let usage = Device::auto()?.memory_usage(MemoryKind::Device);
    /// assert!(usage.in_use <= usage.peak);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn memory_usage(&self, kind: MemoryKind) -> MemoryUsage {
        let meter = &self.0.meters[kind as usize];
        let in_use = meter.in_use.load(Relaxed);
        let peak = meter.peak.load(Relaxed).max(in_use);
        MemoryUsage { in_use, peak }
    }

    /// Starts the peak of each kind afresh, from what is in use now.
    pub fn reset_peak_memory(&self) {
        for meter in &self.0.meters {
            meter.peak.store(meter.in_use.load(Relaxed), Relaxed);
        }
    }

    pub(super) fn count_allocation(&self, kind: MemoryKind, bytes: usize) {
        let meter = &self.0.meters[kind as usize];
        let before = meter.in_use.fetch_add(bytes, Relaxed);
        meter.peak.fetch_max(before + bytes, Relaxed);
    }

    pub(super) fn count_release(&self, kind: MemoryKind, bytes: usize) {
        let meter = &self.0.meters[kind as usize];
        meter.in_use.fetch_sub(bytes, Relaxed);
    }
}

/// A size for people to read.
pub(in crate::device) struct ByteSize(pub usize);

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match self.0.max(1).ilog(1024) {
            0 => write!(f, "{} B", self.0),
            power => {
                let scaled = self.0 as f64 / 1024_usize.pow(power) as f64;
                write!(f, "{scaled:.1} {}", UNITS[power as usize - 1])
            }
        }
    }
}
