//! Lets one GPU reach another's memory, so that copies between them do not pass through the host.

use parking_lot::Mutex;

use super::driver::{context::Context, *};
use crate::device::Device;
use crate::error::Result;

/// The pairs of GPUs that have been tried, each by the ordinals of the visitor and of the owner.
static TRIED: Mutex<Vec<[usize; 2]>> = Mutex::new(Vec::new());

impl Device {
    /// Opens the memory of this GPU and of `other` to each other, once and for good. Where the
    /// hardware cannot, the driver still copies between them, through the host.
    pub(crate) fn connect(&self, other: &Device) -> Result<()> {
        self.open_to(other).and_then(|()| other.open_to(self))
    }

    fn open_to(&self, visitor: &Device) -> Result<()> {
        let (Some(owner), Some(visitor)) = (self.context(), visitor.context()) else {
            return Ok(());
        };
        let (pair, mut tried) = ([visitor.ordinal, owner.ordinal], TRIED.lock());
        if owner.raw == visitor.raw || tried.contains(&pair) {
            return Ok(());
        }
        tried.push(pair);
        let attempt = || match (enable(visitor, owner), &self.0.pool) {
            // A pool does not heed its context's peers, and has a list of its own.
            (Ok(()), Some(pool)) => pool.open_to(visitor.gpu),
            (status, _) => status,
        };
        visitor.run(|| match attempt() {
            Err(refusal) if !refusal.is_fault() => {
                let [visitor, owner] = pair;
                tracing::debug!("cuda:{visitor} reaches cuda:{owner} through the host: {refusal}");
                Ok(())
            }
            status => status,
        })
    }
}

/// Needs the context of `visitor` to be current.
fn enable(visitor: &Context, owner: &Context) -> Status {
    let mut is_possible = 0;
    // SAFETY: the output is a local.
    unsafe { cuDeviceCanAccessPeer(&mut is_possible, visitor.gpu, owner.gpu)? };
    if is_possible == 0 {
        return Failure::check("cuDeviceCanAccessPeer", CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    }
    // SAFETY: the context is retained for good, and the flags must be 0.
    match unsafe { cuCtxEnablePeerAccess(owner.raw, 0) } {
        // Other libraries share the primary contexts.
        Err(failure) if failure.code == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(()),
        status => status,
    }
}
