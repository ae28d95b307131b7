//! CUDA graphs: launches that the host queues with one call.
//!
//! They are built node by node. Capturing a stream would break whenever another thread waited for
//! the device.

use std::ffi::c_void;
use std::ptr;

use crate::device::driver::{context::Context, *};
use crate::device::{Device, Kernel, Stream};
use crate::error::Result;

/// A chain of launches that is being put together.
pub(crate) struct GraphBuilder {
    context: &'static Context,
    raw: Handle,
    last: Option<Handle>,
    kernels: Vec<Kernel>,
}

/// A chain of launches that is ready to run. It keeps its kernels loaded.
pub(crate) struct Graph {
    context: &'static Context,
    raw: Handle,
    _kernels: Vec<Kernel>,
}

impl GraphBuilder {
    /// `device` is a GPU.
    pub fn new(device: &Device) -> Result<Self> {
        let (context, mut raw) = (
            device.context().expect("only a GPU has graphs"),
            Handle::NULL,
        );
        // SAFETY: the output is a local.
        context.run(|| unsafe { cuGraphCreate(&mut raw, 0) })?;
        Ok(Self {
            context,
            raw,
            last: None,
            kernels: Vec::new(),
        })
    }

    /// Adds a launch, which follows all the earlier ones.
    ///
    /// # Safety
    ///
    /// The kernel is of the graph's device, and `parameters` point to the values that it declares.
    pub unsafe fn add(
        &mut self,
        kernel: &Kernel,
        [grid, block]: [[u32; 3]; 2],
        shared_bytes: u32,
        parameters: &[*const c_void],
    ) -> Result<()> {
        let (mut node, after) = (Handle::NULL, self.last.as_slice());
        self.context.run(|| {
            let launch = KernelNode {
                function: kernel.handle(shared_bytes)?,
                grid,
                block,
                shared_bytes,
                parameters: parameters.as_ptr(),
                extra: ptr::null_mut(),
            };
            let first = after.first().map_or(ptr::null(), ptr::from_ref);
            // SAFETY: the caller vouches for the parameters, which the driver copies at once.
            unsafe { cuGraphAddKernelNode(&mut node, self.raw, first, after.len(), &launch) }
        })?;
        self.last = Some(node);
        self.kernels.push(kernel.clone());
        Ok(())
    }

    pub fn finish(mut self) -> Result<Graph> {
        let (context, mut raw) = (self.context, Handle::NULL);
        // SAFETY: the output is a local, and the others are optional.
        context.run(|| unsafe {
            cuGraphInstantiate_v2(&mut raw, self.raw, ptr::null_mut(), ptr::null_mut(), 0)
        })?;
        Ok(Graph {
            context,
            raw,
            _kernels: std::mem::take(&mut self.kernels),
        })
    }
}

impl Graph {
    /// Queues all the launches.
    ///
    /// # Safety
    ///
    /// `stream` is of the graph's device. All memory that the launches touch is alive until they
    /// have finished, and no other stream's work conflicts with them.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.context
            .run(|| unsafe { cuGraphLaunch(self.raw, Handle(stream.as_raw())) })
    }
}

impl Drop for GraphBuilder {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle.
        self.context.release(|| unsafe { cuGraphDestroy(self.raw) });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the handle, and the driver lets queued work finish.
        self.context
            .release(|| unsafe { cuGraphExecDestroy(self.raw) });
    }
}
