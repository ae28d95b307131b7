//! Chooses the kernel for an assignment: generic at first, specialised and tuned once that pays.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use ferrogrid_kernels::expression::Traversal;

use super::arguments::{Template, Words};
use super::cache::Cache;
use super::kernel::{Launch, kernel};
use super::plan::{Arranged, Variant};
use super::print::Specialisation;
use super::tuner::Tuner;
use super::variants;
use crate::Result;
use crate::device::Stream;
use crate::expr::{Lowered, Signature, Work, lower};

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

/// The bytes of the longest form that is kept, which bounds the memory of the cache.
const LONGEST_FORM: usize = 1 << 17;

type Prepared = (Launch, Traversal);

/// All that is known about one program on one layout.
struct Plan {
    /// See [`Arranged::has_slack`].
    slack: bool,
    /// The launches so far, while they are generic.
    launches: AtomicUsize,
    generic_launches: usize,
    candidates: Vec<(Variant, OnceLock<Prepared>)>,
    tuner: Tuner,
}

/// How to launch the assignments of one [form](Signature).
enum Recipe {
    Small(Generic),
    Large {
        /// Absent if the plan was already past its generic launches.
        generic: Option<Generic>,
        plan: Arc<Plan>,
        arguments: Template,
    },
}

struct Generic {
    prepared: Prepared,
    arguments: Template,
}

/// Queues `work`, whose buffers have been acquired. It is lowered only when its form is new, or a
/// kernel is to be compiled.
pub(in crate::eval) fn assign(
    stream: &Stream,
    work: Work<'_>,
    signature: &Signature<'_>,
) -> Result<()> {
    static RECIPES: Cache<Arc<Recipe>> = Cache::new();
    let make = || Recipe::new(stream, work, signature).map(Arc::new);
    let queue = |(launch, traversal): &Prepared, arguments: &Template| {
        let mut words = Words::new();
        arguments.fill(signature, &mut words);
        // SAFETY: all three were made from an assignment of this form, which has the same program,
        // shape, layout and bounds. The buffers are acquired.
        unsafe { launch.queue_with(stream, traversal, &words) }
    };
    let recipe = match signature.form.bytes().len() {
        ..=LONGEST_FORM => RECIPES.get_or_make_spelled(&signature.form, make)?,
        _ => make()?,
    };
    match &*recipe {
        Recipe::Small(generic) => queue(&generic.prepared, &generic.arguments),
        Recipe::Large {
            generic: Some(generic),
            plan,
            ..
        } if plan.launches.fetch_add(1, Ordering::Relaxed) < plan.generic_launches => {
            queue(&generic.prepared, &generic.arguments)
        }
        Recipe::Large {
            plan, arguments, ..
        } => plan.tuner.run(
            stream,
            |candidate| plan.prepare(stream, work, candidate).map(Some),
            |prepared| queue(prepared, arguments),
        ),
    }
}

impl Recipe {
    fn new(stream: &Stream, work: Work<'_>, signature: &Signature<'_>) -> Result<Self> {
        let arranged = Arranged::new(lower(work)?);
        let generic = || {
            Ok(Generic {
                prepared: prepare(stream, &arranged, Variant::GENERIC, None)?,
                arguments: Template::new(&arranged.lowered, false, signature),
            })
        };
        if arranged.lowered.points() < FEW_POINTS {
            return generic().map(Self::Small);
        }
        let mut folded = arranged.clone();
        folded.fold_rows();
        let plan = plan(stream, &folded)?;
        let is_new = plan.launches.load(Ordering::Relaxed) < plan.generic_launches;
        Ok(Self::Large {
            generic: is_new.then(generic).transpose()?,
            plan,
            arguments: Template::new(&folded.lowered, true, signature),
        })
    }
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

fn plan(stream: &Stream, arranged: &Arranged<'_>) -> Result<Arc<Plan>> {
    static PLANS: Cache<Arc<Plan>> = Cache::new();
    static LARGE_LAYOUTS: Cache<Arc<AtomicUsize>> = Cache::new();
    let Lowered {
        program, bindings, ..
    } = &arranged.lowered;
    let slack = arranged.has_slack();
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
            slack,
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
    /// A candidate's kernel and launch. `work` has this plan's program and layout.
    fn prepare(&self, stream: &Stream, work: Work<'_>, candidate: usize) -> Result<&Prepared> {
        let (variant, slot) = &self.candidates[candidate];
        if let Some(prepared) = slot.get() {
            return Ok(prepared);
        }
        let mut arranged = Arranged::new(lower(work)?);
        arranged.fold_rows();
        let special = arranged.specialise(*variant, self.slack);
        let prepared = prepare(stream, &arranged, *variant, Some(&special))?;
        Ok(slot.get_or_init(|| prepared))
    }
}
