//! The tasks of a whole plan, with its exchanges, for one set of buffers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::binding::{Binding, READ, branch, fork};
use super::flight::{Delivery, Flight};
use super::plan::{BELTS, Belts, Overlap, Plan};
use super::script::{Action, Fill, Script, Statement};
use super::words;
use crate::Result;
use crate::comm::{Courier, Halo, Identity, KeptExchange, Routes};
use crate::device::Buffer;
use crate::eval::{Assignment, Task};
use crate::expr::located;
use crate::grid::{Caller, Lattice, paint};
use crate::launch::Fork;
use crate::tensor::Block;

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
    /// By the field, its ghosts, and the turn of their belt.
    routes: FxHashMap<(usize, Halo, Option<usize>), Arc<Routes>>,
    /// Whoever runs the commands ends it.
    pub flight: Flight,
}

impl Wiring {
    pub fn new(memory: Arc<Buffer>, can_halt: bool, cover: usize) -> Self {
        Self {
            cover,
            memory,
            can_halt,
            couriers: Vec::new(),
            routes: FxHashMap::default(),
            flight: Flight::default(),
        }
    }

    /// The commands of one step that finds these buffers in its registers. If it `is_observed`, each statement runs whole.
    ///
    /// # Safety
    ///
    /// The buffers are stored as the plan's registers are, and are distinct. The commands run in
    /// their order, while the wiring lives, and meanwhile nothing else touches the buffers or the words.
    pub unsafe fn step(
        &mut self,
        plan: &Plan,
        buffers: &[Arc<Buffer>],
        is_observed: bool,
    ) -> Result<Vec<Command>> {
        let guard = usize::from(self.can_halt) * self.memory.ptr().expose_provenance();
        let mut commands = Vec::new();
        // The tasks of each belt of a run, which wait for its fill, and the place of their commands.
        let (mut belts, mut gap) = (<[Vec<Task>; BELTS]>::default(), 0);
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
            let (overlap, at) = (
                if is_observed {
                    Overlap::default()
                } else {
                    plan.overlaps[number]
                },
                statement.at,
            );
            let tasks = match (&statement.action, overlap.sends) {
                (Action::Fill(fills), None) => self.fill(&binding, fills, at),
                (Action::Fill(fills), Some(own)) => self.fill_by_belts(
                    &binding,
                    fills,
                    (own, overlap),
                    std::mem::take(&mut belts),
                    at,
                ),
                (_, Some(own)) => {
                    gap = commands.len();
                    let lattice = plan.script.field(statement.written()[0]).lattice();
                    let add = |turn: usize| {
                        binding
                            .compute(statement, own.points(lattice, turn))
                            .map(|tasks| belts[turn].extend(tasks))
                    };
                    (0..BELTS).try_for_each(add).map(|()| Vec::new())
                }
                _ if let Some(own) = overlap.lags => self.lagging(&binding, statement, own),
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
            let place = if overlap.sends.is_some() {
                gap
            } else {
                commands.len()
            };
            commands.splice(place..place, tasks.into_iter().map(|task| (number, task)));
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
                tasks.extend(self.fill(&binding, fills, statement.at)?);
            }
        }
        Ok(tasks)
    }

    /// The tasks of a statement that starts before the last ghosts have come, and sends nothing itself.
    fn lagging(
        &self,
        binding: &Binding<'_>,
        statement: &Statement,
        belts: Belts,
    ) -> Result<Vec<Task>> {
        let lattice = binding.script.field(statement.written()[0]).lattice();
        let mut tasks = binding.compute(statement, belts.points(lattice, 0))?;
        tasks.push(self.flight.lander(0));
        tasks.extend(binding.compute(statement, belts.rest(lattice))?);
        Ok(tasks)
    }

    /// The exchanges, and then the walls.
    fn fill(&mut self, binding: &Binding<'_>, fills: &[Fill], at: Caller) -> Result<Vec<Task>> {
        let task = |exchange: KeptExchange| -> Task {
            // SAFETY: the promise to `step`.
            Box::new(move |_| unsafe { exchange.run(at) })
        };
        let mut tasks = Vec::from_iter(self.exchanges(binding, fills, None).into_iter().map(task));
        let all = Block::of_shape(
            &binding
                .script
                .field(fills[0].field)
                .lattice()
                .storage_shape(),
        );
        tasks.extend(walls(binding, fills, |_| vec![all], at)?);
        Ok(tasks)
    }

    /// The same with the `computations` of the belts, each of which is sent as soon as it is there.
    fn fill_by_belts(
        &mut self,
        binding: &Binding<'_>,
        fills: &[Fill],
        (belts, overlap): (Belts, Overlap),
        computations: [Vec<Task>; BELTS],
        at: Caller,
    ) -> Result<Vec<Task>> {
        let (lattice, mut tasks) = (binding.script.field(fills[0].field).lattice(), Vec::new());
        let [below, last, above] = belts.around_the_last(lattice);
        for (turn, mut computation) in computations.into_iter().enumerate() {
            let blocks = |axis: usize| match (BELTS - 1 - turn, axis == belts.axis) {
                (0, false) => vec![last],
                (1, false) => vec![below, above],
                (1, true) => vec![below.hull(above)],
                _ => Vec::new(),
            };
            let delivery = Delivery {
                exchanges: self.exchanges(binding, fills, Some((belts, turn))),
                walls: walls(binding, fills, blocks, at)?,
                at,
            };
            // SAFETY: the promise to `step`. Later belts write other planes, and read no ghosts of these buffers. The plan lets
            // the last delivery lag only behind a belt that keeps clear of it.
            computation.push(unsafe { self.flight.sender(delivery) });
            match belts.run_into_each_other {
                true => tasks.extend(branch(computation, BELTS - 1 - turn)),
                false => tasks.extend(computation),
            }
            tasks.extend((turn == 0).then(|| self.flight.lander(1)));
        }
        tasks.push(fork(Fork::Join));
        tasks.push(self.flight.lander(usize::from(overlap.lags.is_some())));
        Ok(tasks)
    }

    /// One for each element type. They fill all the ghosts, or those of the belt that has one turn.
    fn exchanges(
        &mut self,
        binding: &Binding<'_>,
        fills: &[Fill],
        belt: Option<(Belts, usize)>,
    ) -> Vec<KeptExchange> {
        let (script, mut exchanges) = (binding.script, Vec::new());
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
                    .entry((number, halo, belt.map(|(_, turn)| turn)))
                    .or_insert_with_key(|(_, halo, _)| {
                        let (all, planes) = (
                            field.routes(halo),
                            belt.map(|(belts, turn)| belts.planes(field.lattice(), turn)),
                        );
                        planes.map_or(all.clone(), |planes| {
                            Arc::new(all.cut(|block| planes.map(|planes| planes.intersect(block))))
                        })
                    });
                // SAFETY: the promise to `step`.
                unsafe { field.over(binding.buffer(number, READ)) }.join(&mut exchange, routes);
            }
            exchanges.push(exchange);
        }
        exchanges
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

/// The tasks that write the walls of each axis, within the `blocks` of the storage that are given for it.
fn walls(
    binding: &Binding<'_>,
    fills: &[Fill],
    blocks: impl Fn(usize) -> Vec<Block>,
    at: Caller,
) -> Result<Vec<Task>> {
    let script = binding.script;
    binding.assign(&Assignment::deferred(|| {
        for axis in script.field(fills[0].field).lattice().axes() {
            let mut rounds = [Vec::new(), Vec::new()];
            for fill in fills.iter().filter(|fill| fill.walls.contains(&axis)) {
                for block in blocks(axis) {
                    // SAFETY: the promise to `Wiring::step`.
                    unsafe {
                        script.field(fill.field).strokes(
                            axis,
                            &words::time_at(fill.share),
                            block,
                            &mut rounds,
                        )
                    };
                }
            }
            rounds.into_iter().try_for_each(|round| paint(round, at))?;
        }
        Ok(())
    })?)
}
