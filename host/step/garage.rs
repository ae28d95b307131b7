//! The buffers of a step, which all its courses share, and the replays that have been made with them.

use std::sync::Arc;

use super::replay::Replay;
use super::survey::Course;
use crate::device::Buffer;
use crate::grid::AnyField;
use crate::{Result, World};

/// The most replays that are kept.
const KEPT: usize = 8;

pub(super) struct Garage {
    world: World,
    memory: Arc<Buffer>,
    can_halt: bool,
    /// Each with a field that is stored as it is.
    buffers: Vec<(Arc<Buffer>, Arc<dyn AnyField>)>,
    /// The courses for which all ranks are known to have buffers.
    provided: Vec<usize>,
    /// Each with the number of its course. The fields lie where the last has left them.
    replays: Vec<(usize, Replay)>,
    /// Whether all ghosts are filled.
    is_closed: bool,
}

impl Garage {
    /// Starts with course 0, for fields that lie in `homes`. Collective.
    ///
    /// # Safety
    ///
    /// `homes` are the buffers of the slots that are no temporaries. Nothing else touches them or
    /// `memory` during [`run`](Self::run), [`switch`](Self::switch) and [`close`](Self::close).
    pub unsafe fn new(
        world: &World,
        course: &Course,
        homes: &[Option<Arc<Buffer>>],
        memory: Arc<Buffer>,
        can_halt: bool,
    ) -> Result<Self> {
        let slots = homes.iter().zip(&course.plan.script.slots);
        let mut this = Self {
            world: world.clone(),
            memory,
            can_halt,
            buffers: slots
                .filter_map(|(home, slot)| Some((home.clone()?, slot.field.clone())))
                .collect(),
            provided: vec![0],
            replays: Vec::new(),
            is_closed: true,
        };
        let replay = world.agree(this.make(course, homes))?;
        this.replays.push((0, replay));
        Ok(this)
    }

    pub fn current(&self) -> &(usize, Replay) {
        self.replays.last().expect("there is always a replay")
    }

    pub fn replay(&mut self) -> &mut Replay {
        &mut self.replays.last_mut().expect("there is always a replay").1
    }

    pub fn run(&mut self, passes: usize, is_observed: bool) -> (usize, Result<()>) {
        self.is_closed = false;
        self.replay().run(passes, is_observed)
    }

    /// Fills the ghosts that the steps have left out.
    pub fn close(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.is_closed, true) {
            true => Ok(()),
            false => self.replay().close(),
        }
    }

    /// Goes on by another course. After an error it stays with the last. Collective.
    pub fn switch(&mut self, number: usize, course: &Course) -> Result<()> {
        if number == self.current().0 {
            return Ok(());
        }
        self.close()?;
        let (_, current) = self.current();
        let known = self
            .replays
            .iter()
            .enumerate()
            .filter(|(_, (own, _))| *own == number);
        let known =
            { known }.find_map(|(place, (_, replay))| Some((place, replay.phase_after(current)?)));
        let (buffers, homes) = (self.buffers.len(), || {
            Vec::from_iter(
                (0..current.plan.script.slots.len()).map(|field| current.home(field).cloned()),
            )
        });
        let mut made = match known {
            Some(_) => Ok(None),
            None => {
                let homes = homes();
                self.make(course, &homes).map(Some)
            }
        };
        if !self.provided.contains(&number) {
            made = self.world.agree(made);
        }
        let made = made.inspect_err(|_| self.buffers.truncate(buffers))?;
        let found = known.map(|(place, phase)| {
            let (_, mut replay) = self.replays.remove(place);
            replay.phase = phase;
            replay
        });
        self.replays
            .extend(made.or(found).map(|replay| (number, replay)));
        self.replays
            .drain(..self.replays.len().saturating_sub(KEPT));
        self.provided
            .extend((!self.provided.contains(&number)).then_some(number));
        Ok(())
    }

    /// Lets go of all that the present course does not use.
    pub fn clear_out(&mut self) {
        self.replays.drain(..self.replays.len() - 1);
        let (number, replay) = &self.replays[0];
        self.buffers.retain(|(buffer, _)| replay.has(buffer));
        self.provided = vec![*number];
    }

    /// A replay for fields that lie in `homes`. It allocates only if the spare buffers run out.
    fn make(&mut self, course: &Course, homes: &[Option<Arc<Buffer>>]) -> Result<Replay> {
        let (plan, mut taken) = (&course.plan, Vec::new());
        for (register, &kind) in plan.buffers.kinds.iter().enumerate() {
            let field = &plan.script.slots[kind].field;
            let is_spare = |(buffer, like): &&(Arc<Buffer>, Arc<dyn AnyField>)| {
                like.is_stored_like(&**field)
                    && !homes
                        .iter()
                        .flatten()
                        .chain(&taken)
                        .any(|other| Arc::ptr_eq(buffer, other))
            };
            let home = homes
                .get(kind)
                .and_then(Option::as_ref)
                .filter(|_| plan.buffers.homes[kind] == Some(register));
            taken.push(
                match home.or(self.buffers.iter().find(is_spare).map(|(buffer, _)| buffer)) {
                    Some(buffer) => buffer.clone(),
                    None => {
                        let buffer = field.new_buffer()?;
                        self.buffers.push((buffer.clone(), field.clone()));
                        buffer
                    }
                },
            );
        }
        // SAFETY: each buffer is taken once, for a register of its kind, and the promise to `new`.
        unsafe {
            Replay::new(
                &self.world,
                course,
                taken,
                self.memory.clone(),
                self.can_halt,
            )
        }
    }
}
