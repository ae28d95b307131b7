//! Finding devices and choosing among them.

use std::fmt;
use std::str::FromStr;

use super::gpus::{Gpu, GpuId, VARIABLE, gpus, obstacle, settle_for_cpu};
use crate::device::driver::SUPPORTED;
use crate::device::{Device, host};
use crate::error::{Error, Result, err};

/// A kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Platform {
    /// The host's processors, which together are one device.
    Cpu,
    /// NVIDIA GPUs.
    Cuda,
}

impl Platform {
    /// The platforms that this build supports, whether or not the machine has such a device.
    pub fn all() -> &'static [Platform] {
        if SUPPORTED {
            &[Self::Cpu, Self::Cuda]
        } else {
            &[Self::Cpu]
        }
    }

    /// How many devices of this platform the process sees.
    ///
    /// # Errors
    /// For `Cuda`, if there is a driver, and it does not start.
    pub fn device_count(self) -> Result<usize> {
        match self {
            Self::Cpu => Ok(1),
            Self::Cuda => Ok(gpus()?.len()),
        }
    }

    /// Opens a device by its index within this platform.
    ///
    /// # Errors
    /// If it is missing or does not start. The message lists the devices that there are.
    pub fn device(self, index: usize) -> Result<Device> {
        let missing = || unavailable(format_args!("{self}:{index}"));
        match self {
            Self::Cpu => (index == 0).then(Device::cpu).ok_or_else(missing),
            Self::Cuda => gpus()?.get(index).ok_or_else(missing)?.open(index),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}

/// Reads `cpu` or `cuda`, in any letter case.
impl FromStr for Platform {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            _ => Err(err!(
                InvalidArgument,
                "there is no platform {name:?}; the platforms are cpu and cuda. {}",
                inventory()
            )),
        }
    }
}

/// A row of [`Device::list`]: a device that exists, and need not be open.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceEntry {
    /// Its platform.
    pub platform: Platform,
    /// Its index within that platform, for [`Platform::device`].
    pub ordinal: usize,
    /// Its maker's name for it.
    pub name: String,
}

impl fmt::Display for DeviceEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.platform {
            Platform::Cpu => write!(f, "cpu ({})", self.name),
            platform => write!(f, "{platform}:{} ({})", self.ordinal, self.name),
        }
    }
}

impl Device {
    /// The device that `FERROGRID_DEVICE` names (`cpu`, `cuda`, `cuda:1`), or else the first GPU,
    /// or else the CPU.
    ///
    /// # Errors
    /// If the device named is missing. With the `cuda` feature, also if the machine has a GPU that
    /// does not start or has no driver.
    pub fn auto() -> Result<Self> {
        Self::for_local_rank("auto", 0)
    }

    /// The GPU of this index among those that the process sees.
    ///
    /// # Errors
    /// If it is missing or does not start, or the `cuda` feature is off.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Platform::Cuda.device(ordinal)
    }

    /// The device at this place in [`Device::list`].
    ///
    /// # Errors
    /// If it is missing or does not start.
    pub fn by_index(index: usize) -> Result<Self> {
        match index.checked_sub(1) {
            None => Ok(Self::cpu()),
            Some(ordinal) if ordinal < gpus()?.len() => Self::cuda(ordinal),
            Some(_) => Err(unavailable(format_args!("device {index}"))),
        }
    }

    /// The kind of device that this is.
    pub fn platform(&self) -> Platform {
        match self.context() {
            None => Platform::Cpu,
            Some(_) => Platform::Cuda,
        }
    }

    /// The CPU, then every GPU. None of them is opened, so this takes no GPU memory.
    ///
    /// ```
    /// use ferrogrid::{Device, Platform};
    ///
    /// let devices = Device::list()?;
    /// assert_eq!(devices[0].platform, Platform::Cpu);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is a driver, and it does not start.
    pub fn list() -> Result<Vec<DeviceEntry>> {
        Ok(entries(gpus()?))
    }

    /// The device that `request` means for the rank of this index within its node. `auto` and a
    /// bare `cuda` deal the visible GPUs out in turn.
    pub(crate) fn for_local_rank(request: &str, local_rank: usize) -> Result<Self> {
        if !is_auto(request) {
            return Self::named(request, local_rank);
        }
        if let Some(setting) = setting() {
            return Self::named(&setting, local_rank)
                .map_err(|error| Error::new(error.kind(), format!("{VARIABLE}: {error}")));
        }
        if gpus()?.is_empty() {
            return settle_for_cpu(obstacle(), host::has_nvidia_gpu());
        }
        Self::named("cuda", local_rank)
    }

    /// The GPUs that `request` chooses among, by their ordinals. If it means the CPU there are none,
    /// and the driver is not touched.
    pub(crate) fn gpus_for(request: &str) -> Vec<GpuId> {
        let setting = setting().filter(|_| is_auto(request));
        let request = setting.as_deref().unwrap_or(request);
        if request.trim().to_ascii_lowercase().starts_with("cpu") {
            return Vec::new();
        }
        // A broken driver is reported when the device is opened.
        gpus()
            .unwrap_or_default()
            .iter()
            .map(|gpu| gpu.id)
            .collect()
    }

    /// The UUID of a GPU.
    pub(crate) fn gpu_id(&self) -> Option<GpuId> {
        let ordinal = self.context()?.ordinal;
        Some(gpus().ok()?[ordinal].id)
    }

    fn named(request: &str, local_rank: usize) -> Result<Self> {
        let Some((platform, index)) = request.trim().split_once(':') else {
            let platform: Platform = request.parse()?;
            return platform.device(local_rank % platform.device_count()?.max(1));
        };
        let index = index.parse().map_err(|_| {
            let there = inventory();
            err!(
                InvalidArgument,
                "{request:?} needs a number after the colon. {there}"
            )
        })?;
        platform.parse::<Platform>()?.device(index)
    }
}

/// Opens `cpu`, `cuda`, `cuda:N` or `auto`, in any letter case.
impl FromStr for Device {
    type Err = Error;

    fn from_str(request: &str) -> Result<Self> {
        Self::for_local_rank(request, 0)
    }
}

fn is_auto(request: &str) -> bool {
    request.trim().eq_ignore_ascii_case("auto")
}

/// The device that the environment asks for, if it does.
fn setting() -> Option<String> {
    let setting = std::env::var_os(VARIABLE)?.to_string_lossy().into_owned();
    (!setting.is_empty() && !is_auto(&setting)).then_some(setting)
}

fn entries(gpus: &[Gpu]) -> Vec<DeviceEntry> {
    let entry = |platform, ordinal, name| DeviceEntry {
        platform,
        ordinal,
        name,
    };
    let gpus = gpus.iter().enumerate();
    std::iter::once(entry(Platform::Cpu, 0, host::processor_name()))
        .chain(gpus.map(|(ordinal, gpu)| entry(Platform::Cuda, ordinal, gpu.name.clone())))
        .collect()
}

/// What there is to choose from, for an error message.
fn inventory() -> String {
    let entries = entries(gpus().unwrap_or_default());
    let rows = entries.iter().enumerate();
    let rows: Vec<_> = rows.map(|(i, entry)| format!("{i} = {entry}")).collect();
    let obstacle = obstacle().map(|why| format!("; {why}")).unwrap_or_default();
    format!("The devices are {}{obstacle}", rows.join(", "))
}

fn unavailable(asked: fmt::Arguments<'_>) -> Error {
    err!(DeviceUnavailable, "there is no {asked}. {}", inventory())
}
