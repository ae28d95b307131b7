//! Where a rank's share of an array lies in a file.

use std::ops::Range;

use crate::grid::Lattice;

/// A box within an array. Axes are in the order of the file, the fastest first.
#[derive(Clone)]
pub(super) struct Part {
    /// Each axis's whole length, and the indices of the box.
    axes: Vec<(usize, Range<usize>)>,
}

impl Part {
    /// This rank's interior.
    pub fn of(lattice: &Lattice) -> Self {
        let along = |axis: usize| (lattice.shape()[axis], lattice.own().range(axis));
        Self {
            axes: lattice.axes().map(along).collect(),
        }
    }

    /// The same box in each of `count` arrays that follow each other.
    pub fn stacked(mut self, count: usize) -> Self {
        self.axes.push((count, 0..count));
        self
    }

    /// The same box in an array whose axes are stored in the opposite order.
    pub fn reversed(mut self) -> Self {
        self.axes.reverse();
        self
    }

    pub fn whole_shape(&self) -> Vec<usize> {
        self.axes.iter().map(|(len, _)| *len).collect()
    }

    pub fn whole_len(&self) -> u64 {
        self.axes.iter().map(|(len, _)| *len as u64).product()
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|(_, indices)| indices.len()).collect()
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|(_, indices)| indices.len()).product()
    }

    /// The box as runs of adjacent elements: the length that they share, and where each starts.
    pub fn runs(&self) -> (usize, impl Iterator<Item = u64>) {
        let whole_axes = self
            .axes
            .iter()
            .take_while(|(len, indices)| indices.len() == *len)
            .count();
        let run = self
            .shape()
            .iter()
            .take(whole_axes + 1)
            .product::<usize>()
            .max(1);
        let position = |mut rest: usize| {
            let (mut position, mut stride) = (0, 1);
            for (len, indices) in &self.axes {
                position += (indices.start + rest % indices.len()) as u64 * stride;
                rest /= indices.len();
                stride *= *len as u64;
            }
            position
        };
        (run, (0..self.len()).step_by(run).map(position))
    }
}
