//! Runge–Kutta schemes.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::bits;
use crate::support::{assert_order, grid, refused, ring};

cases!(schemes:
    each_shows_its_order_between_walls_that_move,
    each_shows_its_order_with_statements_after_its_stages,
    williamson_s_has_the_bits_of_rk3,
    statements_follow_every_stage_at_its_time,
    a_formula_of_the_time_follows_the_stage_that_uses_it,
    each_conserves_a_flux_form,
    a_bad_tableau_is_refused,
);

/// Each with its order, and the buffers that it takes for a field with a stencil.
pub fn all() -> [(Scheme, usize, usize); 8] {
    let kutta = Scheme::tableau(&[&[0.5], &[-1.0, 2.0]], &[1.0 / 6.0, 2.0 / 3.0, 1.0 / 6.0]);
    [
        (Scheme::euler(), 1, 2),
        (Scheme::ssp_rk2(), 2, 2),
        (Scheme::ssp_rk3(), 3, 3),
        (Scheme::rk3(), 3, 2),
        (Scheme::rk4(), 4, 4),
        (Scheme::low_storage_rk4(), 4, 2),
        (Scheme::tableau(&[&[0.5]], &[0.0, 1.0]).unwrap(), 2, 2),
        (kutta.unwrap(), 3, 4),
    ]
}

/// u = exp(sin t) (1 + x²) solves u_t = ν u_xx + f, and differences are exact for it.
fn error(world: &World, scheme: &Scheme, steps: usize, has_after: bool) -> Result<(f64, Step)> {
    const NU: f64 = 0.01;
    let grid = grid(world, [Axis::nodes(9, 0.0..1.0)], 1)?;
    let profile = 1.0 + grid.coords::<f64>()[0].powi(2);
    let walls = Boundary::dirichlet(grid.time::<f64>().sin().exp() * &profile);
    let mut b = Step::builder(world);
    let u = b.field(grid.field_from(&profile)?.with_boundaries(walls)?);
    b.time_step(1.0 / steps as f64);
    let rate = |b: &mut StepBuilder| {
        let t = b.time();
        [NU * u.d2(0, Accuracy::Second) + t.cos() * u - 2.0 * NU * t.sin().exp()]
    };
    match has_after {
        true => b.integrate_then(scheme, [u], rate, |b| b.set(u, u.maximum(0.0))),
        false => b.integrate(scheme, [u], rate),
    }
    let mut step = b.build()?;
    step.advance_to(1.0)?;
    Ok((
        (step.field(u) - 1.0_f64.sin().exp() * profile).norm_max()?,
        step,
    ))
}

fn each_shows_its_order_between_walls_that_move(world: &World) -> Result<()> {
    for (scheme, order, buffers) in all() {
        let [(coarse, step), (fine, _)] = [
            error(world, &scheme, 20, false)?,
            error(world, &scheme, 40, false)?,
        ];
        assert_order([coarse, fine], order, &scheme);
        assert!(
            step.explain().contains(&format!("in {buffers} buffer")),
            "{scheme:?}: {}",
            step.explain()
        );
    }
    Ok(())
}

fn each_shows_its_order_with_statements_after_its_stages(world: &World) -> Result<()> {
    for (scheme, order, _) in all() {
        assert_order(
            [
                error(world, &scheme, 20, true)?.0,
                error(world, &scheme, 40, true)?.0,
            ],
            order,
            &scheme,
        );
    }
    Ok(())
}

/// RK4 is Simpson's rule here, which is exact for 3 t².
fn a_formula_of_the_time_follows_the_stage_that_uses_it(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(8, 0.0..1.0)], 1)?;
    let mut b = Step::builder(world);
    let fields = b.fields(grid.fields::<f64, 5>()?);
    let walled = b.field(grid.field::<f64>()?.with_boundaries(Boundary::manual())?);
    let formula = 3.0 * b.time().powi(2);
    let kept = b.scalar(&formula);
    let field = grid.constant(1.0) * &formula;
    b.time_step(1.0);
    b.integrate(&Scheme::rk4(), fields, |b| {
        let (scalar, reduced) = (b.scalar(&formula), b.reduce(Reduction::max(&field)));
        b.assign_wall(walled, 0, Side::Low, Boundary::rule(|_| formula.splat()));
        let ghost = b.reduce(Reduction::max(walled.shift(0, -1)));
        [
            field.clone(),
            scalar.into_expr(),
            reduced.into_expr(),
            ghost.into_expr(),
            kept.into_expr(),
        ]
    });
    let mut step = b.build()?;
    step.advance(2)?;
    for (field, wanted) in fields.into_iter().zip([8.0, 8.0, 8.0, 8.0, 3.0]) {
        assert!(
            (step.field(field) - wanted).norm_max()? < 1e-14,
            "{field:?}"
        );
    }
    Ok(())
}

fn williamson_s_has_the_bits_of_rk3(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(9, 0.0..1.0), ring(8)], 1)?;
    let start = || -> Result<_> {
        let v = grid
            .at([Face, Face])
            .field::<f32>()?
            .with_boundaries(Boundary::dirichlet(grid.time::<f32>()))?;
        Ok([grid.field_from(grid.uniform::<f32>(1))?, v])
    };
    fn rates<'a>([p, v]: [FieldExpr<'a, f32, 2>; 2]) -> [FieldExpr<'a, f32, 2>; 2] {
        [
            -v.d_staggered(0, Accuracy::Second) + p.shift(1, 1),
            -p.d_staggered(0, Accuracy::Second),
        ]
    }
    let mut b = Step::builder(world);
    let fields = b.fields(start()?);
    b.time_step(0.01);
    b.integrate(&Scheme::rk3(), fields, |_| {
        rates(fields.map(|field| field.expr()))
    });
    let mut step = b.build()?;
    step.advance(5)?;

    let (mut wanted, mut rk3, mut time) = (start()?, Rk3::new(&grid)?, 0.0);
    for _ in 0..5 {
        rk3.step_expr(&mut wanted, time, 0.01, |stage| {
            rates(stage.fields().map(|field| field.expr()))
        })?;
        time += 0.01;
    }
    assert_eq!(
        step.field(fields[0]).local().to_vec()?,
        wanted[0].local().to_vec()?
    );
    assert_eq!(bits(step.field(fields[1]))?, bits(&wanted[1])?);
    Ok(())
}

fn statements_follow_every_stage_at_its_time(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8)], 1)?;
    let mut b = Step::builder(world);
    let (u, mut times) = (b.field(grid.field::<f64>()?), Vec::new());
    b.time_step(2.0);
    b.integrate_then(
        &Scheme::ssp_rk3(),
        [u],
        |_| [1.0],
        |b| {
            b.set(u, u.minimum(1.0));
            times.push(b.record(b.time()));
        },
    );
    let mut step = b.build()?;
    step.advance(1)?;
    let times = times
        .into_iter()
        .map(|history| step.history(history))
        .collect::<Result<Vec<_>>>()?;
    assert_eq!(times, [[2.0], [1.0], [2.0]]);
    assert_eq!(step.field(u).max()?, 1.0);
    Ok(())
}

fn each_conserves_a_flux_form(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(12, 0.0..1.0)], 1)?;
    for (scheme, ..) in all() {
        let start = grid
            .field_from(grid.uniform::<f64>(3).with_im(1.0))?
            .with_boundaries(Boundary::symmetric())?;
        let mass = start.integral()?;
        let mut b = Step::builder(world);
        let u = b.field(start);
        b.time_step(1e-3);
        b.integrate(&scheme, [u], |b| {
            let flux = b.temporary(u.to([Face]) * u.d_staggered(0, Accuracy::Second));
            [flux.d_staggered(0, Accuracy::Second)]
        });
        let mut step = b.build()?;
        step.advance(30)?;
        assert!(
            (step.field(u).integral()? - mass).norm() < 1e-14,
            "{scheme:?}"
        );
        assert!(step.field(u).re().min()? > 0.2 * mass.re);
    }
    Ok(())
}

fn a_bad_tableau_is_refused(_: &World) -> Result<()> {
    let kind = ErrorKind::InvalidArgument;
    refused(
        Scheme::tableau(&[&[0.0, 0.0], &[0.5, 0.0]], &[0.0, 1.0]),
        kind,
        &["[2, 2, 2]", "diagonal"],
    );
    refused(Scheme::tableau(&[], &[]), kind, &["lengths"]);
    refused(
        Scheme::tableau(&[&[0.5]], &[1.0, 1.0]),
        kind,
        &["add up to 1"],
    );
    refused(
        Scheme::tableau(&[&[f64::NAN]], &[0.0, 1.0]),
        kind,
        &["finite"],
    );
    Ok(())
}
