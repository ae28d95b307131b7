//! Compiles a program into a built-in entry, and launches the result.

use std::ffi::c_void;

use smallvec::SmallVec;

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
        // In the order in which the printer reads them.
        let (program, bindings) = (&lowered.program, &lowered.bindings);
        let mut words = SmallVec::<[u64; 64]>::from_slice(&bindings.scalars);
        if self.specialised {
            words.extend(
                program
                    .sources
                    .iter()
                    .map(|source| lowered.origin(source.base) as u64),
            );
        } else {
            words.extend((0..program.taps.len()).map(|tap| lowered.origin(tap) as u64));
            for walk in &bindings.walks {
                words.extend(walk[..bindings.rank].iter().map(|&stride| stride as u64));
            }
        }
        // A parameter cannot be empty.
        words.push(0);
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
