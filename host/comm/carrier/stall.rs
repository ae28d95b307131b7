//! What both carriers need to tell ranks that wait for each other from ranks that are slow.

use std::fmt::Write;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::SAME_CALLS;

/// How long a rank waits in one call before it looks whether all others are waiting too.
pub(super) const STALL: Duration = Duration::from_secs(1);

/// How a rank that makes no more calls is described.
pub(super) const GONE: &str = "no call, having left";

/// The most calls that a report lists, and the most ranks that it names for each.
const LISTED: usize = 8;

/// The living threads of one rank that have made calls. While there are several, one of them may be
/// on its way to the call that the other ranks wait for, so the rank does not count as stuck.
#[derive(Default)]
pub(super) struct Callers(Mutex<Vec<Weak<()>>>);

impl Callers {
    /// Counts this thread in.
    pub fn note(&self) {
        thread_local! {
            static ALIVE: Arc<()> = Arc::new(());
        }
        let (this, mut all) = (ALIVE.try_with(Arc::downgrade), self.0.lock());
        if let Ok(this) = this
            && !all.iter().any(|thread| thread.ptr_eq(&this))
        {
            all.retain(|thread| thread.strong_count() > 0);
            all.push(this);
        }
    }

    pub fn are_one(&self) -> bool {
        let all = self.0.lock();
        all.iter()
            .filter(|thread| thread.strong_count() > 0)
            .count()
            <= 1
    }
}

/// Says where the ranks are, given the call that each is in.
pub(super) fn report(calls: &[impl AsRef<str>]) -> String {
    let mut groups: Vec<(&str, Vec<usize>)> = Vec::new();
    for (rank, call) in calls.iter().map(AsRef::as_ref).enumerate() {
        match groups.iter_mut().find(|(other, _)| *other == call) {
            Some((_, ranks)) => ranks.push(rank),
            None => groups.push((call, vec![rank])),
        }
    }
    // In a large job, it is the few ranks that differ from the rest that matter.
    groups.sort_by_key(|(_, ranks)| ranks.len());
    let mut text = String::from("the ranks wait for each other in different calls:");
    for (call, ranks) in groups.iter().take(LISTED) {
        let named = Vec::from_iter(ranks.iter().take(LISTED).map(usize::to_string)).join(", ");
        _ = match ranks.len() {
            1 => write!(text, "\n  rank {named} is in {call}"),
            2..=LISTED => write!(text, "\n  ranks {named} are in {call}"),
            all => write!(
                text,
                "\n  ranks {named} and {} more are in {call}",
                all - LISTED
            ),
        };
    }
    match groups.len() {
        1 => text += "\n  but not all on one grid or world",
        2..=LISTED => {}
        _ => text += "\n  the rest are in other calls",
    }
    format!("{text}\nUnless a rank has reported an error, {SAME_CALLS}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_of_thousands_is_short_and_names_the_odd_rank() {
        let calls =
            Vec::from_iter((0..4096).map(|rank| if rank == 77 { "a sum" } else { "a swap" }));
        let text = report(&calls);
        assert!(
            text.contains("\n  rank 77 is in a sum\n  ranks 0, 1, 2,"),
            "{text}"
        );
        assert!(
            text.contains("and 4087 more are in a swap") && text.len() < 400,
            "{text}"
        );
    }
}
