//! The arrays of one copy, without their types.

use std::sync::Arc;

use crate::comm::carrier::Identity;
use crate::comm::lockstep::short_type_name;
use crate::device::Buffer;
use crate::tensor::{Element, View};

/// What the tables of a copy depend on besides its routes.
#[derive(Clone, Default, PartialEq)]
pub(super) struct ArrayFormat {
    pub element_bytes: usize,
    /// The unit of copying, which divides every address.
    pub word_bytes: usize,
    pub axes: usize,
    /// The arrays of each field: 1 if boxes move within it, as in a halo, or else 2, its source
    /// and its destination.
    pub ends: usize,
    pub fields: usize,
    /// The strides of each array in turn, in elements.
    pub strides: Vec<isize>,
}

impl ArrayFormat {
    /// The bytes that one point of all fields takes in a message.
    pub fn point_bytes(&self) -> usize {
        self.fields * self.element_bytes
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
    pub fn push<T: Element, const N: usize>(&mut self, ends: &[View<'_, T, N>]) {
        self.element = short_type_name::<T>();
        let format = &mut self.format;
        (format.element_bytes, format.word_bytes) = (size_of::<T>(), T::TYPE.size());
        (format.axes, format.ends) = (N, ends.len());
        format.fields += 1;
        for view in ends {
            format.strides.extend(view.strides());
            let offset = view.layout().offset * size_of::<T>();
            self.origins.push((view.buffer().clone(), offset));
        }
    }

    /// Lets go of the arrays, and keeps the room for others.
    pub(super) fn clear(&mut self) {
        (self.identity, self.element) = Default::default();
        self.origins.clear();
        let mut strides = std::mem::take(&mut self.format).strides;
        strides.clear();
        self.format.strides = strides;
    }
}
