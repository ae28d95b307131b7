//! Plain device memory for H1's bare calls. Tensors come from a pool, whose memory MPI cannot share
//! between processes, so this asks the driver itself.

use std::ptr;

use ferrogrid::Device;
use libloading::Library;

use crate::harness::Outcome;

type Allocate = unsafe extern "C" fn(address: *mut *mut f64, bytes: usize) -> u32;
type Free = unsafe extern "C" fn(address: *mut f64) -> u32;

/// Calls `work` with two buffers of `len` values, and with the GPU's context current.
pub fn with_buffers(
    device: &Device,
    len: usize,
    work: impl FnOnce(*const f64, *mut f64) -> Outcome<f64>,
) -> Outcome<f64> {
    // A thread that has no context keeps the one that Ferrogrid binds for a call.
    device.synchronize()?;
    // SAFETY: Ferrogrid has opened this library already, and never closes it.
    let driver = unsafe { Library::new("libcuda.so.1") }?;
    // SAFETY: these are the functions' signatures in C.
    let (allocate, free) = unsafe {
        (
            *driver.get::<Allocate>(b"cuMemAlloc_v2")?,
            *driver.get::<Free>(b"cuMemFree_v2")?,
        )
    };
    let mut buffers = [ptr::null_mut(); 2];
    for buffer in &mut buffers {
        // SAFETY: the output is a local.
        let code = unsafe { allocate(buffer, len * size_of::<f64>()) };
        if code != 0 {
            return Err(format!("H1: cuMemAlloc returned {code}").into());
        }
    }
    let seconds = work(buffers[0], buffers[1]);
    for buffer in buffers {
        // SAFETY: the buffer is from `allocate`, and `work` has finished with it.
        unsafe { free(buffer) };
    }
    seconds
}
