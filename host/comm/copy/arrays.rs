//! The arrays of one copy, without their types.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::routes::{FROM, Routes, TO};
use crate::comm::carrier::Identity;
use crate::comm::lockstep::short_type_name;
use crate::device::Buffer;
use crate::expr::Leaf;
use crate::tensor::{Element, MAX_RANK, View};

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

    /// By the other rank, the bytes of the message to it and of that from it.
    pub fn messages(&self) -> BTreeMap<usize, [usize; 2]> {
        let mut messages = BTreeMap::<_, [usize; 2]>::new();
        for (routes, end) in self
            .routes
            .iter()
            .flat_map(|routes| [(routes, FROM), (routes, TO)])
        {
            for (peer, points) in routes.messages(end) {
                messages.entry(peer).or_default()[end] += points * self.element_bytes;
            }
        }
        messages
    }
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
