//! Solves as statements.

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{ErrorKind, Result};

use crate::all;
use crate::support::{cells, grid, kinds, refused, ring};

cases!(steps:
    they_have_the_bits_of_their_calls_under_each_kind_of_plan,
    a_computed_time_step_ends_on_time,
    a_failure_ends_the_call_and_a_mistake_is_kept_for_build,
);

fn they_have_the_bits_of_their_calls_under_each_kind_of_plan(world: &World) -> Result<()> {
    let grid = grid(world, [ring(10), cells(9)], 1)?;
    let (faces, time, dt) = (
        grid.staggered().map(|faces| faces.location()),
        grid.time::<f64>(),
        0.25,
    );
    let start = || {
        grid.field_from(grid.uniform::<f64>(1))?
            .with_boundaries(Boundary::dirichlet(&time))
    };
    for varies in [false, true] {
        let mut u = start()?;
        let mut solver = Elliptic::builder(&u).alpha(1.0 / dt).build()?;
        let mut b = Step::builder(world);
        let (shared, own) = (Elliptic::builder(&u).build()?, b.field(start()?));
        let step_dt = b.time_step(dt);
        b.set(own, own + 0.1 * own.shift(0, 1));
        b.set_alpha(&shared, 1.0 / step_dt);
        if varies {
            b.set_coefficients(&shared, faces.map(|at| 1.0 + own.to(at).powi(2)));
        }
        b.solve(&shared, own, own / step_dt + own.d1(1, Second));
        b.set(own, own - 0.1 * own.shift(1, -1));
        let mut step = b.build()?;
        for plan in kinds(&mut step)? {
            step.fix_plan(plan)?;
            step.advance(1)?;

            let old = u.try_clone()?;
            u.set_time(step.time());
            u.assign_and_exchange(&old + 0.1 * old.shift(0, 1))?;
            if varies {
                solver.set_coefficients(faces.map(|at| 1.0 + u.to(at).powi(2)))?;
            }
            let f = grid.field_from(&u / dt + u.d1(1, Second))?;
            let report = solver.solve(&mut u, &f)?;
            let old = u.try_clone()?;
            u.assign_and_exchange(&old - 0.1 * old.shift(1, -1))?;
            assert_eq!(
                (all(step.field(own))?, shared.report()),
                (all(&u)?, Some(report)),
                "plan {plan}"
            );
        }
        assert_eq!(shared.method() == SolveMethod::Multigrid, varies);
        assert!(step.explain().contains("elliptic solve"));
    }
    Ok(())
}

fn a_computed_time_step_ends_on_time(world: &World) -> Result<()> {
    let grid = grid(world, [ring(12)], 1)?;
    let u = grid.field_from(1.0_f64)?;
    let (solver, mut b) = (
        Elliptic::builder(&u).alpha(1.0).build()?,
        Step::builder(world),
    );
    let u = b.field(u);
    let size = b.reduce(Reduction::max(u));
    let dt = b.time_step(0.001 * size * size * size);
    b.solve(&solver, u, u + dt);
    let mut step = b.build()?;
    step.advance_to(3.0)?;
    assert!((step.field(u) - 4.0).norm_max()? < 1e-12);
    Ok(())
}

fn a_failure_ends_the_call_and_a_mistake_is_kept_for_build(world: &World) -> Result<()> {
    let grid = grid(world, [ring(12)], 1)?;
    let solver = Elliptic::builder(&grid.field::<f64>()?)
        .alpha(1.0)
        .build()?;
    let mut b = Step::builder(world);
    let (u, source) = (b.field(grid.field()?), b.series(&[1.0, 2.0, f64::NAN]));
    b.solve(&solver, u, u + source);
    let mut step = b.build()?;
    refused(
        step.advance(3),
        ErrorKind::NotFinite,
        &["right-hand side", file!()],
    );
    assert!(step.count() == 2 && (step.field(u) - 3.0).norm_max()? < 1e-14);

    let mut b = Step::builder(world);
    let other = b.field(grid.at([Centre]).field()?);
    b.solve(&solver, other, 1.0);
    refused(b.build(), ErrorKind::Shape, &["another grid", file!()]);
    Ok(())
}
