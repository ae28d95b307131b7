//! The handle on a device.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock};

use super::driver::context::{Context, ContextGuard};
use super::driver::pool::Pool;
use super::driver::queue::{Priority, Queue};
use crate::error::Result;

/// The CPU or one GPU: where tensors live and where their expressions run.
///
/// A `Device` is a cheap handle. All handles on one device are equal and share its default
/// stream, memory pool and compiled kernels, which last as long as the process.
///
/// ```
/// use ferrogrid::Device;
///
/// let device = Device::auto()?; // a GPU if there is one, else the CPU
/// println!("{}", device.info()?);
/// assert_eq!(device.to_string().parse::<Device>()?, device);
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(pub(super) &'static DeviceState);

/// What all handles on a device share. The CPU has only the meters.
#[derive(Default)]
pub(super) struct DeviceState {
    context: Option<&'static Context>,
    pub pool: Option<Pool>,
    pub default_queue: Option<Arc<Queue>>,
    /// One for each `MemoryKind`.
    pub meters: [Meter; 3],
}

/// The bytes that are allocated now, and the most that were.
#[derive(Default)]
pub(super) struct Meter {
    pub in_use: AtomicUsize,
    pub peak: AtomicUsize,
}

impl Device {
    /// The CPU. This never touches the CUDA driver.
    pub fn cpu() -> Self {
        static CPU: LazyLock<DeviceState> = LazyLock::new(DeviceState::default);
        Self(&CPU)
    }

    /// Makes the state of a GPU, which lasts as long as the process; called once for each.
    pub(super) fn start(context: Context) -> Result<Self> {
        let context = &*Box::leak(Box::new(context));
        Ok(Self(Box::leak(Box::new(DeviceState {
            context: Some(context),
            pool: context.run(|| Pool::create(context.gpu))?,
            default_queue: Some(Arc::new(Queue::create(context, Priority::Normal)?)),
            meters: Default::default(),
        }))))
    }

    /// Whether this is the CPU.
    #[inline]
    pub fn is_cpu(&self) -> bool {
        self.0.context.is_none()
    }

    /// This device's place in [`Device::list`]: 0 for the CPU, then the GPUs.
    #[inline]
    pub fn index(&self) -> usize {
        self.context().map_or(0, |context| context.ordinal + 1)
    }

    /// Waits for all work on all streams of this device, and reports a fault in any of it.
    pub fn synchronize(&self) -> Result<()> {
        self.context().map_or(Ok(()), Context::synchronize)
    }

    /// The number of multiprocessors of a GPU, or of worker threads on the CPU.
    #[inline]
    pub(crate) fn multiprocessors(&self) -> u32 {
        match self.context() {
            Some(context) => context.multiprocessors,
            None => rayon::current_num_threads() as u32,
        }
    }

    /// Keeps a GPU's context current on this thread, for a library that is given its pointers.
    pub(crate) fn bind(&self) -> Result<Option<ContextGuard>> {
        self.context().map(Context::bind).transpose()
    }

    #[inline]
    pub(super) fn context(&self) -> Option<&'static Context> {
        self.0.context
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index().hash(state);
    }
}

/// Writes `cpu` or `cuda:N`, which `parse` reads back.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.context() {
            None => f.pad("cpu"),
            Some(context) => f.pad(&format!("cuda:{}", context.ordinal)),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
