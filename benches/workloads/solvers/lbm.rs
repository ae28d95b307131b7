//! A4 and A4h: the lattice Boltzmann method, stored in `f32` and in `f16`.

#[path = "../../../examples/lbm/lattice.rs"]
mod lattice;

use std::array::from_fn;

use ferrogrid::Numeric;
use ferrogrid::prelude::*;

use super::samples::Sample;
use super::scene::{Scene, Timing, each, random};
use crate::harness::Outcome;
use lattice::{MOVES, collide, pull, weight};

const RATE: f32 = 1.2;

pub fn run<S: Numeric>(scene: &Scene<'_>) -> Outcome<Timing> {
    let grid = scene.centres(1)?;
    let mut b = Step::builder(grid.world());
    let f = b.fields(each(|k| {
        let range = [1.0, 0.1].map(|share| share * f64::from(weight(k)));
        let field = grid.field_from(random::<f32, 3>(&grid, k as u64, range)?.cast::<S>())?;
        field.with_boundaries(Boundary::symmetric())
    })?);
    b.set_all(f, collide(&pull(f), RATE).map(|f| f.cast()));
    let (mut step, timing) = scene.time(b)?;

    let old = Sample::all(&step, f, 1)?;
    step.advance(1)?;
    let collided = |k: usize, at| {
        let arrived: [f64; 19] = from_fn(|k| old[k].beside(at, MOVES[k].map(|by| -by)));
        let density: f64 = arrived.iter().sum();
        let u: [f64; 3] = from_fn(|a| {
            (0..19)
                .map(|k| MOVES[k][a] as f64 * arrived[k])
                .sum::<f64>()
                / density
        });
        let along: f64 = (0..3).map(|a| MOVES[k][a] as f64 * u[a]).sum();
        let shape =
            1.0 + 3.0 * along + 4.5 * along * along - 1.5 * u.iter().map(|u| u * u).sum::<f64>();
        arrived[k] + f64::from(RATE) * (f64::from(weight(k)) * density * shape - arrived[k])
    };
    for (k, new) in Sample::all(&step, f, 1)?.iter().enumerate() {
        new.check(&old[k], |at| collided(k, at) - old[k].beside(at, [0; 3]))?;
    }
    Ok(timing)
}
