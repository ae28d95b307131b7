//! The time and the count of a step: the host's account of them, and the statements that keep them
//! on the device.
//!
//! The host follows a fixed time step by the same additions as the device. One that is computed it
//! never sees: it queues steps ahead, and those after a halt do nothing.

use super::script::{Action, Statement};
use super::words::{self, CLOCK_WORDS, COUNT, DT, END, HALT, TIME, WORD};
use crate::device::Buffer;
use crate::error::err;
use crate::expr::{Node, Op};
use crate::grid::Caller;
use crate::tensor::Type;
use crate::{Error, Result};

/// The last step to a time may be longer by this factor, so that rounding leaves no sliver of a step.
const STRETCH: f64 = 1.001;

/// The values of the word [`HALT`].
const RUNNING: u64 = 0;
const ARRIVED: u64 = 1;
const BAD_STEP: u64 = 2;

/// The scalar that is the time step.
#[derive(Clone, Copy)]
pub(super) struct TimeStep {
    pub word: usize,
    pub ty: Type,
    pub at: Caller,
    /// Whether a statement writes it.
    pub is_computed: bool,
    /// The plain number that the program gave for it, if it gave one.
    pub given: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub time: f64,
    pub count: usize,
    /// The time step: the fixed one, or the last that was computed, or 0.
    pub dt: f64,
    pub time_step: Option<TimeStep>,
    /// Whether the device's clock may differ.
    pub is_stale: bool,
}

fn float(value: f64) -> Node {
    Node::constant(Type::F64, value)
}

fn integer(value: u64) -> Node {
    Node::scalar(Type::I64, value)
}

fn scalars<const K: usize>(stores: [(usize, Node); K], at: Caller) -> Statement {
    let stores = stores.map(|(word, value)| (words::leaf(word, value.ty()), value, at));
    Statement {
        reads_clock: true,
        ..Statement::new(Action::Scalars(stores.into()), at, 0.0)
    }
}

impl TimeStep {
    /// The statement that clips a computed time step to the end, or halts if it is of no use.
    pub fn clip(self) -> Statement {
        let [time, old, end] = [TIME, DT, END].map(|word| words::load(word, Type::F64));
        let given = words::load(self.word, self.ty);
        let (dt, left) = (given.clone().cast(Type::F64), &end - &time);
        let moves_on = time.clone().compare(Op::Less, &time + &dt);
        let is_good = moves_on.binary(Op::And, dt.clone().compare(Op::Less, float(f64::INFINITY)));
        let is_last = left.clone().compare(Op::LessEqual, &dt * &float(STRETCH));
        let clipped = is_last.select(left, dt);
        let stores = [
            (
                self.word,
                is_good.clone().select(clipped.clone().cast(self.ty), given),
            ),
            (DT, is_good.clone().select(clipped, old)),
            (HALT, is_good.select(integer(RUNNING), integer(BAD_STEP))),
        ];
        scalars(stores, self.at)
    }

    /// Its value, from the step's words.
    pub fn read(self, memory: &Buffer) -> Result<f64> {
        let mut word = [0];
        memory.read(self.word * WORD, &mut word)?;
        Ok(f64::from_bits(words::widened(word[0], self.ty)))
    }
}

impl Clock {
    /// That of a step which has not started.
    pub fn new(time: f64, dt: f64, time_step: Option<TimeStep>) -> Self {
        Self {
            time,
            count: 0,
            dt,
            time_step,
            is_stale: true,
        }
    }

    /// The statement that ends a step.
    pub fn tick(at: Caller) -> Statement {
        let [time, dt, end] = [TIME, DT, END].map(|word| words::load(word, Type::F64));
        let has_arrived = (&end - &time).compare(Op::LessEqual, dt.clone());
        let stores = [
            (TIME, has_arrived.clone().select(end, &time + &dt)),
            (COUNT, &words::load(COUNT, Type::I64) + &integer(1)),
            (HALT, has_arrived.select(integer(ARRIVED), integer(RUNNING))),
        ];
        scalars(stores, at)
    }

    /// Whether the time step is computed on the device.
    pub fn is_computed(&self) -> bool {
        self.time_step
            .is_some_and(|time_step| time_step.is_computed)
    }

    /// Sets the device's clock to this one, to halt at `end`.
    ///
    /// # Safety
    ///
    /// `memory` is the step's words, which the caller may write.
    pub unsafe fn upload(&mut self, memory: &Buffer, end: f64) -> Result<()> {
        let mut clock = [RUNNING; CLOCK_WORDS];
        [clock[TIME], clock[DT], clock[END]] = [self.time, self.dt, end].map(f64::to_bits);
        clock[COUNT] = self.count as u64;
        self.is_stale = self.is_computed();
        // SAFETY: the caller's promise.
        unsafe { memory.write(0, &clock) }
    }

    /// Gives a fixed time step another length, on the device too.
    ///
    /// # Safety
    ///
    /// As for [`upload`](Self::upload).
    pub unsafe fn set_dt(&mut self, memory: &Buffer, dt: f64) -> Result<()> {
        let Some(TimeStep { word, ty, .. }) = self.time_step else {
            return Ok(());
        };
        self.dt = dt;
        // SAFETY: the caller's promise.
        unsafe {
            memory
                .write(word * WORD, &[ty.bits_of(dt)])
                .and_then(|()| self.upload(memory, f64::INFINITY))
        }
    }

    /// Waits for the device, and takes its clock. Says whether that has halted at a bad time step.
    pub fn download(&mut self, memory: &Buffer) -> Result<bool> {
        let mut clock = [0; CLOCK_WORDS];
        memory.read(0, &mut clock)?;
        [self.time, self.dt] = [clock[TIME], clock[DT]].map(f64::from_bits);
        self.count = clock[COUNT] as usize;
        Ok(clock[HALT] == BAD_STEP)
    }

    /// Whether the time differs from `end` by no more than the rounding of the time step and of its sums.
    pub fn is_at(&self, end: f64) -> bool {
        let is_single = self
            .time_step
            .is_some_and(|time_step| time_step.ty == Type::F32);
        let precision = if is_single {
            f32::EPSILON.into()
        } else {
            f64::EPSILON
        };
        let rounding = self.time.abs() * (precision + self.count as f64 * f64::EPSILON);
        (end - self.time).abs() <= rounding.min((STRETCH - 1.0) * self.dt)
    }

    /// How many fixed steps, of at most `most`, come before the last one to `end`.
    pub fn whole_steps(&self, end: f64, most: usize) -> usize {
        if end == f64::INFINITY {
            return most;
        }
        let times = std::iter::successors(Some(self.time), |time| Some(time + self.dt));
        times
            .take(most)
            .take_while(|time| end - time > self.dt * STRETCH)
            .count()
    }

    /// Follows the device over some fixed steps.
    pub fn pass(&mut self, steps: usize) {
        self.time = (0..steps).fold(self.time, |time, _| time + self.dt);
        self.count += steps;
    }

    /// The error for a time step of `dt`.
    pub fn refusal(&self, dt: f64) -> Error {
        let (count, time) = (self.count, self.time);
        let at = self
            .time_step
            .map_or(String::new(), |time_step| format!(" at {}", time_step.at));
        let found = format!("the time step{at} is {dt:e} in step {count}, at t = {time}");
        match dt.is_finite() {
            true => err!(
                InvalidArgument,
                "{found}, which would not move the time on. That step was not taken"
            ),
            false => err!(
                NotFinite,
                "{found}. That step was not taken. If the solution has blown up, take shorter steps; \
                 if it is at rest, limit the time step with `minimum`"
            ),
        }
    }
}
