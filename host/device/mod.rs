//! Devices, streams, memory and compiled kernels.
//!
//! Every type here exists in every build. Only `driver` has two forms, and without the `cuda`
//! feature it answers each call with a failure, so no GPU ever opens.

mod cgroup;
mod discovery;
mod driver;
mod handle;
mod host;
mod memory;
mod modules;
mod peers;
mod streams;
mod workers;

pub use discovery::choice::{DeviceEntry, Platform};
pub use discovery::info::{DeviceInfo, GpuInfo};
pub use driver::queue::Priority;
pub use handle::Device;
pub use memory::kind::{MemoryKind, MemoryUsage};
pub use modules::{kernel::Kernel, module::Module};
pub use streams::{event::Event, managed::Advice, stream::Stream, workspace::Workspace};

pub(crate) use discovery::gpus::GpuId;
#[cfg(feature = "mpi")]
pub(crate) use discovery::gpus::after_each_gpu_opens;
pub(crate) use driver::{CudaVersion, driver_version};
pub(crate) use host::{has_subscriber, warn};
pub(crate) use memory::{buffer::Buffer, ordering::Access};
pub(crate) use modules::graph::{Graph, GraphBuilder, GraphNode};
pub(crate) use modules::kernel::Launches;
pub(crate) use modules::tensor_map::{TensorMap, tensor_map};
