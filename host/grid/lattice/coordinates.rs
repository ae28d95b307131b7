//! The tables from which expressions read the positions of a lattice's points.

use std::sync::Arc;

use super::{Lattice, Side, Stagger};
use crate::expr::{Leaf, Node, Term, Value};
use crate::tensor::{Layout, MAX_RANK, Type};
use crate::{Element, Elementwise, Expr, Real, Result, Tensor, View, s};

impl Lattice {
    /// The position along `axis` of each of this rank's points and ghosts.
    pub(in crate::grid) fn coordinates<T: Real>(&self, axis: usize) -> Result<Term> {
        let slot = &self.lines[axis].coordinates[usize::from(T::TYPE == Type::F64)];
        if slot.get().is_none() {
            // Another thread may have been quicker, with the same values.
            drop(slot.set(self.tabulate::<T>(axis)?));
        }
        Ok(self.reading(slot.get().cloned()))
    }

    /// Centres get three columns: the faces below them, themselves, and the faces above.
    fn tabulate<T: Real>(&self, axis: usize) -> Result<Leaf> {
        let (metric, (first, rows)) = (self.metric(axis), self.with_ghosts(axis));
        let beside = usize::from(self.stagger(axis) == Stagger::Centre);
        let index = self.wrapped(axis, Expr::affine([rows, 1], first, [1, 0]));
        let half_steps = Expr::affine([1, 1 + 2 * beside], -(beside as isize), [0, 1]);
        let steps = index.cast::<f64>() + 0.5 * half_steps.cast::<f64>();
        let mut position = steps.positions_on(metric.ruler());
        if self.stagger(axis) == Stagger::Centre {
            // Half a spacing back from the first centre may round to either side of the wall.
            position = steps.equal(-0.5).select(metric.extent().start, position);
        }
        let table = Tensor::from_expr(&self.device, position.cast::<T>())?;
        let mut leaves = self.along(axis, &table.slice(s![.., beside..]));
        Ok(leaves.next().expect("a real number has a part"))
    }

    /// `node` with its coordinates along `axis` moved to the faces on that side of the points.
    /// All its other operands stay where they are.
    pub(in crate::grid) fn onto_faces(&self, node: &Node, axis: usize, side: Side) -> Node {
        if self.stagger(axis) == Stagger::Face {
            return node.clone();
        }
        let tables = self.lines[axis].coordinates.iter();
        let tables = tables.filter_map(|slot| slot.get());
        let next_column = side.outward() * self.with_ghosts(axis).1 as isize;
        node.with_leaves(|leaf| {
            if (tables.clone()).any(|table| Arc::ptr_eq(&table.buffer, &leaf.buffer)) {
                leaf.offset += next_column;
            }
        })
    }

    /// `values[i]` at every point whose global index along `axis` is `i`, ghosts included.
    pub(in crate::grid) fn profile<T: Element>(&self, axis: usize, values: &[T]) -> Result<Term> {
        let (first, rows) = self.with_ghosts(axis);
        let wrapped = |index: isize| values[index.rem_euclid(values.len() as isize) as usize];
        let column = (first..).take(rows).map(wrapped).collect();
        let table = Tensor::from_vec(&self.device, [rows, 1], column)?;
        Ok(self.reading(self.along(axis, &table.view())))
    }

    /// Replaces the index of a ghost past a periodic end by that of the point that it copies.
    pub(in crate::grid) fn wrapped<const M: usize>(
        &self,
        axis: usize,
        index: Expr<'static, i64, M>,
    ) -> Expr<'static, i64, M> {
        if !self.is_periodic(axis) {
            return index;
        }
        let len = self.shape()[axis] as i64;
        if self.ghosts(axis) > self.shape()[axis] {
            return (index % len + len) % len;
        }
        let below = index.less(0).select(&index + len, &index);
        index.less(len).select(below, &index - len)
    }

    /// The global index of this rank's first ghost along `axis`, and the count up to its last.
    fn with_ghosts(&self, axis: usize) -> (isize, usize) {
        let first = self.own().start[axis] as isize - self.ghosts(axis) as isize;
        (first, self.storage_shape()[axis])
    }

    /// Spreads the first column of `table`, which has a row for each of this rank's points and
    /// ghosts along `axis`, over the other axes.
    fn along<'t, T: Element>(
        &self,
        axis: usize,
        table: &View<'t, T, 2>,
    ) -> impl Iterator<Item = Leaf> + use<'t, T> {
        let layout = Layout {
            offset: table.layout().offset + self.ghosts(axis),
            shape: [1; MAX_RANK],
            strides: std::array::from_fn(|other| (other == axis).into()),
        };
        Leaf::parts::<T, MAX_RANK>(table.buffer(), layout)
    }

    fn reading(&self, parts: impl IntoIterator<Item = Leaf>) -> Term {
        Term {
            value: Value::load(parts.into_iter()),
            shape: self.own().shape,
            device: Some(self.device.clone()),
        }
    }
}
