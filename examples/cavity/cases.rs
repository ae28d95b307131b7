//! The two flows: the lid-driven cavity, and the Taylor–Green vortex.

use ferrogrid::prelude::*;
use ferrogrid::{Error, Result};

use super::solver::{Flow, flow};

/// A flow is steady once it would change by less than this in the time that it takes to settle.
const STEADY: f64 = 1e-5;

/// The steps between two looks at that.
const STEPS_A_LOOK: usize = 100;

/// The longest stable time step, for speeds of about 1.
fn time_step<const N: usize>(grid: &Grid<N>, nu: f64) -> f64 {
    let h = grid.spacing()[0];
    1.0 / (N as f64 * (0.6 / h + 1.7 * nu / (h * h)))
}

/// The steady velocity in the unit square, whose lid moves at 1 along x, and the time that it took. `show` is
/// given the time and the change that is left.
pub fn cavity(
    grid: &Grid<2>,
    re: f64,
    show: impl Fn(f64, f64),
) -> Result<([Field<f64, 2>; 2], f64)> {
    let [u, v] = grid
        .staggered()
        .map(|faces| faces.field()?.with_boundaries(Boundary::dirichlet(0.0)));
    let u = u?.with_boundary(1, Side::High, Boundary::dirichlet(1.0))?;
    let (mut before, dt) = (u.try_clone()?, time_step(grid, 1.0 / re));
    let (mut step, [u, v], _) = flow(grid, [u, v?], 1.0 / re, dt)?;
    // That of the slowest mode of the Stokes equations in a square.
    let settling = re / 52.0;
    while step.time() < 100.0 * settling + 1000.0 * dt {
        step.advance(STEPS_A_LOOK)?;
        let change = (step.field(u) - &before).norm_max()? * settling / (STEPS_A_LOOK as f64 * dt);
        show(step.time(), change);
        if change < STEADY {
            let time = step.time();
            return Ok((step.into_fields([u, v]), time));
        }
        before.assign(step.field(u))?;
    }
    Err(Error::other(format!(
        "the flow is not steady by t = {:.0}: lower --re, or raise --n",
        step.time()
    )))
}

/// The vortex in a periodic cube of side 2π, which reaches `time` in so many steps.
pub fn taylor_green(grid: &Grid<3>, re: f64, time: f64) -> Result<(Flow<3>, usize)> {
    let start = |axis: usize| {
        let faces = &grid.staggered()[axis];
        let [x, y, z] = faces.coords::<f64>();
        match axis {
            0 => faces.field_from(x.sin() * y.cos() * z.cos()),
            1 => faces.field_from(-x.cos() * y.sin() * z.cos()),
            _ => faces.field(),
        }
    };
    let steps = (time / time_step(grid, 1.0 / re)).ceil();
    Ok((
        flow(
            grid,
            [start(0)?, start(1)?, start(2)?],
            1.0 / re,
            time / steps,
        )?,
        steps as usize,
    ))
}
