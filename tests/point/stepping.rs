//! `Rk3`, with point kernels and with field expressions.

use burgers_kernels::Burgers;
use ferrogrid::prelude::*;
use ferrogrid::{Diagnostics, ErrorKind, NumericsCheck, Result};
use test_kernels::{Chain, Stir};

use crate::support::{assert_close, bits, noise, periodic};

cases!(stepping:
    a_step_is_the_cubic_taylor_polynomial, stage_times_integrate_a_parabola_exactly,
    kernels_and_expressions_agree, many_fields_agree_with_expressions, burgers_follows_cole_hopf,
    walls_hold_in_every_stage, nothing_carries_over_between_steps, new_constants_take_effect,
    gpu_new_constants_compile_nothing,
    bad_steps_change_nothing, the_numerics_check_names_the_kernel,
);

fn a_step_is_the_cubic_taylor_polynomial(world: &World) -> Result<()> {
    let grid = periodic(world, [8], 0)?;
    let mut fields = [grid.field_from(grid.constant(1.0))?];
    Rk3::new(&grid)?.step_expr(&mut fields, 0.0, 0.5, |stage| [-stage.fields()[0]])?;
    assert_close(
        fields[0].max()?,
        1.0 - 0.5 + 0.25 / 2.0 - 0.125 / 6.0,
        1e-15,
        "the value",
    );
    Ok(())
}

fn stage_times_integrate_a_parabola_exactly(world: &World) -> Result<()> {
    let grid = periodic(world, [8], 0)?;
    let mut fields = grid.fields::<f64, 1>()?;
    Rk3::new(&grid)?.step_expr(&mut fields, 1.0, 2.0, |stage| {
        [grid.constant(3.0 * stage.time().powi(2))]
    })?;
    assert_close(fields[0].max()?, 27.0 - 1.0, 1e-13, "the integral");
    Ok(())
}

fn kernels_and_expressions_agree(world: &World) -> Result<()> {
    let grid = periodic(world, [35, 18, 13], 2)?;
    let [.., c] = noise::<f32, 3, 3>(&grid, 1.0)?;
    let (mut found, mut expected) = (noise::<f32, 3, 2>(&grid, 1.0)?, noise(&grid, 1.0)?);
    let ([x, ..], mut rk3) = (grid.coords::<f32>(), Rk3::new(&grid)?);
    for step in 0..3 {
        let (t, dt, fourth) = (f64::from(step) * 0.02, 0.02, Accuracy::Fourth);
        rk3.step(&mut found, [&c], &Stir { nu: 0.1 }, t, dt)?;
        rk3.step_expr(&mut expected, t, dt, |stage| {
            let [u, v] = stage.fields();
            let at = |[x, y, z]: [isize; 3]| v.shift(0, x).shift(1, y).shift(2, z);
            let (slant, source) = (
                at([1, -2, -1]) - at([-2, 1, 2]),
                (&x - stage.time() as f32).sin(),
            );
            [
                u.laplacian(fourth) * 0.1 + &c * slant + source,
                c.d1(2, fourth) * u.d_mixed(0, 2, fourth) - v,
            ]
        })?;
    }
    for (found, expected) in found.iter().zip(&expected) {
        assert!((found - expected).abs().max()? < 2e-6);
    }
    Ok(())
}

fn many_fields_agree_with_expressions(world: &World) -> Result<()> {
    let grid = periodic(world, [18, 9, 6], 1)?;
    let (mut found, mut expected) = (noise::<f64, 3, 18>(&grid, 1.0)?, noise(&grid, 1.0)?);
    let mut rk3 = Rk3::new(&grid)?;
    rk3.step(&mut found, [], &Chain, 0.0, 0.01)?;
    rk3.step_expr(&mut expected, 0.0, 0.01, |stage| {
        let f = stage.fields();
        std::array::from_fn(|i| f[i].laplacian(Accuracy::Second) + f[(i + 17) % 18] - f[i])
    })?;
    for (found, expected) in found.iter().zip(&expected) {
        assert!((found - expected).abs().max()? < 1e-14);
    }
    Ok(())
}

/// An exact solution of the Burgers equation for ν = 0.1. It is odd about 0 and π.
fn cole_hopf(grid: &Grid<1>, t: f64) -> FieldExpr<'static, f64, 1> {
    let ([x], amplitude) = (grid.coords::<f64>(), 0.5 * (-0.1 * t).exp());
    0.2 * amplitude * x.sin() / (1.0 + amplitude * x.cos())
}

fn burgers_error(mut u: Field<f64, 1>) -> Result<f64> {
    let grid = u.grid().clone();
    let mut rk3 = Rk3::new(&grid)?;
    for step in 0..100 {
        rk3.step(
            [&mut u],
            [],
            &Burgers { nu: 0.1 },
            f64::from(step) * 0.005,
            0.005,
        )?;
    }
    (&u - cole_hopf(&grid, 0.5)).abs().max()
}

fn burgers_follows_cole_hopf(world: &World) -> Result<()> {
    let grid = periodic(world, [128], 3)?;
    assert!(burgers_error(grid.field_from(cole_hopf(&grid, 0.0))?)? < 1e-8);
    Ok(())
}

fn walls_hold_in_every_stage(world: &World) -> Result<()> {
    let axis = Axis::cells(64, 0.0..std::f64::consts::PI);
    let grid = Grid::builder([axis])
        .ghosts(3)
        .build(world, &world.device()?)?;
    let u = grid
        .field_from(cole_hopf(&grid, 0.0))?
        .with_boundaries(Boundary::antisymmetric())?;
    assert!(burgers_error(u)? < 1e-8);
    Ok(())
}

fn nothing_carries_over_between_steps(world: &World) -> Result<()> {
    let grid = periodic(world, [40], 3)?;
    let (mut used, mut fields) = (
        Rk3::new(&grid)?,
        [grid.field_from(grid.constant(f64::NAN))?],
    );
    used.step(&mut fields, [], &Burgers { nu: 0.1 }, 0.0, 0.01)?;
    // This leaves the ghosts stale, and NaN.
    fields[0].assign(cole_hopf(&grid, 0.0))?;
    used.step(&mut fields, [], &Burgers { nu: 0.1 }, 0.0, 0.01)?;

    let mut fresh = [grid.field_from(cole_hopf(&grid, 0.0))?];
    Rk3::new(&grid)?.step(&mut fresh, [], &Burgers { nu: 0.1 }, 0.0, 0.01)?;
    assert_eq!(bits(&fields)?, bits(&fresh)?);
    Ok(())
}

/// The kernels that a step with other constants compiled, after checking that it used them.
fn change_the_constants(world: &World, nu: f64) -> Result<u64> {
    let grid = periodic(world, [44], 3)?;
    let (mut rk3, mut fields) = (Rk3::new(&grid)?, [grid.field_from(cole_hopf(&grid, 0.0))?]);
    rk3.step(&mut fields, [], &Burgers { nu: 0.0 }, 0.0, 0.001)?;
    let (before, compiled) = (
        fields[0].sum_squares()?,
        grid.device().kernel_stats().compilations,
    );
    rk3.step(&mut fields, [], &Burgers { nu }, 0.5, 0.002)?;
    let compiled = grid.device().kernel_stats().compilations - compiled;
    assert!(fields[0].sum_squares()? < 0.999 * before);
    Ok(compiled)
}

fn new_constants_take_effect(world: &World) -> Result<()> {
    change_the_constants(world, 1.0).map(drop)
}

fn gpu_new_constants_compile_nothing(world: &World) -> Result<()> {
    assert!(!world.device()?.is_cpu(), "the CPU never compiles");
    // No other test has this viscosity, so no kernel for it can be in the store.
    assert_eq!(change_the_constants(world, 1.37)?, 0);
    Ok(())
}

fn bad_steps_change_nothing(world: &World) -> Result<()> {
    let (grid, burgers) = (periodic(world, [40], 2)?, Burgers { nu: 0.1 });
    let (mut rk3, mut fields) = (Rk3::new(&grid)?, noise::<f64, 1, 1>(&grid, 1.0)?);
    let before = bits(&fields)?;
    let refusals = [
        rk3.step(&mut fields, [], &burgers, 0.0, 0.01),
        rk3.step(&mut fields, [], &burgers, 0.0, f64::NAN),
        rk3.step_expr(&mut fields, 0.0, 0.01, |stage| {
            [stage.fields()[0].within(s![1..])]
        }),
        rk3.step_expr(&mut fields, 0.0, 0.01, |stage| {
            [stage.fields()[0].shift(0, 3)]
        }),
    ];
    let expected = [
        ErrorKind::StaleGhosts,
        ErrorKind::InvalidArgument,
        ErrorKind::Shape,
        ErrorKind::StaleGhosts,
    ];
    assert_eq!(
        refusals.map(|refusal| refusal.unwrap_err().kind()),
        expected
    );
    let foreign = Rk3::new(&periodic(world, [40], 3)?)?.step(&mut fields, [], &burgers, 0.0, 0.01);
    assert!(foreign.unwrap_err().to_string().contains("grid"));
    assert_eq!(bits(&fields)?, before);
    Ok(())
}

fn the_numerics_check_names_the_kernel(world: &World) -> Result<()> {
    let grid = periodic(world, [40], 3)?;
    let (mut rk3, mut fields) = (Rk3::new(&grid)?, noise::<f64, 1, 1>(&grid, 1.0)?);
    let step = || rk3.step(&mut fields, [], &Burgers { nu: f64::NAN }, 0.0, 0.01);
    let message = Diagnostics::new()
        .check_numerics(NumericsCheck::Fail)
        .scope(step)
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("stepping.rs") && message.contains("output 0 of Burgers"),
        "{message}"
    );
    Ok(())
}
