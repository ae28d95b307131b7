//! Recognises an assignment that has been made before, at a fraction of the cost of lowering it.

use std::collections::hash_map::Entry;
use std::ptr;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::graph::{Kind, NodeData};
use super::lower::{MAX_ARGUMENTS, MAX_VISITS, too_large};
use super::{Leaf, Node, Spelling, Work};
use crate::Result;
use crate::device::Buffer;

/// Kernels choose vector accesses and tiles by addresses modulo this, so buffers that agree modulo
/// this can share a launch.
pub(crate) const ALIGNMENT: usize = 64;

/// An assignment, split into its form and the operands that change from call to call.
///
/// Two assignments of one form lower to the same program and bindings, once the buffers and scalars
/// of the first are replaced by those of the second.
pub(crate) struct Signature<'g> {
    /// The device, the graph, which of its operands coincide, and each buffer's length and
    /// alignment.
    pub(crate) form: Spelling,
    /// The distinct buffers, of which the first `written` are outputs.
    pub(crate) buffers: SmallVec<[&'g Buffer; 8]>,
    pub(crate) written: usize,
    /// The distinct bit patterns of the scalars.
    pub(crate) scalars: SmallVec<[u64; 8]>,
}

/// Starts each node's bytes in a form, so that different graphs cannot be spelled alike.
#[derive(Hash)]
#[repr(u8)]
enum Tag {
    Again,
    Load,
    Address,
    Index,
    Scalar,
    State,
    Apply,
    Remap,
}

impl<'g> Signature<'g> {
    /// `work` has at least one store, and no folds.
    pub(crate) fn of(work: Work<'g>) -> Result<Self> {
        let device = work.stores[0].0.buffer.device();
        let mut signature = Self {
            form: Spelling::of((device, work.shape, work.stores.len())),
            buffers: SmallVec::new(),
            written: 0,
            scalars: SmallVec::new(),
        };
        for (output, _) in work.stores {
            signature.add_leaf(output, work);
            signature.form.add(output.ty);
        }
        signature.written = signature.buffers.len();
        signature.add_graph(work)?;
        Ok(signature)
    }

    /// Spells each node before its operands. A node that is met again is named by its number.
    fn add_graph(&mut self, work: Work<'g>) -> Result<()> {
        let mut pending: SmallVec<[&'g Node; 32]> = smallvec![];
        work.stores.iter().for_each(|(_, root)| pending.push(root));
        let mut shared: FxHashMap<*const NodeData, usize> = FxHashMap::default();
        let mut number = 0;
        while let Some(node) = pending.pop() {
            number += 1;
            if number > MAX_VISITS || self.buffers.len() + self.scalars.len() > MAX_ARGUMENTS {
                return Err(too_large());
            }
            if node.is_shared() {
                match shared.entry(ptr::from_ref(&*node.0)) {
                    Entry::Vacant(first) => _ = first.insert(number),
                    Entry::Occupied(first) => {
                        self.form.add((Tag::Again, *first.get()));
                        continue;
                    }
                }
            }
            let ty = node.ty();
            match &node.0.kind {
                Kind::Load(leaf) => {
                    self.form.add((Tag::Load, ty));
                    self.add_leaf(leaf, work);
                }
                Kind::Address(leaf) => {
                    self.form.add((Tag::Address, leaf.ty));
                    self.add_leaf(leaf, work);
                }
                Kind::Variable(_) => unreachable!("a space refuses to evaluate its blanks"),
                Kind::Index { offset, strides } => self.form.add((Tag::Index, offset, strides)),
                Kind::Scalar(bits) => {
                    let known = self.scalars.iter().position(|other| other == bits);
                    let slot = known.unwrap_or_else(|| {
                        self.scalars.push(*bits);
                        self.scalars.len() - 1
                    });
                    self.form.add((Tag::Scalar, ty, slot));
                }
                Kind::State(word) => self.form.add((Tag::State, ty, word)),
                Kind::Apply(op, operands) => {
                    self.form.add((Tag::Apply, ty, op));
                    operands.iter().flatten().for_each(|a| pending.push(a));
                }
                Kind::Remap(map, operand) => {
                    self.form.add((Tag::Remap, map));
                    operand.iter().for_each(|a| pending.push(a));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_leaf(&mut self, leaf: &'g Leaf, work: Work<'g>) {
        let known = self.place_of(&leaf.buffer);
        self.form.add(known.unwrap_or(self.buffers.len()));
        if known.is_none() {
            let buffer = &*leaf.buffer;
            self.buffers.push(buffer);
            self.form
                .add((buffer.len(), buffer.ptr().addr() % ALIGNMENT));
        }
        // An `update`'s id differs from call to call, so its argument is spelled as the number of
        // the output that it stands for, from 1. Other leaves are 0.
        let update = leaf.update.map_or(0, |id| {
            let others = work.stores.iter();
            1 + others.take_while(|(to, _)| to.update != Some(id)).count()
        });
        self.form.add((update, leaf.offset, leaf.strides));
    }

    /// Where `buffer` is among the buffers.
    #[inline]
    pub(crate) fn place_of(&self, buffer: &Buffer) -> Option<usize> {
        self.buffers
            .iter()
            .position(|&other| ptr::eq(other, buffer))
    }
}
