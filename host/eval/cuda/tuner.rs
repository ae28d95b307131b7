//! Picks the fastest of several ways to launch a kernel, by timing real launches.
//!
//! Every launch does real work, and the host never waits for a timing: it collects those that are
//! ready at later launches.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;

use super::cache;
use crate::Result;
use crate::device::{Event, Stream};

/// The timings of each candidate, of which the best counts.
const ROUNDS: usize = 3;

/// A candidate that took this much longer than the best gets no further round.
const HOPELESS: f64 = 1.2;

pub(crate) struct Tuner {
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

impl Tuner {
    /// Candidate 0 is the default. It serves the first `patience` launches.
    pub(crate) fn new(candidates: usize, patience: usize) -> Self {
        let search = Search {
            patience,
            schedule: (0..ROUNDS).flat_map(|_| 0..candidates).collect(),
            in_flight: VecDeque::new(),
            best: vec![None; candidates],
        };
        let choice = if candidates == 1 {
            OnceLock::from(0)
        } else {
            OnceLock::new()
        };
        Self {
            choice,
            search: Mutex::new(search),
        }
    }

    /// Makes one launch on `stream`. `prepare` readies a candidate, compiling it if need be, and
    /// `launch` queues it. A candidate that cannot run on this device gives `None`; candidate 0
    /// must not. All candidates must give the same results.
    pub(crate) fn run<P>(
        &self,
        stream: &Stream,
        mut prepare: impl FnMut(usize) -> Result<Option<P>>,
        launch: impl FnOnce(P) -> Result<()>,
    ) -> Result<()> {
        let (candidate, timed) = match self.choice.get() {
            Some(&choice) => (choice, false),
            None => self.pick(stream)?,
        };
        match prepare(candidate)? {
            Some(prepared) if timed => {
                let start = stream.record()?;
                launch(prepared)?;
                let end = stream.record()?;
                self.search
                    .lock()
                    .in_flight
                    .push_back((candidate, start, end));
                Ok(())
            }
            Some(prepared) => launch(prepared),
            None => launch(prepare(0)?.expect("the default candidate runs everywhere")),
        }
    }

    /// The candidate for the next launch, and whether to time it.
    fn pick(&self, stream: &Stream) -> Result<(usize, bool)> {
        let mut search = self.search.lock();
        if search.patience > 0 {
            search.patience -= 1;
            return Ok((0, false));
        }
        cache::count(stream.device(), |stats| stats.tuning_launches += 1);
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
