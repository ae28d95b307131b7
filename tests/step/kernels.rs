//! Point kernels as statements.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use test_kernels::{Flux, Stir};

use crate::bits;
use crate::support::{grid, refused};

cases!(kernels:
    stages_have_the_bits_of_rk3,
    every_scheme_agrees_with_the_kernel_applied_in_its_stages,
    an_output_may_be_an_input,
    they_stop_at_the_end,

    their_reach_is_checked,
    a_gradient_cannot_pass_through_them,
);

const STIR: Stir = Stir { nu: 0.01 };

/// Two fields to be stirred, and a third that is only read.
fn start(world: &World) -> Result<[Field<f32, 3>; 3]> {
    let axes = [
        Axis::periodic(36, 0.0..9.0),
        Axis::cells(10, 0.0..3.0),
        Axis::periodic(9, 0.0..3.0),
    ];
    let grid = grid(world, axes, 2)?;
    let field = |seed| {
        grid.field_from(grid.uniform::<f32>(seed))?
            .with_boundaries(Boundary::neumann(grid.time::<f32>()))
    };
    Ok([
        field(1)?,
        field(2)?,
        grid.field_from(grid.uniform::<f32>(3))?
            .with_boundaries(Boundary::symmetric())?,
    ])
}

fn stages_have_the_bits_of_rk3(world: &World) -> Result<()> {
    let mut b = Step::builder(world);
    let [u, v, c] = b.fields(start(world)?);
    b.time_step(0.01);
    b.integrate_kernel(&Scheme::rk3(), [u, v], [c], &STIR);
    let mut step = b.build()?;
    step.advance(5)?;
    assert!(step.explain().starts_with("3 field(s) in 5 buffer(s)"));

    let ([mut a, mut b, aux], mut time) = (start(world)?, 0.0);
    let mut rk3 = Rk3::new(aux.grid())?;
    for _ in 0..5 {
        rk3.step([&mut a, &mut b], [&aux], &STIR, time, 0.01)?;
        time += 0.01;
    }
    assert!(bits(step.field(u))? == bits(&a)? && bits(step.field(v))? == bits(&b)?);
    Ok(())
}

fn every_scheme_agrees_with_the_kernel_applied_in_its_stages(world: &World) -> Result<()> {
    for (scheme, ..) in crate::schemes::all() {
        let run = |is_direct: bool| {
            let mut b = Step::builder(world);
            let fields = start(world)?;
            let rates = b.fields(fields[0].grid().fields::<f32, 2>()?);
            let [u, v, c] = b.fields(fields);
            b.time_step(0.01);
            match is_direct {
                true => b.integrate_kernel(&scheme, [u, v], [c], &STIR),
                false => b.integrate(&scheme, [u, v], |b| {
                    b.apply(&STIR, rates, [u, v], [c]);
                    rates
                }),
            }
            let mut step = b.build()?;
            step.advance(2)?;
            bits(step.field(u))
        };
        assert!(run(true)? == run(false)?, "{scheme:?}");
    }
    Ok(())
}

fn an_output_may_be_an_input(world: &World) -> Result<()> {
    let [_, _, mut wanted] = start(world)?;
    let mut b = Step::builder(world);
    let u = b.field(wanted.try_clone()?);
    b.apply(&Flux, [u], [u], []);
    let mut step = b.build()?;
    step.advance(3)?;
    for _ in 0..3 {
        let old = wanted.try_clone()?;
        old.grid()
            .point_kernel(&Flux)
            .apply_and_exchange([&mut wanted], [&old], [])?;
    }
    assert!(bits(step.field(u))? == bits(&wanted)?);
    Ok(())
}

fn they_stop_at_the_end(world: &World) -> Result<()> {
    let mut b = Step::builder(world);
    let [u, v, c] = b.fields(start(world)?);
    b.time_step(b.time() + 1.0 / 1024.0);
    b.integrate_kernel(&Scheme::rk3(), [u, v], [c], &STIR);
    let mut step = b.build()?;
    step.advance_to(20.0 / 1024.0)?;

    let [mut a, mut b, aux] = start(world)?;
    let mut rk3 = Rk3::new(aux.grid())?;
    for (time, dt) in [(0.0, 1.0), (1.0, 2.0), (3.0, 4.0), (7.0, 8.0), (15.0, 5.0)] {
        rk3.step([&mut a, &mut b], [&aux], &STIR, time / 1024.0, dt / 1024.0)?;
    }
    assert!(bits(step.field(u))? == bits(&a)?);
    Ok(())
}

fn their_reach_is_checked(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::periodic(8, 0.0..1.0); 3], 1)?;
    let mut b = Step::builder(world);
    let [u, v, c] = b.fields(grid.fields::<f32, 3>()?);
    let ((), line) = (b.apply(&STIR, [u, v], [u, v], [c]), line!());
    refused(
        b.build(),
        ErrorKind::StaleGhosts,
        &[&format!("kernels.rs:{line}"), ".ghosts(2)"],
    );
    Ok(())
}

fn a_gradient_cannot_pass_through_them(world: &World) -> Result<()> {
    let mut b = Step::builder(world);
    let ([u, v, c], other) = (b.fields(start(world)?), b.parameter(1.0_f32));
    let ((), line) = (b.apply(&STIR, [u, v], [u, v], [c]), line!());
    let mut step = b.build()?;
    let words = [&format!("kernels.rs:{line}"), "point kernel"];
    refused(
        step.adjoint(2).with_respect_to(c).build(),
        ErrorKind::Unsupported,
        &words,
    );
    step.adjoint(2).with_respect_to(other).build().map(drop)
}
