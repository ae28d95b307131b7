//! Launches a plain assignment as a sweep.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferrogrid_kernels::sweep::Sweep;

use super::arguments::{ArgumentWords, Template};
use super::sweep::{prepare, words};
use super::tiles::Tiles;
use crate::Result;
use crate::device::Stream;
use crate::eval::Cover;
use crate::eval::flowing::Flowing;
use crate::expr::{Signature, Work};
use crate::launch::{Candidates, stored};
use crate::tensor::Dims;

/// The launches before the tiles are tuned.
const PATIENCE: usize = 50;

/// An assignment stores its own ghosts after this many launches, which have then cost a part of its
/// compilation, and if it has at most this many points. With more, the launch that it saves is worth
/// less than the ordinary kernel's aligned vectors.
const WRAP_AFTER: usize = 100;
const MOST_WRAPPED: usize = 1 << 21;

/// The sweep of all assignments of one form.
pub(super) struct Swept {
    flowing: Flowing,
    template: Template,
    candidates: Candidates<Tiles, Sweep>,
}

/// What is known of the assignments of one form that could store their own ghosts.
#[derive(Default)]
struct Wrapping {
    launches: AtomicUsize,
    swept: std::sync::OnceLock<Option<Swept>>,
}

const HAS_FLOW: &str = "the assignments of one form have one flow";

impl Swept {
    pub fn new(
        work: Work<'_>,
        signature: &Signature<'_>,
        (flowing, covers): (Flowing, Vec<Cover>),
    ) -> Self {
        let flow = flowing.flow(work).expect(HAS_FLOW);
        let buffers = flow
            .origins
            .iter()
            .map(|origin| Some(&*origin.as_ref().ok()?.buffer));
        let tiles = covers.into_iter().filter_map(|cover| match cover {
            Cover::Tiles(tiles) => Some(tiles),
            Cover::Bands(_) => None,
        });
        Self {
            flowing,
            template: Template::of(words(&flow), &flow.scalars, buffers, signature),
            candidates: Candidates::new(tiles.collect(), PATIENCE),
        }
    }

    /// Queues `work`, which is of its form and has this signature.
    pub fn submit(&self, stream: &Stream, work: Work<'_>, signature: &Signature<'_>) -> Result<()> {
        let ((writes, reads), mut words) = (
            signature.buffers.split_at(signature.written),
            ArgumentWords::new(),
        );
        self.template.fill(signature, &mut words);
        let compile = |tiles| {
            let flow = self.flowing.flow(work).expect(HAS_FLOW);
            prepare(stream.device(), &flow, flow.points(), tiles)
        };
        // SAFETY: each kernel and the template were made from an assignment of this form, whose buffers
        // are as long. Its flow stays within them, and reads nothing that it has overwritten.
        unsafe {
            self.candidates.submit(stream, compile, |prepared| {
                Ok(prepared.command((&prepared.cover, &words[..]), reads, writes))
            })
        }
    }
}

/// Queues `work` so that it stores its periodic ghosts too, if that pays, and tells whether it has.
pub(in crate::eval) fn assign_wrapped(
    stream: &Stream,
    work: Work<'_>,
    ghosts: &Dims,
) -> Result<bool> {
    if work.shape.iter().product::<usize>() > MOST_WRAPPED {
        return Ok(false);
    }
    let signature = &Signature::of(work)?;
    let wrapping = stored((signature.form.bytes(), ghosts), || {
        Ok(Arc::new(Wrapping::default()))
    })?;
    if wrapping.launches.fetch_add(1, Ordering::Relaxed) == WRAP_AFTER {
        let swept =
            Flowing::wrapping(work, ghosts)?.map(|found| Swept::new(work, signature, found));
        wrapping.swept.get_or_init(|| swept);
    }
    match wrapping.swept.get() {
        Some(Some(swept)) => swept.submit(stream, work, signature).map(|()| true),
        _ => Ok(false),
    }
}
