//! A device's properties, as a struct and as text.

use std::fmt;

use super::gpus::gpu_name;
use crate::device::driver::context::attribute;
use crate::device::driver::*;
use crate::device::memory::kind::ByteSize;
use crate::device::{Device, host};
use crate::error::Result;

/// What [`Device::info`] reports. Sizes are in bytes, and `Display` prints a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device described.
    pub device: Device,
    /// Its maker's name for it.
    pub name: String,
    /// Multiprocessors on a GPU; worker threads on the CPU.
    pub multiprocessors: u32,
    /// All of its memory.
    pub total_memory: usize,
    /// The memory that was free at the time of the call. What the pool keeps is not free.
    pub free_memory: usize,
    /// What only a GPU has.
    pub gpu: Option<GpuInfo>,
}

/// The part of a [`DeviceInfo`] that only a GPU has. Sizes are in bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The PCI address, as `domain:bus:device.function`.
    pub pci_id: String,
    /// The compute capability, major and minor.
    pub compute_capability: (u32, u32),
    /// The newest CUDA version that the driver supports, major and minor.
    pub driver_version: (u32, u32),
    /// The compiler that built Ferrogrid's kernels.
    pub kernel_compiler: &'static str,
    /// The peak clock of the multiprocessors, in MHz.
    pub clock_mhz: u32,
    /// The peak clock of the memory, in MHz.
    pub memory_clock_mhz: u32,
    /// The width of the memory bus, in bits.
    pub bus_width: u32,
    /// Bytes a second, from the memory clock and the bus width at two transfers a cycle.
    pub peak_bandwidth: f64,
    /// The size of the L2 cache.
    pub l2_cache: usize,
    /// The most shared memory that a block can have.
    pub shared_memory_per_block: usize,
    /// The shared memory of a multiprocessor.
    pub shared_memory_per_multiprocessor: usize,
    /// The size of constant memory.
    pub constant_memory: usize,
    /// Threads in a warp.
    pub warp_size: u32,
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// The largest block along each axis.
    pub max_block: [u32; 3],
    /// The largest grid along each axis.
    pub max_grid: [u32; 3],
    /// Whether error correction is on.
    pub ecc: bool,
    /// Whether it has managed memory.
    pub managed_memory: bool,
    /// Whether it heeds the priorities of streams.
    pub stream_priorities: bool,
}

impl Device {
    /// This device's properties, and how much of its memory is free now.
    pub fn info(&self) -> Result<DeviceInfo> {
        self.start_workers()?;
        let (name, total_memory, free_memory, gpu) = match self.context() {
            None => {
                let memory = host::memory()?;
                (host::processor_name(), memory.total, memory.free, None)
            }
            Some(context) => (
                context.run(|| gpu_name(context.gpu))?,
                context.total_memory,
                context.free_memory()?,
                Some(context.run(|| GpuInfo::query(context.gpu))?),
            ),
        };
        Ok(DeviceInfo {
            device: self.clone(),
            name,
            multiprocessors: self.multiprocessors(),
            total_memory,
            free_memory,
            gpu,
        })
    }
}

impl GpuInfo {
    fn query(gpu: i32) -> Status<Self> {
        let get = |which| attribute(gpu, which);
        let size = |which| get(which).map(|bytes| bytes as usize);
        let mut pci_id = [0; 32];
        // SAFETY: the length is that of the buffer.
        unsafe { cuDeviceGetPCIBusId(pci_id.as_mut_ptr(), pci_id.len() as i32, gpu)? };
        let memory_khz = get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bus_width = get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        Ok(Self {
            pci_id: text(&pci_id),
            compute_capability: (
                get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            driver_version: driver_version(),
            kernel_compiler: ferrogrid_kernels::COMPILER,
            clock_mhz: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
            memory_clock_mhz: memory_khz / 1000,
            bus_width,
            peak_bandwidth: 2.0 * f64::from(memory_khz) * 1e3 * f64::from(bus_width) / 8.0,
            l2_cache: size(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            shared_memory_per_block: size(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            shared_memory_per_multiprocessor: size(
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
            constant_memory: size(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?,
            warp_size: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            max_threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_block: [
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            max_grid: [
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            ecc: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
            managed_memory: get(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)? != 0,
            stream_priorities: get(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED)? != 0,
        })
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.device, self.name)?;
        macro_rules! row {
            ($label:literal, $($value:tt)+) => {
                write!(f, "\n  {:<20}{}", $label, format_args!($($value)+))?
            };
        }
        let (free, total) = (ByteSize(self.free_memory), ByteSize(self.total_memory));
        row!("memory", "{free} free of {total}");
        let Some(gpu) = &self.gpu else {
            row!("threads", "{}", self.multiprocessors);
            return Ok(());
        };
        let yes_no = |flag| if flag { "yes" } else { "no" };
        let dotted = |(major, minor)| format!("{major}.{minor}");
        let per_block = ByteSize(gpu.shared_memory_per_block);
        let per_unit = ByteSize(gpu.shared_memory_per_multiprocessor);
        let (threads, block) = (gpu.max_threads_per_block, gpu.max_block);
        let (bits, bus_mhz, units) = (gpu.bus_width, gpu.memory_clock_mhz, self.multiprocessors);
        row!("memory bus", "{bits} bits at {bus_mhz} MHz");
        row!("peak bandwidth", "{:.0} GB/s", gpu.peak_bandwidth / 1e9);
        row!("PCI id", "{}", gpu.pci_id);
        row!("compute capability", "{}", dotted(gpu.compute_capability));
        row!("multiprocessors", "{units} at {} MHz", gpu.clock_mhz);
        row!("L2 cache", "{}", ByteSize(gpu.l2_cache));
        row!(
            "shared memory",
            "{per_block} a block, {per_unit} a multiprocessor"
        );
        row!("constant memory", "{}", ByteSize(gpu.constant_memory));
        row!("warp size", "{}", gpu.warp_size);
        row!("largest block", "{threads} threads, within {block:?}");
        row!("largest grid", "{:?}", gpu.max_grid);
        row!("ECC", "{}", yes_no(gpu.ecc));
        row!("managed memory", "{}", yes_no(gpu.managed_memory));
        row!("stream priorities", "{}", yes_no(gpu.stream_priorities));
        row!("driver", "CUDA {}", dotted(gpu.driver_version));
        row!("kernel compiler", "{}", gpu.kernel_compiler);
        Ok(())
    }
}
