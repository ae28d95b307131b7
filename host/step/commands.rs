//! The tasks of a whole plan, with its exchanges, for one set of buffers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::binding::{Binding, READ};
use super::plan::Plan;
use super::script::{Action, Fill, Script};
use super::words;
use crate::Result;
use crate::comm::{Courier, Halo, Identity, KeptExchange, Routes};
use crate::device::Buffer;
use crate::eval::{Assignment, Task};
use crate::expr::located;
use crate::grid::{Caller, Lattice, paint};

/// A task, and the number of the statement after which the fields lie where it leaves them.
pub(super) type Command = (usize, Task);

/// What all the commands of a plan share.
pub(super) struct Wiring {
    /// The step's words.
    memory: Arc<Buffer>,
    /// Whether its clock can halt on the device.
    can_halt: bool,
    couriers: Vec<(Lattice, Courier)>,
    /// The place of each sweep's cover among its own.
    cover: usize,
    routes: FxHashMap<(usize, Halo), Arc<Routes>>,
}

impl Wiring {
    pub fn new(memory: Arc<Buffer>, can_halt: bool, cover: usize) -> Self {
        Self {
            cover,
            memory,
            can_halt,
            couriers: Vec::new(),
            routes: FxHashMap::default(),
        }
    }

    /// The commands of one step that finds these buffers in its registers.
    ///
    /// # Safety
    ///
    /// The buffers are stored as the plan's registers are, and are distinct. The commands run in
    /// their order, while the wiring lives, and meanwhile nothing else touches the buffers or the words.
    pub unsafe fn step(&mut self, plan: &Plan, buffers: &[Arc<Buffer>]) -> Result<Vec<Command>> {
        let guard = usize::from(self.can_halt) * self.memory.ptr().expose_provenance();
        let mut commands = Vec::new();
        // What is left of a statement whose slabs have been computed.
        let mut core = Vec::new();
        // The last statement, with the place of its first command.
        let mut last = None;
        for (number, statement) in plan.script.statements.iter().enumerate() {
            let place = &plan.buffers.places[number];
            let registers = [&place.before[..], &place.after[..]];
            let binding = Binding {
                script: &plan.script,
                buffers,
                registers,
                memory: self.memory.clone(),
                guard,
                cover: self.cover,
            };
            let tasks = match &statement.action {
                Action::Fill(fills) => {
                    self.fill(&binding, fills, std::mem::take(&mut core), statement.at)
                }
                _ if plan.overlaps[number] => binding.split(statement).map(|[slabs, rest]| {
                    core = rest;
                    slabs
                }),
                _ => match last
                    .map(|(save, _)| binding.saving(statement, save))
                    .transpose()?
                    .flatten()
                {
                    Some(both) => {
                        commands.truncate(last.map_or(0, |(_, first)| first));
                        Ok(both)
                    }
                    None => binding.whole(statement),
                },
            };
            last = Some((statement, commands.len()));
            let tasks = tasks.map_err(|error| located(&error, statement.at))?;
            commands.extend(tasks.into_iter().map(|task| (number, task)));
        }
        Ok(commands)
    }

    /// The tasks that complete all ghosts, where the fields are at home in these buffers.
    ///
    /// # Safety
    ///
    /// As for [`step`](Self::step).
    pub unsafe fn closing(&mut self, plan: &Plan, buffers: &[Arc<Buffer>]) -> Result<Vec<Task>> {
        let (registers, memory) = ([&plan.buffers.homes[..]; 2], self.memory.clone());
        let binding = Binding {
            script: &plan.script,
            buffers,
            registers,
            memory,
            guard: 0,
            cover: self.cover,
        };
        let mut tasks = Vec::new();
        for statement in &plan.closing {
            if let Action::Fill(fills) = &statement.action {
                tasks.extend(self.fill(&binding, fills, Vec::new(), statement.at)?);
            }
        }
        Ok(tasks)
    }

    /// An exchange for each element type, of which the first has `meanwhile` run, and then the walls.
    fn fill(
        &mut self,
        binding: &Binding<'_>,
        fills: &[Fill],
        mut meanwhile: Vec<Task>,
        at: Caller,
    ) -> Result<Vec<Task>> {
        let script = binding.script;
        let mut tasks: Vec<Task> = Vec::new();
        let mut copied = Vec::from_iter(
            fills
                .iter()
                .filter_map(|fill| Some((fill.field, fill.halo.clone()?))),
        );
        while let Some(&(first, _)) = copied.first() {
            let mut exchange = KeptExchange::new(self.courier(script, first), Identity::default());
            let element = script.field(first).element();
            for (number, halo) in
                copied.extract_if(.., |(other, _)| script.field(*other).element() == element)
            {
                let field = script.field(number);
                let routes = self
                    .routes
                    .entry((number, halo))
                    .or_insert_with_key(|(_, halo)| field.routes(halo));
                // SAFETY: the promise to `step`.
                unsafe { field.over(binding.buffer(number, READ)) }.join(&mut exchange, routes);
            }
            let mut meanwhile = std::mem::take(&mut meanwhile);
            // SAFETY: the promise to `step`.
            tasks.push(Box::new(move |stream| unsafe {
                exchange.run(at, || {
                    meanwhile.iter_mut().try_for_each(|task| task(stream))
                })
            }));
        }
        let walls = Assignment::deferred(|| {
            for axis in script.field(fills[0].field).lattice().axes() {
                let mut rounds = [Vec::new(), Vec::new()];
                for fill in fills.iter().filter(|fill| fill.walls.contains(&axis)) {
                    // SAFETY: the promise to `step`.
                    unsafe {
                        script.field(fill.field).strokes(
                            axis,
                            &words::time_at(fill.share),
                            &mut rounds,
                        )
                    };
                }
                rounds.into_iter().try_for_each(|round| paint(round, at))?;
            }
            Ok(())
        })?;
        tasks.extend(binding.assign(&walls)?);
        Ok(tasks)
    }

    fn courier(&mut self, script: &Script, field: usize) -> &Courier {
        let field = script.field(field);
        let known = self
            .couriers
            .iter()
            .position(|(lattice, _)| lattice.shares_mesh(field.lattice()));
        let place = known.unwrap_or_else(|| {
            self.couriers
                .push((field.lattice().clone(), field.courier()));
            self.couriers.len() - 1
        });
        &self.couriers[place].1
    }
}
