//! The 2-D elastic example of Devito 4.8 (MIT licence), from its parameters: water over two layers of rock, in a damping mask.
//! Lengths are in metres, and times in milliseconds.

use std::f64::consts::{PI, TAU};

use ferrogrid::prelude::{Accuracy::Fourth, Interpolation::Linear, *};
use ferrogrid::{Result, Traces};

pub const STEPS: usize = 304;
/// Those of its two gathers.
pub const NORMS: [f64; 2] = [19.936810967044448, 0.668916327420535];

const DT: f64 = 3.29;
const SIDE: usize = 130;

/// The buoyancy, λ and μ at an index of depth.
fn rock(depth: usize) -> [f64; 3] {
    let (speed, buoyancy) = match depth {
        ..56 => return [1.0, 2.25, 0.0],
        56..72 => (2.5, 1.0 / (0.31 * 2500_f64.powf(0.25))),
        _ => (3.5, 1.0 / (0.31 * 3500_f64.powf(0.25))),
    };
    [
        buoyancy,
        0.5 * speed * speed / buoyancy,
        0.25 * speed * speed / buoyancy,
    ]
}

fn damping(index: usize) -> f64 {
    let from_wall = index.min(SIDE - 1 - index) as f64;
    let depth = if from_wall < 40.0 {
        (41.0 - from_wall) / 40.0
    } else {
        0.0
    };
    1.5 * 1000_f64.ln() / 800.0 * (depth - (TAU * depth).sin() / TAU)
}

/// The step, with its gathers of τzz and of the velocity's divergence.
pub fn build(world: &World, device: &Device) -> Result<(Step, [Traces<f64>; 2])> {
    let grid = Grid::builder([Axis::nodes(SIDE, -800.0..1780.0); 2])
        .ghosts(3)
        .build(world, device)?;
    let ([on_x, on_z], on_both, mut b) =
        (grid.staggered(), grid.at([Centre; 2]), Step::builder(world));
    let [buoyancy, lambda, mu] =
        [0, 1, 2].map(|k| grid.profile(1, &Vec::from_iter((0..SIDE).map(|depth| rock(depth)[k]))));
    let (buoyancy, mu, damping) = (buoyancy?, mu?, Vec::from_iter((0..SIDE).map(damping)));
    let mask = 1.0 - grid.profile(0, &damping)? - grid.profile(1, &damping)?;
    // As in Devito, the rock and the mask are arrays.
    let mut array = |grid: &Grid<2>, values: &FieldExpr<'_, f64, 2>, mean| {
        grid.field_from(values.to_by(mean, grid.location()))
            .map(|field| b.field(field))
    };
    let [bx, bz] = [&on_x, &on_z].map(|grid| array(grid, &(DT * &buoyancy), Mean::Arithmetic));
    let [lambda, twice_mu] =
        [DT * lambda?, 2.0 * DT * &mu].map(|values| array(&grid, &values, Mean::Arithmetic));
    let shear_mu = array(&on_both, &(DT * mu), Mean::Harmonic)?;
    let [mx, mz, mxz, m] =
        [&on_x, &on_z, &on_both, &grid].map(|grid| array(grid, &mask, Mean::Arithmetic));
    let [bx, bz, lambda, twice_mu, mx, mz, mxz, m] =
        [bx?, bz?, lambda?, twice_mu?, mx?, mz?, mxz?, m?];
    let wave = |grid: &Grid<2>| grid.field::<f64>()?.with_boundaries(Boundary::symmetric());
    let [vx, vz, txx, tzz, txz] = b.fields([
        wave(&on_x)?,
        wave(&on_z)?,
        wave(&grid)?,
        wave(&grid)?,
        wave(&on_both)?,
    ]);

    let square = |step: usize| (0.01 * PI * (step as f64 * DT - 100.0)).powi(2);
    let wavelet = b.series(&Vec::from_iter(
        (0..STEPS)
            .map(square)
            .map(|square| DT * (1.0 - 2.0 * square) * (-square).exp()),
    ));
    let push = b.spread(&grid.points(&[[490.0, 20.0]], Linear)?, txx, wavelet);
    let receivers = grid.points(
        &Vec::from_iter((0..50).map(|k| [20.0 * f64::from(k), 40.0])),
        Linear,
    )?;
    let d = |field: StepField<f64, 2>, axis: usize| field.d_staggered(axis, Fourth);

    let gathers = [
        b.record_at(&receivers, tzz),
        b.record_at(&receivers, d(vx, 0) + d(vz, 1)),
    ];
    b.set_all(
        [vx, vz],
        [
            mx * (vx + bx * (d(txx, 0) + d(txz, 1))),
            mz * (vz + bz * (d(txz, 0) + d(tzz, 1))),
        ],
    );
    let squeeze = lambda * (d(vx, 0) + d(vz, 1));
    let normal = |stress: StepField<f64, 2>, strain: FieldExpr<'static, f64, 2>| {
        m * (stress + &squeeze + twice_mu * strain) + &push
    };
    b.set_all(
        [txx, tzz, txz],
        [
            normal(txx, d(vx, 0)),
            normal(tzz, d(vz, 1)),
            mxz * (txz + shear_mu * (d(vx, 1) + d(vz, 0))),
        ],
    );
    Ok((b.build()?, gathers))
}

/// Those that the step has recorded.
pub fn norms(step: &Step, [first, second]: [Traces<f64>; 2]) -> Result<[f64; 2]> {
    Ok([step.traces(first)?, step.traces(second)?].map(|gather| gather.powi(2).sum().sqrt()))
}
