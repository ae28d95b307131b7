//! The one way by which a program reaches a back end.

use std::panic::Location;

use super::{cpu, cuda, diagnostics};
use crate::Result;
use crate::device::{Access, Buffer, Device, Stream};
use crate::expr::{Lowered, Role, Signature, Work, lower};

/// Where work goes, and the user's line that asked for it.
pub(super) struct Site {
    pub(super) stream: Stream,
    pub(super) at: &'static Location<'static>,
}

impl Site {
    #[track_caller]
    pub(super) fn new(device: &Device) -> Self {
        Self {
            stream: device.current_stream(),
            at: Location::caller(),
        }
    }

    pub(super) fn device(&self) -> &Device {
        self.stream.device()
    }

    /// Shows all that `passes` runs as one evaluation of `work`, in traces and profiles.
    pub(super) fn observe<R>(
        &self,
        work: Work<'_>,
        passes: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        diagnostics::observe(
            &self.stream,
            self.at,
            || diagnostics::Work::of(work),
            passes,
        )
    }

    /// Lowers `work`, orders it after all conflicting work, and hands it to the back end.
    ///
    /// Nothing else may touch the elements that it stores to, and it may read those only at the
    /// point being stored.
    pub(super) fn run<'g, R>(
        &self,
        work: Work<'g>,
        cpu: impl FnOnce(Lowered<'g>) -> Result<R>,
        cuda: impl FnOnce(&Stream, Lowered<'g>) -> Result<R>,
    ) -> Result<R> {
        let lowered = self.lower(work)?;
        if self.device().is_cpu() {
            cpu(lowered)
        } else {
            cuda(&self.stream, lowered)
        }
    }

    /// As [`run`](Self::run), for work with stores and no folds. A GPU's launch can be shorter than
    /// a lowering, so there a form of work is lowered only once.
    pub(super) fn assign(&self, work: Work<'_>) -> Result<()> {
        if self.device().is_cpu() {
            return cpu::assign(self.lower(work)?);
        }
        let signature = Signature::of(work)?;
        for (place, buffer) in signature.buffers.iter().enumerate() {
            self.acquire(buffer, place < signature.written)?;
        }
        cuda::assign(&self.stream, work, &signature)
    }

    fn lower<'g>(&self, work: Work<'g>) -> Result<Lowered<'g>> {
        let lowered = lower(work)?;
        let sources = lowered.program.sources.iter();
        for (source, buffer) in sources.zip(&lowered.bindings.buffers) {
            if let Some(buffer) = buffer {
                self.acquire(buffer, source.role == Role::Output)?;
            }
        }
        Ok(lowered)
    }

    fn acquire(&self, buffer: &Buffer, written: bool) -> Result<()> {
        let access = if written { Access::Write } else { Access::Read };
        buffer.acquire(&self.stream, access)
    }
}
