//! The one way by which a program reaches a back end.

use std::panic::Location;

use super::diagnostics;
use crate::Result;
use crate::device::{Access, Device, Stream};
use crate::expr::{Lowered, Role, Work, lower};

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
        let lowered = lower(work)?;
        for (source, buffer) in lowered
            .program
            .sources
            .iter()
            .zip(&lowered.bindings.buffers)
        {
            let access = if source.role == Role::Output {
                Access::Write
            } else {
                Access::Read
            };
            buffer
                .iter()
                .try_for_each(|buffer| buffer.acquire(&self.stream, access))?;
        }
        if self.device().is_cpu() {
            cpu(lowered)
        } else {
            cuda(&self.stream, lowered)
        }
    }
}
