//! The arrays of one copy, without their types.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::routes::{FROM, Routes};
use crate::comm::carrier::Identity;
use crate::comm::lockstep::short_type_name;
use crate::device::Buffer;
use crate::expr::Leaf;
use crate::tensor::{Block, Element, MAX_RANK, View};

/// No piece of a message has fewer bytes, unless it is the only one.
const LEAST_PIECE: usize = 1 << 19;

/// What the tables of a copy depend on.
#[derive(Clone, Default, PartialEq)]
pub(super) struct ArrayFormat {
    pub element_bytes: usize,
    /// The unit of copying, which divides every address.
    pub word_bytes: usize,
    pub axes: usize,
    /// The arrays of each field: 1 if boxes move within it, as in a halo, or else 2, its source
    /// and its destination.
    pub ends: usize,
    /// Those of each field.
    pub routes: Vec<Arc<Routes>>,
    /// The strides of each array in turn, in elements.
    pub strides: Vec<isize>,
}

impl ArrayFormat {
    pub fn fields(&self) -> usize {
        self.routes.len()
    }

    /// The boxes that this rank sends, or those that it receives, in the order in which they travel. A long message is cut into
    /// at most so many `pieces`, each of which has a part of every box.
    pub fn cargo(&self, end: usize, pieces: usize) -> Vec<Parcel> {
        let mut bytes = BTreeMap::<usize, usize>::new();
        for (peer, points) in self.routes.iter().flat_map(|routes| routes.messages(end)) {
            *bytes.entry(peer).or_default() += points * self.element_bytes;
        }
        let mut cargo = Vec::new();
        for (field, routes) in self.routes.iter().enumerate() {
            for (&peer, boxes) in &routes.peers {
                let count = (bytes[&peer] / LEAST_PIECE).clamp(1, pieces);
                for (piece, &whole) in
                    (0..count).flat_map(|piece| boxes[end].iter().map(move |whole| (piece, whole)))
                {
                    let (axis, mut block) = (
                        (0..MAX_RANK)
                            .max_by_key(|&axis| whole.shape[axis].min(count))
                            .unwrap_or(0),
                        whole,
                    );
                    let [first, end] =
                        [piece, piece + 1].map(|piece| whole.shape[axis] * piece / count);
                    (block.start[axis], block.shape[axis]) =
                        (whole.start[axis] + first, end - first);
                    cargo.extend((!block.is_empty()).then_some(Parcel {
                        piece,
                        peer,
                        field,
                        block,
                    }));
                }
            }
        }
        cargo.sort_by_key(|parcel| (parcel.piece, parcel.peer));
        cargo
    }
}

/// One box of a message.
pub(super) struct Parcel {
    pub piece: usize,
    pub peer: usize,
    pub field: usize,
    pub block: Block,
}

/// The arrays of one call. Its caller has borrowed them, and those that are written mutably.
#[derive(Default)]
pub(in crate::comm) struct Arrays {
    pub identity: Identity,
    /// The name of the elements' type.
    pub(super) element: &'static str,
    pub(super) format: ArrayFormat,
    /// Each array's buffer, and the byte offset of its first element.
    pub(super) origins: Vec<(Arc<Buffer>, usize)>,
}

impl Arrays {
    /// Adds a field, as its one array or as its source and its destination. All fields of a call
    /// are alike in that, and in their type.
    pub fn push<T: Element, const N: usize>(
        &mut self,
        routes: &Arc<Routes>,
        ends: &[View<'_, T, N>],
    ) {
        self.element = short_type_name::<T>();
        let format = &mut self.format;
        (format.element_bytes, format.word_bytes) = (size_of::<T>(), T::TYPE.size());
        (format.axes, format.ends) = (N, ends.len());
        format.routes.push(routes.clone());
        for view in ends {
            format.strides.extend(view.strides());
            let offset = view.layout().offset * size_of::<T>();
            self.origins.push((view.buffer().clone(), offset));
        }
    }

    /// The same for a source and a destination that are given by their parts, which lie side by side.
    pub fn push_parts(&mut self, routes: &Arc<Routes>, ends: [&[Leaf]; 2]) {
        let (ty, parts, format) = (ends[FROM][0].ty, ends[FROM].len(), &mut self.format);
        self.element = ty.name();
        (format.element_bytes, format.word_bytes) = (parts * ty.size(), ty.size());
        (format.axes, format.ends) = (MAX_RANK, 2);
        format.routes.push(routes.clone());
        for first in ends.map(|leaves| &leaves[0]) {
            format
                .strides
                .extend(first.strides.map(|stride| stride / parts as isize));
            self.origins
                .push((first.buffer.clone(), first.byte() as usize));
        }
    }

    /// Lets go of the arrays, and keeps the room for others.
    pub(super) fn clear(&mut self) {
        (self.identity, self.element) = Default::default();
        self.origins.clear();
        let ArrayFormat {
            mut routes,
            mut strides,
            ..
        } = std::mem::take(&mut self.format);
        routes.clear();
        strides.clear();
        (self.format.routes, self.format.strides) = (routes, strides);
    }
}
