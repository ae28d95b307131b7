//! A5: one WENO5 stage of the Euler equations, as one expression.

#[path = "../../../examples/euler/solver.rs"]
#[allow(dead_code, reason = "the benchmark needs only the rates")]
mod solver;

use std::array::from_fn;

use ferrogrid::prelude::*;

use super::samples::Sample;
use super::scene::{Scene, Timing, each, random};
use crate::harness::Outcome;
use solver::{GAMMA, GHOSTS, Gas};

const DT: f64 = 1e-3;
/// More than that of any wave.
const SPEED: f64 = 2.0;

pub fn run(scene: &Scene<'_>) -> Outcome<Timing> {
    let grid = scene.centres(GHOSTS)?;
    let mut b = Step::builder(grid.world());
    let q = b.fields(each::<_, _, 5>(|k| {
        random(&grid, k as u64, [[1.0, 0.0, 0.0, 0.0, 2.5][k], 0.2])
    })?);
    let (speed, dt) = (b.parameter(SPEED), b.time_step(DT));
    let rates = Gas::new(q.map(|q| q.expr())).rates(&speed.into_expr(), grid.spacing());
    b.set_all(q, from_fn(|k| q[k] + dt * &rates[k]));
    let (mut step, timing) = scene.time(b)?;

    let old = Sample::all(&step, q, 1)?;
    step.advance(1)?;
    let split = |k: usize, axis: usize, at, by: isize, sign: f64| {
        let q: [f64; 5] =
            from_fn(|k| old[k].beside(at, from_fn(|other| by * isize::from(other == axis))));
        let pressure =
            (GAMMA - 1.0) * (q[4] - 0.5 * (q[1] * q[1] + q[2] * q[2] + q[3] * q[3]) / q[0]);
        let flux = (q[k] + pressure * f64::from(k == 4)) * q[1 + axis] / q[0]
            + pressure * f64::from(k == 1 + axis);
        0.5 * (flux + sign * SPEED * q[k])
    };
    let face = |k, axis, at, by: isize| {
        weno(from_fn(|i| split(k, axis, at, by + i as isize - 2, 1.0)))
            + weno(from_fn(|i| split(k, axis, at, by + 3 - i as isize, -1.0)))
    };
    for (k, new) in Sample::all(&step, q, 1)?.iter().enumerate() {
        new.check(&old[k], |at| {
            DT * (0..3)
                .map(|axis| face(k, axis, at, -1) - face(k, axis, at, 0))
                .sum::<f64>()
        })?;
    }
    Ok(timing)
}

fn weno([a, b, c, d, e]: [f64; 5]) -> f64 {
    let candidates = [
        (
            0.1,
            a - 2.0 * b + c,
            a - 4.0 * b + 3.0 * c,
            a / 3.0 - 7.0 / 6.0 * b + 11.0 / 6.0 * c,
        ),
        (
            0.6,
            b - 2.0 * c + d,
            b - d,
            -b / 6.0 + 5.0 / 6.0 * c + d / 3.0,
        ),
        (
            0.3,
            c - 2.0 * d + e,
            3.0 * c - 4.0 * d + e,
            c / 3.0 + 5.0 / 6.0 * d - e / 6.0,
        ),
    ];
    let (mut sum, mut weights) = (0.0, 0.0);
    for (ideal, curve, slope, value) in candidates {
        let weight = ideal / (1e-6 + 13.0 / 12.0 * curve * curve + slope * slope / 4.0).powi(2);
        (sum, weights) = (sum + weight * value, weights + weight);
    }
    sum / weights
}
