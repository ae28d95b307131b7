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
    /// The target, and times beside other ways to do the same.
    notes: Vec<String>,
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

    pub fn print(&self) {
        let rate = self.bytes.map_or(String::new(), |bytes| {
            format!("{:.0}", bytes as f64 / self.seconds / 1e9)
        });
        let share = self
            .share_of_copy
            .map_or(String::new(), |share| format!("{:.1}%", 100.0 * share));
        let (id, what, notes) = (&self.id, &self.what, self.notes.join("; "));
        println!(
            "{id:<20} {what:<52} {:>11.4} {rate:>7} {share:>7}  {notes}",
            self.seconds * 1e3
        );
    }
}
