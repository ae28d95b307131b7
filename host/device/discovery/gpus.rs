//! Starts the driver, and lists its GPUs or says why there are none.

use std::ffi::c_void;
use std::fmt;
use std::sync::{LazyLock, Once, OnceLock};

use crate::device::driver::context::Context;
use crate::device::driver::*;
use crate::device::{Device, warn};
use crate::error::{Error, Result, err};

pub(super) const VARIABLE: &str = "FERROGRID_DEVICE";

/// A GPU's UUID. Unlike its ordinal and its number in `CUDA_VISIBLE_DEVICES`, which Slurm counts from
/// 0 for each rank, it means the same GPU in every process.
pub(crate) type GpuId = [u8; 16];

static AFTER_OPENING: OnceLock<fn()> = OnceLock::new();

/// Has `hook` called whenever a GPU has been opened, by when the driver has registered its exit
/// handlers. The process has one such hook.
#[cfg(feature = "mpi")]
pub(crate) fn after_each_gpu_opens(hook: fn()) {
    AFTER_OPENING.get_or_init(|| hook);
}

/// A GPU that the driver has listed, and the outcome of the one attempt to open it.
pub(super) struct Gpu {
    raw: i32,
    pub name: String,
    pub id: GpuId,
    opened: OnceLock<Result<Device>>,
}

impl Gpu {
    fn find_all() -> Status<Vec<Self>> {
        let mut count = 0;
        // SAFETY: the flags must be 0, and the output is a local.
        unsafe {
            cuInit(0)?;
            cuDeviceGetCount(&mut count)?;
        }
        (0..count).map(Self::find).collect()
    }

    fn find(ordinal: i32) -> Status<Self> {
        let mut raw = 0;
        // SAFETY: the output is a local.
        unsafe { cuDeviceGet(&mut raw, ordinal)? };
        Ok(Self {
            raw,
            name: gpu_name(raw)?,
            id: gpu_id(raw)?,
            opened: OnceLock::new(),
        })
    }

    pub fn open(&self, ordinal: usize) -> Result<Device> {
        let not_started = |cause: &dyn fmt::Display| {
            err!(
                DeviceUnavailable,
                "cuda:{ordinal} ({}) did not start: {cause}. Check it with nvidia-smi",
                self.name
            )
        };
        let opened = self.opened.get_or_init(|| {
            let context = Context::open(ordinal, self.raw).map_err(|why| not_started(&why))?;
            let device = Device::start(context).map_err(|why| not_started(&why));
            AFTER_OPENING.get().inspect(|hook| hook());
            device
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

/// The call of CUDA 11.4 tells the MIG instances of a card apart. Older drivers give the card's UUID.
fn gpu_id(gpu: i32) -> Status<GpuId> {
    type GetUuid = unsafe extern "C" fn(*mut GpuId, i32) -> u32;
    let (mut id, mut address) = (GpuId::default(), std::ptr::null_mut());
    // SAFETY: the outputs are locals, and the address stays null or is that of a `GetUuid`.
    unsafe {
        let _ = cuGetProcAddress(c"cuDeviceGetUuid".as_ptr(), &mut address, 11_040, 0);
        match std::mem::transmute::<*mut c_void, Option<GetUuid>>(address) {
            Some(get) if get(&mut id, gpu) == 0 => {}
            _ => cuDeviceGetUuid(&mut id, gpu)?,
        }
    }
    Ok(id)
}

/// Why no GPU is listed. `Display` gives the cause and the cure.
pub(super) enum Obstacle {
    FeatureOff,
    /// The driver's library is missing, too old or only a stub.
    NoDriver(String),
    /// There is a driver, and it shows this process no GPU.
    NoGpu(Failure),
    Broken(Failure),
}

impl From<Failure> for Obstacle {
    fn from(failure: Failure) -> Self {
        match failure.code {
            _ if !SUPPORTED => Self::FeatureOff,
            CUDA_ERROR_NO_DEVICE => Self::NoGpu(failure),
            CUDA_ERROR_STUB_LIBRARY => Self::NoDriver(format!(
                "the libcuda.so.1 on the library path is the toolkit's stub and not a driver \
                 ({failure})"
            )),
            _ => Self::Broken(failure),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FeatureOff => {
                f.write_str("this build has no GPU support: build with `--features cuda`")
            }
            Self::NoDriver(cause) => write!(
                f,
                "{cause}: run on a GPU node, install or update the driver, or give the container \
                 its GPUs, as with `--gpus all`"
            ),
            Self::NoGpu(failure) => write!(
                f,
                "the driver found no GPU ({failure}): check nvidia-smi and CUDA_VISIBLE_DEVICES"
            ),
            Self::Broken(failure) => write!(
                f,
                "the driver did not start ({failure}): check it with nvidia-smi"
            ),
        }
    }
}

/// The outcome of the one attempt to start the driver.
static DRIVER: LazyLock<Result<Vec<Gpu>, Obstacle>> = LazyLock::new(|| {
    load().map_err(Obstacle::NoDriver)?;
    Ok(Gpu::find_all()?)
});

/// The GPUs that the process sees. It fails if there is a driver, and that is broken.
pub(super) fn gpus() -> Result<&'static [Gpu]> {
    match &*DRIVER {
        Ok(gpus) => Ok(gpus),
        Err(obstacle @ Obstacle::Broken(_)) => Err(unusable(obstacle)),
        Err(_) => Ok(&[]),
    }
}

pub(super) fn obstacle() -> Option<&'static Obstacle> {
    DRIVER.as_ref().err()
}

/// The automatic choice when no GPU is listed: the CPU. If the machine has a GPU all the same, that
/// comes with a warning, or is an error where the driver is to blame.
pub(super) fn settle_for_cpu(obstacle: Option<&Obstacle>, machine_has_gpu: bool) -> Result<Device> {
    static WARNING: Once = Once::new();
    match obstacle.filter(|_| machine_has_gpu) {
        None => {}
        Some(why @ (Obstacle::NoDriver(_) | Obstacle::Broken(_))) => return Err(unusable(why)),
        Some(why) => WARNING.call_once(|| {
            warn(format_args!(
                "running on the CPU of a machine with an NVIDIA GPU, because {why}. Set \
                 {VARIABLE}=cpu if that is intended"
            ));
        }),
    }
    Ok(Device::cpu())
}

fn unusable(why: &Obstacle) -> Error {
    err!(
        DeviceUnavailable,
        "this machine's GPUs cannot be used, because {why}. Set {VARIABLE}=cpu to run without them"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_driver_is_an_error_only_beside_a_gpu() {
        let missing = Obstacle::NoDriver("no library".into());
        assert!(settle_for_cpu(Some(&missing), false).unwrap().is_cpu());
        let message = settle_for_cpu(Some(&missing), true)
            .unwrap_err()
            .to_string();
        for words in ["no library", "install", "FERROGRID_DEVICE=cpu"] {
            assert!(message.contains(words), "{message}");
        }
    }
}
