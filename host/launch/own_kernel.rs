//! Launching a user's own kernel on views.

use std::any::Any;
use std::panic::Location;

use smallvec::SmallVec;

use super::command::{Command, LaunchShape};
use super::diagnostics::{Evaluation, observe};
use crate::Result;
use crate::device::{Buffer, Kernel};
use crate::error::err;
use crate::tensor::{Element, View, ViewMut};

/// One launch of a [`Kernel`], with the views that it borrows. [`Kernel::launch`] makes one.
///
/// The launch goes to the device's current stream. It is ordered against all other work on those
/// views, and their memory outlives it.
///
/// ```no_run
/// use ferrogrid::prelude::*;
///
/// // __global__ void axpy(const float *x, float *y, float a, unsigned n)
/// let device = Device::cuda(0)?;
/// let axpy = ferrogrid::Module::load_file(&device, "axpy.ptx")?.kernel("axpy")?;
/// let n = 1000_u32;
/// let x = Tensor::<f32, 1>::zeros(&device, [n as usize])?;
/// let mut y = x.zeros_like()?;
///
/// let mut launch = axpy.launch([n.div_ceil(256), 1, 1], [256, 1, 1]);
/// let (from, to) = (launch.read(&x), launch.write(&mut y));
/// // SAFETY: these are the kernel's parameters, and it touches the first `n` values of each.
/// unsafe { launch.run(&[&from, &to, &2.0_f32, &n]) }?;
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is launched until `run`"]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    shape: LaunchShape,
    reads: SmallVec<[&'a Buffer; 8]>,
    writes: SmallVec<[&'a Buffer; 8]>,
    bytes: usize,
}

impl Kernel {
    /// Starts a launch of `grid` blocks of `block` threads.
    pub fn launch(&self, grid: [u32; 3], block: [u32; 3]) -> Launch<'_> {
        Launch {
            kernel: self,
            shape: LaunchShape {
                grid,
                block,
                shared_bytes: 0,
            },
            reads: SmallVec::new(),
            writes: SmallVec::new(),
            bytes: 0,
        }
    }
}

impl<'a> Launch<'a> {
    /// Gives each block this much dynamic shared memory, up to all that the GPU allows.
    pub fn shared_memory(mut self, bytes: u32) -> Self {
        self.shape.shared_bytes = bytes;
        self
    }

    /// Borrows a view for the kernel to read, and returns the address of its element `[0, 0, …]`.
    /// The others lie at the view's `strides` from there.
    pub fn read<T: Element, const N: usize>(
        &mut self,
        view: impl Into<View<'a, T, N>>,
    ) -> *const T {
        let view = view.into();
        self.reads.push(view.buffer());
        self.count::<T>(view.len());
        view.origin()
    }

    /// Borrows a view for the kernel to read and write, and returns its address.
    pub fn write<T: Element, const N: usize>(
        &mut self,
        view: impl Into<ViewMut<'a, T, N>>,
    ) -> *mut T {
        let view = view.into();
        self.writes.push(view.buffer());
        self.count::<T>(view.len());
        view.origin()
    }

    fn count<T>(&mut self, len: usize) {
        self.bytes = self
            .bytes
            .saturating_add(len.saturating_mul(size_of::<T>()));
    }

    /// Queues the kernel with one reference for each of its parameters. A grid with no blocks
    /// launches nothing. A fault in the kernel is reported by the next wait.
    ///
    /// # Errors
    ///
    /// If a view is on another device, or the driver refuses the launch's shape or shared memory.
    ///
    /// # Safety
    ///
    /// The parameters have the number and the layouts that the kernel declares. The kernel has no
    /// data race, reads only elements of the borrowed views, and writes only valid values to those
    /// borrowed with [`write`](Self::write).
    #[track_caller]
    pub unsafe fn run(self, parameters: &[&dyn Any]) -> Result<()> {
        let (kernel, shape, device) = (self.kernel, self.shape, self.kernel.device());
        let mut buffers = self.reads.iter().chain(&self.writes);
        if let Some(stranger) = buffers.find(|buffer| buffer.device() != device) {
            return Err(err!(
                DeviceMismatch,
                "the kernel {} is on {device} and one of its views on {}; copy that tensor over",
                kernel.name(),
                stranger.device()
            ));
        }
        if shape.grid.contains(&0) {
            return Ok(());
        }
        let command = Command {
            kernel,
            shape,
            parameters,
            reads: &self.reads[..],
            writes: &self.writes[..],
        };
        let threads = |axis: usize| shape.grid[axis] as usize * shape.block[axis] as usize;
        let describe = || Evaluation {
            name: kernel.name().to_owned(),
            shape: (0..3).map(threads).collect(),
            bytes: self.bytes,
        };
        let stream = device.current_stream();
        // SAFETY: the stream and the views are the kernel's device's, and the caller vouches for
        // the rest.
        let submit = || unsafe { command.submit(&stream) };
        observe(&stream, Location::caller(), describe, submit)
    }
}
