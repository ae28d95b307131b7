//! Lists the plans that a step could run by, and what each is likely to take.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHasher};

use super::plan::{Fusion, Plan};
use super::script::{Action, Script, Statement, Sweep};
use crate::device::Device;
use crate::eval::{Cover, likely_seconds};
use crate::expr::{Level, Node, Sharing, Work, lower};
use crate::{Result, World};

/// The steps in a pass, and the statements in a sweep, that are tried.
const STEPS: [usize; 5] = [1, 2, 3, 4, 6];
const SPANS: [usize; 6] = [1, 2, 3, 4, 6, 12];

/// The most covers of one plan.
const COVERS: usize = 6;

/// A longer step is left as it is.
const MOST_STATEMENTS: usize = 200;

/// A plan, with a choice of cover for its sweeps.
#[derive(Clone)]
pub(super) struct Course {
    pub plan: Arc<Plan>,
    /// Each sweep takes the cover of this place among its own, or else its last.
    pub cover: usize,
    /// The seconds of a step on the slowest rank, by the model.
    pub likely: f64,
}

/// What the plans of a step are made from.
pub(super) struct Survey {
    pub script: Script,
    /// Moves the clock on.
    pub tick: Statement,
    /// Whether the time step is computed, so that any step may be the last.
    pub can_halt: bool,
    /// Whether a plan may take no more buffers than the statements need.
    pub saves_memory: bool,
    /// How many times as long as usual to wait with looking for other plans, and with timing them.
    pub patience: f64,
    pub world: World,
    pub device: Device,
}

impl Survey {
    /// The statements as they are, each a kernel. Collective.
    pub fn plain(&self) -> Result<Course> {
        let plan = Plan::new(self.script.clone(), self.tick.clone());
        let seconds = self.world.agree(self.seconds(&plan))?;
        Ok(Course {
            likely: slowest(&self.world, &seconds[..1])?[0],
            plan: Arc::new(plan),
            cover: 0,
        })
    }

    /// Those with sweeps that every rank can run, the likely fastest first. Collective.
    pub fn fused(&self, plain: &Plan) -> Result<Vec<Course>> {
        let (mut plans, mut seen, mut seconds) = (Vec::new(), Vec::new(), Vec::new());
        for fusion in self.fusions() {
            let plan = Plan::fused(self.script.clone(), self.tick.clone(), fusion).filter(|plan| {
                let (fingerprint, buffers) =
                    (fingerprint(plan), |plan: &Plan| plan.buffers.kinds.len());
                let is_new = !seen.contains(&fingerprint);
                seen.push(fingerprint);
                is_new && (!self.saves_memory || buffers(plan) <= buffers(plain))
            });
            seconds.push(
                plan.as_ref()
                    .map_or(Ok([f64::INFINITY; COVERS]), |plan| self.seconds(plan)),
            );
            plans.push(plan.map(Arc::new));
        }
        let seconds = self
            .world
            .agree(seconds.into_iter().collect::<Result<Vec<_>>>())?;
        let seconds = slowest(&self.world, seconds.as_flattened())?
            .into_iter()
            .enumerate();
        let course = |(number, likely): (usize, f64)| {
            let plan = plans[number / COVERS]
                .clone()
                .filter(|_| likely.is_finite())?;
            let cover = number % COVERS;
            Some(Course {
                plan,
                cover,
                likely,
            })
        };
        let mut courses = Vec::from_iter(seconds.filter_map(course));
        courses.sort_by(|a, b| a.likely.total_cmp(&b.likely));
        Ok(courses)
    }

    fn fusions(&self) -> Vec<Fusion> {
        let statements = &self.script.statements;
        let sets = statements
            .iter()
            .filter(|statement| matches!(statement.action, Action::Set(_)))
            .count();
        let spans = SPANS[..SPANS
            .len()
            .min(1 + SPANS.partition_point(|&span| span < sets))]
            .iter();
        let passes = STEPS[1..]
            .iter()
            .filter(|&&steps| !self.can_halt && steps * sets <= 24);
        let shapes = spans
            .map(|&span| (1, span))
            .chain(passes.map(|&steps| (steps, usize::MAX)));
        let fusions = shapes.flat_map(|(steps, span)| {
            Sharing::ALL.into_iter().map(move |sharing| Fusion {
                steps,
                span,
                sharing,
            })
        });
        fusions
            .filter(|_| statements.len() <= MOST_STATEMENTS)
            .collect()
    }

    /// Those of a step on this rank, with each cover. They are infinite if there is no such cover.
    fn seconds(&self, plan: &Plan) -> Result<[f64; COVERS]> {
        let (mut total, mut choices) = ([0.0; COVERS], 1);
        for statement in &plan.script.statements {
            let own = match &statement.action {
                Action::Sweep(sweep) => {
                    let covers = Cover::all(&self.device, &sweep.flow, sweep.flow.points())?;
                    Vec::from_iter(covers.into_iter().map(|(seconds, _)| seconds))
                }
                _ => vec![self.plain_seconds(&plan.script, statement)?],
            };
            choices = choices.max(own.len());
            for (cover, total) in total.iter_mut().enumerate() {
                *total +=
                    own.get(cover).or(own.last()).unwrap_or(&f64::INFINITY) / plan.steps as f64;
            }
        }
        total[choices.min(COVERS)..].fill(f64::INFINITY);
        Ok(total)
    }

    fn plain_seconds(&self, script: &Script, statement: &Statement) -> Result<f64> {
        let points = |field: usize| script.field(field).lattice().frame().len();
        let (launches, bytes, work) = match &statement.action {
            Action::Set(writes) if writes.is_empty() => return Ok(0.0),
            Action::Set(writes) => {
                let lattice = script.field(writes[0].field).lattice();
                let regions = writes
                    .iter()
                    .map(|write| lattice.share_of(write.region).len());
                let points = regions.max().unwrap_or(0);
                let terms =
                    Vec::from_iter(writes.iter().flat_map(|write| write.value.clone().parts()));
                (
                    1,
                    points * script.bytes_a_point(statement),
                    points * work_of(&terms),
                )
            }
            Action::Fill(fills) => {
                // A point of a face costs two sectors of memory on average.
                let faces = fills.iter().map(|fill| {
                    let frame = script.field(fill.field).lattice().frame();
                    frame
                        .shape
                        .iter()
                        .filter(|&&len| len > 1)
                        .map(|len| 128 * frame.len() / len)
                        .sum::<usize>()
                });
                let walls = fills.iter().map(|fill| fill.walls.len()).max().unwrap_or(0);
                (
                    walls + usize::from(fills.iter().any(|fill| fill.halo.is_some())),
                    faces.sum(),
                    0,
                )
            }
            Action::Patch { assignments, .. } => (assignments.len(), 0, 0),
            _ => {
                let points = statement.reads.first().map_or(0, |read| points(read.field));
                (1, points * script.bytes_a_point(statement), 0)
            }
        };
        let each = |amount: usize| amount / launches.max(1);
        Ok(launches as f64 * likely_seconds(&self.device, each(bytes), each(work))?)
    }
}

impl Course {
    pub fn sweeps(&self) -> impl Iterator<Item = &Sweep> {
        (self.plan.script.statements.iter()).filter_map(|statement| match &statement.action {
            Action::Sweep(sweep) => Some(&**sweep),
            _ => None,
        })
    }

    /// Those of all its sweeps.
    pub fn instructions(&self) -> usize {
        let levels = self.sweeps().flat_map(|sweep| &sweep.flow.levels);
        levels
            .flat_map(Level::bodies)
            .map(|body| body.program.insts.len())
            .sum()
    }
}

/// The largest of each of `seconds` over the ranks. Collective.
pub(super) fn slowest(world: &World, seconds: &[f64]) -> Result<Vec<f64>> {
    let all = world.all_gather(seconds)?;
    let of = |place: usize| {
        all[place..]
            .iter()
            .step_by(seconds.len())
            .copied()
            .fold(0.0, f64::max)
    };
    Ok((0..seconds.len()).map(of).collect())
}

/// That of one point of some formulas, each computed again at every shift.
fn work_of(terms: &[Node]) -> usize {
    let work = Work {
        shape: [1; _],
        stores: &[],
        folds: &[],
        terms,
        axis: None,
    };
    lower(work).map_or(0, |lowered| lowered.program.work())
}

/// A hash that is alike for two fusions that have come to the same.
fn fingerprint(plan: &Plan) -> u64 {
    let mut hasher = FxHasher::default();
    for statement in &plan.script.statements {
        match &statement.action {
            Action::Sweep(sweep) => sweep.flow.hash(&mut hasher),
            other => std::mem::discriminant(other).hash(&mut hasher),
        }
    }
    FxBuildHasher.hash_one((hasher.finish(), plan.steps))
}
