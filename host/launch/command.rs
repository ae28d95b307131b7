//! One piece of device work as data, and the one function that submits it.

use std::borrow::Borrow;
use std::ffi::c_void;
use std::ops::Deref;
use std::ptr;

use smallvec::SmallVec;

use super::recording;
use crate::Result;
use crate::device::{Access, Buffer, GraphBuilder, Kernel, Stream};

/// The blocks of a launch, the threads of each, and the dynamic shared memory of each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A kernel, its launch shape, its parameters, and the buffers that it reads and writes.
///
/// Each part is either borrowed or owned. A command that is submitted once borrows, and so costs
/// no allocation. One that is kept to be submitted again holds a `Kernel`, boxed parameters and
/// a `Vec<Arc<Buffer>>`.
pub(crate) struct Command<K, P, B> {
    pub kernel: K,
    pub shape: LaunchShape,
    pub parameters: P,
    pub reads: B,
    /// These may be read too.
    pub writes: B,
}

impl<K, P, B, R> Command<K, P, B>
where
    K: Borrow<Kernel>,
    P: Parameters,
    B: Deref<Target = [R]>,
    R: Borrow<Buffer>,
{
    /// Queues the kernel on `stream`, after all other streams' work that conflicts with it. While
    /// this thread [records](super::record), it joins the graph instead.
    ///
    /// # Safety
    ///
    /// The stream and the buffers are of the kernel's device, and the parameters are those that it
    /// declares. With them and this shape it has no data race, and touches no memory but `reads`
    /// and `writes`, or memory that the caller has acquired for `stream`.
    #[inline]
    pub unsafe fn submit(&self, stream: &Stream) -> Result<()> {
        self.acquire(stream)?;
        let (kernel, shape) = (self.kernel.borrow(), self.shape);
        let addresses = self.parameters.addresses();
        let addresses = addresses.as_ref();
        // SAFETY: the caller vouches for the parameters.
        let add = |graph: &mut GraphBuilder| unsafe {
            graph.add(
                stream,
                kernel,
                [shape.grid, shape.block],
                shape.shared_bytes,
                addresses,
            )
        };
        if let Some(added) = recording::with_graph(add) {
            return added;
        }
        // SAFETY: the caller's promise, and the buffers have been acquired.
        unsafe {
            kernel.launch_raw(
                stream,
                shape.grid,
                shape.block,
                shape.shared_bytes,
                addresses,
            )
        }
    }

    #[inline]
    pub(super) fn acquire(&self, stream: &Stream) -> Result<()> {
        let all = |buffers: &[R], access| {
            (buffers.iter()).try_for_each(|buffer| buffer.borrow().acquire(stream, access))
        };
        all(&self.writes, Access::Write)?;
        all(&self.reads, Access::Read)
    }
}

/// The values of a kernel's parameters, each behind a reference or a box.
pub(crate) trait Parameters {
    /// Where each value lies, in the order in which the kernel declares them.
    fn addresses(&self) -> impl AsRef<[*const c_void]>;
}

/// An entry's own parameter, and the array that was added to it when its holes were filled.
impl<A: Deref, L: Deref<Target = [T]>, T> Parameters for (A, L) {
    #[inline]
    fn addresses(&self) -> impl AsRef<[*const c_void]> {
        [ptr::from_ref(&*self.0).cast(), self.1.as_ptr().cast()]
    }
}

impl<A: Deref> Parameters for &[A] {
    fn addresses(&self) -> impl AsRef<[*const c_void]> {
        let addresses = self.iter().map(|value| ptr::from_ref(&**value).cast());
        addresses.collect::<SmallVec<[_; 16]>>()
    }
}

/// The part of a command that is the same from call to call, whatever the buffers.
pub(crate) struct Prepared<C> {
    pub kernel: Kernel,
    pub shape: LaunchShape,
    /// How the blocks cover the points, which the kernel is told in its parameters.
    pub cover: C,
}

impl<C> Prepared<C> {
    pub fn new(kernel: Kernel, (shape, cover): (LaunchShape, C)) -> Self {
        Self {
            kernel,
            shape,
            cover,
        }
    }

    #[inline]
    pub fn command<P, B>(&self, parameters: P, reads: B, writes: B) -> Command<&Kernel, P, B> {
        Command {
            kernel: &self.kernel,
            shape: self.shape,
            parameters,
            reads,
            writes,
        }
    }
}
