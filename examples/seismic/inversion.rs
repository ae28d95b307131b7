//! The inversion of a small synthetic model, whose shots are spread over groups of ranks.

use ferrogrid::ndarray::{Array2, ArrayD, IxDyn};
use ferrogrid::prelude::*;

use super::survey::{Model, Survey, Timing};
use crate::common::{Outcome, progress};

pub const SHAPE: [usize; 2] = [61, 45];
pub const SPACING: f64 = 10.0;
const TIMING: Timing = Timing {
    frequency: 14.0,
    dt: 1.6e-3,
    steps: 300,
};
const SHOTS: [[f64; 2]; 6] = [
    [15.0, 110.0],
    [15.0, 330.0],
    [585.0, 110.0],
    [585.0, 330.0],
    [205.0, 15.0],
    [395.0, 15.0],
];

/// The velocities that an iteration may choose, and the most by which the first changes one.
const BOUNDS: [f64; 2] = [1500.0, 3000.0];
const FIRST_CHANGE: f64 = 40.0;

pub struct Inversion {
    /// The true one, that at the start, and the last.
    pub models: [ArrayD<f64>; 3],
    /// That at the start, and after each iteration.
    pub misfits: Vec<f64>,
}

/// Velocities that rise with the depth, and `anomalies` times a fast body and a slow one.
fn velocities(anomalies: f64) -> ArrayD<f64> {
    ArrayD::from_shape_fn(IxDyn(&SHAPE), |index| {
        let [x, z] = [0, 1].map(|axis| index[axis] as f64 * SPACING);
        let inside = |centre: [f64; 2], radius: f64| {
            f64::from((x - centre[0]).powi(2) + (z - centre[1]).powi(2) < radius * radius)
        };
        2000.0
            + 0.5 * z
            + anomalies
                * (250.0 * inside([220.0, 200.0], 75.0) - 200.0 * inside([410.0, 260.0], 60.0))
    })
}

/// Along the surface, down two wells, and along a level well between their ends.
fn receivers() -> Vec<[f64; 2]> {
    let level = (1..30).flat_map(|k| [5.0, 435.0].map(|z| [20.0 * f64::from(k), z]));
    level
        .chain((1..22).flat_map(|k| [5.0, 595.0].map(|x| [x, 20.0 * f64::from(k)])))
        .collect()
}

/// Takes so many steps of steepest descent, whose lengths are Barzilai and Borwein's.
pub fn invert(world: &World, place: (&Device, Transport), iterations: usize) -> Outcome<Inversion> {
    let groups = world.size().min(SHOTS.len());
    let (group, truth, start) = (
        world.split(world.rank() % groups)?,
        velocities(1.0),
        velocities(0.0),
    );
    let model = Model {
        spacing: SPACING,
        velocity: truth.clone(),
        rock: None,
        has_free_surface: false,
    };
    let mut survey = Survey::<f32, 2>::new(&group, place, &model, &receivers(), TIMING)?;
    let own = (world.rank() % groups..SHOTS.len()).step_by(groups);
    let observed = own
        .map(|shot| Ok((shot, survey.shoot(SHOTS[shot], drop)?)))
        .collect::<Outcome<Vec<_>>>()?;

    let mut evaluate = |velocity: &ArrayD<f64>| -> Outcome<(f64, ArrayD<f64>)> {
        survey.set_velocity(velocity)?;
        // Each shot has a row of its own, so that their sum does not depend on the groups.
        let mut rows = Array2::zeros((SHOTS.len(), 1 + velocity.len()));
        for (shot, observed) in &observed {
            if let (misfit, Some(gradient)) = survey.gradient(SHOTS[*shot], observed)? {
                rows.row_mut(*shot)
                    .iter_mut()
                    .zip([misfit].into_iter().chain(gradient))
                    .for_each(|(place, value)| *place = value);
            }
        }
        let rows = Array2::from_shape_vec(
            rows.dim(),
            world.all_reduce(&Vec::from_iter(rows.iter().copied()), |a, b| a + b)?,
        )?;
        let sums = rows.sum_axis(ferrogrid::ndarray::Axis(0)).to_vec();
        Ok((
            sums[0],
            ArrayD::from_shape_vec(velocity.shape(), sums[1..].to_vec())?,
        ))
    };
    let (bar, mut velocity) = (progress(world, iterations), start.clone());
    let (first, mut gradient) = evaluate(&velocity)?;
    let (mut misfits, mut length) = (
        vec![first],
        FIRST_CHANGE / gradient.fold(0.0, |most: f64, slope| slope.abs().max(most)),
    );
    for _ in 0..iterations {
        let next = (&velocity - length * &gradient).clamp(BOUNDS[0], BOUNDS[1]);
        let (misfit, slopes) = evaluate(&next)?;
        let (change, turn) = (&next - &velocity, &slopes - &gradient);
        let curved = (&change * &turn).sum() / (&turn * &turn).sum();
        (velocity, gradient, length) = (next, slopes, if curved > 0.0 { curved } else { length });
        misfits.push(misfit);
        bar.set_message(format!("misfit {:.3} of the first", misfit / first));
        bar.inc(1);
    }
    bar.finish_and_clear();
    Ok(Inversion {
        models: [truth, start, velocity],
        misfits,
    })
}
