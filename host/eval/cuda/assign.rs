//! Chooses the kernel for an assignment: generic at first, specialised and tuned once that pays.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use ferrogrid_kernels::expression::Traversal;

use super::cache::Cache;
use super::kernel::{Launch, kernel};
use super::plan::{Arranged, Variant};
use super::print::Specialisation;
use super::tuner::Tuner;
use super::variants;
use crate::Result;
use crate::device::Stream;
use crate::expr::Lowered;

/// With fewer points, launching a kernel takes longer than running the generic one.
const FEW_POINTS: usize = 1 << 17;

/// With this many points, a layout is compiled in at its first launch...
const MANY_POINTS: usize = 1 << 21;

/// ...but only for so many layouts of one program, which may be sweeping over shapes.
const EAGER_LAYOUTS: usize = 8;

/// Other layouts are compiled in after this many launches, or this much traffic: about 10 ms.
const SPECIALISE_AFTER: (usize, usize) = (100, 30 << 30);

/// Tuning starts after this many launches, and this much traffic: about 50 ms.
const TUNE_AFTER: (usize, usize) = (16, 150 << 30);

type Prepared = (Launch, Traversal);

/// All that is known about one program on one layout.
struct Plan {
    /// The launches so far, while they are generic.
    launches: AtomicUsize,
    generic_launches: usize,
    candidates: Vec<(Variant, OnceLock<Prepared>)>,
    tuner: Tuner,
}

pub(in crate::eval) fn assign(stream: &Stream, lowered: Lowered<'_>) -> Result<()> {
    let arranged = Arranged::new(lowered);
    if arranged.lowered.points() >= FEW_POINTS {
        let mut folded = arranged.clone();
        folded.fold_rows();
        let slack = folded.has_slack();
        let plan = plan(stream, &folded, slack)?;
        if plan.launches.fetch_add(1, Ordering::Relaxed) >= plan.generic_launches {
            let prepare = |candidate: usize| plan.prepare(stream, &folded, slack, candidate);
            return plan
                .tuner
                .run(stream, prepare, |prepared| queue(stream, prepared, &folded));
        }
    }
    queue(
        stream,
        &prepare(stream, &arranged, Variant::GENERIC, None)?,
        &arranged,
    )
}

fn queue(stream: &Stream, (launch, traversal): &Prepared, arranged: &Arranged<'_>) -> Result<()> {
    // SAFETY: both were prepared for this program, shape and layout, and dispatch has acquired the
    // buffers.
    unsafe { launch.queue(stream, traversal, &arranged.lowered) }
}

fn prepare(
    stream: &Stream,
    arranged: &Arranged<'_>,
    variant: Variant,
    special: Option<&Specialisation>,
) -> Result<Prepared> {
    let kernel = kernel(stream, variant.entry(), &arranged.lowered, special)?;
    let (traversal, block) = arranged.traverse(variant, kernel.max_threads())?;
    let staged = special.map_or(0, |special| special.staged.len());
    let grid = [traversal.block_count, 1, 1];
    Ok((
        Launch {
            kernel,
            specialised: special.is_some(),
            grid,
            block,
            shared_bytes: (staged * size_of::<u64>()) as u32 * block[0] * (block[0] + 1),
        },
        traversal,
    ))
}

fn plan(stream: &Stream, arranged: &Arranged<'_>, slack: bool) -> Result<Arc<Plan>> {
    static PLANS: Cache<Arc<Plan>> = Cache::new();
    static LARGE_LAYOUTS: Cache<Arc<AtomicUsize>> = Cache::new();
    let Lowered {
        program, bindings, ..
    } = &arranged.lowered;
    let extents = (bindings.shape, arranged.tail(), slack);
    let layout = (
        &bindings.walks,
        arranged.relative_offsets(),
        arranged.phases(),
    );
    PLANS.get_or_make((stream.device(), program, extents, layout), || {
        let bytes = arranged.lowered.bytes().max(1);
        let seen = LARGE_LAYOUTS.get_or_make((stream.device(), program), || Ok(Arc::default()))?;
        let eager = arranged.lowered.points() >= MANY_POINTS
            && seen.fetch_add(1, Ordering::Relaxed) < EAGER_LAYOUTS;
        let variants = variants::for_assignment(arranged, slack);
        Ok(Arc::new(Plan {
            launches: AtomicUsize::new(0),
            generic_launches: if eager {
                0
            } else {
                SPECIALISE_AFTER.0.min(SPECIALISE_AFTER.1 / bytes)
            },
            tuner: Tuner::new(variants.len(), TUNE_AFTER.0.max(TUNE_AFTER.1 / bytes)),
            candidates: variants
                .into_iter()
                .map(|variant| (variant, OnceLock::new()))
                .collect(),
        }))
    })
}

impl Plan {
    fn prepare(
        &self,
        stream: &Stream,
        arranged: &Arranged<'_>,
        slack: bool,
        candidate: usize,
    ) -> Result<Option<&Prepared>> {
        let (variant, slot) = &self.candidates[candidate];
        if slot.get().is_none() {
            let prepared = prepare(
                stream,
                arranged,
                *variant,
                Some(&arranged.specialise(*variant, slack)),
            )?;
            slot.get_or_init(|| prepared);
        }
        Ok(slot.get())
    }
}
