//! The rows of the table.

use serde::Serialize;

#[derive(Serialize)]
pub struct Row {
    id: String,
    what: String,
    pub seconds: f64,
    /// Each input read once and each output written once, interior points only.
    pub bytes: Option<usize>,
    pub share_of_copy: Option<f64>,
    /// Such as the times of other ways to do the same.
    notes: Vec<String>,
    /// Not yet compared, since the share of the copy is known only once the row is reported.
    #[serde(skip)]
    pending: Vec<Target>,
    targets: Vec<Verdict>,
}

/// What a workload should reach. Those for a GPU are an H100's.
#[derive(Clone, Copy)]
pub enum Target {
    /// At least this percentage of the copy's bandwidth.
    PercentOfCopy(f64),
    /// At most this time.
    Milliseconds(f64),
    /// At most `times` the `seconds` of another way to do the same.
    Beside { times: f64, seconds: f64 },
    /// At most `limit` percent of extra memory, where the workload took `found` percent.
    ExtraMemory { limit: f64, found: f64 },
}

#[derive(Serialize)]
struct Verdict {
    target: String,
    met: bool,
}

pub fn print_header() {
    println!(
        "{:<20} {:<52} {:>11} {:>7} {:>7}  notes",
        "id", "workload", "ms", "GB/s", "of copy"
    );
}

impl Row {
    pub fn new(id: &str, what: impl Into<String>, seconds: f64) -> Self {
        Self {
            id: id.into(),
            what: what.into(),
            seconds,
            bytes: None,
            share_of_copy: None,
            notes: Vec::new(),
            pending: Vec::new(),
            targets: Vec::new(),
        }
    }

    pub fn bytes(self, bytes: usize) -> Self {
        Self {
            bytes: Some(bytes),
            ..self
        }
    }

    /// Adds a note, unless it is empty.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes
            .extend(Some(note.into()).filter(|note| !note.is_empty()));
        self
    }

    /// Notes this row's time as a multiple of that of `other`.
    pub fn beside(self, other: &str, seconds: f64) -> Self {
        let ratio = self.seconds / seconds;
        self.note(format!("{ratio:.2}× {other}"))
    }

    /// Adds a target, if there is one.
    pub fn target(mut self, target: impl Into<Option<Target>>) -> Self {
        self.pending.extend(target.into());
        self
    }

    /// Compares the measurements with the targets.
    pub fn judge(&mut self) {
        for target in std::mem::take(&mut self.pending) {
            let (target, met) = match target {
                Target::PercentOfCopy(least) => (
                    format!("{least}%"),
                    self.share_of_copy
                        .is_some_and(|share| 100.0 * share >= least),
                ),
                Target::Milliseconds(most) => (format!("{most} ms"), 1e3 * self.seconds <= most),
                Target::Beside { times, seconds } => {
                    (format!("{times}×"), self.seconds <= times * seconds)
                }
                Target::ExtraMemory { limit, found } => {
                    (format!("{limit}% extra memory"), found <= limit)
                }
            };
            self.targets.push(Verdict { target, met });
        }
    }

    pub fn print(&self) {
        let rate = self.bytes.map_or(String::new(), |bytes| {
            format!("{:.0}", bytes as f64 / self.seconds / 1e9)
        });
        let share = self
            .share_of_copy
            .map_or(String::new(), |share| format!("{:.1}%", 100.0 * share));
        let verdicts = self.targets.iter().map(|Verdict { target, met }| {
            format!("target {target} {}", if *met { "met" } else { "MISSED" })
        });
        let notes = Vec::from_iter(self.notes.iter().cloned().chain(verdicts));
        let (id, what, notes) = (&self.id, &self.what, notes.join("; "));
        println!(
            "{id:<20} {what:<52} {:>11.4} {rate:>7} {share:>7}  {notes}",
            self.seconds * 1e3
        );
    }
}
