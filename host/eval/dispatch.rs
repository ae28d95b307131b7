//! The one way by which a program reaches a back end.

use std::panic::Location;

use super::flowing::Flowing;
use super::{cpu, cuda};
use crate::Result;
use crate::device::{Device, Stream};
use crate::expr::{Lowered, Work, lower};
use crate::launch::{Evaluation, observe};

/// Where work goes, and the user's line that asked for it.
pub(super) struct CallSite {
    pub(super) stream: Stream,
    pub(super) at: &'static Location<'static>,
}

impl CallSite {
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
        observe(&self.stream, self.at, || Evaluation::of(work), passes)
    }

    /// Lowers `work`, and hands it to the back end. The CPU runs it at once, and a GPU queues it
    /// after all conflicting work.
    ///
    /// Nothing else may touch the elements that it stores to, and it may read those only at the
    /// point being stored.
    pub(super) fn run<'g, R>(
        &self,
        work: Work<'g>,
        cpu: impl FnOnce(Lowered<'g>) -> Result<R>,
        cuda: impl FnOnce(&Stream, Lowered<'g>) -> Result<R>,
    ) -> Result<R> {
        match self.device().is_cpu() {
            true => cpu(lower(work)?),
            false => cuda(&self.stream, lower(work)?),
        }
    }

    /// As [`run`](Self::run), for work with stores and no folds. A GPU's launch can be shorter than
    /// a lowering, so there a form of work is lowered only once.
    pub(super) fn assign(&self, work: Work<'_>) -> Result<()> {
        match self.device().is_cpu() {
            true => self.assign_on_cpu(work),
            false => cuda::assign(&self.stream, work),
        }
    }

    fn assign_on_cpu(&self, work: Work<'_>) -> Result<()> {
        // The CPU keeps nothing from call to call, so this many seconds must repay the search for a flow.
        const LONG: f64 = 3e-3;
        let plain = lower(work)?;
        let found = Flowing::sharing(work, &plain, LONG)?;
        let Some((flow, cover)) =
            found.and_then(|(flowing, covers)| Some((flowing.flow(work)?, covers[0])))
        else {
            return cpu::assign(plain);
        };
        let points = flow.points();
        // SAFETY: the promise to `assign`, and the flow reads nothing that it has overwritten.
        unsafe { cover.keep(self.device(), flow, points, 0) }?(&self.stream)
    }
}
