//! Chooses the kernel for an assignment: generic at first, specialised and tuned once that pays.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferrogrid_kernels::expression::Traversal;

use super::arguments::{ArgumentWords, Template};
use super::arranged::{Arranged, Variant};
use super::swept::Swept;
use super::{plan, variants};
use crate::Result;
use crate::device::{Device, Stream};
use crate::eval::flowing::Flowing;
use crate::expr::{Signature, Work, lower};
use crate::launch::{Blueprint, Candidates, Prepared, stored, stored_by_spelling};

/// With fewer points, launching a kernel takes longer than running the generic one.
pub(super) const FEW_POINTS: usize = 1 << 17;

/// With this many points, a layout is compiled in at its first launch...
const MANY_POINTS: usize = 1 << 21;

/// ...but only for so many layouts of one program, which may be sweeping over shapes.
const EAGER_LAYOUTS: usize = 8;

/// Other layouts are compiled in after this many launches, or this much traffic: about 10 ms.
const SPECIALISE_AFTER: (usize, usize) = (100, 30 << 30);

/// Tuning starts after this many launches, and this much traffic: about 50 ms.
const TUNE_AFTER: (usize, usize) = (16, 150 << 30);

/// The bytes of the longest form that is kept, which bounds the memory of the store.
const LONGEST_FORM: usize = 1 << 17;

/// The specialised kernels of one program on one layout, which several forms may share.
pub(super) struct Specialised {
    /// The launches so far, while they are generic.
    launches: AtomicUsize,
    generic_launches: usize,
    pub(super) candidates: Candidates<Variant, Traversal>,
}

/// On how many layouts of [`MANY_POINTS`] or more a program has run.
#[derive(Clone, Default)]
struct LargeLayouts(Arc<AtomicUsize>);

/// How to launch the assignments of one [form](Signature).
struct Recipe {
    /// Absent if the layout was already past its generic launches.
    generic: Option<(Prepared<Traversal>, Template)>,
    /// Absent if there are few points.
    special: Option<(Arc<Specialised>, Template)>,
    /// What takes the place of the specialised kernel, if the assignment has much to share.
    swept: Option<Swept>,
}

/// Queues `work`. It is lowered only when its form is new, or a kernel is to be compiled.
pub(in crate::eval) fn assign(stream: &Stream, work: Work<'_>) -> Result<()> {
    let (device, signature) = (stream.device(), &Signature::of(work)?);
    let make = || Recipe::new(device, work, signature).map(Arc::new);
    let recipe = match signature.form.bytes().len() {
        ..=LONGEST_FORM => stored_by_spelling(&signature.form, make)?,
        _ => make()?,
    };
    let (writes, reads) = signature.buffers.split_at(signature.written);
    let mut words = ArgumentWords::new();
    if let Some((special, template)) = &recipe.special
        && (recipe.generic.is_none()
            || special.launches.fetch_add(1, Ordering::Relaxed) >= special.generic_launches)
    {
        if let Some(swept) = &recipe.swept {
            return swept.submit(stream, work, signature);
        }
        template.fill(signature, &mut words);
        let prepare = |variant| prepare(device, &Arranged::new(lower(work)?).specialise(), variant);
        // SAFETY: as below, for each candidate.
        return unsafe {
            special.candidates.submit(stream, prepare, |prepared| {
                Ok(prepared.command((&prepared.cover, &words[..]), reads, writes))
            })
        };
    }
    let (prepared, template) = recipe.generic.as_ref().expect("a recipe has a kernel");
    template.fill(signature, &mut words);
    let command = prepared.command((&prepared.cover, &words[..]), reads, writes);
    // SAFETY: the kernel, its traversal and the template were made from an assignment of this form,
    // which has the same program, shape and layout, and whose lowering checked the bounds.
    unsafe { command.submit(stream) }
}

impl Recipe {
    fn new(device: &Device, work: Work<'_>, signature: &Signature<'_>) -> Result<Self> {
        let arranged = Arranged::new(lower(work)?);
        let (mut special, mut swept, mut is_new) = (None, None, true);
        if arranged.lowered.points() >= FEW_POINTS {
            swept = Flowing::sharing(work, &arranged.lowered, 0.0)?
                .map(|found| Swept::new(work, signature, found));
            let folded = arranged.clone().specialise();
            let kernels = specialised(device, &folded)?;
            is_new = kernels.launches.load(Ordering::Relaxed) < kernels.generic_launches;
            special = Some((kernels, Template::new(&folded.lowered, true, signature)));
        }
        let generic = is_new.then(|| prepare(device, &arranged, Variant::GENERIC));
        let template = || Template::new(&arranged.lowered, false, signature);
        let generic = generic.transpose()?.map(|prepared| (prepared, template()));
        Ok(Self {
            generic,
            special,
            swept,
        })
    }
}

pub(super) fn prepare(
    device: &Device,
    arranged: &Arranged,
    variant: Variant,
) -> Result<Prepared<Traversal>> {
    let special = arranged.specialisation(variant);
    let kernel = Blueprint::program(variant.entry(), &arranged.lowered, &special).kernel(device)?;
    let launch = plan::assignment(arranged, variant, kernel.max_threads())?;
    Ok(Prepared::new(kernel, launch))
}

pub(super) fn specialised(device: &Device, arranged: &Arranged<'_>) -> Result<Arc<Specialised>> {
    let lowered = &arranged.lowered;
    let extents = (lowered.bindings.shape, arranged.tail, arranged.slack);
    let offsets = (arranged.relative_offsets(), arranged.phases());
    let program = (device, &lowered.program);
    stored((program, extents, &lowered.bindings.walks, offsets), || {
        let bytes = lowered.bytes().max(1);
        let LargeLayouts(seen) = stored(program, || Ok(LargeLayouts::default()))?;
        let eager =
            lowered.points() >= MANY_POINTS && seen.fetch_add(1, Ordering::Relaxed) < EAGER_LAYOUTS;
        let patience = TUNE_AFTER.0.max(TUNE_AFTER.1 / bytes);
        Ok(Arc::new(Specialised {
            launches: AtomicUsize::new(0),
            generic_launches: match eager {
                true => 0,
                false => SPECIALISE_AFTER.0.min(SPECIALISE_AFTER.1 / bytes),
            },
            candidates: Candidates::new(variants::for_assignment(arranged), patience),
        }))
    })
}
