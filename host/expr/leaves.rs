//! What a graph reads, and copies of it that read something else.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHasher;

use super::graph::Kind;
use super::{Leaf, Node, Op};
use crate::device::Buffer;
use crate::tensor::{MAX_RANK, Remap};

/// One way in which a graph reads a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reading {
    pub buffer: *const Buffer,
    /// The byte at which the leaf starts.
    pub byte: isize,
    /// The changes of index on the way to the leaf, as one.
    pub map: Remap,
}

impl Leaf {
    /// The same memory under other indices.
    pub(crate) fn remapped(&self, map: &Remap) -> Self {
        let (offset, strides) = map.apply(self.offset, &self.strides);
        Self {
            offset,
            strides,
            ..self.clone()
        }
    }

    /// The byte of its buffer at which it starts.
    pub(crate) fn byte(&self) -> isize {
        self.offset * self.ty.size() as isize
    }
}

impl Node {
    /// Its leaf, if it is nothing but a load.
    pub(crate) fn as_load(&self) -> Option<&Leaf> {
        match &self.0.kind {
            Kind::Load(leaf) => Some(leaf),
            _ => None,
        }
    }

    /// The distinct loads and fetches of each graph.
    pub(crate) fn readings(roots: &[Self]) -> Vec<Rc<BTreeSet<Reading>>> {
        Self::fold(
            roots,
            |node, operands: [Option<Rc<BTreeSet<Reading>>>; 3]| {
                let below = operands
                    .iter()
                    .flatten()
                    .flat_map(|set| set.iter().copied());
                Rc::new(match &node.0.kind {
                    Kind::Load(leaf) | Kind::Address(leaf) => BTreeSet::from([Reading {
                        buffer: Arc::as_ptr(&leaf.buffer),
                        byte: leaf.byte(),
                        map: Remap::IDENTITY,
                    }]),
                    Kind::Remap(map, _) => BTreeSet::from_iter(below.map(|reading| Reading {
                        map: reading.map.then(map),
                        ..reading
                    })),
                    _ => below.collect(),
                })
            },
        )
    }

    /// The distinct buffers that the graphs read.
    pub(crate) fn buffers(roots: &[Self]) -> Vec<Arc<Buffer>> {
        let mut all: Vec<Arc<Buffer>> = Vec::new();
        Self::fold(roots, |node, _| {
            if let Kind::Load(leaf) | Kind::Address(leaf) = &node.0.kind
                && !all.iter().any(|known| Arc::ptr_eq(known, &leaf.buffer))
            {
                all.push(leaf.buffer.clone());
            }
        });
        all
    }

    /// Copies of the graphs in which `change` has been applied to every leaf.
    pub(crate) fn with_leaves(roots: &[Self], change: impl Fn(&mut Leaf)) -> Vec<Self> {
        let changed = |leaf: &Leaf| {
            let mut leaf = leaf.clone();
            change(&mut leaf);
            leaf
        };
        Self::rebuilt(roots, |node| match &node.0.kind {
            Kind::Load(leaf) => Self::load(changed(leaf)),
            Kind::Address(leaf) => Self::new(Kind::Address(changed(leaf)), node.ty()),
            _ => node.clone(),
        })
    }

    /// Copies of the graphs, with what `end` gives in place of each node that has no operands.
    pub(crate) fn rebuilt(roots: &[Self], end: impl Fn(&Self) -> Self) -> Vec<Self> {
        Self::replaced(roots, |node| node.0.operand(0).is_none().then(|| end(node)))
    }

    /// Copies of the graphs, with what `other` gives in place of each node for which it gives anything.
    pub(crate) fn replaced(roots: &[Self], other: impl Fn(&Self) -> Option<Self>) -> Vec<Self> {
        Self::fold(roots, |node, operands| {
            other(node).unwrap_or_else(|| match (&node.0.kind, operands) {
                (Kind::Apply(op, _), operands) => Self::new(Kind::Apply(*op, operands), node.ty()),
                (Kind::Remap(map, _), [Some(operand), ..]) => operand.remapped(map),
                _ => node.clone(),
            })
        })
    }

    /// A hash of each graph that leaves out what differs between ranks: where its indices start, and
    /// how it finds what it fetches. `name` tells its leaves apart.
    pub(crate) fn fingerprints(roots: &[Self], name: impl Fn(&Leaf) -> u64) -> Vec<u64> {
        // With each hash goes the name of a leaf whose address is taken.
        let both = Self::fold(roots, |node, operands: [Option<(u64, u64)>; 3]| {
            let mut hasher = FxHasher::default();
            let hashes = operands.map(|operand| operand.map(|(hash, _)| hash));
            let mut fetched = operands
                .iter()
                .flatten()
                .fold(0, |all, (_, name)| all | name);
            match &node.0.kind {
                Kind::Remap(map, _) if *map.start() == [0; MAX_RANK] => {
                    return operands[0].unwrap_or_default();
                }
                Kind::Remap(map, _) => (map.start(), hashes).hash(&mut hasher),
                Kind::Apply(Op::Fetch, _) => {
                    (std::mem::take(&mut fetched), hashes[2]).hash(&mut hasher)
                }
                Kind::Apply(op, _) => (op, hashes).hash(&mut hasher),
                Kind::Scalar(bits) => bits.hash(&mut hasher),
                Kind::Load(leaf) => name(leaf).hash(&mut hasher),
                Kind::Address(leaf) => fetched = name(leaf),
                Kind::Index { strides, .. } => strides.hash(&mut hasher),
                Kind::Variable(_) | Kind::State(_) => {}
            }
            node.ty().hash(&mut hasher);
            (hasher.finish(), fetched)
        });
        both.into_iter().map(|(hash, _)| hash).collect()
    }
}
