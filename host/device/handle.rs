//! The handle on a device.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, OnceLock};

use super::context::{Binding, Context};
use super::memory::Meter;
use super::{Platform, Priority, Stream};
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
pub struct Device(&'static State);

struct State {
    context: Option<Context>,
    default_stream: OnceLock<Stream>,
    meters: [Meter; 3],
}

impl Device {
    /// The CPU. This never touches the CUDA driver.
    pub fn cpu() -> Self {
        static CPU: LazyLock<Device> =
            LazyLock::new(|| Device::start(None).expect("nothing fails without a driver"));
        CPU.clone()
    }

    /// Makes the state of a device; called once for each.
    pub(super) fn start(context: Option<Context>) -> Result<Self> {
        let device = Self(Box::leak(Box::new(State {
            context,
            default_stream: OnceLock::new(),
            meters: Default::default(),
        })));
        let stream = Stream::with_priority(&device, Priority::Normal)?;
        device.0.default_stream.get_or_init(|| stream);
        Ok(device)
    }

    /// Whether this is the CPU.
    #[inline]
    pub fn is_cpu(&self) -> bool {
        self.0.context.is_none()
    }

    /// The kind of device that this is.
    pub fn platform(&self) -> Platform {
        match self.context() {
            None => Platform::Cpu,
            Some(_) => Platform::Cuda,
        }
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

    /// The stream that tensor work from this thread goes to: that of the innermost
    /// [`Stream::scope`] of this device, or else the device's default stream.
    #[inline]
    pub fn current_stream(&self) -> Stream {
        Stream::innermost(self).unwrap_or_else(|| self.default_stream().clone())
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
    pub(crate) fn bind(&self) -> Result<Option<Binding>> {
        self.context().map(Context::bind).transpose()
    }

    #[inline]
    pub(super) fn default_stream(&self) -> &'static Stream {
        let stream = self.0.default_stream.get();
        stream.expect("a device has its default stream from the start")
    }

    #[inline]
    pub(super) fn context(&self) -> Option<&'static Context> {
        self.0.context.as_ref()
    }

    pub(super) fn meters(&self) -> &'static [Meter; 3] {
        &self.0.meters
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
