//! What all stencils are made of: steps of half a cell, and weighted sums of differences.

use std::panic::Location;

use super::FieldExpr;
use crate::error::err;
use crate::expr::{Node, Op, Value};
use crate::grid::lattice::{Difference, Lattice, Table};
use crate::{Element, Elementwise, Expr, Inexact, Result};

/// The order of a centred difference: the power of the spacing with which its error shrinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accuracy {
    /// One point to each side.
    Second,
    /// Two points to each side.
    Fourth,
    /// Three points to each side.
    Sixth,
    /// Four points to each side.
    Eighth,
}

impl Accuracy {
    /// How many points a derivative reads to each side, and so how many ghost layers it needs.
    pub const fn radius(self) -> usize {
        self as usize + 1
    }
}

impl<T: Element, const N: usize> FieldExpr<'_, T, N> {
    /// The value `steps` half cells further along `axis`. An odd number changes the location.
    #[track_caller]
    pub(super) fn stepped(&self, axis: usize, steps: isize) -> Self {
        let (mut values, at, mut by) = (self.clone(), Location::caller(), 0);
        if steps != 0 {
            values.space.note(self.space.check_filled());
        }
        if values.space.is_scalar() {
            return values;
        }
        values.space.change(|site| {
            site.lattice.check_axis(axis)?;
            if steps % 2 != 0 {
                if site.placed[axis].is_none() {
                    return Ok(());
                }
                if site.is_narrowed(axis) {
                    return Err(err!(
                        Shape,
                        "a region cannot move to another location: call `within` last, on the \
                         whole formula"
                    ));
                }
                site.move_to(axis, site.lattice.location(axis).flipped());
            }
            by = (site.lattice.location(axis).mark(0) + steps) >> 1;
            site.reach.shift(axis, steps, at);
            site.patch.take_if(|_| steps != 0);
            Ok(())
        });
        if by == 0 {
            values
        } else {
            values.shifted(axis, by)
        }
    }

    /// Whether it varies along `axis`, and that is stretched.
    pub(super) fn is_stretched(&self, axis: usize) -> bool {
        let site = self.space.site();
        site.is_ok_and(|site| site.placed[axis].is_some() && site.lattice.is_stretched(axis))
    }

    /// The same, with an error that names the caller's line if half a step along `axis` would be
    /// one. The stencils' own lines then have none to keep.
    #[track_caller]
    pub(super) fn ready_to_stagger(mut self, axis: usize) -> Self {
        let trial = self.stepped(axis, 1).space;
        if trial.site_if_any().is_err() {
            self.space = trial;
        }
        self
    }

    /// The spacing along an axis that is not [stretched](Self::is_stretched) for it. Any serves for
    /// what is constant along that, or keeps an error.
    pub(super) fn spacing(&self, axis: usize) -> f64 {
        let even = self
            .space
            .site()
            .ok()
            .filter(|site| !site.lattice.is_stretched(axis));
        even.map_or(1.0, |site| site.lattice.axis(axis).spacing())
    }
}

impl<T: Inexact, const N: usize> FieldExpr<'_, T, N> {
    /// Its product with a column of one of its own lattice's tables.
    pub(super) fn times(self, axis: usize, table: Table, column: usize) -> Self {
        let weight = |lattice: &Lattice| -> Result<Value> {
            Ok(Node::load(lattice.table(axis, table, T::TYPE)?[column].clone()).into())
        };
        match self.space.site().and_then(|site| weight(&site.lattice)) {
            Ok(weight) => self.map(|value| value.binary(Op::Mul, weight)),
            Err(error) => Expr::invalid(error, self.space),
        }
    }

    /// `u[k] − u[−k]`, in half cells.
    pub(super) fn across(&self, axis: usize, steps: isize) -> Self {
        self.stepped(axis, steps) - self.stepped(axis, -steps)
    }

    /// A difference or an interpolation along a [stretched](Self::is_stretched) axis.
    pub(super) fn on_true_positions(&self, axis: usize, difference: Difference) -> Self {
        let values = Vec::from_iter(difference.steps().map(|steps| self.stepped(axis, steps)));
        let term = |(column, pair): (usize, &[Self])| {
            (&pair[1] - &pair[0]).times(axis, Table::Weights(difference), column)
        };
        let sum: Self = values.windows(2).enumerate().map(term).sum();
        match difference.derivative {
            0 => &values[difference.base()] + sum,
            _ => sum,
        }
    }
}

/// The sum of `weight / divisor * term(k)` for `k` from 1 on, with the divisions done here and not
/// at each point.
pub(super) fn weighted<'a, T: Inexact, const N: usize>(
    weights: impl IntoIterator<Item = f64>,
    divisor: f64,
    term: impl Fn(isize) -> FieldExpr<'a, T, N>,
) -> FieldExpr<'a, T, N> {
    (1..)
        .zip(weights)
        .map(|(k, weight)| term(k).scale(weight / divisor))
        .sum()
}
