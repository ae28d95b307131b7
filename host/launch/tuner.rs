//! Picks the fastest of several ways to launch a kernel, by timing real launches.
//!
//! Every launch does real work, and the host never waits for a timing: it collects those that are
//! ready at later launches.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;

use super::command::{Command, Parameters, Prepared};
use super::{recording, store};
use crate::Result;
use crate::device::{Buffer, Event, Kernel, Stream};

/// The timings of each candidate, of which the best counts.
const ROUNDS: usize = 3;

/// A candidate that took this much longer than the best gets no further round.
const HOPELESS: f64 = 1.2;

/// The variants `V` of one launch, which all give the same results. Each is prepared when it is
/// first picked.
pub(crate) struct Candidates<V, C> {
    all: Vec<(V, OnceLock<Prepared<C>>)>,
    choice: OnceLock<usize>,
    search: Mutex<Search>,
}

struct Search {
    /// The launches still to make before the search is worth its compilations.
    patience: usize,
    /// The candidates still to time, in order.
    schedule: VecDeque<usize>,
    in_flight: VecDeque<(usize, Event, Event)>,
    best: Vec<Option<Duration>>,
}

impl Search {
    fn collect(&mut self) -> Result<()> {
        while let Some((candidate, start, end)) = self.in_flight.front()
            && end.is_done()?
        {
            let time = end.elapsed_since(start)?;
            self.best[*candidate] = Some(self.best[*candidate].map_or(time, |best| best.min(time)));
            self.in_flight.pop_front();
        }
        Ok(())
    }

    fn leader(&self) -> Option<(Duration, usize)> {
        self.best
            .iter()
            .enumerate()
            .filter_map(|(candidate, &time)| Some((time?, candidate)))
            .min()
    }

    fn next_trial(&mut self) -> Option<usize> {
        let limit = self.leader().map(|(time, _)| time.mul_f64(HOPELESS));
        std::iter::from_fn(|| self.schedule.pop_front()).find(|&candidate| {
            self.best[candidate]
                .zip(limit)
                .is_none_or(|(time, limit)| time <= limit)
        })
    }
}

impl<V: Copy, C> Candidates<V, C> {
    /// The first variant is the default. It serves the first `patience` launches.
    pub(crate) fn new(variants: Vec<V>, patience: usize) -> Self {
        let count = variants.len();
        let search = Search {
            patience,
            schedule: (0..ROUNDS).flat_map(|_| 0..count).collect(),
            in_flight: VecDeque::new(),
            best: vec![None; count],
        };
        Self {
            all: variants.into_iter().map(|v| (v, OnceLock::new())).collect(),
            choice: match count {
                1 => OnceLock::from(0),
                _ => OnceLock::new(),
            },
            search: Mutex::new(search),
        }
    }

    /// Picks a variant, has `prepare` compile it if it is new, and submits its `command`.
    ///
    /// # Safety
    ///
    /// As for [`Command::submit`], whichever variant is picked.
    pub(crate) unsafe fn submit<'a, P: Parameters>(
        &'a self,
        stream: &Stream,
        prepare: impl FnOnce(V) -> Result<Prepared<C>>,
        command: impl FnOnce(&'a Prepared<C>) -> Result<Command<&'a Kernel, P, &'a [&'a Buffer]>>,
    ) -> Result<()> {
        let (candidate, timed) = match self.choice.get() {
            Some(&choice) => (choice, false),
            None => self.pick(stream)?,
        };
        let (variant, slot) = &self.all[candidate];
        let command = command(match slot.get() {
            Some(prepared) => prepared,
            None => prepare(*variant).map(|prepared| slot.get_or_init(|| prepared))?,
        })?;
        // A wait for another stream must not count as the candidate's time, so it is queued first.
        let start = timed.then(|| command.acquire(stream).and_then(|()| stream.record()));
        let start = start.transpose()?;
        // SAFETY: the caller's promise.
        unsafe { command.submit(stream) }?;
        if let Some(start) = start {
            let trial = (candidate, start, stream.record()?);
            self.search.lock().in_flight.push_back(trial);
        }
        Ok(())
    }

    /// The candidate for the next launch, and whether to time it.
    fn pick(&self, stream: &Stream) -> Result<(usize, bool)> {
        let mut search = self.search.lock();
        if !recording::admits_trial(&mut search.patience) {
            return Ok((0, false));
        }
        if search.patience > 0 {
            search.patience -= 1;
            return Ok((0, false));
        }
        store::count(stream.device(), |stats| stats.tuning_launches += 1);
        search.collect()?;
        if let Some(candidate) = search.next_trial() {
            return Ok((candidate, true));
        }
        let leader = search.leader().map_or(0, |(_, candidate)| candidate);
        if search.in_flight.is_empty() {
            self.choice.get_or_init(|| leader);
        }
        Ok((leader, false))
    }
}
