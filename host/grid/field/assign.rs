//! Writing field expressions to fields.

use std::array;
use std::panic::Location;

use super::{Field, Ghosts};
use crate::eval::{Output, assign_terms, assign_wrapped, check_outputs};
use crate::expr::Term;
use crate::grid::expression::{Caller, Reach, Site};
use crate::grid::{FieldExpr, Grid, OnGrid};
use crate::tensor::{Block, padded};
use crate::{Diagnostics, Element, Expr, Operand, Result};

impl<T: Element, const N: usize> Field<T, N> {
    /// Evaluates `source` into the field in one pass, or into its [region](crate::FieldOps::within)
    /// if it has one. The ghosts are then out of date. It sends no message.
    ///
    /// The points on a wall that a condition of the field sets are left out, if the source would read
    /// past the wall there. The source cannot borrow this field: use [`update`](Self::update) for that.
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
    /// If the source is of another grid or location, keeps an error from when it was built, or reads
    /// ghosts that are stale or absent. Every rank finds these alike, before anything is written.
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
    /// share once. Their locations, boxes and regions may differ. If all sources that are not
    /// scalars have one region, the scalars at their location have it too.
    ///
    /// # Errors
    ///
    /// As for [`Field::assign`], and if a field is of another grid.
    #[track_caller]
    pub fn assign_all<'a, T: Element, const K: usize>(
        &self,
        fields: [&mut Field<T, N>; K],
        sources: [impl Operand<'a, N, OnGrid, Element = T>; K],
    ) -> Result<()> {
        self.write(fields, Ghosts::GoStale, |_, _| {
            sources.map(Operand::into_expr)
        })
    }

    /// [`assign_all`](Self::assign_all) and [`exchange`](Self::exchange), overlapped, with the
    /// errors of both. Collective.
    #[track_caller]
    pub fn assign_all_and_exchange<'a, T: Element, const K: usize>(
        &self,
        fields: [&mut Field<T, N>; K],
        sources: [impl Operand<'a, N, OnGrid, Element = T>; K],
    ) -> Result<()> {
        self.write(fields, Ghosts::AreExchanged, |_, _| {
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
        self.write(fields, Ghosts::GoStale, |fields, outputs| {
            f(arguments(fields, outputs))
        })
    }

    /// [`update_all`](Self::update_all) and [`exchange`](Self::exchange), overlapped, with the
    /// errors of both. Collective.
    #[track_caller]
    pub fn update_all_and_exchange<'a, T: Element, const K: usize>(
        &self,
        fields: [&'a mut Field<T, N>; K],
        f: impl FnOnce([FieldExpr<'a, T, N>; K]) -> [FieldExpr<'a, T, N>; K],
    ) -> Result<()> {
        self.write(fields, Ghosts::AreExchanged, |fields, outputs| {
            f(arguments(fields, outputs))
        })
    }

    #[track_caller]
    fn write<'a, T: Element, const K: usize>(
        &self,
        mut fields: [&mut Field<T, N>; K],
        ghosts: Ghosts,
        sources: impl FnOnce(&[&mut Field<T, N>; K], &mut [Output; K]) -> [FieldExpr<'a, T, N>; K],
    ) -> Result<()> {
        self.check_owns_all(&fields)?;

        // SAFETY: each field is borrowed exclusively until the outputs are dropped, and an exchange
        // touches it only between two assignments.
        let mut outputs = fields.each_ref().map(|field| unsafe { field.output() });
        let sources = sources(&fields, &mut outputs);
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
        let (mut regions, mut parts) = (Vec::new(), Vec::new());
        // Errors come here, on every rank, and not only on those that have points in the region.
        for (field, source) in fields.iter().zip(sources) {
            let region = field.region_among(source, sources, at)?;
            let leeway = match ghosts {
                Ghosts::GoStale | Ghosts::AreStored => [region; 2],
                Ghosts::AreExchanged => field.walls.leeway(field.lattice(), region),
            };
            regions.push(self.lattice().share_of(region));
            parts.push((
                source.term.clone()?,
                leeway.map(|block| self.lattice().share_of(block)),
            ));
        }

        if ghosts == Ghosts::AreExchanged && self.write_with_ghosts(fields, outputs, &parts, at)? {
            return self.write_blocks(fields, Ghosts::AreStored, |_, _| Ok(()));
        }
        self.write_blocks(fields, ghosts, |_, block| {
            write_block(outputs, &parts, block, at)
        })?;
        // Only now, so that an error leaves no neighbour waiting for this rank's faces.
        if !Diagnostics::possibly_on() {
            return Ok(());
        }
        let own = self.lattice().own().start;
        let firsts = regions
            .iter()
            .map(|region| array::from_fn(|axis| own[axis] + region.start[axis]));
        let written = outputs
            .iter()
            .zip(&regions)
            .map(|(output, region)| output.block(region));
        check_outputs(&Vec::from_iter(written), Some(&Vec::from_iter(firsts)), at)
    }

    /// Writes the points and the ghosts of whole fields in one kernel, if a GPU has all of a periodic grid
    /// and that pays. Tells whether it has.
    fn write_with_ghosts<T: Element>(
        &self,
        fields: &[&mut Field<T, N>],
        outputs: &[Output],
        parts: &[(Term, [Block; 2])],
        at: Caller,
    ) -> Result<bool> {
        let lattice = self.lattice();
        let is_possible = lattice.is_alone()
            && lattice.axes().all(|axis| lattice.is_periodic(axis))
            && !Diagnostics::possibly_on()
            && !fields.iter().any(|field| field.is_boxed())
            && parts.iter().all(|(_, [must, _])| *must == lattice.frame());
        let ghosts = padded::<usize>(&array::from_fn::<_, N, _>(|axis| lattice.ghosts(axis)), 0);
        Ok(is_possible
            && assign_wrapped(
                outputs,
                &mut parts.iter().map(|(term, _)| Ok(term.clone())),
                &ghosts,
                at,
            )?)
    }
}

/// Writes what `block` holds of each output, in one kernel. Each part is a source over the frame, with
/// the local indices that it must cover and those that it may.
pub(crate) fn write_block(
    outputs: &[Output],
    parts: &[(Term, [Block; 2])],
    block: Block,
    at: Caller,
) -> Result<()> {
    let shares = parts.iter().map(|&(_, [must, _])| block.intersect(must));
    let Some(hull) = shares.reduce(Block::hull).filter(|hull| !hull.is_empty()) else {
        return Ok(());
    };
    let outputs = Vec::from_iter(outputs.iter().map(|output| output.block(&hull)));
    let masked = |(term, [_, may]): &(Term, [Block; 2])| {
        Ok(term
            .clone()
            .block(&hull)
            .stored_only_in(hull.share_of(*may)))
    };
    assign_terms(&outputs, &mut parts.iter().map(masked), at)
}

/// The old values of `fields`, for an update.
fn arguments<'a, T: Element, const N: usize, const K: usize>(
    fields: &[&mut Field<T, N>; K],
    outputs: &mut [Output; K],
) -> [FieldExpr<'a, T, N>; K] {
    array::from_fn(|k| {
        let term = match fields[k].patch {
            None => outputs[k].argument::<T, N>().term,
            // Another output may have points where this one has no memory.
            Some(_) => Ok(fields[k].lattice().term(fields[k].value())),
        };
        Expr::new(term, OnGrid::new(fields[k].site(Reach::written())))
    })
}

impl<T: Element, const N: usize> Field<T, N> {
    /// The field over its frame, as the destination of an assignment.
    ///
    /// # Safety
    ///
    /// As for [`Output::new`], and a field of a box is stored to only in that.
    pub(in crate::grid) unsafe fn output(&self) -> Output {
        let (start, frame) = (self.local_points().start, self.lattice().frame().shape);
        // SAFETY: the caller's promise.
        unsafe { Output::partial::<T, N>(self.buffer(), self.layout(), &start, frame) }
    }

    /// The global indices that the line `at` writes from `source`, which is one of `sources`.
    pub(crate) fn region_among(
        &self,
        source: &FieldExpr<'_, T, N>,
        sources: &[FieldExpr<'_, T, N>],
        at: Caller,
    ) -> Result<Block> {
        let region = match source.space.site_if_any()? {
            Some(site) => self.region_for(site, at)?,
            None => self.region_beside(sources, at),
        };
        source.space.check_filled()?;
        Ok(self.points().intersect(region))
    }

    /// The global indices that the line `at` writes from a source at `site`, if it may read there.
    fn region_for(&self, site: &Site, at: Caller) -> Result<Block> {
        let lattice = self.lattice();
        let region = site
            .region_on(lattice, self.origin, at)?
            .intersect(self.points());
        let checked = |region| site.reach.check(lattice, region).map(|()| region);
        checked(region).or_else(|_| checked(region.intersect(self.walls.free_points(lattice))))
    }

    /// The global indices that a scalar fills, if it is one of `sources`.
    fn region_beside(&self, sources: &[FieldExpr<'_, T, N>], at: Caller) -> Block {
        let sites = sources.iter().filter_map(|source| source.space.site().ok());
        let mut regions = sites.map(|site| site.region_on(self.lattice(), self.origin, at).ok());
        let first = regions.next().flatten();
        let common = first.filter(|_| regions.all(|region| region == first));
        common.unwrap_or_else(|| self.points())
    }
}
