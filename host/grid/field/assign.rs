//! Writing field expressions to fields.

use std::panic::Location;
use std::sync::Arc;

use super::{Field, Ghosts};
use crate::eval::{Output, assign_terms, check_outputs};
use crate::expr::{SpaceHooks, Term};
use crate::grid::expression::{Reach, different_grids};
use crate::grid::{FieldExpr, Grid, OnGrid};
use crate::tensor::Block;
use crate::{Diagnostics, Element, Local, Operand, Result};

impl<T: Element, const N: usize> Field<T, N> {
    /// Evaluates `source` into the field in one pass, or into its [region](crate::FieldOps::within)
    /// if it has one. The ghosts are then out of date. It sends no message.
    ///
    /// The source cannot borrow this field: use [`update`](Self::update) for that.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// let grid = Grid::builder([Axis::nodes(9, 0.0..8.0)]).build(&world, &world.device()?)?;
    /// let ([x], mut u) = (grid.coords::<f64>(), grid.field()?);
    /// u.assign(&x * &x)?;
    /// u.assign((-x).within(s![-1..]))?;
    /// assert_eq!((u.min()?, u.max()?), (-8.0, 49.0));
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the source is of another grid, keeps an error from when it was built, or reads ghosts
    /// that are stale or absent. Every rank finds these alike, before anything is written.
    #[track_caller]
    pub fn assign<'a>(&mut self, source: impl Operand<'a, N, OnGrid, Element = T>) -> Result<()> {
        self.grid().clone().assign_all([self], [source])
    }

    /// [Assigns](Self::assign) and [exchanges](Self::exchange), overlapping the two: the faces that
    /// other ranks need are computed first, and travel while the core is computed. Collective.
    ///
    /// # Errors
    ///
    /// As for [`assign`](Self::assign) and [`exchange`](Self::exchange).
    #[track_caller]
    pub fn assign_and_exchange<'a>(
        &mut self,
        source: impl Operand<'a, N, OnGrid, Element = T>,
    ) -> Result<()> {
        self.grid()
            .clone()
            .assign_all_and_exchange([self], [source])
    }

    /// Replaces each value by a function of the old one, as in `u.update(|u| u + dt * &rate)`. The
    /// argument stands for the point being written, and cannot be shifted. The ghosts are then out
    /// of date.
    ///
    /// # Errors
    ///
    /// As for [`assign`](Self::assign), and if the argument is shifted.
    #[track_caller]
    pub fn update<'a>(
        &'a mut self,
        f: impl FnOnce(FieldExpr<'a, T, N>) -> FieldExpr<'a, T, N>,
    ) -> Result<()> {
        self.grid().clone().update_all([self], |[old]| [f(old)])
    }

    /// [Updates](Self::update) and exchanges, overlapping the two. Collective.
    ///
    /// # Errors
    ///
    /// As for [`update`](Self::update) and [`exchange`](Self::exchange).
    #[track_caller]
    pub fn update_and_exchange<'a>(
        &'a mut self,
        f: impl FnOnce(FieldExpr<'a, T, N>) -> FieldExpr<'a, T, N>,
    ) -> Result<()> {
        self.grid()
            .clone()
            .update_all_and_exchange([self], |[old]| [f(old)])
    }
}

impl<const N: usize> Grid<N> {
    /// [Assigns](Field::assign) to several fields in one kernel, which computes what the sources
    /// share once.
    ///
    /// # Errors
    ///
    /// As for [`Field::assign`], and if a field is of another grid or the sources' regions differ.
    #[track_caller]
    pub fn assign_all<'a, T: Element, const K: usize>(
        &self,
        fields: [&mut Field<T, N>; K],
        sources: [impl Operand<'a, N, OnGrid, Element = T>; K],
    ) -> Result<()> {
        self.write(fields, Ghosts::GoStale, |_| sources.map(Operand::into_expr))
    }

    /// [`assign_all`](Self::assign_all) and [`exchange`](Self::exchange), overlapped, with the
    /// errors of both. Collective.
    #[track_caller]
    pub fn assign_all_and_exchange<'a, T: Element, const K: usize>(
        &self,
        fields: [&mut Field<T, N>; K],
        sources: [impl Operand<'a, N, OnGrid, Element = T>; K],
    ) -> Result<()> {
        self.write(fields, Ghosts::AreExchanged, |_| {
            sources.map(Operand::into_expr)
        })
    }

    /// [Updates](Field::update) several fields in one kernel. Every new value is computed from the
    /// old ones.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let world = World::init()?;
    /// # let grid = Grid::builder([Axis::periodic(8, 0.0..1.0)]).build(&world, &world.device()?)?;
    /// let (mut x, mut v) = (grid.field_from(1.0)?, grid.field_from(4.0)?);
    /// grid.update_all([&mut x, &mut v], |[x, v]| [&x + 0.5 * &v, &v - 0.5 * &x])?;
    /// assert_eq!((x.max()?, v.max()?), (3.0, 3.5));
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`assign_all`](Self::assign_all), and if an argument is shifted.
    #[track_caller]
    pub fn update_all<'a, T: Element, const K: usize>(
        &self,
        fields: [&'a mut Field<T, N>; K],
        f: impl FnOnce([FieldExpr<'a, T, N>; K]) -> [FieldExpr<'a, T, N>; K],
    ) -> Result<()> {
        self.write(
            fields,
            Ghosts::GoStale,
            |outputs| f(self.arguments(outputs)),
        )
    }

    /// [`update_all`](Self::update_all) and [`exchange`](Self::exchange), overlapped, with the
    /// errors of both. Collective.
    #[track_caller]
    pub fn update_all_and_exchange<'a, T: Element, const K: usize>(
        &self,
        fields: [&'a mut Field<T, N>; K],
        f: impl FnOnce([FieldExpr<'a, T, N>; K]) -> [FieldExpr<'a, T, N>; K],
    ) -> Result<()> {
        self.write(fields, Ghosts::AreExchanged, |outputs| {
            f(self.arguments(outputs))
        })
    }

    fn arguments<'a, T: Element, const K: usize>(
        &self,
        outputs: &mut [Output; K],
    ) -> [FieldExpr<'a, T, N>; K] {
        let space = OnGrid::new(self.lattice(), Reach::written());
        outputs
            .each_mut()
            .map(|output| output.argument().into_space(space.clone()))
    }

    #[track_caller]
    fn write<'a, T: Element, const K: usize>(
        &self,
        mut fields: [&mut Field<T, N>; K],
        ghosts: Ghosts,
        sources: impl FnOnce(&mut [Output; K]) -> [FieldExpr<'a, T, N>; K],
    ) -> Result<()> {
        self.check_owns_all(&fields)?;
        // SAFETY: each layout is the interior of a field that is borrowed exclusively until the
        // outputs are dropped. An exchange touches it only between two assignments.
        let mut outputs = fields
            .each_ref()
            .map(|field| unsafe { Output::new::<T, N>(field.buffer(), field.layout()) });
        let sources = sources(&mut outputs);
        self.evaluate(&mut fields, &outputs, &sources, ghosts)
    }

    #[track_caller]
    fn evaluate<T: Element>(
        &self,
        fields: &mut [&mut Field<T, N>],
        outputs: &[Output],
        sources: &[FieldExpr<'_, T, N>],
        ghosts: Ghosts,
    ) -> Result<()> {
        let at = Location::caller();
        let region = self.common_region(sources, at)?;
        // Errors come here, on every rank, and not only on those that have points in the region.
        let terms = sources.iter().map(|source| {
            let values = source.clone().into_space(Local);
            values.broadcast(self.local_shape()).term
        });
        let terms: Vec<Term> = terms.collect::<Result<_>>()?;

        self.write_blocks(fields, ghosts, |_, block| {
            let block = block.intersect(region);
            let outputs = Vec::from_iter(outputs.iter().map(|output| output.block(&block)));
            let mut terms = terms.iter().map(|term| Ok(term.clone().block(&block)));
            assign_terms(&outputs, &mut terms, at)
        })?;
        // Only now, so that an error leaves no neighbour waiting for this rank's faces.
        if !Diagnostics::possibly_on() {
            return Ok(());
        }
        let own = self.lattice().own().start;
        let first = Vec::from_iter((0..N).map(|axis| own[axis] + region.start[axis]));
        let written = Vec::from_iter(outputs.iter().map(|output| output.block(&region)));
        check_outputs(&written, Some(&first), at)
    }

    /// This rank's share of the one region that all of `sources` have.
    fn common_region<T>(
        &self,
        sources: &[FieldExpr<'_, T, N>],
        at: &'static Location<'static>,
    ) -> Result<Block> {
        let spaces = sources.iter().map(|source| source.space.clone());
        let space = spaces.fold(OnGrid::default(), |all, space| all.join(space, at));
        if space.is_scalar() {
            return Ok(self.lattice().interior());
        }
        let site = space.site()?;
        if !Arc::ptr_eq(&site.lattice, self.lattice()) {
            return Err(different_grids(self.lattice(), &site.lattice, at));
        }
        Ok(site.local())
    }
}
