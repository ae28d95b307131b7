//! One GPU's primary context: binding it, and turning the driver's failures into errors.

use std::marker::PhantomData;
use std::sync::OnceLock;

use parking_lot::RwLock;

use super::*;
use crate::error::{Error, Result, err};

/// A GPU's primary context, which other libraries in the process share. It is never released.
pub(in crate::device) struct Context {
    /// The index among the GPUs.
    pub ordinal: usize,
    /// The driver's name for the GPU.
    pub gpu: i32,
    pub raw: Handle,
    pub total_memory: usize,
    pub multiprocessors: u32,
    /// Whether the host may touch managed memory while any kernel runs.
    pub concurrent_managed: bool,
    /// Whether Linux manages the GPU's memory too, as on Jetson, DGX Spark and Grace Hopper.
    pub shares_host_memory: bool,
    /// Written while a stream is captured, which a wait for the whole context would break.
    pub captures: RwLock<()>,
    fault: OnceLock<Error>,
}

/// Keeps a context current on this thread, and puts back the one that it displaced.
pub(crate) struct ContextGuard {
    displaced: Handle,
    _this_thread: PhantomData<*const ()>,
}

impl ContextGuard {
    /// A thread that had no context keeps this one after the guard ends, as with the CUDA runtime.
    #[inline]
    fn new(context: Handle) -> Status<Self> {
        let mut displaced = Handle::NULL;
        // SAFETY: the output is a local, and `context` is retained for good.
        unsafe {
            cuCtxGetCurrent(&mut displaced)?;
            if displaced == context {
                displaced = Handle::NULL;
            } else {
                cuCtxSetCurrent(context)?;
            }
        }
        Ok(Self {
            displaced,
            _this_thread: PhantomData,
        })
    }
}

impl Drop for ContextGuard {
    #[inline]
    fn drop(&mut self) {
        if self.displaced != Handle::NULL {
            // SAFETY: this context was current on this thread when the guard was made.
            let _ = unsafe { cuCtxSetCurrent(self.displaced) };
        }
    }
}

/// One of a GPU's `CU_DEVICE_ATTRIBUTE` values.
pub(in crate::device) fn attribute(gpu: i32, which: u32) -> Status<u32> {
    let mut value = 0;
    // SAFETY: the output is a local.
    unsafe { cuDeviceGetAttribute(&mut value, which, gpu)? };
    Ok(value as u32)
}

impl Context {
    pub fn open(ordinal: usize, gpu: i32) -> Status<Self> {
        let (mut raw, mut total_memory) = (Handle::NULL, 0);
        // SAFETY: the outputs are locals.
        unsafe {
            cuDevicePrimaryCtxRetain(&mut raw, gpu)?;
            cuDeviceTotalMem_v2(&mut total_memory, gpu)?;
        }
        let has = |which| attribute(gpu, which).map(|value| value != 0);
        Ok(Self {
            ordinal,
            gpu,
            raw,
            total_memory,
            multiprocessors: attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            concurrent_managed: has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?,
            shares_host_memory: has(CU_DEVICE_ATTRIBUTE_INTEGRATED)?
                || has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)?,
            captures: RwLock::new(()),
            fault: OnceLock::new(),
        })
    }

    /// Makes this context current, unless a kernel has faulted in it.
    #[inline]
    pub fn bind(&self) -> Result<ContextGuard> {
        match self.fault.get() {
            Some(fault) => Err(fault.clone()),
            None => ContextGuard::new(self.raw).map_err(|failure| self.error(failure)),
        }
    }

    /// Makes driver calls with this context current.
    #[inline]
    pub fn run<T>(&self, calls: impl FnOnce() -> Status<T>) -> Result<T> {
        let _guard = self.bind()?;
        calls().map_err(|failure| self.error(failure))
    }

    /// Makes the calls that give a resource back. They fail only after a fault, which the next
    /// call reports, or once the process is exiting.
    pub fn release(&self, calls: impl FnOnce() -> Status) {
        let _ = self.run(calls);
    }

    pub fn synchronize(&self) -> Result<()> {
        let _no_capture = self.captures.read();
        // SAFETY: the call has no arguments.
        self.run(|| unsafe { cuCtxSynchronize() })
    }

    /// The bytes that no process holds.
    pub fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the outputs are locals.
        self.run(|| unsafe { cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(free)
    }

    /// The error for a failed call. A fault is kept for every later call.
    #[cold]
    pub fn error(&self, failure: Failure) -> Error {
        let ordinal = self.ordinal;
        if failure.is_fault() {
            let fault = self.fault.get_or_init(|| match failure.code {
                CUDA_ERROR_MPS_CLIENT_TERMINATED => err!(
                    Fault,
                    "the MPS server has ended this process's work on cuda:{ordinal}: {failure}. \
                     This process cannot use the device again; the server's log says why"
                ),
                _ => err!(
                    Fault,
                    "a kernel faulted on cuda:{ordinal}: {failure}. This process cannot use the \
                     device again; run it under compute-sanitizer to find the kernel"
                ),
            });
            fault.clone()
        } else if failure.code == CUDA_ERROR_OUT_OF_MEMORY {
            err!(OutOfMemory, "cuda:{ordinal} is out of memory: {failure}")
        } else {
            err!(Driver, "on cuda:{ordinal}, {failure}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn the_end_of_an_mps_client_is_kept_for_every_later_call() {
        let context = Context {
            ordinal: 0,
            gpu: 0,
            raw: Handle::NULL,
            total_memory: 0,
            multiprocessors: 0,
            concurrent_managed: false,
            shares_host_memory: false,
            captures: RwLock::new(()),
            fault: OnceLock::new(),
        };
        let kind = |code| {
            context
                .error(Failure {
                    call: "cuLaunchKernel",
                    code,
                })
                .kind()
        };
        assert_eq!([807, 810].map(kind), [ErrorKind::Driver, ErrorKind::Fault]);
        let later = context.synchronize().unwrap_err();
        assert!(later.to_string().contains("MPS server"), "{later}");
    }
}
