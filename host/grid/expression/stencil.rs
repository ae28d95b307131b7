//! What all stencils are made of: steps of half a cell, and weighted sums of differences.

use super::{Caller, FieldExpr, Site};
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
    /// The value `steps` half cells further along `axis`, for the stencil at the line `at`. An odd
    /// number changes the location.
    pub(super) fn stepped(mut self, axis: usize, steps: isize, at: Caller) -> Self {
        if steps != 0 {
            self.space.note(self.space.check_no_blanks(), at);
        }
        if self.space.is_scalar() {
            return self;
        }
        let mut by = 0;
        self.space.change(at, |site| {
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
                site.placed[axis] = Some(at);
            }
            by = (site.lattice.location(axis).mark(0) + steps) >> 1;
            site.reach.shift(axis, steps, at);
            site.patch.take_if(|_| steps != 0);
            Ok(())
        });
        if by == 0 {
            self
        } else {
            self.shifted(axis, by)
        }
    }

    /// Its site, unless it is a scalar, keeps an error, or has no such axis.
    fn site_with(&self, axis: usize) -> Option<&Site> {
        self.space.site().ok().filter(|_| axis < N)
    }

    /// Whether it varies along `axis`, and that is stretched.
    pub(super) fn is_stretched(&self, axis: usize) -> bool {
        let site = self.site_with(axis);
        site.is_some_and(|site| site.placed[axis].is_some() && site.lattice.is_stretched(axis))
    }

    /// The spacing along an axis that is not [stretched](Self::is_stretched) for it. Any serves for
    /// what is constant along that, or whose steps along it are an error.
    pub(super) fn spacing(&self, axis: usize) -> f64 {
        let even = self
            .site_with(axis)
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
    pub(super) fn across(&self, axis: usize, steps: isize, at: Caller) -> Self {
        self.clone().stepped(axis, steps, at) - self.clone().stepped(axis, -steps, at)
    }

    /// `u[k] + u[−k]`, likewise.
    pub(super) fn pair(&self, axis: usize, steps: isize, at: Caller) -> Self {
        self.clone().stepped(axis, steps, at) + self.clone().stepped(axis, -steps, at)
    }

    /// A difference or an interpolation along a [stretched](Self::is_stretched) axis.
    pub(super) fn on_true_positions(
        &self,
        axis: usize,
        difference: Difference,
        at: Caller,
    ) -> Self {
        let values = Vec::from_iter(
            difference
                .steps()
                .map(|steps| self.clone().stepped(axis, steps, at)),
        );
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
