//! The samplers and spreaders of a step, which follow their points.

use std::sync::Arc;

use super::script::Script;
use crate::Result;
use crate::device::{Access, Buffer};
use crate::grid::{AnyField, Cloud, Sampler, Spreader};

#[derive(Clone)]
pub(super) enum Probe {
    Sampler(Arc<Sampler>),
    /// With the field by whose walls it folds, if it does.
    Spreader(Arc<Spreader>, Option<usize>),
}

impl Probe {
    pub fn cloud(&self) -> Arc<Cloud> {
        match self {
            Self::Sampler(sampler) => sampler.cloud(),
            Self::Spreader(spreader, _) => spreader.cloud(),
        }
    }

    /// The memory of what it has spread, if it is a spreader.
    pub fn spread(&self) -> Option<&Arc<Buffer>> {
        match self {
            Self::Sampler(_) => None,
            Self::Spreader(spreader, _) => Some(&spreader.matrix.results),
        }
    }

    /// Gives `cloud` to all that have it at other positions, unless one of them refuses it.
    ///
    /// # Safety
    ///
    /// They are those of a step with these words and this script, which the caller has borrowed mutably.
    pub unsafe fn move_all(
        all: &[Self],
        memory: &Buffer,
        script: &Script,
        cloud: &Arc<Cloud>,
    ) -> Result<()> {
        let (mut samplers, mut spreaders) = (Vec::new(), Vec::new());
        for probe in all
            .iter()
            .filter(|probe| probe.cloud().id == cloud.id && !Arc::ptr_eq(&probe.cloud(), cloud))
        {
            match probe {
                Self::Sampler(sampler) => samplers.push((sampler, sampler.prepare(cloud)?)),
                Self::Spreader(spreader, field) => spreaders.push((
                    spreader,
                    spreader.prepare(cloud, field.map(|field| script.field(field)))?,
                )),
            }
        }
        // Only the words know of a graph that is still running.
        memory.acquire_host(Access::Write)?;
        // SAFETY: the caller's promise.
        unsafe {
            samplers
                .into_iter()
                .try_for_each(|(sampler, placement)| sampler.place(placement))?;
            spreaders
                .into_iter()
                .try_for_each(|(spreader, placement)| spreader.place(placement))
        }
    }

    /// Lets all that fold by the slot `number` follow the conditions which its `field` has now.
    ///
    /// # Safety
    ///
    /// As for [`move_all`](Self::move_all).
    pub unsafe fn refold(
        all: &[Self],
        memory: &Buffer,
        number: usize,
        field: &dyn AnyField,
    ) -> Result<()> {
        for probe in all {
            if let Self::Spreader(spreader, Some(own)) = probe
                && *own == number
            {
                memory.acquire_host(Access::Write)?;
                // SAFETY: the caller's promise.
                unsafe { spreader.place(spreader.prepare(&spreader.cloud(), Some(field))?) }?;
            }
        }
        Ok(())
    }
}
