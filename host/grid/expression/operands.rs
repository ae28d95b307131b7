//! The operands that a grid gives, which depend on no field.

use std::array;
use std::panic::Location;

use super::{Blank, Caller, FieldExpr, OnGrid, Reach, Site};
use crate::error::err;
use crate::expr::{Op, SpaceHooks, Term, Value};
use crate::grid::lattice::Table;
use crate::grid::{Grid, Lattice};
use crate::tensor::{Block, Type, leading};
use crate::{Element, Expr, Local, Real, Result};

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
    #[track_caller]
    pub fn coords<T: Real>(&self) -> [FieldExpr<'static, T, N>; N] {
        self.columns(Table::Coordinates)
    }

    /// Along each axis, the width of the cell round a centre, or the distance between the centres
    /// on both sides of a face. Cells mirror in a wall.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let builder = Grid::builder([Axis::cells(4, 0.0..1.0)]).stretch_by(0, |x| x * x);
    /// let [dx] = builder.build(&world, &world.device()?)?.widths::<f64>();
    /// assert_eq!((dx.min()?, dx.sum()?), (0.0625, 1.0));
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    #[track_caller]
    pub fn widths<T: Real>(&self) -> [FieldExpr<'static, T, N>; N] {
        self.columns(Table::Widths)
    }

    #[track_caller]
    fn columns<T: Real>(&self, table: Table) -> [FieldExpr<'static, T, N>; N] {
        let (lattice, at) = (self.lattice(), Location::caller());
        array::from_fn(|axis| {
            let column = lattice.column(axis, table, T::TYPE);
            self.along(axis, column.map(|column| lattice.term(column)), at)
        })
    }

    /// The global index of each point along each axis.
    #[track_caller]
    pub fn indices(&self) -> [FieldExpr<'static, i64, N>; N] {
        let (lattice, at) = (self.lattice(), Location::caller());
        array::from_fn(|axis| self.along(axis, Ok(lattice.term(lattice.index(axis))), at))
    }

    /// The [time of a field's walls](crate::Field::set_time), for the values of a
    /// [boundary condition](crate::Boundary). Anywhere else it is an error.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::nodes(9, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let warming = Boundary::dirichlet(10.0 * grid.time::<f64>());
    /// let mut u = grid.field()?.with_boundary(0, Side::High, warming)?;
    /// u.set_time(0.5);
    /// u.exchange()?;
    /// assert_eq!(u.max()?, 5.0);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    pub fn time<T: Real>(&self) -> FieldExpr<'static, T, N> {
        Blank::operand(Blank::Time.node(Type::F64).cast(T::TYPE).into())
    }

    /// `value` at every point. A plain scalar does the same wherever it meets a field; this is
    /// for where it meets none, as in `grid.constant(1.0).within(region)`.
    pub fn constant<T: Element>(&self, value: T) -> FieldExpr<'static, T, N> {
        let term = self.lattice().term(Value::scalar(value));
        Expr::new(Ok(term), OnGrid::new(self.everywhere()))
    }

    /// `values[i]` at every point whose global index along `axis` is `i`. Every rank gives all the
    /// values, and keeps those that it needs. When shifted, it wraps round a periodic axis and
    /// mirrors in a wall. Collective.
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
        Ok(self.along(axis, Ok(term), Location::caller()))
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
        let at = Location::caller();
        let site = Site::new(self.lattice(), Reach::operand(at, None, |_, _| true));
        counter.space = OnGrid::new(site.varying(0..N, at));
        counter
    }

    /// A [profile](Self::profile), or a constant if its values are equal. Collective.
    pub(crate) fn column<T: Real>(
        &self,
        axis: usize,
        values: impl Iterator<Item = f64>,
    ) -> Result<FieldExpr<'static, T, N>> {
        let values = Vec::from_iter(values.map(T::from_f64));
        match values.iter().all(|&value| value == values[0]) {
            true => Ok(self.constant(values[0])),
            false => self.profile(axis, &values),
        }
    }

    /// A formula over the frame as values at its points. Nothing checks its reads.
    #[track_caller]
    pub(crate) fn formula<'a, T: Element>(&self, value: Value) -> FieldExpr<'a, T, N> {
        let site = self.everywhere().varying(0..N, Location::caller());
        Expr::new(Ok(self.lattice().term(value)), OnGrid::new(site))
    }

    fn everywhere(&self) -> Site {
        Site::new(self.lattice(), Reach::everywhere())
    }

    /// An operand that varies along one axis, and has values in all ghosts.
    fn along<T: Element>(
        &self,
        axis: usize,
        term: Result<Term>,
        at: Caller,
    ) -> FieldExpr<'static, T, N> {
        Expr::new(term, OnGrid::new(self.everywhere().varying([axis], at)))
    }

    /// For a file that the line `at` writes: the one lattice on which all `arrays` lie, the global
    /// indices that they cover, and this rank's share of each.
    pub(crate) fn local_values<'a, T: Element>(
        &self,
        arrays: Vec<FieldExpr<'a, T, N>>,
        at: &'static Location<'static>,
    ) -> Result<(Lattice, Block, Vec<Expr<'a, T, N>>)> {
        let mut sites = arrays.iter().filter_map(|values| values.space.site().ok());
        if let Some(site) = sites.find(|site| site.region != site.lattice.whole()) {
            return Err(err!(
                Shape,
                "the file written at {at} covers the whole grid and takes no regions, but was \
                 given {:?}: leave out `within`, or assign the region to a field and write that",
                site.lattice.ranges(site.region)
            ));
        }
        let spaces = arrays.iter().map(|values| values.space.clone());
        let all = spaces.fold(OnGrid::default(), |all, space| all.join(space, at));
        let mut site = all
            .site_if_any()?
            .cloned()
            .unwrap_or_else(|| self.everywhere());
        site.follow(self.lattice(), at)?;
        let (frame, local) = (leading::<N>(&site.lattice.frame().shape), site.local());
        let share = |values: FieldExpr<'a, T, N>| {
            let share = values
                .into_space(Local)
                .broadcast(frame)
                .slice(local.slices());
            share.shape().map(|_| share)
        };
        let shares = arrays.into_iter().map(share).collect::<Result<_>>()?;
        Ok((site.lattice.clone(), site.points(), shares))
    }
}
