//! Devices, streams, memory and compiled kernels.
//!
//! Every type here exists in every build. Only `driver` has two forms, and without the `cuda`
//! feature it answers each call with a failure, so no GPU ever opens.

mod allocator;
mod arena;
mod buffer;
mod context;
mod discovery;
mod driver;
mod event;
mod gpus;
mod handle;
mod host;
mod info;
mod kernel;
mod managed;
mod memory;
mod module;
mod ordering;
mod pool;
mod queue;
mod stream;
mod tensor_map;
mod transfer;
mod workspace;

pub use discovery::{DeviceEntry, Platform};
pub use event::Event;
pub use handle::Device;
pub use info::{DeviceInfo, GpuInfo};
pub use kernel::Kernel;
pub use managed::Advice;
pub use memory::{MemoryKind, MemoryUsage};
pub use module::Module;
pub use stream::{Priority, Stream};
pub use workspace::Workspace;

pub(crate) use buffer::Buffer;
pub(crate) use host::{has_subscriber, warn};
pub(crate) use kernel::Launches;
pub(crate) use ordering::Access;
pub(crate) use tensor_map::{TensorMap, tensor_map};
