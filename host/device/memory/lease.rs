//! Which ranges of an arena are lent out.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

/// The ranges on loan, sorted and disjoint.
#[derive(Clone, Default)]
pub(super) struct Ledger(Arc<Mutex<Vec<Range<usize>>>>);

/// A range on loan, which is free again when this is dropped.
pub(super) struct Lease(Ledger, pub Range<usize>);

impl Ledger {
    /// The first gap of `len` bytes from `start` on, unless its end overflows.
    pub fn take(&self, mut start: usize, len: usize) -> Option<Lease> {
        let (mut lent, mut place) = (self.0.lock(), 0);
        while let Some(next) = lent.get(place).filter(|next| next.start - start < len) {
            (start, place) = (next.end, place + 1);
        }
        let range = start..start.checked_add(len)?;
        lent.insert(place, range.clone());
        Some(Lease(self.clone(), range))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Self(ledger, range) = self;
        ledger.0.lock().retain(|other| other != range);
    }
}
