//! One entry of a module, and its launch.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr};

use crate::device::driver::{context::attribute, *};
use crate::device::{Device, Module, Stream};
use crate::error::{Error, Result, err};

/// The shared memory that a block may have without asking for more.
const PLAIN_SHARED_BYTES: u32 = 48 << 10;

thread_local! {
    static LAUNCHES: Cell<Launches> = Cell::default();
}

/// What a thread has launched, for diagnostics.
#[derive(Clone, Copy, Default)]
pub(crate) struct Launches {
    pub count: u64,
    /// The shape of the largest launch among them.
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Launches {
    /// This thread's launches since it last called `take`.
    pub fn take() -> Self {
        LAUNCHES.take()
    }

    /// As `take`, without starting the count afresh.
    pub fn peek() -> Self {
        LAUNCHES.get()
    }

    #[inline]
    fn note(grid: [u32; 3], block: [u32; 3]) {
        let blocks = |grid: [u32; 3]| grid.into_iter().map(u128::from).product::<u128>();
        let mut launches = LAUNCHES.get();
        if blocks(grid) > blocks(launches.grid) {
            (launches.grid, launches.block) = (grid, block);
        }
        launches.count += 1;
        LAUNCHES.set(launches);
    }
}

/// An entry of a [`Module`], which it keeps loaded.
#[derive(Clone)]
pub struct Kernel(Arc<LoadedKernel>);

struct LoadedKernel {
    module: Module,
    raw: Handle,
    name: String,
    max_threads: u32,
    static_shared: u32,
    max_dynamic_shared: u32,
    /// Set once the driver has been told to allow `max_dynamic_shared`.
    opted_in: OnceLock<Status>,
}

impl Module {
    /// The entry of this name.
    ///
    /// # Errors
    /// If the module has none.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let missing = || {
            err!(
                InvalidArgument,
                "the module has no kernel {name:?}; use the name that follows `.entry` in its PTX"
            )
        };
        let c_name = CString::new(name).map_err(|_| missing())?;
        let context = self.0.context;
        let entry = context.run(|| {
            let mut raw = Handle::NULL;
            // SAFETY: the output is a local, the module is loaded and the name is terminated.
            match unsafe { cuModuleGetFunction(&mut raw, self.0.raw, c_name.as_ptr()) } {
                Err(failure) if failure.code == CUDA_ERROR_NOT_FOUND => return Ok(None),
                status => status?,
            }
            let get = |which| {
                let mut value = 0;
                // SAFETY: the output is a local, and the function is loaded.
                unsafe { cuFuncGetAttribute(&mut value, which, raw) }.map(|()| value as u32)
            };
            let static_shared = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let shared = attribute(
                context.gpu,
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?;
            Ok(Some(LoadedKernel {
                module: self.clone(),
                raw,
                name: name.to_owned(),
                max_threads: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                static_shared,
                max_dynamic_shared: shared.saturating_sub(static_shared),
                opted_in: OnceLock::new(),
            }))
        })?;
        entry.map(Arc::new).map(Kernel).ok_or_else(missing)
    }
}

impl Kernel {
    /// The name of the entry.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The GPU that it is loaded on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.module.0.device
    }

    /// The most threads that a block of this kernel can have.
    #[inline]
    pub fn max_threads(&self) -> u32 {
        self.0.max_threads
    }

    /// The most dynamic shared memory that a block can have.
    pub(crate) fn max_shared_bytes(&self) -> u32 {
        self.0.max_dynamic_shared
    }

    /// How many such blocks one multiprocessor runs at once; 0 if the block is too large.
    pub(crate) fn blocks_per_multiprocessor(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        if threads > self.max_threads() || shared_bytes > self.max_shared_bytes() {
            return Ok(0);
        }
        let (mut blocks, raw) = (0, self.0.raw);
        self.0.module.0.context.run(|| {
            self.allow_shared(shared_bytes)?;
            let (threads, shared) = (threads as i32, shared_bytes as usize);
            // SAFETY: the output is a local, and the function is loaded.
            unsafe {
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, raw, threads, shared)
            }
        })?;
        Ok(blocks as u32)
    }

    /// Queues the kernel. Each of `params` points to the value of one parameter.
    ///
    /// # Safety
    /// `stream` is of this kernel's device, the parameters are those that the kernel declares, and
    /// it touches only memory that has been acquired for `stream` in the way that it is used.
    #[inline]
    pub(crate) unsafe fn launch_raw(
        &self,
        stream: &Stream,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: u32,
        params: &[*const c_void],
    ) -> Result<()> {
        debug_assert_eq!(stream.device(), self.device());
        let _guard = self.0.module.0.context.bind()?;
        Launches::note(grid, block);
        let ([gx, gy, gz], [bx, by, bz]) = (grid, block);
        let (raw, stream, params) = (self.0.raw, Handle(stream.as_raw()), params.as_ptr());
        let (shared, extra) = (shared_bytes, ptr::null_mut());
        self.allow_shared(shared)
            // SAFETY: the caller vouches for the parameters, which the driver copies at once.
            .and_then(|()| unsafe {
                cuLaunchKernel(raw, gx, gy, gz, bx, by, bz, shared, stream, params, extra)
            })
            .map_err(|failure| self.refusal(failure, grid, block, shared_bytes))
    }

    /// The driver's handle, for launches with this much dynamic shared memory.
    pub(super) fn handle(&self, shared_bytes: u32) -> Status<Handle> {
        self.allow_shared(shared_bytes).map(|()| self.0.raw)
    }

    /// The driver refuses a launch with more than `PLAIN_SHARED_BYTES` until the kernel opts in.
    #[inline]
    fn allow_shared(&self, dynamic: u32) -> Status {
        let entry = &*self.0;
        if dynamic.saturating_add(entry.static_shared) <= PLAIN_SHARED_BYTES {
            return Ok(());
        }
        let which = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is loaded.
        let opt_in =
            || unsafe { cuFuncSetAttribute(entry.raw, which, entry.max_dynamic_shared as i32) };
        *entry.opted_in.get_or_init(opt_in)
    }

    #[cold]
    fn refusal(&self, failure: Failure, grid: [u32; 3], block: [u32; 3], shared: u32) -> Error {
        let error = self.0.module.0.context.error(failure);
        if failure.is_fault() {
            return error;
        }
        let message = format!(
            "cannot launch {} with grid {grid:?}, block {block:?} and {shared} bytes of shared \
             memory: {error}. A block of it can have {} threads and {} bytes; Device::info gives \
             the other limits",
            self.name(),
            self.max_threads(),
            self.max_shared_bytes()
        );
        Error::new(error.kind(), message)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.device())
    }
}
