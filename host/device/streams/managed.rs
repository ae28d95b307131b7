//! Hints on where managed memory should be.

use crate::device::driver::{context::Context, *};
use crate::device::{Access, Buffer, Device, MemoryKind};
use crate::error::{Result, err};

/// How a tensor in managed memory will be used. Advice changes speed, never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Advice {
    /// Seldom written, so the host and the GPU may each keep a copy.
    ReadMostly,
    /// Keep it on its GPU where possible.
    PreferDevice,
    /// Keep it on the host where possible, and let the GPU reach across.
    PreferHost,
    /// Withdraw all earlier advice.
    Reset,
}

impl Buffer {
    /// Queues a move of all pages to `destination`.
    pub fn prefetch(&self, destination: &Device) -> Result<()> {
        let Some(context) = self.takes_hints("prefetched")? else {
            return Ok(());
        };
        let stream = self.device().current_stream();
        self.acquire(&stream, Access::Read)?;
        let to = destination.context().map_or(CU_DEVICE_CPU, |to| to.gpu);
        let raw = Handle(stream.as_raw());
        // SAFETY: the range is this buffer, which has been acquired.
        context.run(|| unsafe { cuMemPrefetchAsync(self.ptr(), self.len(), to, raw) })
    }

    pub fn advise(&self, advice: Advice) -> Result<()> {
        let Some(context) = self.takes_hints("given advice")? else {
            return Ok(());
        };
        // SAFETY: the range is this buffer.
        let give = |code, place| unsafe { cuMemAdvise(self.ptr(), self.len(), code, place) };
        context.run(|| match advice {
            Advice::ReadMostly => give(CU_MEM_ADVISE_SET_READ_MOSTLY, context.gpu),
            Advice::PreferDevice => give(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, context.gpu),
            Advice::PreferHost => give(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU),
            Advice::Reset => give(CU_MEM_ADVISE_UNSET_READ_MOSTLY, context.gpu)
                .and(give(CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, context.gpu)),
        })
    }

    /// The context of a GPU that moves pages on demand; hints mean nothing anywhere else.
    fn takes_hints(&self, verb: &str) -> Result<Option<&'static Context>> {
        if self.kind() != MemoryKind::Managed {
            return Err(err!(
                Unsupported,
                "only managed memory can be {verb}, and this tensor is in {} memory; build it \
                 with MemoryKind::Managed",
                self.kind()
            ));
        }
        let context = self.device().context();
        Ok(context.filter(|context| context.concurrent_managed && self.len() > 0))
    }
}
