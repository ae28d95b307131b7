//! Finding devices and choosing among them.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::{LazyLock, Once, OnceLock};

use super::context::Context;
use super::driver::*;
use super::{Device, host, warn};
use crate::error::{Error, Result, err};

const VARIABLE: &str = "FERROGRID_DEVICE";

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
        &[Self::Cpu, Self::Cuda][..1 + usize::from(LINKED)]
    }

    /// How many devices of this platform the process sees. Fails if the driver is broken.
    pub fn device_count(self) -> Result<usize> {
        match self {
            Self::Cpu => Ok(1),
            Self::Cuda => Ok(gpus()?.len()),
        }
    }

    /// Opens a device by its index within this platform.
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
        match name.to_ascii_lowercase().as_str() {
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
    /// or else the CPU. A GPU that is named and missing, or present and broken, is an error.
    pub fn auto() -> Result<Self> {
        Self::for_local_rank("auto", 0)
    }

    /// The GPU of this index among those that the process sees.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Platform::Cuda.device(ordinal)
    }

    /// The device at this place in [`Device::list`].
    pub fn by_index(index: usize) -> Result<Self> {
        match index.checked_sub(1) {
            None => Ok(Self::cpu()),
            Some(ordinal) if ordinal < gpus()?.len() => Self::cuda(ordinal),
            Some(_) => Err(unavailable(format_args!("device {index}"))),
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
    pub fn list() -> Result<Vec<DeviceEntry>> {
        Ok(entries(gpus()?))
    }

    /// The device that `request` means for the rank of this index within its node. `auto` and a
    /// bare `cuda` deal the visible GPUs out in turn.
    pub(crate) fn for_local_rank(request: &str, local_rank: usize) -> Result<Self> {
        let is_auto = |text: &str| text.trim().eq_ignore_ascii_case("auto");
        if !is_auto(request) {
            return Self::named(request, local_rank);
        }
        let setting = std::env::var_os(VARIABLE).unwrap_or_default();
        let setting = setting.to_string_lossy();
        if !setting.is_empty() && !is_auto(&setting) {
            return Self::named(&setting, local_rank)
                .map_err(|error| Error::new(error.kind(), format!("{VARIABLE}: {error}")));
        }
        if gpus()?.is_empty() {
            warn_of_unused_gpu();
            return Ok(Self::cpu());
        }
        Self::named("cuda", local_rank)
    }

    fn named(request: &str, local_rank: usize) -> Result<Self> {
        let Some((platform, index)) = request.trim().split_once(':') else {
            let platform: Platform = request.trim().parse()?;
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

/// A GPU that the driver has listed, and the outcome of the one attempt to open it.
struct Gpu {
    raw: i32,
    name: String,
    opened: OnceLock<Result<Device>>,
}

impl Gpu {
    fn find(ordinal: i32) -> Status<Self> {
        let mut raw = 0;
        // SAFETY: the output is a local.
        unsafe { cuDeviceGet(&mut raw, ordinal)? };
        Ok(Self {
            raw,
            name: gpu_name(raw)?,
            opened: OnceLock::new(),
        })
    }

    fn open(&self, ordinal: usize) -> Result<Device> {
        let opened = self.opened.get_or_init(|| {
            let context = Context::open(ordinal, self.raw).map_err(|failure| {
                err!(
                    DeviceUnavailable,
                    "cuda:{ordinal} ({}) did not start: {failure}. Check it with nvidia-smi",
                    self.name
                )
            })?;
            Device::start(Some(context))
        });
        opened.clone()
    }
}

pub(super) fn gpu_name(gpu: i32) -> Status<String> {
    let mut name = [0; 256];
    // SAFETY: the length is that of the buffer.
    unsafe { cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, gpu)? };
    Ok(text(&name))
}

/// The outcome of the one attempt to start the driver.
static DRIVER: LazyLock<Status<Vec<Gpu>>> = LazyLock::new(|| {
    let mut count = 0;
    // SAFETY: the flags must be 0, and the output is a local.
    unsafe {
        cuInit(0)?;
        cuDeviceGetCount(&mut count)?;
    }
    (0..count).map(Gpu::find).collect()
});

fn gpus() -> Result<&'static [Gpu]> {
    match &*DRIVER {
        Ok(gpus) => Ok(gpus),
        Err(Failure {
            code: CUDA_ERROR_NO_DEVICE | CUDA_ERROR_STUB_LIBRARY,
            ..
        }) => Ok(&[]),
        Err(failure) => Err(err!(
            DeviceUnavailable,
            "the CUDA driver did not start: {failure}. Check it with nvidia-smi, or set \
             {VARIABLE}=cpu to run without it"
        )),
    }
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

/// Why no GPU is listed, if the driver did not start.
fn obstacle() -> Option<String> {
    let failure = DRIVER.as_ref().err()?;
    Some(if !LINKED {
        "this build has no GPU support: build with `--features cuda`".into()
    } else if failure.code == CUDA_ERROR_STUB_LIBRARY {
        format!("libcuda.so.1 is the toolkit's stub and not a driver: {failure}")
    } else {
        format!("the driver found no GPU: {failure}")
    })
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

fn warn_of_unused_gpu() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if let Some(why) = obstacle().filter(|_| Path::new("/dev/nvidiactl").exists()) {
            warn(format_args!(
                "running on the CPU of a machine with an NVIDIA GPU, because {why}. Set \
                 {VARIABLE}=cpu if that is intended"
            ));
        }
    });
}
