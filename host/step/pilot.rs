//! Picks the course by which the next steps run: first by the model, and then by timing real steps.
//!
//! Every choice follows from numbers that all ranks share, so all take the same.

use std::sync::Arc;
use std::time::Instant;

use super::garage::Garage;
use super::replay::Replay;
use super::survey::{Course, Survey};
use crate::device::Buffer;
use crate::{ErrorKind, Result};

/// Other plans are looked for once the steps that have been asked for would take this many seconds,
/// and are this many.
const SURVEY_AFTER: (f64, usize) = (3e-3, 1);

/// The same for timing them.
const TUNE_AFTER: (f64, usize) = (20e-3, 16);

/// The most that are timed of those with one step a pass, and of the others.
const TRIALS: [usize; 2] = [12, 14];

/// Of either kind, no more are timed once their sweeps are this long in all. That compiles in seconds.
const MOST_INSTRUCTIONS: usize = 7_000;

/// The timings of each, of which the best counts. The first may include its preparation.
const SAMPLES: usize = 3;

/// A timing takes about this many seconds, and at most this many passes.
const SAMPLE: (f64, usize) = (1e-3, 256);

/// One that is likely to take this many times as long as the best is not timed.
const HOPELESS: f64 = 1.6;

/// One that has taken less than this many times as long as the best has its kernels tuned, and is timed again.
const CLOSE: f64 = 1.25;

pub(super) struct Candidate {
    pub course: Course,
    /// The least seconds that a step has taken.
    pub timed: Option<f64>,
    /// The timings that are still to come.
    samples: usize,
    pub lacks_memory: bool,
}

pub(super) struct Pilot {
    survey: Survey,
    /// The first is the plain one. After a survey the others follow, the likely fastest first.
    pub candidates: Vec<Candidate>,
    is_surveyed: bool,
    /// The one that the user has chosen.
    fixed: Option<usize>,
    /// The steps so far, and those that are being asked for.
    taken: usize,
    asked: usize,
    /// The most steps that it has been asked for at once.
    longest_run: usize,
    /// Whether a diagnostic needs to see each statement.
    is_observed: bool,
    garage: Garage,
    /// Whether the last run was timed, and if so what it took.
    trial: Option<f64>,
    /// Its first phase, and its steps.
    last_run: (usize, usize),
}

impl Candidate {
    fn new(course: Course) -> Self {
        Self {
            course,
            timed: None,
            samples: 0,
            lacks_memory: false,
        }
    }

    fn steps(&self) -> usize {
        self.course.plan.steps
    }
}

impl Pilot {
    /// Plans the statements as they are, and allocates what that needs. Collective.
    ///
    /// # Safety
    ///
    /// As for [`Garage::new`].
    pub unsafe fn new(
        survey: Survey,
        homes: &[Option<Arc<Buffer>>],
        memory: Arc<Buffer>,
    ) -> Result<Self> {
        let plain = survey.plain()?;
        // SAFETY: the caller's promise.
        let garage = unsafe { Garage::new(&survey.world, &plain, homes, memory, survey.can_halt) }?;
        Ok(Self {
            survey,
            candidates: vec![Candidate::new(plain)],
            is_surveyed: false,
            fixed: None,
            taken: 0,
            asked: 0,
            longest_run: 0,
            is_observed: false,
            garage,
            trial: None,
            last_run: (0, 0),
        })
    }

    /// The number of the candidate that ran last.
    pub fn current(&self) -> usize {
        self.garage.current().0
    }

    pub fn replay(&self) -> &Replay {
        &self.garage.current().1
    }

    /// The statement whose command has failed, if one has.
    pub fn failed_at(&mut self) -> &mut Option<usize> {
        &mut self.garage.replay().failed_at
    }

    /// Whether no timing is to come, if the runs are no longer than they have been.
    pub fn is_tuned(&self) -> bool {
        let is_due = |one: &Candidate| one.samples > 0 && one.steps() <= self.longest_run.max(1);
        self.fixed.is_some()
            || self.is_observed
            || (self.is_surveyed && !self.candidates.iter().any(is_due))
    }

    /// The candidate that it would take for the next of so many steps, but for timings and diagnostics.
    pub fn best(&self, steps: usize) -> usize {
        let rank = |&(number, one): &(usize, &Candidate)| {
            let seconds = one.timed.unwrap_or(one.course.likely);
            (
                Some(number) != self.fixed,
                one.timed.is_none(),
                seconds.to_bits(),
            )
        };
        self.possible(steps)
            .min_by_key(rank)
            .map_or(0, |(number, _)| number)
    }

    fn possible(&self, steps: usize) -> impl Iterator<Item = (usize, &Candidate)> {
        (self.candidates.iter().enumerate())
            .filter(move |(_, one)| one.steps() <= steps && !one.lacks_memory)
    }

    /// Lists the other candidates, unless that is done. Collective.
    pub fn survey(&mut self) -> Result<()> {
        if self.is_surveyed {
            return Ok(());
        }
        let fused = self.survey.fused(&self.candidates[0].course.plan)?;
        self.candidates
            .extend(fused.into_iter().map(Candidate::new));
        self.enrol();
        self.is_surveyed = true;
        Ok(())
    }

    /// Takes the candidate of this number from now on, if there is one. Collective.
    pub fn fix(&mut self, number: usize) -> Result<bool> {
        if number > 0 {
            self.survey()?;
        }
        let exists = number < self.candidates.len();
        self.fixed = exists.then_some(number).or(self.fixed);
        Ok(exists)
    }

    /// Picks those to be timed: the likely fastest, as long as compiling them is cheap.
    fn enrol(&mut self) {
        let mut enrolled: Vec<&Course> = Vec::new();
        let plain = self.candidates[0].course.likely;
        // The model errs alike on all covers of a plan, so a further one must promise more.
        let handicapped =
            |one: &Candidate| one.course.likely * (1.0 + 0.05 * one.course.cover as f64);
        let mut others = Vec::from_iter(&mut self.candidates[1..]);
        others.sort_by(|a, b| handicapped(a).total_cmp(&handicapped(b)));
        for one in others {
            let course = &one.course;
            // A call of few steps needs a plan of one, however slow.
            let is_single = course.plan.steps == 1;
            let rivals = || {
                enrolled
                    .iter()
                    .filter(|other| !is_single || other.plan.steps == 1)
            };
            let best = rivals().map(|other| other.likely).fold(plain, f64::min);
            let alike = || rivals().filter(|other| (other.plan.steps == 1) == is_single);
            if course.likely < HOPELESS * best
                && alike().count() < TRIALS[usize::from(!is_single)]
                && alike().map(|other| other.instructions()).sum::<usize>() < MOST_INSTRUCTIONS
            {
                one.samples = SAMPLES;
                enrolled.push(course);
            }
        }
        self.candidates[0].samples = SAMPLES * usize::from(!enrolled.is_empty());
    }

    /// Starts a call.
    pub fn begin(&mut self, is_observed: bool) {
        self.is_observed = is_observed;
    }

    fn is_past(&self, (seconds, steps): (f64, usize)) -> bool {
        self.asked >= steps
            && self.asked as f64 * self.candidates[0].course.likely
                >= seconds * self.survey.patience
    }

    /// The candidate for the next of `steps` steps, and whether to time it.
    fn pick(&self, steps: usize) -> (usize, bool) {
        if self.is_observed {
            return (0, false);
        }
        let is_due = self.is_past(TUNE_AFTER) && self.fixed.is_none();
        let trials = self
            .possible(steps)
            .filter(|(_, one)| is_due && one.samples > 0);
        // The plain one is often the slowest, and so goes last.
        let trial = trials.min_by_key(|&(number, _)| number == 0);
        trial.map_or_else(|| (self.best(steps), false), |(number, _)| (number, true))
    }

    /// Moves to the candidate that it picks, and tells whether to time it. Collective.
    fn switch(&mut self, steps: usize) -> Result<bool> {
        if !self.is_observed && self.is_past(SURVEY_AFTER) {
            self.survey()?;
        }
        loop {
            let (number, is_trial) = self.pick(steps);
            let one = &mut self.candidates[number];
            match self.garage.switch(number, &one.course) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && number > 0 => {
                    (one.lacks_memory, one.samples) = (true, 0);
                }
                outcome => return outcome.map(|()| is_trial),
            }
        }
    }

    /// Queues at least one step and at most `most`, and tells how many it has queued whole. Collective.
    pub fn run(&mut self, most: usize) -> (usize, Result<()>) {
        let mut taken = 0;
        self.asked = self.taken.saturating_add(most);
        self.longest_run = self.longest_run.max(most);
        self.last_run = (self.replay().phase, 0);
        let outcome = self.run_counting(most, &mut taken);
        (taken, outcome)
    }

    fn run_counting(&mut self, most: usize, taken: &mut usize) -> Result<()> {
        let is_trial = self.switch(most)?;
        if self.trial.take().is_some() && !is_trial {
            self.garage.clear_out();
        }
        let (one, stream) = (&self.candidates[self.current()], || {
            self.survey.device.current_stream()
        });
        let mut passes = most / one.steps();
        if is_trial {
            // A power of two fills whole graphs, and an even number comes back to its first phase.
            let enough = (SAMPLE.0 / one.course.likely) as usize / one.steps();
            passes = passes.min(enough.next_power_of_two().clamp(2, SAMPLE.1));
            stream()
                .synchronize()
                .and_then(|()| self.survey.world.barrier())?;
        }
        let start = Instant::now();
        self.last_run = (self.replay().phase, passes * one.steps());
        let (queued, outcome) = self.garage.run(passes, self.is_observed);
        *taken = queued * one.steps();
        outcome?;
        if is_trial {
            stream().synchronize()?;
            self.trial = Some(self.survey.slowest(&[start.elapsed().as_secs_f64()])?[0]);
        }
        Ok(())
    }

    /// Learns how many steps of the last run were taken before the clock halted.
    pub fn confirm(&mut self, taken: usize) {
        let ((phase, queued), current) = (self.last_run, self.current());
        let best = self
            .candidates
            .iter()
            .filter_map(|one| one.timed)
            .fold(f64::INFINITY, f64::min);
        let (one, replay) = (&mut self.candidates[current], self.garage.replay());
        self.taken += taken;
        if taken < queued {
            replay.phase = replay.after(phase, taken / one.steps());
        } else if let Some(seconds) = self.trial.filter(|_| taken > 0) {
            one.timed = Some(
                one.timed
                    .unwrap_or(f64::INFINITY)
                    .min(seconds / taken as f64),
            );
            one.samples -= 1;
            // Only graphs put tuning off, and they do so alike on all ranks.
            if one.timed < Some(CLOSE * best) && replay.hasten() {
                one.samples = SAMPLES;
            }
        }
    }

    /// Fills the ghosts that the steps have left out.
    pub fn close(&mut self) -> Result<()> {
        self.garage.close()
    }
}
