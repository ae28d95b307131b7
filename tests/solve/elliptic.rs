//! Both methods, against a dense solve and against manufactured solutions.

use std::f64::consts::TAU;

use ferrogrid::Result;
use ferrogrid::prelude::{Accuracy::Second, *};

use crate::assert_near;
use crate::problem::Problem;
use crate::support::{assert_order, cells, grid, locations};

cases!(elliptic:
    random_problems_match_a_dense_solve_with_the_bits_of_one_cpu,
    large_so_do_many_more,
    solutions_converge_at_second_order,
    the_builder_picks_the_method,
    a_good_guess_saves_iterations,
    new_coefficients_and_walls_count,
    alone_new_coefficients_compile_nothing,
    replicas_solve_alike,
    alone_the_direct_method_takes_lines_of_any_length,
    the_source_is_not_read_where_a_wall_sets_the_point,
);

fn check<T: Real, const N: usize>(world: &World, seed: u8) -> Result<()> {
    let (problem, tolerance) = (
        Problem::<N>::random(seed, world.size()),
        if size_of::<T>() == 4 { 2e-3 } else { 1e-9 },
    );
    let (solution, removed) = problem.by_elimination();
    for method in [None, Some(SolveMethod::Multigrid)] {
        let found = problem.solve::<T>(world, &world.device()?, method)?;
        assert_near(&found.0, &solution, tolerance, (seed, method, &problem));
        assert_near(
            &found.1.removed,
            &removed,
            tolerance,
            (seed, method, &problem),
        );
        assert!(found.1.iterations <= 30, "{:?} for {problem:?}", found.1);
        if world.size() > 1 || !world.device()?.is_cpu() {
            assert_eq!(
                found,
                problem.solve::<T>(&World::single(), &Device::cpu(), method)?,
                "{problem:?}"
            );
        }
        if found.2 == SolveMethod::Multigrid {
            break;
        }
    }
    Ok(())
}

fn check_all(world: &World, seeds: std::ops::Range<u8>) -> Result<()> {
    for seed in seeds {
        match seed % 6 {
            0 => check::<f64, 1>(world, seed),
            1 | 2 => check::<f64, 2>(world, seed),
            3 | 4 => check::<f64, 3>(world, seed),
            _ => check::<f32, 2>(world, seed),
        }?;
    }
    Ok(())
}

fn random_problems_match_a_dense_solve_with_the_bits_of_one_cpu(world: &World) -> Result<()> {
    check_all(world, 0..30)
}

fn large_so_do_many_more(world: &World) -> Result<()> {
    check_all(world, 30..255)
}

fn solutions_converge_at_second_order(world: &World) -> Result<()> {
    let error = |n: usize, location: [Location; 2], kind: &str, stretched: usize| -> Result<f64> {
        let along = if kind == "periodic" {
            Axis::periodic
        } else {
            Axis::cells
        };
        let builder = Grid::builder([along(n, 0.0..1.0), Axis::cells(n, 0.0..1.0)]);
        let builder = (0..stretched).fold(builder, |builder, axis| {
            builder.stretch_by(axis, |x| x + 0.08 * (TAU * x).sin())
        });
        let grid = builder.build(world, &world.device()?)?.at(location);
        let [x, y] = grid.coords::<f64>();
        let exact = (TAU * &x + 1.0).sin() * (0.5 + &y).exp();
        let slopes = [
            TAU * (TAU * &x + 1.0).cos() * (0.5 + &y).exp(),
            exact.clone(),
        ];
        let mut u = grid.field::<f64>()?;
        for (axis, slope) in slopes
            .iter()
            .enumerate()
            .skip(usize::from(kind == "periodic"))
        {
            for (side, sign) in [Side::Low, Side::High].into_iter().zip([-1.0, 1.0]) {
                let boundary = match kind {
                    "Neumann" => Boundary::neumann(sign * slope),
                    "Robin" => Boundary::robin(3.0, 0.5, 3.0 * &exact + 0.5 * sign * slope),
                    _ => Boundary::dirichlet(&exact),
                };
                u.set_boundary(axis, side, boundary)?;
            }
        }
        let mut solver = Elliptic::builder(&u)
            .alpha(2.0)
            .coefficients([1.0, 3.0])
            .build()?;
        solver.solve(&mut u, (2.0 + TAU * TAU - 3.0) * &exact)?;
        (&u - exact).norm_max()
    };
    let kinds = ["periodic", "Dirichlet", "Neumann", "Robin"].into_iter();
    let all = kinds.flat_map(|kind| {
        locations().flat_map(move |at| (0..3).map(move |stretched| (at, kind, stretched)))
    });
    // Ranks change no bit, so they take a sample.
    for case @ (at, kind, stretched) in all.step_by(if world.size() == 1 { 1 } else { 11 }) {
        assert_order(
            [
                error(24, at, kind, stretched)?,
                error(48, at, kind, stretched)?,
            ],
            2,
            case,
        );
    }
    Ok(())
}

fn the_builder_picks_the_method(world: &World) -> Result<()> {
    use SolveMethod::{Direct, Multigrid};
    let bend = |x: f64| 0.5 * x * (1.0 + x);
    let builder = || Grid::builder([Axis::cells(11, 0.0..1.0); 2]).stretch_by(0, bend);
    let [once, twice] = [builder(), builder().stretch_by(1, bend)].map(|builder| {
        builder
            .build(world, &world.device()?)?
            .field::<f64>()?
            .with_boundaries(Boundary::symmetric())
    });
    let (once, twice) = (once?, twice?);
    let robin = once
        .try_clone()?
        .with_boundary(1, Side::Low, Boundary::robin(1.0, 1.0, 0.0))?;
    let disguised =
        once.try_clone()?
            .with_boundary(1, Side::Low, Boundary::robin(2.0, 0.0, 1.0))?;
    let methods = [
        Elliptic::builder(&once).alpha(1.0).coefficients([2.0, 3.0]),
        Elliptic::builder(&disguised),
        Elliptic::builder(&twice),
        Elliptic::builder(&robin),
        Elliptic::builder(&once).alpha(&once),
        Elliptic::builder(&once).coefficients([0.0, 1.0]),
    ];
    let methods = methods
        .into_iter()
        .map(|builder| Ok(builder.build()?.method()))
        .collect::<Result<Vec<_>>>()?;
    assert_eq!(
        methods,
        [Direct, Direct, Multigrid, Multigrid, Multigrid, Multigrid]
    );
    Ok(())
}

fn a_good_guess_saves_iterations(world: &World) -> Result<()> {
    let grid = grid(world, [cells(20); 2], 2)?;
    let mut u = grid
        .field::<f64>()?
        .with_boundaries(Boundary::dirichlet(0.0))?;
    let builder = || Elliptic::builder(&u).method(SolveMethod::Multigrid);
    let (mut solver, mut coarse) = (
        builder().build()?,
        builder().absolute_tolerance(1e-3).build()?,
    );
    assert_eq!(solver.solve(&mut u, 0.0)?.iterations, 0);
    let rough = coarse.solve(&mut u, 1.0)?;
    let residual = (u.laplacian(Second) + 1.0).rms()?;
    assert!(
        (1e-5..1e-3).contains(&residual) && (rough.residual.unwrap() / residual - 1.0).abs() < 1e-6
    );
    let rest = solver.solve(&mut u, 1.0)?;
    assert_eq!(
        (solver.report(), solver.solve(&mut u, 1.0)?.iterations),
        (Some(rest.clone()), 0)
    );
    u.assign(0.0)?;
    assert!(solver.solve(&mut u, 1.0)?.iterations > rest.iterations);
    // With no source, the first residual is the measure.
    solver.solve(&mut u, 0.0)?;
    assert!(u.laplacian(Second).rms()? < 1e-8);
    Ok(())
}

fn new_coefficients_and_walls_count(world: &World) -> Result<()> {
    let grid = grid(world, [cells(13), cells(11)], 1)?;
    let (f, faces) = (grid.uniform::<f64>(1), grid.staggered());
    let mut u = grid
        .field::<f64>()?
        .with_boundaries(Boundary::dirichlet(1.0))?;
    let mut solver = Elliptic::builder(&u).tolerance(1e-12).build()?;
    let (time, mut alpha, mut beta) = (
        grid.time::<f64>(),
        0.0,
        faces.each_ref().map(|faces| faces.constant(1.0)),
    );
    for change in 0..9 {
        match change {
            0 => alpha = 2.0,
            1 => u.set_boundary(0, Side::Low, Boundary::neumann(1.0 + &time))?,
            2 | 6 => u.set_time(f64::from(change)),
            3 => beta = faces.each_ref().map(|faces| 0.1 + faces.uniform::<f64>(2)),
            4 => u.set_boundary(1, Side::High, Boundary::robin(1.0, 1.0, 2.0))?,
            5 => u.set_boundary(1, Side::High, Boundary::robin(50.0 + 1e3 * &time, 1.0, 2.0))?,
            7 => beta = faces.each_ref().map(|faces| faces.constant(1e6)),
            _ => u.set_boundary(1, Side::High, Boundary::symmetric())?,
        }
        match change {
            0 => solver.set_alpha(alpha)?,
            3 | 7 => solver.set_coefficients(beta.each_ref())?,
            _ => {}
        }
        assert!(solver.solve(&mut u, &f)?.iterations < 25);
        let fluxes = [0, 1].map(|axis| &beta[axis] * u.d_staggered(axis, Second));
        let residual = (alpha * &u - divergence_staggered(fluxes, Second) - &f).norm_max()?;
        assert!(
            residual < 1e-10 * beta[0].max()?,
            "{residual} after change {change}"
        );
    }
    Ok(())
}

fn alone_new_coefficients_compile_nothing(world: &World) -> Result<()> {
    let grid = grid(world, [cells(12); 2], 1)?;
    let mut u = grid
        .field::<f64>()?
        .with_boundaries(Boundary::symmetric())?;
    let mut solvers = [
        Elliptic::builder(&u).build()?,
        Elliptic::builder(&u).build()?,
    ];
    let mut counts = Vec::new();
    for round in 1..4_u8 {
        let size = 1.5 * f64::from(round);
        solvers[0].set_coefficients([size, 2.0 * size])?;
        solvers[1].set_coefficients(
            grid.staggered()
                .map(|faces| size + faces.uniform::<f64>(round.into())),
        )?;
        for solver in &mut solvers {
            solver.set_alpha(size)?;
            solver.solve(&mut u, size * size)?;
            assert!((&u - size).norm_max()? < 1e-6);
            u.assign(0.0)?;
        }
        counts.push(grid.device().kernel_stats());
    }
    assert_eq!(counts[0], counts[2]);
    Ok(())
}

fn replicas_solve_alike(world: &World) -> Result<()> {
    let solve = |world: &World, method: SolveMethod| {
        let builder = Grid::builder([cells(17), cells(18), cells(9)]).process_grid([
            1,
            0,
            2 - world.size() % 2,
        ]);
        let plane = builder.build(world, &world.device()?)?.without([2])?;
        let mut u = plane
            .field::<f64>()?
            .with_boundaries(Boundary::symmetric())?;
        Elliptic::builder(&u)
            .method(method)
            .build()?
            .solve(&mut u, plane.normal(4))?;
        crate::all(&u)
    };
    for method in [SolveMethod::Direct, SolveMethod::Multigrid] {
        assert_eq!(solve(world, method)?, solve(&World::single(), method)?);
    }
    Ok(())
}

fn the_source_is_not_read_where_a_wall_sets_the_point(world: &World) -> Result<()> {
    for stretched in 0..3 {
        let builder = Grid::builder([Axis::nodes(12, 0.0..1.0); 2]);
        let builder = (0..stretched).fold(builder, |builder, axis| {
            builder.stretch_by(axis, |x| 0.5 * x * (1.0 + x))
        });
        let grid = builder.build(world, &world.device()?)?;
        let ([x, y], mut u) = (
            grid.coords::<f64>(),
            grid.field()?.with_boundaries(Boundary::dirichlet(0.0))?,
        );
        let f = 1.0 / (x * y);
        Elliptic::builder(&u).build()?.solve(&mut u, &f)?;
        assert!(
            (u.laplacian(Second) + f)
                .within(s![1..-1, 1..-1])
                .norm_max()?
                < 1e-5
        );
    }
    Ok(())
}

fn alone_the_direct_method_takes_lines_of_any_length(world: &World) -> Result<()> {
    let solve = |device: &Device, len: usize, wall: &Option<Boundary<f64, 2>>| {
        let along = if wall.is_some() {
            Axis::cells
        } else {
            Axis::periodic
        };
        let grid =
            Grid::builder([5, len].map(|len| along(len, 0.0..len as f64))).build(world, device)?;
        let mut u = wall
            .iter()
            .try_fold(grid.field()?, |u, wall| u.with_boundaries(wall.clone()))?;
        let f = grid.normal::<f64>(1);
        Elliptic::builder(&u)
            .alpha(0.1)
            .build()?
            .solve(&mut u, &f)?;
        let residual = (0.1 * &u - u.laplacian(Second) - f).norm_max()?;
        assert!(residual < 1e-13, "{residual} for {len} and {wall:?}");
        crate::all(&u)
    };
    // The last is too long for a GPU's shared memory.
    for len in (1..=16).chain([35, 49, 125, 512, 40_000]) {
        for wall in [
            None,
            Some(Boundary::symmetric()),
            Some(Boundary::antisymmetric()),
        ] {
            assert_eq!(
                solve(&world.device()?, len, &wall)?,
                solve(&Device::cpu(), len, &wall)?
            );
        }
    }
    Ok(())
}
