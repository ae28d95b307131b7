//! The grids and the random fields of the solvers, and their timing.

use std::f64::consts::TAU;
use std::time::Instant;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::harness::{Bench, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Periodic,
    Walls,
    Stretched(usize),
}

/// A cube of cells of width 1.
pub struct Scene<'a> {
    pub bench: &'a Bench,
    pub side: usize,
    pub domain: Domain,
}

pub struct Timing {
    /// Of a step.
    pub seconds: f64,
    /// Of building it and taking the first.
    pub first: f64,
    /// Of a step by plan 0, on the CPU.
    pub plain: Option<f64>,
}

impl Scene<'_> {
    pub fn centres(&self, ghosts: usize) -> Result<Grid<3>> {
        let length = self.side as f64;
        let axis = if self.domain == Domain::Walls {
            Axis::cells
        } else {
            Axis::periodic
        };
        let mut builder = Grid::builder([axis(self.side, 0.0..length); 3]).ghosts(ghosts);
        if let Domain::Stretched(axis) = self.domain {
            builder =
                builder.stretch_by(axis, |x| x + 0.3 * length / TAU * (TAU * x / length).sin());
        }
        Ok(builder
            .build(&World::single(), &self.bench.device)?
            .at([Centre; 3]))
    }

    /// Builds a step, and times it.
    pub fn time(&self, builder: StepBuilder) -> Outcome<(Step, Timing)> {
        self.bench.device.synchronize()?;
        let start = Instant::now();
        let mut step = builder.build()?;
        step.advance(1)?;
        self.bench.device.synchronize()?;
        let first = start.elapsed().as_secs_f64();
        let seconds = self.bench.steps(&mut step, self.side.pow(3))?;
        let mut plain = None;
        if self.bench.device.is_cpu() {
            step.fix_plan(0)?;
            plain = Some(self.bench.steps(&mut step, self.side.pow(3))?);
        }
        Ok((
            step,
            Timing {
                seconds,
                first,
                plain,
            },
        ))
    }
}

/// Values from `least` to `least + range` between rigid, slippery walls: odd about those on which the
/// field has points, and even about the others.
pub fn random<T: Real, const N: usize>(
    grid: &Grid<N>,
    seed: u64,
    [least, range]: [f64; 2],
) -> Result<Field<T, N>> {
    let mut field = grid.field_from(grid.uniform::<T>(seed).scale(range) + T::from_f64(least))?;
    for axis in (0..N).filter(|&axis| !grid.axes()[axis].is_periodic()) {
        for side in [Side::Low, Side::High] {
            let is_odd = grid.location()[axis] == Face;
            field = field.with_boundary(
                axis,
                side,
                if is_odd {
                    Boundary::antisymmetric()
                } else {
                    Boundary::symmetric()
                },
            )?;
        }
    }
    Ok(field)
}

/// An array of what `make` gives for each index, or its first error.
pub fn each<T, E, const K: usize>(make: impl FnMut(usize) -> Result<T, E>) -> Result<[T; K], E> {
    let mut all = (0..K).map(make).collect::<Result<Vec<T>, E>>()?.into_iter();
    Ok(std::array::from_fn(|_| {
        all.next().expect("there is one for each index")
    }))
}
