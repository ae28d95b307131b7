//! The operands that a grid gives, which depend on position alone.

use std::array;
use std::panic::Location;

use super::{FieldExpr, OnGrid, Reach};
use crate::error::err;
use crate::expr::{Op, SpaceHooks};
use crate::grid::Grid;
use crate::{Element, Expr, Real, Result};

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
        array::from_fn(|axis| Expr::new(self.lattice().coordinates::<T>(axis), self.everywhere()))
    }

    /// The global index of each point along each axis.
    pub fn indices(&self) -> [FieldExpr<'static, i64, N>; N] {
        array::from_fn(|axis| {
            let unit = array::from_fn(|a| (a == axis).into());
            let index = Expr::affine(self.local_shape(), self.local_start()[axis] as isize, unit);
            self.lattice()
                .wrapped(axis, index)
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
            self.lattice().check_axis(axis)?;
            let len = self.shape()[axis];
            if values.len() != len {
                return Err(err!(
                    Shape,
                    "the profile has {} values, but axis {axis} has {len} points over all ranks",
                    values.len()
                ));
            }
            self.lattice().profile(axis, values)
        };
        let term = self.world().agree(upload())?;
        let reach = Reach::operand(Location::caller(), None, |walled, _| walled == axis);
        Ok(Expr::new(Ok(term), OnGrid::new(self.lattice(), reach)))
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
        counter.space = OnGrid::new(self.lattice(), reach);
        counter
    }

    fn everywhere(&self) -> OnGrid {
        OnGrid::everywhere(self.lattice())
    }

    /// This rank's share of `values`, for a file that covers the whole of this grid.
    pub(crate) fn local_values<'a, T: Element>(
        &self,
        mut values: FieldExpr<'a, T, N>,
        at: &'static Location<'static>,
    ) -> Result<Expr<'a, T, N>> {
        if let Ok(site) = values.space.site()
            && site.region != site.lattice.whole()
        {
            return Err(err!(
                Shape,
                "the file written at {at} covers the whole grid and takes no regions, but was \
                 given {:?}: leave out `within`, or assign the region to a field and write that",
                site.lattice.ranges(site.region)
            ));
        }
        if !values.space.is_scalar() {
            values.space = self.everywhere().join(values.space, at);
        }
        let local = values.local();
        local.shape().map(|_| local)
    }
}
