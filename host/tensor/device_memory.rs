//! Tensors in a stream's workspace, and hints for tensors in managed memory.

use super::{Element, Layout, Order, Tensor};
use crate::Result;
use crate::device::{Advice, Device, Stream, Workspace};
use crate::error::err;

impl Stream {
    /// A tensor of zeros in this stream's [`Workspace`], which gets the room back when the tensor
    /// and the expressions that read it are dropped. They keep that memory alive, so things can be
    /// dropped in any order.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    /// use ferrogrid::{ErrorKind, Stream, Workspace};
    ///
    /// let stream = Stream::new(&Device::auto()?)?;
    /// stream.set_workspace(Workspace::fixed(8192))?;
    /// let flux = stream.scratch_tensor::<f64, 2>([32, 32])?;
    /// let full = stream.scratch_tensor::<f64, 1>([1]).err();
    /// assert_eq!(full.map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
    /// drop(flux);
    /// stream.scratch_tensor::<f64, 1>([1])?;
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn scratch_tensor<T: Element, const N: usize>(
        &self,
        shape: [usize; N],
    ) -> Result<Tensor<T, N>> {
        let (layout, bytes) = Layout::fresh(shape, Order::default(), size_of::<T>(), None)?;
        let buffer = self.scratch(bytes)?;
        // SAFETY: the lease is aligned, at least `bytes` long, ours alone, and ready on this
        // stream. Zero bytes are a value of every element.
        unsafe {
            self.fill(buffer.ptr(), 0, bytes)?;
            Ok(Tensor::from_parts(buffer, layout))
        }
    }
}

impl Workspace {
    /// A fixed workspace in the memory of `tensor`, which must be on the stream's device. Bytes
    /// before its first 256-byte boundary go unused.
    ///
    /// # Errors
    ///
    /// If the tensor has gaps, as one made from raw parts can.
    pub fn supplied(tensor: Tensor<u8, 1>) -> Result<Self> {
        if !tensor.is_contiguous(Order::default()) {
            return Err(err!(
                InvalidArgument,
                "a workspace needs contiguous bytes, and this tensor has the stride {}",
                tensor.strides()[0]
            ));
        }
        let start = tensor.layout().offset;
        Ok(Self::in_buffer(
            tensor.buffer().clone(),
            start..start + tensor.len(),
        ))
    }
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Starts to move a tensor in managed memory to `destination`, the CPU or a GPU, in the order
    /// of the current stream. Its first use there then takes no page faults.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    /// use ferrogrid::{Advice, MemoryKind};
    ///
    /// let device = Device::auto()?;
    /// let table = Tensor::<f32, 1>::builder(&device, [4096]).memory(MemoryKind::Managed).zeros()?;
    /// table.advise(Advice::ReadMostly)?;
    /// table.prefetch(&device)?;
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn prefetch(&self, destination: &Device) -> Result<()> {
        self.buffer().prefetch(destination)
    }

    /// Tells the driver how a tensor in managed memory will be used.
    pub fn advise(&self, advice: Advice) -> Result<()> {
        self.buffer().advise(advice)
    }
}
