//! A box of values in the host's memory, between a device and a file.

use super::encoding::with_room;
use crate::tensor::{Block, leading};
use crate::{Device, Element, MemoryKind, Order, Result, Tensor, View, ViewMut};

/// A vector that can be viewed as a tensor on the CPU.
///
/// Files take and give vectors, so this saves a copy. It also keeps the rounds of a large file from
/// each allocating a tensor, whose memory is aligned: glibc reuses such blocks poorly,
/// and its heap would grow with the file.
pub(super) struct Staged<T: Element, const N: usize> {
    /// It points into `values`, so it comes first, to be dropped first.
    flat: Tensor<T, 1>,
    values: Vec<T>,
    shape: [usize; N],
    order: Order,
}

impl<T: Element, const N: usize> Staged<T, N> {
    /// `values` has one for each point of `block`, in `order`.
    pub fn new(mut values: Vec<T>, block: Block, order: Order) -> Result<Self> {
        let (cpu, first, len) = (Device::cpu(), values.as_mut_ptr(), values.len());
        // SAFETY: the vector's memory does not move, outlives the tensor, and is reached only
        // through the tensor until that is dropped.
        let flat = unsafe { Tensor::from_raw_parts(&cpu, MemoryKind::Device, first, [len], [1]) }?;
        Ok(Self {
            flat,
            values,
            shape: leading(&block.shape),
            order,
        })
    }

    pub fn zeros(block: Block, order: Order) -> Result<Self> {
        let mut values = with_room(block.len())?;
        values.resize(block.len(), T::default());
        Self::new(values, block, order)
    }

    pub fn view(&self) -> View<'_, T, N> {
        let view = self.flat.reshape_in(self.order, self.shape);
        view.expect("there is a value for each point")
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        let view = self.flat.view_mut().reshape_in(self.order, self.shape);
        view.expect("there is a value for each point")
    }

    pub fn into_vec(self) -> Vec<T> {
        drop(self.flat);
        self.values
    }
}
