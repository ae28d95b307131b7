//! The solver of the `euler` example.

#[path = "../../examples/euler/solver.rs"]
mod solver;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::{assert_order, grid};
use solver::{GAMMA, GHOSTS};

cases!(euler: sod_s_tube_matches_the_exact_solution, a_smooth_wave_converges_at_the_order_of_the_scheme, shared_fluxes_have_the_bits_of_plain_ones);

/// The density in Sod's tube where `(x − 0.5) / t` is `speed`: a rarefaction, a contact and a shock.
fn exact(speed: f64) -> f64 {
    let (sound, ratio) = (GAMMA.sqrt(), (GAMMA - 1.0) / (GAMMA + 1.0));
    // The velocities behind the rarefaction and behind the shock, which agree at the middle pressure.
    let expanded =
        |p: f64| 2.0 * sound / (GAMMA - 1.0) * (1.0 - p.powf((GAMMA - 1.0) / (2.0 * GAMMA)));
    let shocked = |p: f64| (p - 0.1) * ((1.0 - ratio) / (0.125 * (p + 0.1 * ratio))).sqrt();
    let narrow = |[low, high]: [f64; 2], _| {
        let middle = 0.5 * (low + high);
        if expanded(middle) > shocked(middle) {
            [middle, high]
        } else {
            [low, middle]
        }
    };
    let [p, _] = (0..60).fold([0.1, 1.0], narrow);
    let (u, behind) = (expanded(p), 0.125 * (p + 0.1 * ratio) / (0.1 + p * ratio));
    if speed < u {
        let fan = (1.0 - ratio - ratio * speed / sound).powf(2.0 / (GAMMA - 1.0));
        fan.clamp(p.powf(1.0 / GAMMA), 1.0)
    } else if speed < u * behind / (behind - 0.125) {
        behind
    } else {
        0.125
    }
}

fn sod_s_tube_matches_the_exact_solution(world: &World) -> Result<()> {
    let mut errors = Vec::new();
    for n in [100, 200] {
        let grid = grid(world, [Axis::cells(n, 0.0..1.0)], GHOSTS)?;
        let (mut step, [density, ..]) = solver::step(solver::shock_tube(
            &grid,
            [[1.0, 0.0, 1.0], [0.125, 0.0, 0.1]],
        )?)?;
        step.advance_to(0.2)?;
        let wanted = Vec::from_iter(grid.positions()[0].iter().map(|x| exact((x - 0.5) / 0.2)));
        errors.push(
            (step.field(density) - grid.profile(0, &wanted)?)
                .abs()
                .mean()?,
        );
        assert!((step.field(density).integral()? - 0.5625).abs() < 1e-9);
    }
    assert!(
        errors[1] < 0.004 && errors[1] < 0.65 * errors[0],
        "{errors:?}"
    );
    Ok(())
}

fn a_smooth_wave_converges_at_the_order_of_the_scheme(world: &World) -> Result<()> {
    let error = |n: usize| {
        let grid = grid(
            world,
            [Axis::periodic(n, 0.0..1.0), Axis::periodic(n, 0.0..1.0)],
            GHOSTS,
        )?;
        let [x, y] = grid.coords::<f64>();
        let wave = |time: f64| 1.0 + 0.2 * (std::f64::consts::TAU * (&x + &y - 0.5 * time)).sin();
        let mut state = grid.fields::<f64, 4>()?;
        grid.assign_all(
            state.each_mut(),
            solver::conserved(
                wave(0.0),
                [1.0, -0.5].map(Operand::into_expr),
                1.0.into_expr(),
            ),
        )?;
        let (mut step, [density, ..]) = solver::step(state)?;
        step.advance_to(0.05)?;
        (step.field(density) - wave(0.05)).abs().mean()
    };
    assert_order([error(16)?, error(32)?], 5, "WENO5");
    Ok(())
}

fn shared_fluxes_have_the_bits_of_plain_ones(world: &World) -> Result<()> {
    let run = |is_shared: bool| {
        let grid = grid(
            world,
            [Axis::cells(40, 0.0..1.0), Axis::periodic(24, 0.0..1.0)],
            GHOSTS,
        )?;
        // Half of the gas is at rest, so that some dividends are 0.
        let push = grid.coords::<f64>()[0]
            .less(0.5)
            .select(grid.uniform::<f64>(1), 0.0);
        let state =
            solver::conserved::<2, 4>(1.0 + &push, [push, 0.0.into_expr()], 1.0.into_expr());
        let [a, b, c, d] = state.map(|values| {
            grid.field_from(values)?
                .with_boundaries(Boundary::symmetric())
        });
        let (mut step, q) = solver::step([a?, b?, c?, d?])?;
        let plan = step
            .plans()?
            .iter()
            .position(|plan| plan.contains("sweep") == is_shared);
        step.fix_plan(plan.unwrap())?;
        step.advance(3)?;
        q.map(|q| crate::bits(step.field(q)))
            .into_iter()
            .collect::<Result<Vec<_>>>()
    };
    assert!(run(true)? == run(false)?);
    Ok(())
}
