//! Gradients through the statements that random steps lack.

use ferrogrid::Result;
use ferrogrid::prelude::{Accuracy::*, *};

use crate::model::{Check, LINEAR, Model, SMOOTH, check};
use crate::support::wavy;

cases!(statements:
    through_manual_walls,
    through_a_computed_time_step,
    through_a_wide_nonlinear_stencil,
    through_a_leapfrog_whose_reverse_takes_shortcuts,
    through_sampled_stencils,
    through_reductions_along_axes,
    through_transforms,
    through_transfers,
    through_tridiagonal_solves,
    through_elliptic_solves,
    through_the_coefficients_of_a_solver,
);

/// For a solver whose tolerance is 1e-13.
const SOLVED: Check = Check(1.0, 1e-10);

fn random<const N: usize>(grid: &Grid<N>, seed: u64) -> Result<Field<f64, N>> {
    grid.field_from(grid.uniform::<f64>(seed))
}

fn through_manual_walls(world: &World) -> Result<()> {
    for (location, pins) in [(Centre, false), (Face, false), (Face, true)] {
        check(
            world,
            &format!("{location:?} {pins}"),
            SMOOTH,
            |world, device| {
                let axes = [Axis::periodic(20, 0.0..20.0), Axis::cells(10, 0.0..10.0)];
                let grid = Grid::builder(axes)
                    .ghosts(2)
                    .build(world, device)?
                    .at([Face, location]);
                let mut b = Step::builder(world);
                let u = b.field(random(&grid, 0)?.with_boundaries(Boundary::manual())?);
                let v = b.field(
                    random(&grid.at([Centre, Face]), 1)?.with_boundaries(Boundary::symmetric())?,
                );
                let rate = b.parameter(0.1);
                b.set(u, u + rate * u.laplacian(Fourth));
                let shear = v.d_staggered(0, Fourth).sin() * rate;
                let condition = if pins {
                    Boundary::dirichlet(shear)
                } else {
                    Boundary::neumann(shear).with_accuracy(Fourth)
                };
                b.assign_wall(u, 1, Side::High, condition);
                b.set(v, v + 0.1 * u.shift(1, 1).to([Centre, Face]));
                Ok((
                    b.build()?,
                    Model {
                        parameters: vec![rate],
                        ..Model::of(4, &[u, v])
                    },
                ))
            },
        )?;
    }
    Ok(())
}

fn through_a_computed_time_step(world: &World) -> Result<()> {
    check(world, "Burgers", SMOOTH, |world, device| {
        let grid = Grid::builder([Axis::nodes(25, 0.0..24.0)]).build(world, device)?;
        let ([x], mut b) = (grid.coords::<f64>(), Step::builder(world));
        let u = grid.field_from(2.0 * (-(x - 9.0).powi(2)).exp())?;
        let u = b.field(u.with_boundaries(Boundary::dirichlet(0.1 * grid.time::<f64>().sin()))?);
        let (speed, cfl) = (b.reduce(Reduction::norm_max(u)), b.parameter(0.3));
        b.time_step(cfl / speed);
        b.integrate(&Scheme::low_storage_rk4(), [u], |b| {
            [0.2 * u.d2(0, Second) - u * u.d1(0, Second) + 0.01 * b.time()]
        });
        let end = b.scalar(b.time());
        Ok((
            b.build()?,
            Model {
                parameters: vec![cfl],
                scalars: vec![end, speed],
                ..Model::of(6, &[u])
            },
        ))
    })
}

/// Its transpose reaches twice as far as the ghosts.
fn through_a_wide_nonlinear_stencil(world: &World) -> Result<()> {
    check(world, "flux", SMOOTH, |world, device| {
        let grid = Grid::builder([Axis::cells(32, 0.0..1.0), Axis::periodic(7, 0.0..1.0)])
            .ghosts(3)
            .build(world, device)?;
        let mut b = Step::builder(world);
        let u = b.field(random(&grid, 0)?.with_boundaries(Boundary::symmetric())?);
        let change = |axis: usize| {
            let weight = |by: isize| 1.0 / (0.5 + (u.shift(axis, by) - u).powi(2));
            let flux = (weight(-2) * u.shift(axis, -1) + weight(2) * u.shift(axis, 1))
                / (weight(-2) + weight(2));
            flux.shift(axis, -1) - flux
        };
        b.repeat(2, |b| b.set(u, u + 0.2 * (change(0) + change(1))));
        Ok((b.build()?, Model::of(3, &[u])))
    })
}

/// Its reverse stores a product a step early, and holds one cotangent negated.
fn through_a_leapfrog_whose_reverse_takes_shortcuts(world: &World) -> Result<()> {
    check(world, "leapfrog", SMOOTH, |world, device| {
        let grid = Grid::builder([Axis::periodic(24, 0.0..24.0); 2])
            .ghosts(4)
            .build(world, device)?;
        let mut b = Step::builder(world);
        let [before, now, c2] = b.fields([random(&grid, 0)?, random(&grid, 1)?, random(&grid, 2)?]);
        b.set_all(
            [before, now],
            [
                now.expr(),
                2.0 * now - before + 0.1 * c2 * now.laplacian(Eighth),
            ],
        );
        b.overlap(true);
        let mut step = b.build()?;
        let plan = step.adjoint(5).with_respect_to(c2).build()?.explain();
        assert!(
            plan.contains("rename f1' to f0'") && plan.contains("writes f1' f2' t3,"),
            "{plan}"
        );
        Ok((step, Model::of(5, &[before, now, c2])))
    })
}

fn through_sampled_stencils(world: &World) -> Result<()> {
    check(world, "samples", SMOOTH, |world, device| {
        let grid = Grid::builder([Axis::cells(40, 0.0..1.0), Axis::cells(14, 0.0..1.0)])
            .ghosts(5)
            .stretch_by(0, wavy)
            .build(world, device)?;
        let points = grid.points(
            &[[0.0, 0.02], [0.5, 0.5], [0.51, 0.5], [0.98, 1.0]],
            Interpolation::Sinc(4),
        )?;
        let mut b = Step::builder(world);
        let u = b.field(random(&grid, 0)?.with_boundaries(Boundary::dirichlet(0.5))?);
        let v = b.field(
            random(&grid.at([Face, Centre]), 1)?.with_boundaries(Boundary::antisymmetric())?,
        );
        b.set(u, u + 0.01 * v.d_staggered(0, Second));
        let traces = vec![
            b.record_at(&points, 0.01 * u * v.d_staggered(0, Second)),
            b.record_at(&points, v),
        ];
        Ok((
            b.build()?,
            Model {
                traces,
                ..Model::of(3, &[u, v])
            },
        ))
    })
}

fn through_reductions_along_axes(world: &World) -> Result<()> {
    check(world, "moments", Check(1e-6, 1e-6), |world, device| {
        let axes = [
            Axis::cells(12, 0.0..12.0),
            Axis::periodic(10, 0.0..1.0),
            Axis::nodes(9, 0.0..1.0),
        ];
        let grid = Grid::builder(axes)
            .stretch_by(2, wavy)
            .build(world, device)?;
        let (row, mut b) = (grid.without([1, 2])?, Step::builder(world));
        let u = b.field(random(&grid, 0)?);
        let line = b.field(random(&row, 1)?.with_boundaries(Boundary::dirichlet(0.0))?);
        let (mass, mean) = (
            b.integral_axes(u * u, [1, 2]),
            b.mean_axes(u.within(s![1..7, .., ..]), [0]),
        );
        let (most, least, sum) = (
            b.max_axes(u, [1]),
            b.min_axes(u, [0, 2]),
            b.sum_axes(u, [2]),
        );
        b.set(line, 0.5 * line + mass);
        let others = grid.broadcast(mean) * grid.broadcast(most)
            + grid.broadcast(least)
            + 0.1 * grid.broadcast(sum);
        b.set(
            u,
            u + 0.1 * (u * grid.broadcast(line).d1(0, Second) + others),
        );
        Ok((b.build()?, Model::of(2, &[u])))
    })
}

fn through_transforms(world: &World) -> Result<()> {
    use Basis::*;
    let (cells, nodes) = (Axis::cells(9, 0.0..1.0), Axis::nodes(10, 0.0..1.0));
    let walled = [Dct2, Dst2, Dct4, Dst4]
        .map(|basis| (cells, basis))
        .into_iter()
        .chain([Dct1, Dst1, Dct3, Dst3].map(|basis| (nodes, basis)));
    for (k, (axis, basis)) in walled
        .chain([(Axis::periodic(8, 0.0..1.0), Fourier); 2])
        .enumerate()
    {
        check(world, &format!("{basis:?}"), LINEAR, |world, device| {
            let grid =
                Grid::builder([Axis::periodic(10 + k % 2, 0.0..1.0), axis]).build(world, device)?;
            let transform = grid.transform::<f64, Complex<f64>>(&[(1, basis), (0, Fourier)])?;
            let (filter, mut b) = (transform.spectral(), Step::builder(world));
            let u = b.field(random(&grid, 0)?);
            let modes = b.forward(&transform, u);
            let filtered = b.inverse(
                &transform,
                modes * filter.uniform::<f64>(1).with_im(filter.uniform::<f64>(2)),
            );
            b.set(u, filtered);
            Ok((b.build()?, Model::of(2, &[u])))
        })?;
    }
    Ok(())
}

fn through_transfers(world: &World) -> Result<()> {
    check(world, "transfers", LINEAR, |world, device| {
        let fine = Grid::builder([Axis::periodic(21, 0.0..1.0), Axis::cells(12, 0.0..1.0)])
            .build(world, device)?;
        let (coarse, mut b) = (fine.coarser(&[0, 1])?, Step::builder(world));
        let u = b.field(random(&fine, 0)?);
        let down = b.transfer(&fine.restriction(&coarse)?, u);
        let up = b.transfer(
            &coarse.prolongation(&fine)?,
            down * coarse.uniform::<f64>(1),
        );
        b.set(u, u - up);
        Ok((b.build()?, Model::of(2, &[u])))
    })
}

fn through_tridiagonal_solves(world: &World) -> Result<()> {
    for axis in 0..2 {
        check(world, &format!("axis {axis}"), SMOOTH, |world, device| {
            let grid = Grid::builder([Axis::periodic(11, 0.0..1.0), Axis::cells(12, 0.0..1.0)])
                .build(world, device)?;
            let mut b = Step::builder(world);
            let [u, k] = b.fields([random(&grid, 0)?, random(&grid, 1)?]);
            let x = b.solve_tridiagonal(&grid, axis, [-k, 3.0 + u * u, k.shift(0, 1).sin()], u);
            b.set(u, x);
            Ok((b.build()?, Model::of(2, &[u, k])))
        })?;
    }
    Ok(())
}

fn through_elliptic_solves(world: &World) -> Result<()> {
    let walls = || {
        [
            Boundary::symmetric(),
            Boundary::dirichlet(1.0),
            Boundary::robin(1.0, 2.0, 3.0),
        ]
    };
    for (k, location) in (0..6).map(|k| (k, [Centre, Face][k % 2])) {
        check(world, &format!("case {k}"), SOLVED, |world, device| {
            let grid = Grid::builder([Axis::cells(13, 0.0..1.0), Axis::periodic(10, 0.0..1.0)])
                .stretch_by(0, wavy)
                .build(world, device)?
                .at([location, Face]);
            let u = random(&grid, 0)?.with_boundaries(walls()[k / 2].clone())?;
            // In most cases, a block is solid.
            let beta = grid.staggered().map(|faces| {
                let [x, y] = faces.coords::<f64>();
                ((x - 0.5).abs().less(0.2) & (y - 0.5).abs().less(0.22))
                    .select(0.0, 1.0 + faces.uniform::<f64>(1))
            });
            let builder = Elliptic::builder(&u).tolerance(1e-13);
            let solver = if [0, 3].contains(&k) {
                builder.build()?
            } else {
                builder.coefficients(beta).build()?
            };
            let mut b = Step::builder(world);
            let [u, f] = b.fields([u, random(&grid, 2)?]);
            b.solve(&solver, u, 10.0 * (f + u));
            b.set(f, f - u);
            Ok((b.build()?, Model::of(2, &[u, f])))
        })?;
    }
    Ok(())
}

fn through_the_coefficients_of_a_solver(world: &World) -> Result<()> {
    for location in [Centre, Face] {
        check(world, &format!("{location:?}"), SMOOTH, |world, device| {
            let grid = Grid::builder([Axis::cells(12, 0.0..1.0); 2])
                .stretch_by(1, wavy)
                .build(world, device)?
                .at([location; 2]);
            let u = random(&grid, 0)?
                .with_boundaries(Boundary::neumann(0.5))?
                .with_boundary(0, Side::Low, Boundary::dirichlet(1.0))?;
            let (solver, mut b) = (
                Elliptic::builder(&u).tolerance(1e-14).build()?,
                Step::builder(world),
            );
            let [u, k] = b.fields([u, random(&grid, 1)?.with_boundaries(Boundary::symmetric())?]);
            let dt = b.time_step(0.01_f64);
            match location {
                Centre => b.set_alpha(&solver, 1.0 / dt),
                _ => b.set_alpha(&solver, (1.0 + k) / dt),
            }
            b.set_coefficients(
                &solver,
                grid.staggered()
                    .map(|faces| (0.5 + k + u * u).to(faces.location())),
            );
            b.solve(&solver, u, u / dt);
            Ok((
                b.build()?,
                Model {
                    parameters: vec![dt],
                    ..Model::of(3, &[u, k])
                },
            ))
        })?;
    }
    Ok(())
}
