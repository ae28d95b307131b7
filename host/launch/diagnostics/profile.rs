//! The table of time spent, by kernel.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt;
use std::panic::Location;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::evaluation::Evaluation;
use crate::Result;
use crate::device::{Device, Event};

/// Beyond this many timings in flight, the host waits for the oldest.
const MOST_PENDING: usize = 4096;

/// The characters of a name that the printed table shows.
const NAME_WIDTH: usize = 72;

/// What [`Diagnostics::report`](super::Diagnostics::report) returns. `Display` prints a table.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    rows: Vec<ProfileRow>,
}

/// The calls of one kernel from one line of source, on one device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileRow {
    /// What the kernel computes. The wording may change between releases.
    pub name: String,
    /// The call that evaluated it.
    pub location: &'static Location<'static>,
    /// Where it ran.
    pub device: Device,
    /// How often it ran.
    pub calls: u64,
    /// The time of all calls on the device.
    pub time: Duration,
    /// The least that all calls had to move: each input and each output once a call.
    pub bytes: u64,
}

impl Profile {
    /// The rows, the one that took longest first.
    pub fn rows(&self) -> &[ProfileRow] {
        &self.rows
    }
}

impl ProfileRow {
    /// The effective bandwidth, in bytes a second.
    pub fn bandwidth(&self) -> f64 {
        self.bytes as f64 / self.time.max(Duration::from_nanos(1)).as_secs_f64()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: Duration = self.rows.iter().map(|row| row.time).sum();
        let lines = self.rows.iter().map(|row| row.location.to_string().len());
        let width = lines.max().unwrap_or(0).max("line".len());
        write!(
            f,
            "  total ms share    calls    µs each     GB/s  device  {:width$}  kernel",
            "line"
        )?;
        for row in &self.rows {
            let milliseconds = row.time.as_secs_f64() * 1e3;
            let share = 100.0
                * row
                    .time
                    .div_duration_f64(total.max(Duration::from_nanos(1)));
            let cut = if row.name.chars().count() > NAME_WIDTH {
                "…"
            } else {
                ""
            };
            write!(
                f,
                "\n{milliseconds:10.3} {share:4.0}% {:8} {:10.1} {:8.1}  {:6}  {:width$}  {:.NAME_WIDTH$}{cut}",
                row.calls,
                milliseconds * 1e3 / row.calls as f64,
                row.bandwidth() / 1e9,
                row.device,
                row.location.to_string(),
                row.name,
            )?;
        }
        Ok(())
    }
}

/// Collects timings without making the host wait for them.
#[derive(Debug, Default)]
pub(super) struct Recorder {
    rows: Vec<ProfileRow>,
    places: FxHashMap<(Location<'static>, Device, String), usize>,
    /// A row, and the events at the start and the end of one of its calls.
    pending: VecDeque<(usize, [Event; 2])>,
}

impl Recorder {
    pub fn add(
        &mut self,
        device: &Device,
        location: &'static Location<'static>,
        evaluation: Evaluation,
        span: [Event; 2],
    ) -> Result<()> {
        let entry = self
            .places
            .entry((*location, device.clone(), evaluation.name));
        let place = *entry.or_insert_with_key(|(_, device, name)| {
            let (name, device) = (name.clone(), device.clone());
            self.rows.push(ProfileRow {
                name,
                location,
                device,
                calls: 0,
                time: Duration::ZERO,
                bytes: 0,
            });
            self.rows.len() - 1
        });
        self.rows[place].calls += 1;
        self.rows[place].bytes += evaluation.bytes as u64;
        self.pending.push_back((place, span));
        self.settle(MOST_PENDING)
    }

    pub fn report(&mut self) -> Result<Profile> {
        self.settle(0)?;
        let mut rows = self.rows.clone();
        rows.sort_by_key(|row| Reverse(row.time));
        Ok(Profile { rows })
    }

    /// Adds up the timings that are done, and waits for as many as leaves at most `keep`.
    fn settle(&mut self, keep: usize) -> Result<()> {
        while let Some((place, [start, end])) = self.pending.front() {
            if self.pending.len() <= keep && !end.is_done()? {
                break;
            }
            self.rows[*place].time += end.elapsed_since(start)?;
            self.pending.pop_front();
        }
        Ok(())
    }
}
