//! Conjugate gradients with a multigrid cycle, and the conductances of its levels.
//!
//! A coarse link is the sum of the fine ones that it stands for, each weakened for its longer path. That is
//! exact for a uniform medium, and never closes a way that is open.

use std::array::from_fn;

use super::convergence::{Limits, Monitor, SolveReport};
use super::cycle::{Cycle, Stair, beside};
use super::iteration::{Iteration, Preconditioner};
use super::levels::{Growth, Merger, Row, mergers};
use super::operator::Operator;
use super::regions::Regions;
use super::unknowns::Unknowns;
use crate::Location::Face;
use crate::error::err;
use crate::grid::{AnyField, Caller, Resampling};
use crate::{AsExpr, Elementwise, Field, FieldExpr, FieldOps, Grid, Real, Reduce, Result};

type Formula<'a, const N: usize> = FieldExpr<'a, f32, N>;

pub(super) struct Multigrid<T: Real, const N: usize> {
    unknowns: Unknowns<N>,
    /// Of each point, over the largest, and 0 where a wall sets it.
    volumes: FieldExpr<'static, f64, N>,
    /// For each axis, one over a point's length and its distance to the one below, or 0 if there is none.
    spans: Vec<FieldExpr<'static, f64, N>>,
    stairs: Vec<Stair<N>>,
    /// For each stair and axis, what weakens its links and its leaks.
    paths: Vec<Vec<[Paths<N>; 2]>>,
    cycle: Cycle<T, N>,
    regions: Regions<N>,
    /// The correction, the direction and its image.
    work: [Field<T, N>; 3],
}

/// The conductances of one level.
struct Conductances<const N: usize> {
    /// For each axis, to the point below and to the walls.
    links: Vec<Field<f32, N>>,
    leaks: Vec<Field<f32, N>>,
    /// From α.
    mass: Field<f32, N>,
}

/// Tables of the [`Growth`] at the two ends of each path along an axis, and 1 where there is a path.
struct Paths<const N: usize> {
    ends: [[Formula<'static, N>; 2]; 2],
    exists: Formula<'static, N>,
}

impl<const N: usize> Paths<N> {
    fn new(
        grid: &Grid<N>,
        axis: usize,
        path: impl Fn(usize) -> Option<[Growth; 2]>,
    ) -> Result<Self> {
        let paths = Vec::from_iter((0..grid.shape()[axis]).map(path));
        let column = |value: &dyn Fn([Growth; 2]) -> f64| {
            grid.column(axis, paths.iter().map(|path| path.map_or(0.0, value)))
        };
        let end = |end: usize| {
            Ok::<_, crate::Error>([
                column(&|path| path[end].own)?,
                column(&|path| path[end].inner)?,
            ])
        };
        Ok(Self {
            ends: [end(0)?, end(1)?],
            exists: column(&|_| 1.0)?,
        })
    }

    /// A path grows in series with the `inner` link at each end, but by no more than its own medium would add.
    fn weakened<'a>(&self, path: &'a Field<f32, N>, inner: [Formula<'a, N>; 2]) -> Formula<'a, N> {
        let [low, high] = [0, 1].map(|end| {
            let ([own, share], inner) = (&self.ends[end], &inner[end]);
            (share * path)
                .less(own * inner)
                .select(share * path / inner, own)
        });
        &self.exists * path / (1.0 + low + high)
    }
}

impl<T: Real, const N: usize> Multigrid<T, N> {
    /// The levels for fields like `u`, which [`update`](Self::update) must then fill. Collective.
    pub fn new(operator: &Operator<T, N>, u: &Field<T, N>) -> Result<Self> {
        let (unknowns, grid) = (Unknowns::of(u), u.grid());
        let (mut volumes, mut spans, mut rows) = (grid.constant(1.0), Vec::new(), Vec::new());
        for (axis, beta) in operator.beta.iter().enumerate() {
            let typical = beta.constant().map_or_else(
                || beta.values().cast::<f64>().integral(),
                |beta| Ok(beta * grid.constant(1.0).integral()?),
            )?;
            let row = Row::of(grid.lattice(), axis, unknowns.points.range(axis), typical);
            let longest = (0..row.len)
                .map(|index| row.length(index))
                .fold(0.0, f64::max);
            volumes *=
                grid.column::<f64>(axis, (0..row.len).map(|index| row.length(index) / longest))?;
            let span = |index: usize| {
                row.below(index)
                    .map_or(0.0, |(_, distance)| 1.0 / (distance * row.length(index)))
            };
            spans.push(grid.column(axis, (0..row.len).map(span))?);
            rows.push(row);
        }
        let (mut stairs, mut paths) = (Vec::<Stair<N>>::new(), Vec::new());
        for mergers in mergers::<N>(from_fn(|axis| rows[axis].clone())) {
            let fine = stairs.last().map_or(grid, |stair| &stair.coarse);
            let coarse = fine.with_cells(mergers.each_ref().map(|merger| merger.coarse.len))?;
            let both = |(axis, merger): (usize, &Merger)| {
                Ok([
                    Paths::new(fine, axis, |index| merger.link(index))?,
                    Paths::new(fine, axis, |index| Some(merger.leak(index)))?,
                ])
            };
            paths.push(
                mergers
                    .iter()
                    .enumerate()
                    .map(both)
                    .collect::<Result<_>>()?,
            );
            let down = Resampling::new(
                "restriction",
                [fine, &coarse],
                mergers.each_ref().map(Merger::sums),
            )?;
            let up = Resampling::new(
                "prolongation",
                [&coarse, fine],
                mergers.each_ref().map(Merger::copies),
            )?;
            stairs.push(Stair { coarse, down, up });
        }
        Ok(Self {
            cycle: Cycle::new(grid, volumes.cast(), &stairs)?,
            regions: Regions::default(),
            work: grid.fields()?,
            unknowns,
            volumes,
            spans,
            stairs,
            paths,
        })
    }

    /// Follows new coefficients, or new Robin walls of `u`. Collective.
    pub fn update(&mut self, operator: &Operator<T, N>, u: &Field<T, N>, at: Caller) -> Result<()> {
        let mut level = self.finest(operator, u, at)?;
        for number in 0.. {
            let other = level
                .leaks
                .iter()
                .fold(level.mass.expr(), |sum, leak| sum + leak);
            self.cycle
                .set_network(number, &level.links, other.clone())?;
            if number == 0 {
                let has_solids = operator.beta.iter().any(|beta| beta.range[0] == 0.0);
                self.regions = Regions::find(
                    &self.unknowns,
                    self.cycle.network(0),
                    other.greater(0.0),
                    has_solids,
                )?;
            }
            let Some(Stair { coarse, down, .. }) = self.stairs.get(number) else {
                break;
            };
            let restricted = |values: Formula<'_, N>| {
                let mut field = coarse.field()?;
                // SAFETY: the values are of the stair's fine grid, and read no further than its ghosts.
                unsafe { field.receive(&*down.passage(), &[values.term?.value]) }.map(|()| field)
            };
            let mut next = Conductances {
                links: Vec::new(),
                leaks: Vec::new(),
                mass: restricted(level.mass.expr())?,
            };
            for (axis, [across, outward]) in self.paths[number].iter().enumerate() {
                let (link, leak) = (&level.links[axis], &level.leaks[axis]);
                let [below, above] = [-1, 1].map(|by| beside(&link.expr(), axis, by));
                next.links
                    .push(restricted(across.weakened(link, [below, above.clone()]))?);
                next.leaks
                    .push(restricted(outward.weakened(leak, [link.expr(), above]))?);
            }
            level = next;
        }
        Ok(())
    }

    fn finest(
        &mut self,
        operator: &Operator<T, N>,
        u: &Field<T, N>,
        at: Caller,
    ) -> Result<Conductances<N>> {
        let (grid, ones) = (&self.unknowns.grid, &mut self.work[1]);
        // Whatever flows out of a field of ones goes to the walls.
        ones.take_homogeneous_walls(u);
        ones.assign_and_exchange(T::ONE)?;
        let strongest = operator
            .beta
            .iter()
            .zip(grid.min_spacing())
            .map(|(beta, spacing)| beta.range[1] / (spacing * spacing));
        let strongest = strongest
            .fold(operator.alpha.range[1], f64::max)
            .max(f64::MIN_POSITIVE);
        let scaled = |values: FieldExpr<'_, f64, N>| {
            grid.field_from((values * &self.volumes * (1.0 / strongest)).cast::<f32>())
        };
        let mut level = Conductances {
            links: Vec::new(),
            leaks: Vec::new(),
            mass: scaled(operator.alpha.values().cast())?,
        };
        for (axis, beta) in operator.beta.iter().enumerate() {
            // The face below a centre has its index, and the centre below a face the one before.
            let beta = grid.formula::<T>(beta.values().term?.value);
            let beta = beside(&beta, axis, -isize::from(grid.location()[axis] == Face));
            level
                .links
                .push(scaled(beta.cast::<f64>() * &self.spans[axis])?);
            level
                .leaks
                .push(scaled(-operator.inflow(ones, axis).cast::<f64>())?);
            let least = level.leaks[axis].min()?;
            if least.is_nan() || least < 0.0 {
                return Err(err!(
                    InvalidArgument,
                    "the solver at {at} needs Robin walls whose two factors are finite and have one sign, but one of \
                     axis {axis} has others. `Krylov::bicgstab` takes any"
                ));
            }
        }
        Ok(level)
    }

    /// Collective.
    pub fn solve(
        &mut self,
        operator: &Operator<T, N>,
        u: &mut Field<T, N>,
        f: FieldExpr<'_, T, N>,
        limits: Limits,
        at: Caller,
    ) -> Result<SolveReport> {
        let (unknowns, [correction, direction, image]) = (&self.unknowns, &mut self.work);
        u.refresh(u.time())?;
        let (residual, is_fluid) = self.cycle.residual_and_mask();
        let mut monitor = Monitor::new(limits, unknowns.norm(is_fluid.select(&f, T::ZERO))?, at)?;
        residual.assign(unknowns.only(is_fluid.select(f - operator.of(u), T::ZERO)))?;
        let removed = self.regions.remove_means(self.cycle.residual())?;

        direction.take_homogeneous_walls(u);
        let mut operator =
            |image: &mut Field<T, N>, p: &Field<T, N>| image.assign(unknowns.only(operator.of(p)));
        Iteration {
            unknowns,
            monitor: &mut monitor,
            operator: &mut operator,
            correction,
            direction,
            image,
        }
        .conjugate_gradients(&mut self.cycle, |residual| {
            self.regions.remove_means(residual).map(drop)
        })?;
        u.update(|u| unknowns.only(u + &*correction))?;
        self.regions.remove_means(u)?;
        u.exchange()?;
        Ok(SolveReport {
            removed,
            ..monitor.report()
        })
    }
}
