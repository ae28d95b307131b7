//! The lattice of the `lbm` example.

#[path = "../../examples/lbm/lattice.rs"]
mod lattice;

use std::f32::consts::TAU;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::{grid, ring};
use lattice::{collide, equilibrium, moments, pull};

cases!(lbm: a_shear_wave_drifts_with_the_flow_and_decays_at_the_viscous_rate);

fn a_shear_wave_drifts_with_the_flow_and_decays_at_the_viscous_rate(world: &World) -> Result<()> {
    let (steps, viscosity, drift, k) = (100, 0.1, 0.05, TAU / 32.0);
    for along in 0..3 {
        let axes = std::array::from_fn(|axis| ring(if axis == along { 32 } else { 4 }));
        let grid = grid(world, axes, 1)?;
        let x = &grid.indices()[along].cast::<f32>();
        let flow = |time: f32| {
            let wave = 0.01 * (-viscosity * k * k * time).exp() * (k * (x - drift * time)).sin();
            let mut velocity = [drift.into_expr(), wave, 0.0.into_expr()];
            velocity.rotate_right(along);
            velocity
        };
        let mut populations = grid.fields::<f32, 19>()?;
        grid.assign_all(
            populations.each_mut(),
            equilibrium(&grid.constant(1.0), &flow(0.0)),
        )?;

        let mut b = Step::builder(world);
        let f = b.fields(populations);
        b.set_all(f, collide(&pull(f), 1.0 / (3.0 * viscosity + 0.5)));
        let mut step = b.build()?;
        step.advance(steps)?;

        let (density, velocity) = moments(&f.map(|f| step.field(f).expr()));
        assert!((density.mean()? - 1.0).abs() < 1e-5);
        for (found, wanted) in velocity.into_iter().zip(flow(steps as f32)) {
            let error = (found - wanted).norm_max()?;
            assert!(error < 1e-4, "{error} along axis {along}");
        }
    }
    Ok(())
}
