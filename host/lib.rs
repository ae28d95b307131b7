//! Lazy array expressions, stencils and halo exchange on CPUs, NVIDIA GPUs and MPI clusters.

mod device;
mod error;

pub use device::{
    Advice, Device, DeviceEntry, DeviceInfo, Event, GpuInfo, Kernel, MemoryKind, MemoryUsage,
    Module, Platform, Priority, Stream, Workspace,
};
pub use error::{Error, ErrorKind, Result};
