//! The tables by which a lowering recognises what it has met before.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use super::Op;
use super::graph::NodeData;
use crate::tensor::{Remap, Type};

/// What a lowered node is known by: the instruction that computes it, or a scalar's bits.
///
/// A scalar gets an argument slot only when an operation that uses it turns out to be new. So
/// `2 * u` is computed once, but `a * u + b * v` keeps two slots, and its kernel, when `a == b`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reference {
    Value(u16),
    Scalar(Type, u64),
}

impl Hash for Reference {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(match *self {
            Self::Value(value) => value.into(),
            Self::Scalar(_, bits) => bits,
        });
    }
}

/// What a lowering has met so far.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) operations: FxHashMap<(Op, Type, [Reference; 3]), u16>,
    /// By source and offset: each tap, and the value read from it.
    pub(super) taps: FxHashMap<(usize, isize), (usize, Option<u16>)>,
    /// The index maps in force on the way down, numbered from 1; 0 is the identity.
    pub(super) maps: Vec<Remap>,
    map_numbers: FxHashMap<Remap, usize>,
    /// The result for each shared node and map number, so that a node is not walked twice.
    pub(super) done: FxHashMap<(*const NodeData, usize), Reference>,
}

thread_local! {
    /// Empty tables from the last lowering. Allocating them anew would slow small launches.
    static SPARE: Cell<Option<Box<Seen>>> = const { Cell::new(None) };
}

impl Seen {
    pub(super) fn empty() -> Box<Self> {
        let spare = SPARE.try_with(Cell::take);
        spare.ok().flatten().unwrap_or_default()
    }

    /// The number of the map that applies `inner` and then map number `outer`.
    pub(super) fn compose(&mut self, inner: &Remap, outer: usize) -> usize {
        let map = outer
            .checked_sub(1)
            .map_or(*inner, |outer| inner.then(&self.maps[outer]));
        *self.map_numbers.entry(map).or_insert_with(|| {
            self.maps.push(map);
            self.maps.len()
        })
    }

    /// Keeps the tables for this thread's next lowering.
    pub(super) fn recycle(mut self: Box<Self>) {
        self.operations.clear();
        self.taps.clear();
        self.maps.clear();
        self.map_numbers.clear();
        self.done.clear();
        // A thread that is ending has no use for them.
        _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }
}
