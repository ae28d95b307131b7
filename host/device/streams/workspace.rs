//! The scratch memory of a stream.

use std::ops::Range;
use std::sync::Arc;

use crate::device::memory::{allocator::ALIGNMENT, arena::Arena};
use crate::device::{Buffer, MemoryKind, Stream};
use crate::error::{Result, err};

/// Where a stream finds scratch memory, for the library's reductions and for scratch tensors.
///
/// ```
/// use ferrogrid::{Device, Stream, Workspace};
///
/// let stream = Stream::new(&Device::auto()?)?;
/// stream.set_workspace(Workspace::fixed(1 << 20))?;
/// # Ok::<(), ferrogrid::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a workspace does nothing until `Stream::set_workspace` is given it"]
pub struct Workspace(Supply);

#[derive(Debug)]
enum Supply {
    Growing,
    Fixed(usize),
    Given(Arc<Buffer>, Range<usize>),
}

impl Workspace {
    /// A workspace that starts empty and grows on demand. Every stream starts with one.
    pub fn growing() -> Self {
        Self(Supply::Growing)
    }

    /// A workspace of this size, rounded up to 256 bytes and allocated when it is set. Work that
    /// needs more fails with an error that gives the size needed.
    pub fn fixed(bytes: usize) -> Self {
        Self(Supply::Fixed(bytes))
    }

    /// A workspace in a range of a buffer that nothing else uses.
    pub(crate) fn in_buffer(buffer: Arc<Buffer>, room: Range<usize>) -> Self {
        assert!(room.end <= buffer.len());
        Self(Supply::Given(buffer, room))
    }
}

impl Stream {
    /// Replaces this stream's workspace. The old one is freed once nothing uses it, so setting a
    /// growing one hands memory back.
    ///
    /// # Errors
    /// If there is too little memory, or the supplied tensor is of another device. The old
    /// workspace then stays.
    pub fn set_workspace(&self, workspace: Workspace) -> Result<()> {
        let arena = match workspace.0 {
            Supply::Growing => Arena::growing(MemoryKind::Device),
            Supply::Fixed(bytes) => {
                let block =
                    Buffer::allocate_on(self.device(), self.queue(), MemoryKind::Device, bytes)?;
                let room = 0..bytes.next_multiple_of(ALIGNMENT);
                Arena::fixed(Arc::new(block), room)
            }
            Supply::Given(block, _) if block.device() != self.device() => {
                return Err(err!(
                    DeviceMismatch,
                    "a stream on {} cannot work in memory of {}; supply a tensor of its own device",
                    self.device(),
                    block.device()
                ));
            }
            Supply::Given(block, room) => Arena::fixed(block, room),
        };
        // The old arena may wait for the device as it goes, so it is dropped outside the lock.
        let _old = std::mem::replace(&mut *self.0.workspace.lock(), arena);
        Ok(())
    }

    /// The smallest [fixed](Workspace::fixed) workspace in which `work` can run.
    ///
    /// This runs `work` once, in the scope of a stream of its own that is ordered like this one.
    /// This stream's workspace is neither used nor changed.
    pub fn workspace_needed(&self, work: impl FnOnce() -> Result<()>) -> Result<usize> {
        let trial = Stream::new(self.device())?;
        trial.follow(self)?;
        let outcome = trial.scope(work);
        self.follow(&trial)?;
        outcome.map(|()| trial.workspace().needed())
    }

    /// Uninitialised device memory from the workspace, which goes back when it is dropped.
    pub(crate) fn scratch(&self, bytes: usize) -> Result<Arc<Buffer>> {
        self.workspace().lease(self.device(), self.queue(), bytes)
    }

    /// As `scratch`, in pinned memory, for small results that kernels write and the host reads.
    pub(crate) fn mailbox(&self, bytes: usize) -> Result<Arc<Buffer>> {
        self.0.mailboxes.lease(self.device(), self.queue(), bytes)
    }

    fn workspace(&self) -> Arc<Arena> {
        self.0.workspace.lock().clone()
    }
}
