//! Compiles a program into a built-in entry, and launches the result.

use std::ffi::c_void;

use super::arguments;
use super::cache::{Cache, compile};
use super::print::{Entry, Printer, Specialisation};
use crate::Result;
use crate::device::{Kernel, Stream};
use crate::expr::Lowered;

/// A compiled program, with its launch shape.
#[derive(Clone)]
pub(super) struct Launch {
    pub(super) kernel: Kernel,
    pub(super) specialised: bool,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
}

/// The kernel for a program: a generic one, which serves any strides, or one with a layout
/// compiled in.
pub(super) fn kernel(
    stream: &Stream,
    entry: Entry,
    lowered: &Lowered<'_>,
    special: Option<&Specialisation>,
) -> Result<Kernel> {
    static KERNELS: Cache<Kernel> = Cache::new();
    let (device, program, rank) = (stream.device(), &lowered.program, lowered.bindings.rank);
    KERNELS.get_or_make((device, entry, program, rank, special), || {
        compile(
            device,
            entry.name(),
            &Printer {
                entry,
                program,
                rank,
                special,
            }
            .module()?,
            None,
        )
    })
}

impl Launch {
    /// Queues the kernel with `own`, the entry's parameter, and the program's arguments.
    ///
    /// # Safety
    ///
    /// The kernel must be for this program and, if specialised, for this layout. `own` must be of
    /// its entry's type and describe this shape, and all buffers must be acquired on `stream`.
    pub(super) unsafe fn queue<A>(
        &self,
        stream: &Stream,
        own: &A,
        lowered: &Lowered<'_>,
    ) -> Result<()> {
        let words = arguments::words(lowered, self.specialised);
        // SAFETY: the caller's promise, and these are the program's arguments.
        unsafe { self.queue_with(stream, own, &words) }
    }

    /// The same, with arguments that are already made.
    ///
    /// # Safety
    ///
    /// As for [`queue`](Self::queue), of the program and layout that `words` are the arguments of.
    #[inline]
    pub(super) unsafe fn queue_with<A>(
        &self,
        stream: &Stream,
        own: &A,
        words: &[u64],
    ) -> Result<()> {
        let parameters: [*const c_void; 2] =
            [std::ptr::from_ref(own).cast(), words.as_ptr().cast()];
        // SAFETY: the caller's promise, and lowering has checked the bounds of every read.
        unsafe {
            self.kernel.launch_raw(
                stream,
                self.grid,
                self.block,
                self.shared_bytes,
                &parameters,
            )
        }
    }
}
