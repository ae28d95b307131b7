//! Expressions that depend on position alone.

use std::array;
use std::panic::Location;
use std::sync::OnceLock;

use super::reach::Reach;
use super::{AxisKind, FieldExpr, Grid, MAX_AXES, OnGrid};
use crate::error::err;
use crate::expr::{Leaf, Op, Term, Value};
use crate::tensor::{Layout, Type, padded};
use crate::{Element, Elementwise, Expr, Real, Result, Tensor};

/// An axis past the grid's, of length 1. A shift of ±1 along it moves the coordinates of a
/// cell-centred axis by half a spacing, onto the faces, and leaves every other operand in place.
pub(super) fn half_step(axis: usize) -> usize {
    MAX_AXES + axis
}

/// This rank's coordinates by axis, in `f32` and in `f64`, each computed on first use.
#[derive(Default)]
pub(super) struct Tables([[OnceLock<Term>; 2]; MAX_AXES]);

impl<const N: usize> Grid<N> {
    /// The position of each point along each axis. When shifted, it wraps round a periodic axis
    /// and carries on past a wall.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::cells(4, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let [x] = grid.coords::<f64>();
    /// assert_eq!((x.min()?, x.max()?), (0.125, 0.875));
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn coords<T: Real>(&self) -> [FieldExpr<'static, T, N>; N] {
        array::from_fn(|axis| {
            let slot = &self.0.coordinates.0[axis][usize::from(T::TYPE == Type::F64)];
            let term = match slot.get() {
                Some(term) => Ok(term.clone()),
                None => self
                    .coordinate::<T>(axis)
                    .map(|term| slot.get_or_init(|| term).clone()),
            };
            Expr::new(term, self.everywhere())
        })
    }

    /// The global index of each point along each axis.
    pub fn indices(&self) -> [FieldExpr<'static, i64, N>; N] {
        array::from_fn(|axis| {
            let unit = array::from_fn(|a| (a == axis).into());
            let index = Expr::affine(self.local_shape(), self.local_start()[axis] as isize, unit);
            self.wrapped(axis, index)
                .on(self.device())
                .into_space(self.everywhere())
        })
    }

    /// `value` at every point. A plain scalar does the same wherever it meets a field; this is
    /// for where it meets none, as in `grid.constant(1.0).within(region)`.
    pub fn constant<T: Element>(&self, value: T) -> FieldExpr<'static, T, N> {
        Expr::full(self.local_shape(), value)
            .on(self.device())
            .into_space(self.everywhere())
    }

    /// `values[i]` at every point whose global index along `axis` is `i`. Every rank gives all the
    /// values, and keeps those that it needs. Collective.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::cells(3, 0.0..1.0); 2]).build(&world, &world.device()?)?;
    /// let density = grid.profile(1, &[4.0, 2.0, 1.0])?;
    /// assert_eq!(density.sum()?, 21.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// On every rank, if there is no such axis or `values` has another length.
    #[track_caller]
    pub fn profile<T: Element>(
        &self,
        axis: usize,
        values: &[T],
    ) -> Result<FieldExpr<'static, T, N>> {
        let upload = || {
            let len = self.geometry().axis(axis)?.len();
            if values.len() != len {
                return Err(err!(
                    Shape,
                    "the profile has {} values, but axis {axis} has {len} points over all ranks",
                    values.len()
                ));
            }
            let (first, count) = self.with_ghosts(axis);
            let wrapped = (first..)
                .take(count)
                .map(|i| values[i.rem_euclid(len as isize) as usize]);
            Tensor::from_vec(self.device(), [count, 1], wrapped.collect())
        };
        let table = self.world().agree(upload())?;
        let reach = Reach::operand(Location::caller(), None, |walled, _| walled == axis);
        Ok(Expr::new(
            Ok(self.along(axis, &table)),
            OnGrid::new(self.geometry(), reach),
        ))
    }

    /// Random values in `[0, 1)`. Each depends only on the seed, the grid's shape and the point's
    /// global index: they are those of [`Expr::uniform`] for that shape.
    #[track_caller]
    pub fn uniform<T: Real>(&self, seed: u64) -> FieldExpr<'static, T, N> {
        self.counter().random(Op::Uniform, seed)
    }

    /// Normal random values with mean 0 and variance 1, as repeatable as
    /// [`uniform`](Self::uniform).
    #[track_caller]
    pub fn normal<T: Real>(&self, seed: u64) -> FieldExpr<'static, T, N> {
        self.counter().random(Op::Normal, seed)
    }

    /// Each point's place in the whole grid, the first axis counting fastest.
    #[track_caller]
    fn counter(&self) -> FieldExpr<'static, i64, N> {
        let digits = self.indices().into_iter().zip(self.shape()).rev();
        let counter = digits.fold(
            None,
            |slower: Option<FieldExpr<'_, i64, N>>, (index, len)| {
                Some(slower.map_or(index.clone(), |slower| slower * len as i64 + index))
            },
        );
        let mut counter = counter.expect("a grid has an axis");
        let reach = Reach::operand(Location::caller(), None, |_, _| true);
        counter.space = OnGrid::new(self.geometry(), reach);
        counter
    }

    /// The space of an operand that has values in all ghosts.
    pub(super) fn everywhere(&self) -> OnGrid {
        OnGrid::new(self.geometry(), Reach::everywhere())
    }

    /// The global index of this rank's first ghost along `axis`, and the count up to its last.
    fn with_ghosts(&self, axis: usize) -> (isize, usize) {
        let ghosts = self.ghosts()[axis];
        (
            self.local_start()[axis] as isize - ghosts as isize,
            self.local_shape()[axis] + 2 * ghosts,
        )
    }

    /// Replaces the index of a ghost past a periodic end by that of the point that it copies.
    fn wrapped<const M: usize>(
        &self,
        axis: usize,
        index: Expr<'static, i64, M>,
    ) -> Expr<'static, i64, M> {
        if !self.axes()[axis].is_periodic() {
            return index;
        }
        let len = self.shape()[axis] as i64;
        if self.ghosts()[axis] > self.shape()[axis] {
            return (index % len + len) % len;
        }
        let below = index.less(0).select(&index + len, &index);
        index.less(len).select(below, &index - len)
    }

    fn coordinate<T: Real>(&self, number: usize) -> Result<Term> {
        let (axis, (first, count)) = (self.axes()[number], self.with_ghosts(number));
        let columns = if axis.kind() == AxisKind::Cells { 3 } else { 1 };
        let index = self.wrapped(number, Expr::affine([count, 1], first, [1, 0]));
        let half_steps = Expr::affine([1, columns], -(columns as isize / 2), [0, 1]);
        let steps = index.cast::<f64>() + 0.5 * half_steps.cast::<f64>();
        let position = axis.coordinate(0) + steps * axis.spacing();
        Ok(self.along(
            number,
            &Tensor::from_expr(self.device(), position.cast::<T>())?,
        ))
    }

    /// Spreads the middle column of `table`, which has a row for each of this rank's points and
    /// ghosts along `axis`, over the other axes. [`half_step`] leads to the columns beside it.
    fn along<T: Element>(&self, axis: usize, table: &Tensor<T, 2>) -> Term {
        let (middle, ghosts) = (table.shape()[1] / 2, self.ghosts()[axis]);
        let [down, across] = table.strides();
        let mut strides = [0; 2 * MAX_AXES];
        strides[axis] = down;
        strides[half_step(axis)] = if middle > 0 { across } else { 0 };
        let offset = table.slice(crate::s![ghosts.., middle..]).layout().offset;
        let layout = Layout {
            offset,
            shape: [1; _],
            strides,
        };
        Term {
            value: Value::load(Leaf::parts::<T, _>(table.buffer(), layout)),
            shape: padded(&self.local_shape(), 1),
            device: Some(self.device().clone()),
        }
    }
}
