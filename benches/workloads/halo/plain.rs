//! Plain device memory for H1's bare calls. Tensors come from a pool, whose memory MPI cannot share
//! between processes.

use cust::context::Context;
use cust::memory::DeviceBuffer;
use ferrogrid::Device;

use crate::harness::Outcome;

/// Calls `work` with two buffers of `len` values, and with the GPU's context current.
pub fn with_buffers(
    device: &Device,
    len: usize,
    work: impl FnOnce(*const f64, *mut f64) -> Outcome<f64>,
) -> Outcome<f64> {
    let _context = Context::new(cust::device::Device::get_device(device.index() as u32 - 1)?)?;
    let buffer = || DeviceBuffer::from_slice(&vec![1.0; len]);
    let (from, to) = (buffer()?, buffer()?);
    work(
        from.as_device_ptr().as_ptr(),
        to.as_device_ptr().as_mut_ptr(),
    )
}
