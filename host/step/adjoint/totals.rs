//! The cotangents of parameters and scalars, which are exact sums over the points that read them.

use std::collections::BTreeMap;

use super::groups::add_by;
use super::pull::Sums;
use super::writer::{Ranges, Writer};
use crate::Result;
use crate::eval::Partial;
use crate::expr::Node;
use crate::grid::{Lattice, OnGrid};
use crate::step::script::Action;
use crate::step::words;
use crate::tensor::{MAX_RANK, Remap, Type, padded};

impl Writer<'_> {
    /// States the reductions that words need, and gives the new value of each word that changes.
    pub fn add_up_words(&mut self, sums: &mut Sums) -> Result<BTreeMap<usize, Node>> {
        let mut values = BTreeMap::from_iter(
            sums.replaced_words
                .iter()
                .map(|&word| (word, Node::constant(Type::F64, 0.0))),
        );
        for (word, terms) in std::mem::take(&mut sums.words) {
            let mut alike = Vec::new();
            terms.into_iter().for_each(|(value, points)| {
                add_by(
                    &mut alike,
                    points,
                    &value.under_sign(|value| value.cast(Type::F64)),
                )
            });
            for (points, mut value) in alike {
                if let Some((lattice, points)) = points {
                    value = self.total(value, &lattice, &points)?;
                }
                let sum = values
                    .entry(word)
                    .or_insert_with(|| words::load(word, Type::F64));
                *sum = sum.plus(&value);
            }
        }
        Ok(values)
    }

    /// States the exact sum of `value`, an `f64`, over some points, and gives that. A ghost counts on the rank at its wall.
    pub fn total(&mut self, value: Node, lattice: &Lattice, points: &Ranges) -> Result<Node> {
        let (value, own) = (
            self.recall(&[value])?.remove(0),
            lattice.counted(lattice.world.rank()),
        );
        let (mut start, mut shape) = ([0; MAX_RANK], padded(&[], 1));
        for (axis, points) in points.iter().enumerate() {
            let first = if own.start[axis] == 0 {
                points.start
            } else {
                points.start.max(own.start[axis] as isize)
            };
            let end = if own.end(axis) == lattice.axis(axis).len() {
                points.end
            } else {
                points.end.min(own.end(axis) as isize)
            };
            (start[axis], shape[axis]) = (
                first - own.start[axis] as isize,
                (end - first).max(0) as usize * usize::from(!own.is_empty()),
            );
        }
        let result = words::leaf(self.new_word(), Type::F64);
        let sum = Partial::sum(
            shape,
            value.clone().remapped(&Remap::shifts(start)),
            result.clone(),
            OnGrid::over(lattice),
        );
        self.push(Action::Reduce(vec![sum], value.into()), false);
        Ok(Node::load(result))
    }
}
