//! Small boxes of fields on the host, for checking a step by plain loops.

use std::array::from_fn;
use std::ops::Range;

use ferrogrid::prelude::*;
use ndarray::{Array3, indices};

use super::scene::each;
use crate::harness::Outcome;

/// The global indices of the box, along each axis.
const BOX: Range<usize> = 19..31;

/// The points at the box's ends that serve only as neighbours.
const MARGIN: usize = 3;

pub struct Sample {
    values: Array3<f64>,
    positions: [Vec<f64>; 3],
    /// That of its derivatives.
    radius: usize,
    tolerance: f64,
}

impl Sample {
    pub fn of<T: Element>(field: &Field<T, 3>, radius: usize) -> Outcome<Self> {
        let values = field
            .cast::<f64>()
            .within([Slice::from(BOX); 3])
            .gather(0)?;
        Ok(Self {
            values: values.ok_or("the benchmark has one rank")?,
            positions: field.grid().positions().map(|all| all[BOX].to_vec()),
            radius,
            tolerance: match size_of::<T>() {
                2 => 2e-4,
                4 => 1e-5,
                _ => 1e-12,
            },
        })
    }

    pub fn all<T: Element, const K: usize>(
        step: &Step,
        fields: [StepField<T, 3>; K],
        radius: usize,
    ) -> Outcome<[Self; K]> {
        each(|k| Self::of(step.field(fields[k]), radius))
    }

    /// The value at the point that lies `by` from the position `at`, which is one of its own.
    pub fn beside(&self, at: [f64; 3], by: [isize; 3]) -> f64 {
        let index =
            |axis: usize| self.positions[axis].partition_point(|&position| position < at[axis]);
        self.values[from_fn::<_, 3, _>(|axis| index(axis).wrapping_add_signed(by[axis]))]
    }

    /// Interpolated linearly.
    pub fn value(&self, at: [f64; 3]) -> f64 {
        self.weighted(from_fn(|axis| self.weights(axis, at[axis], false)))
    }

    pub fn slope(&self, along: usize, at: [f64; 3]) -> f64 {
        self.weighted(from_fn(|axis| self.weights(axis, at[axis], axis == along)))
    }

    fn weighted(&self, [xs, ys, zs]: [Vec<(usize, f64)>; 3]) -> f64 {
        let term = |(i, j, k): (usize, usize, usize)| {
            xs[i].1 * ys[j].1 * zs[k].1 * self.values[[xs[i].0, ys[j].0, zs[k].0]]
        };
        indices((xs.len(), ys.len(), zs.len()))
            .into_iter()
            .map(term)
            .sum()
    }

    /// The points nearest to `x`, with their weights by Lagrange's formula.
    fn weights(&self, axis: usize, x: f64, is_slope: bool) -> Vec<(usize, f64)> {
        let (at, radius) = (
            &self.positions[axis],
            if is_slope { self.radius } else { 1 },
        );
        let above = at.partition_point(|&position| position < x);
        let near = above - radius..above + radius;
        let weight = |own: usize| {
            let others = near.clone().filter(|&other| other != own);
            let value: f64 = others
                .clone()
                .map(|other| (x - at[other]) / (at[own] - at[other]))
                .product();
            value
                * if is_slope {
                    others.map(|other| 1.0 / (x - at[other])).sum()
                } else {
                    1.0
                }
        };
        near.clone().map(|own| (own, weight(own))).collect()
    }

    /// Fails unless it differs from `before` by `change` at each position.
    pub fn check(&self, before: &Self, change: impl Fn([f64; 3]) -> f64) -> Outcome {
        for (i, j, k) in indices([BOX.len() - 2 * MARGIN; 3]) {
            let index = [i, j, k].map(|i| i + MARGIN);
            let expected = before.values[index] + change(from_fn(|a| self.positions[a][index[a]]));
            let error = (self.values[index] - expected).abs();
            if error.is_nan() || error > self.tolerance * (1.0 + expected.abs()) {
                return Err(
                    format!("wrong result at {index:?} of the sample: {error:e} off").into(),
                );
            }
        }
        Ok(())
    }
}
