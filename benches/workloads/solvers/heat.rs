//! A1: the heat equation.

use std::array::from_fn;

use ferrogrid::prelude::*;

use super::samples::Sample;
use super::scene::{Scene, Timing, random};
use crate::harness::Outcome;

const DT: f64 = 0.1;

pub fn run(scene: &Scene<'_>) -> Outcome<Timing> {
    let grid = scene.centres(1)?;
    let mut b = Step::builder(grid.world());
    let t = b.field(random::<f64, _>(&grid, 0, [0.0, 1.0])?);
    let dt = b.time_step(DT);
    b.set(t, t + dt * t.laplacian(Accuracy::Second));
    let (mut step, timing) = scene.time(b)?;

    let [old] = Sample::all(&step, [t], 1)?;
    step.advance(1)?;
    let neighbour = |at, k: usize| {
        old.beside(
            at,
            from_fn(|axis| [-1, 1][k % 2] * isize::from(axis == k / 2)),
        )
    };
    let change = |at| {
        DT * (0..6)
            .map(|k| neighbour(at, k) - old.beside(at, [0; 3]))
            .sum::<f64>()
    };
    Sample::of(step.field(t), 1)?.check(&old, change)?;
    Ok(timing)
}
