//! Runs a plan again and again: as CUDA graphs where it can, and else command by command.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::commands::{Command, Wiring};
use super::plan::Plan;
use super::script::Action;
use super::survey::Course;
use crate::device::{Access, Buffer, Device, Graph, Stream};
use crate::eval::Task;
use crate::grid::Lattice;
use crate::launch::{record, tune};
use crate::{Result, World};

/// The steps in a graph. A launch of a graph costs as much as a kernel or two, so the longest that
/// fits is taken.
const GRAPH_STEPS: [usize; 4] = [64, 16, 4, 1];

/// The most commands in a graph of several steps.
const GRAPH_COMMANDS: usize = 1024;

/// A plan whose buffers take longer than this to come round keeps no commands.
const LONGEST_PERIOD: usize = 256;

/// A plan with its memory. Its *steps* are the plan's passes, and those of one *phase* find the same
/// buffers in their registers.
pub(super) struct Replay {
    world: World,
    pub plan: Arc<Plan>,
    pub phase: usize,
    period: usize,
    /// Those of the registers in phase 0.
    buffers: Vec<Arc<Buffer>>,
    memory: Arc<Buffer>,
    wiring: Wiring,
    /// Whether a diagnostic needs to see each statement of `steps`, on any rank.
    is_observed: bool,
    steps: FxHashMap<usize, Vec<Command>>,
    closings: FxHashMap<usize, Vec<Task>>,
    /// By their first phase and their steps.
    graphs: FxHashMap<(usize, usize), Graph>,
    pub uses_graphs: bool,
    /// The steps until the kernels of the graphs are to be tuned, which is alike on all ranks.
    patience: Option<usize>,
    /// The statement whose command has failed.
    pub failed_at: Option<usize>,
}

impl Replay {
    /// Makes the commands of the first step.
    ///
    /// # Safety
    ///
    /// `buffers` are distinct, and stored as the plan's registers are. Nothing else touches them or
    /// `memory` during [`run`](Self::run) and [`close`](Self::close).
    pub unsafe fn new(
        world: &World,
        course: &Course,
        buffers: Vec<Arc<Buffer>>,
        memory: Arc<Buffer>,
        can_halt: bool,
    ) -> Result<Self> {
        let plan = course.plan.clone();
        let period = period(&plan.buffers.successors);
        let (script, is_on_streams) = (&plan.script, |lattice: &Lattice| {
            lattice.is_alone() || lattice.joiner.is_some()
        });
        let operands = script
            .statements
            .iter()
            .flat_map(|statement| script.formulas(&statement.action));
        let lattices = script.slots.iter().map(|slot| slot.field.lattice().clone());
        let needs_no_carrier = lattices
            .chain(operands.filter_map(|(_, lattice)| lattice))
            .all(|lattice| is_on_streams(&lattice));
        let visits_host = plan
            .script
            .statements
            .iter()
            .any(|statement| match &statement.action {
                Action::Reduce(partials, _) => !partials[0].stays_on_device(),
                action => matches!(action, Action::Call(_)),
            });
        let mut this = Self {
            uses_graphs: !memory.device().is_cpu()
                && needs_no_carrier
                && (world.size() == 1 || !script.slots.is_empty())
                && !visits_host
                && period <= LONGEST_PERIOD,
            wiring: Wiring::new(memory.clone(), can_halt, course.cover),
            world: world.clone(),
            plan,
            phase: 0,
            period,
            buffers,
            memory,
            is_observed: false,
            steps: FxHashMap::default(),
            closings: FxHashMap::default(),
            graphs: FxHashMap::default(),
            patience: None,
            failed_at: None,
        };
        this.prepare(0).map(|_| this)
    }

    fn device(&self) -> &Device {
        self.memory.device()
    }

    /// The buffer that `register` has in `phase`.
    pub fn buffer(&self, phase: usize, register: usize) -> &Arc<Buffer> {
        &self.buffers[(0..phase).fold(register, |register, _| {
            self.plan.buffers.successors[register]
        })]
    }

    /// The buffer in which a field lies between two steps, unless it is a temporary.
    pub fn home(&self, field: usize) -> Option<&Arc<Buffer>> {
        self.home_in(self.phase, field)
    }

    fn home_in(&self, phase: usize, field: usize) -> Option<&Arc<Buffer>> {
        Some(self.buffer(phase, (*self.plan.buffers.homes.get(field)?)?))
    }

    /// The phase that finds the fields where `other` has left them, if one is known to.
    pub fn phase_after(&self, other: &Self) -> Option<usize> {
        let follows = |&phase: &usize| {
            (0..self.plan.buffers.homes.len()).all(|field| {
                self.home_in(phase, field).map(Arc::as_ptr) == other.home(field).map(Arc::as_ptr)
            })
        };
        (0..self.period.min(LONGEST_PERIOD)).find(follows)
    }

    pub fn has(&self, buffer: &Arc<Buffer>) -> bool {
        self.buffers.iter().any(|own| Arc::ptr_eq(own, buffer))
    }

    fn buffers_in(&self, phase: usize) -> Vec<Arc<Buffer>> {
        (0..self.buffers.len())
            .map(|register| self.buffer(phase, register).clone())
            .collect()
    }

    /// The phase that comes `steps` after `phase`.
    pub fn after(&self, phase: usize, steps: usize) -> usize {
        (phase + steps % self.period) % self.period
    }

    /// Makes the commands of `phase`, unless they are made, and counts them.
    fn prepare(&mut self, phase: usize) -> Result<usize> {
        if !self.steps.contains_key(&phase) {
            if self.period > LONGEST_PERIOD {
                self.steps.clear();
                self.closings.clear();
            }
            // SAFETY: the promise to `new`.
            let commands = unsafe {
                self.wiring
                    .step(&self.plan, &self.buffers_in(phase), self.is_observed)
            }?;
            self.steps.insert(phase, commands);
        }
        Ok(self.steps[&phase].len())
    }

    /// Queues `steps` steps, and tells how many it has queued whole: all, unless there is an error. Collective.
    pub fn run(&mut self, steps: usize, is_observed: bool) -> (usize, Result<()>) {
        if is_observed != self.is_observed
            && self
                .plan
                .overlaps
                .iter()
                .any(|overlap| overlap.sends.is_some())
        {
            // Queued graphs use what the commands keep.
            if let Err(error) = self.memory.acquire_host(Access::Write) {
                return (0, Err(error));
            }
            self.graphs.clear();
            self.steps.clear();
        }
        self.is_observed = is_observed;
        let mut taken = 0;
        let outcome = self.run_counting(steps, &mut taken);
        (taken, outcome)
    }

    fn run_counting(&mut self, steps: usize, taken: &mut usize) -> Result<()> {
        let stream = self.device().current_stream();
        // A graph does not tell its buffers of the stream, nor does a kernel tell the clock. What only the
        // commands know of is ordered along with the words.
        for buffer in self.buffers.iter().chain([&self.memory]) {
            buffer.acquire(&stream, Access::Write)?;
        }
        let outcome = self.queue(&stream, steps, taken);
        self.wiring.flight.end(&stream, outcome)
    }

    fn queue(&mut self, stream: &Stream, steps: usize, taken: &mut usize) -> Result<()> {
        while *taken < steps {
            let left = steps - *taken;
            *taken += match (self.longest_graph()?, self.patience) {
                (0, _) => self.submit(stream).map(|()| 1)?,
                (_, Some(0)) => self.submit_and_tune(stream).map(|()| 1)?,
                (most, patience) => {
                    self.launch(stream, most.min(left).min(patience.unwrap_or(left)))?
                }
            };
        }
        Ok(())
    }

    /// The most steps in the next graph, or 0 if there is to be none. The ranks meet here, so no GPU waits in a graph for a rank
    /// that has left.
    fn longest_graph(&mut self) -> Result<usize> {
        if !self.uses_graphs || self.is_observed {
            return Ok(0);
        }
        let most = (GRAPH_COMMANDS / self.prepare(self.phase)?.max(1)).max(1);
        self.least(most)
    }

    /// That of all ranks' values. Collective.
    fn least(&self, value: usize) -> Result<usize> {
        match self.world.size() {
            1 => Ok(value),
            _ => Ok(self
                .world
                .all_gather(&[value])?
                .into_iter()
                .fold(value, usize::min)),
        }
    }

    /// Queues one step, command by command.
    fn submit(&mut self, stream: &Stream) -> Result<()> {
        self.prepare(self.phase)?;
        for (statement, task) in self.steps.get_mut(&self.phase).into_iter().flatten() {
            task(stream).inspect_err(|_| self.failed_at = Some(*statement))?;
        }
        self.phase = self.after(self.phase, 1);
        Ok(())
    }

    /// Has the next steps tune its kernels, where that is still to come, and tells whether it is.
    pub fn hasten(&mut self) -> bool {
        self.patience = self.patience.and(Some(0));
        self.patience.is_some()
    }

    fn submit_and_tune(&mut self, stream: &Stream) -> Result<()> {
        let is_tuned = tune(|| self.submit(stream))?;
        if self.least(is_tuned.into())? == 1 {
            self.graphs.clear();
            self.patience = None;
        }
        Ok(())
    }

    /// Queues a graph of at most `most` steps, and returns how many it has.
    fn launch(&mut self, stream: &Stream, most: usize) -> Result<usize> {
        let (first, period) = (self.phase, self.period);
        // A graph starts and ends with nothing in flight.
        let flight = self.wiring.flight.clone();
        flight.land(stream, 0)?;
        let steps = GRAPH_STEPS
            .into_iter()
            .find(|&steps| steps <= most)
            .unwrap_or(1);
        if !self.graphs.contains_key(&(first, steps)) {
            let phases = (first..first + steps).map(|phase| phase % period);
            phases
                .clone()
                .try_for_each(|phase| self.prepare(phase).map(drop))?;
            let submit = |phase: usize| {
                self.steps
                    .get_mut(&phase)
                    .into_iter()
                    .flatten()
                    .try_for_each(|(_, task)| task(stream))
            };
            let (graph, patience) = record(stream.device(), || {
                flight.end(stream, { phases }.try_for_each(submit))
            })?;
            self.graphs.insert((first, steps), graph);
            let patience = self.least(patience.unwrap_or(usize::MAX))?;
            self.patience = self
                .patience
                .into_iter()
                .chain((patience < usize::MAX).then_some(patience))
                .min();
        }
        // SAFETY: the commands keep all that the graph touches, until `drop` has waited for it. The
        // buffers are acquired, and the recording has acquired the rest.
        unsafe { self.graphs[&(first, steps)].launch(stream) }?;
        self.patience = self.patience.map(|patience| patience.saturating_sub(steps));
        self.phase = self.after(first, steps);
        Ok(steps)
    }

    /// Fills the ghosts that the steps have left out.
    pub fn close(&mut self) -> Result<()> {
        let stream = self.device().current_stream();
        if !self.closings.contains_key(&self.phase) {
            // SAFETY: the promise to `new`.
            let tasks = unsafe {
                self.wiring
                    .closing(&self.plan, &self.buffers_in(self.phase))
            }?;
            self.closings.insert(self.phase, tasks);
        }
        let mut tasks = self.closings.get_mut(&self.phase).into_iter().flatten();
        tasks.try_for_each(|task| task(&stream))
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        // A failure is a fault, which has ended all work and which the next call reports.
        _ = self.memory.acquire_host(Access::Write);
    }
}

/// How often a permutation must be applied to undo itself.
fn period(successors: &[usize]) -> usize {
    let cycle = |first: usize| {
        1 + std::iter::successors(Some(successors[first]), |&next| Some(successors[next]))
            .take_while(|&next| next != first)
            .count()
    };
    // The least common multiple.
    let join = |period: usize, cycle: usize| {
        (1..=cycle)
            .map(|times| period * times)
            .find(|multiple| multiple % cycle == 0)
    };
    (0..successors.len())
        .map(cycle)
        .fold(1, |period, cycle| join(period, cycle).unwrap_or(period))
}
