//! The V-cycle of a multigrid, as a step.
//!
//! Each level is a network of conductances. Those that would lead past a wall are 0, so its fields need no
//! conditions. They are kept in `f32`, which makes the cycle another symmetric operator and no worse a one.

use std::sync::Arc;

use super::iteration::Preconditioner;
use crate::grid::Resampling;
use crate::tensor::Remap;
use crate::{
    AsExpr, Element, Elementwise, Field, FieldExpr, Grid, Real, Result, Step, StepBuilder,
    StepField,
};

/// The weights of the Jacobi sweeps: one over the roots of Chebyshev's polynomials for the eigenvalues from
/// 1/3 to 2, and from 0.15 to 2. The second kind is for the levels on which sweeps are cheap.
const FEW_SWEEPS: [f64; 2] = [0.5695, 1.7319];
const MANY_SWEEPS: [f64; 4] = [0.5182, 0.6998, 1.3869, 4.5370];

/// A level has many if the finest has this many times its points.
const CHEAP: usize = 3;

/// The conductances of a level, in fields or in their handles.
pub(super) struct Network<F, const N: usize> {
    /// For each axis, that to the point below.
    pub links: [F; N],
    /// One over all that a point has, with those to the walls and its α. It is 0 where a point has none.
    pub inverse: F,
}

/// From one level to the next, and back.
pub(super) struct Stair<const N: usize> {
    pub coarse: Grid<N>,
    pub down: Arc<Resampling>,
    pub up: Arc<Resampling>,
}

pub(super) struct Cycle<T: Real, const N: usize> {
    step: Step,
    residual: StepField<T, N>,
    guess: StepField<T, N>,
    networks: Vec<Network<StepField<f32, N>, N>>,
}

type Formula<T, const N: usize> = FieldExpr<'static, T, N>;

/// `values` at the next point along `axis`, or at the one before, with no check of the walls.
pub(super) fn beside<'a, T: Element, const N: usize>(
    values: &FieldExpr<'a, T, N>,
    axis: usize,
    by: isize,
) -> FieldExpr<'a, T, N> {
    values
        .clone()
        .map(|value| value.remapped(&Remap::shift(axis, by)))
}

impl<T: Real, const N: usize> Cycle<T, N> {
    /// `volumes` turns a residual on `grid` into a current. All conductances are 0. Collective.
    pub fn new(grid: &Grid<N>, volumes: Formula<T, N>, stairs: &[Stair<N>]) -> Result<Self> {
        let mut b = Step::builder(grid.world());
        let [residual, guess] = b.fields(grid.fields()?);
        let mut networks = Vec::new();
        for grid in [grid]
            .into_iter()
            .chain(stairs.iter().map(|stair| &stair.coarse))
        {
            networks.push(Network {
                links: b.fields(grid.fields()?),
                inverse: b.field(grid.field()?),
            });
        }
        let cheap = grid.lattice().whole().len() / CHEAP;
        let result = Self::state(&mut b, (grid, cheap), &networks, stairs, volumes * residual);
        b.set(guess, result);
        let mut step = b.build()?;
        // Only the plain plan leaves the ghosts beyond the walls alone.
        step.fix_plan(0)?;
        Ok(Self {
            step,
            residual,
            guess,
            networks,
        })
    }

    /// States the cycle from the first of `networks` down, and gives its result. `cheap` is a number of points.
    fn state(
        b: &mut StepBuilder,
        (grid, cheap): (&Grid<N>, usize),
        networks: &[Network<StepField<f32, N>, N>],
        stairs: &[Stair<N>],
        current: Formula<T, N>,
    ) -> Formula<T, N> {
        let (links, inverse) = (
            networks[0].links.map(|link| link.cast::<T>()),
            networks[0].inverse.cast::<T>(),
        );
        let Some(Stair { coarse, down, up }) = stairs.first() else {
            return inverse * current;
        };
        let weights = if grid.lattice().whole().len() <= cheap {
            &MANY_SWEEPS[..]
        } else {
            &FEW_SWEEPS
        };
        let inflow = |z: &Formula<T, N>| {
            let along = |axis: usize| {
                &links[axis] * beside(z, axis, -1) + beside(&(&links[axis] * z), axis, 1)
            };
            (0..N).fold(current.clone(), |sum, axis| sum + along(axis))
        };
        let sweep =
            |z: &Formula<T, N>, weight: f64| z + (&inverse * inflow(z) - z) * T::from_f64(weight);
        let masked = |values: Formula<T, N>| inverse.greater(T::ZERO).select(values, T::ZERO);

        let first = &inverse * &current * T::from_f64(weights[0]);
        let z = weights[1..]
            .iter()
            .fold(first, |z, &weight| b.temporary(sweep(&z, weight)));
        let rest = b.resample(down, [grid, coarse], masked(inflow(&z) - &z / &inverse));
        let below = Self::state(b, (coarse, cheap), &networks[1..], &stairs[1..], rest);
        let z = z + b.resample(up, [coarse, grid], below);
        let z = weights[1..]
            .iter()
            .rev()
            .fold(z, |z, &weight| b.temporary(sweep(&z, weight)));
        masked(sweep(&z, weights[0]))
    }

    pub fn network(&self, level: usize) -> Network<&Field<f32, N>, N> {
        let Network { links, inverse } = self.networks[level];
        Network {
            links: links.map(|link| self.step.field(link)),
            inverse: self.step.field(inverse),
        }
    }

    /// Gives a level these links, and what follows from them and its `other` conductances. Collective.
    pub fn set_network(
        &mut self,
        level: usize,
        links: &[Field<f32, N>],
        other: FieldExpr<'_, f32, N>,
    ) -> Result<()> {
        let (network, mut total) = (&self.networks[level], other);
        for (axis, link) in links.iter().enumerate() {
            self.step
                .field_mut(network.links[axis])
                .assign_and_exchange(link)?;
            total = total + link + beside(&link.expr(), axis, 1);
        }
        let inverse = total
            .greater_equal(f32::MIN_POSITIVE)
            .select(total.recip(), 0.0);
        self.step
            .field_mut(network.inverse)
            .assign_and_exchange(inverse)
    }

    /// The residual, and which of its points have any conductance.
    pub fn residual_and_mask(&mut self) -> (&mut Field<T, N>, FieldExpr<'_, bool, N>) {
        let (residual, inverse) = self
            .step
            .field_mut_and(self.residual, self.networks[0].inverse);
        (residual, inverse.greater(0.0))
    }
}

impl<T: Real, const N: usize> Preconditioner<T, N> for Cycle<T, N> {
    fn residual(&mut self) -> &mut Field<T, N> {
        self.step.field_mut(self.residual)
    }

    fn apply(&mut self) -> Result<[&Field<T, N>; 2]> {
        self.step.advance(1)?;
        Ok([self.residual, self.guess].map(|field| self.step.field(field)))
    }
}
