//! Lists the plans that a step could run by.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHasher};

use super::cost::{self, COVERS};
use super::plan::{Fusion, Plan};
use super::script::{Action, Script, Statement};
use crate::device::Device;
use crate::expr::{Level, Sharing};
use crate::{Result, World};

/// The steps in a pass, and the statements in a sweep, that are tried.
const STEPS: [usize; 5] = [1, 2, 3, 4, 6];
const SPANS: [usize; 6] = [1, 2, 3, 4, 6, 12];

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
    /// The largest of each of `seconds` over the ranks. Collective.
    pub fn slowest(&self, seconds: &[f64]) -> Result<Vec<f64>> {
        self.world.all_reduce(seconds, f64::max)
    }

    /// The statements as they are, each a kernel. Collective.
    pub fn plain(&self) -> Result<Course> {
        let plan = Plan::new(self.script.clone(), self.tick.clone());
        let seconds = self.world.agree(cost::seconds(&self.device, &plan))?;
        Ok(Course {
            likely: self.slowest(&seconds[..1])?[0],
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
            seconds.push(plan.as_ref().map_or(Ok([f64::INFINITY; COVERS]), |plan| {
                cost::seconds(&self.device, plan)
            }));
            plans.push(plan.map(Arc::new));
        }
        let seconds = self
            .world
            .agree(seconds.into_iter().collect::<Result<Vec<_>>>())?;
        let seconds = self
            .slowest(seconds.as_flattened())?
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
        let has_walls = self.script.slots.iter().any(|slot| {
            let lattice = slot.field.lattice();
            lattice.axes().any(|axis| !lattice.is_periodic(axis))
        });
        let ghosts = &[false, true][..=usize::from(has_walls)];
        let ways = || {
            Sharing::ALL
                .into_iter()
                .flat_map(|sharing| ghosts.iter().map(move |&loads| (sharing, loads)))
        };
        let fusions = shapes.flat_map(|(steps, span)| {
            ways().map(move |(sharing, loads_ghosts)| Fusion {
                steps,
                span,
                sharing,
                loads_ghosts,
            })
        });
        fusions
            .filter(|_| statements.len() <= MOST_STATEMENTS)
            .collect()
    }
}

impl Course {
    /// Those of all its sweeps.
    pub fn instructions(&self) -> usize {
        let levels = self.plan.sweeps().flat_map(|sweep| &sweep.flow.levels);
        levels
            .flat_map(Level::bodies)
            .map(|body| body.program.insts.len())
            .sum()
    }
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
