//! Walls that depend on time, Robin and outflow walls, those of higher order, and users' own.

use ferrogrid::prelude::{Accuracy::*, *};
use ferrogrid::{Error, ErrorKind, Result};

use crate::support::*;

cases!(conditions:
    rk3_is_exact_between_walls_that_follow_the_time, rk3_keeps_its_order_at_a_moving_wall,
    values_mix_time_position_and_fields, the_time_is_refused_elsewhere,
    fourth_order_walls_give_the_curvature_of_a_parabola, ghosts_have_the_order_of_their_condition,
    robin_walls_hold_between_the_points, a_rule_sees_values_distances_and_time,
    a_condition_may_not_read_past_the_ghosts, an_assigned_wall_reads_along_itself,
    a_stage_may_fail, walls_of_many_fields_and_layers_are_filled_together,
);

/// Five nodes, or as many more as the ranks need.
fn few_nodes(world: &World, ghosts: usize) -> Axis {
    Axis::nodes(((ghosts + 1) * world.size()).max(5), 0.0..1.0)
}

fn rk3_is_exact_between_walls_that_follow_the_time(world: &World) -> Result<()> {
    let grid = grid(world, [few_nodes(world, 1)], 1)?;
    let (parabola, dt) = (
        grid.coords::<f64>()[0].powi(2) / 2.0,
        0.2 * grid.spacing()[0].powi(2),
    );
    let walls = Boundary::dirichlet(grid.time::<f64>() + &parabola);
    let (mut u, mut rk3) = (
        grid.field_from(3.0 + &parabola)?.with_boundaries(walls)?,
        Rk3::new(&grid)?,
    );
    for step in 0..50 {
        rk3.step_expr([&mut u], 3.0 + step as f64 * dt, dt, |stage| {
            [stage.fields()[0].d2(0, Second)]
        })?;
    }
    assert!((u.time() - 3.0 - 50.0 * dt).abs() < 1e-14);
    assert!((&u - parabola - u.time()).norm_max()? < 1e-14);
    Ok(())
}

fn rk3_keeps_its_order_at_a_moving_wall(world: &World) -> Result<()> {
    // The point beside the wall follows u' = sin t − u, from 0.
    let grid = grid(world, [cells(16)], 1)?;
    let error = |steps: usize| -> Result<f64> {
        let mut u = grid
            .field()?
            .with_boundaries(Boundary::dirichlet(grid.time::<f64>().sin()))?;
        let (mut rk3, dt) = (Rk3::new(&grid)?, 1.0 / steps as f64);
        for step in 0..steps {
            rk3.step_expr([&mut u], step as f64 * dt, dt, |stage| {
                [0.5 * (stage.fields()[0].shift(0, -1) - stage.fields()[0])]
            })?;
        }
        Ok(
            (u.within(s![..1]).sum()? - (1.0_f64.sin() - 1.0_f64.cos() + (-1.0_f64).exp()) / 2.0)
                .abs(),
        )
    };
    assert_order([error(10)?, error(20)?], 3, "the step");
    Ok(())
}

fn values_mix_time_position_and_fields(world: &World) -> Result<()> {
    let grid = grid(world, [cells(8), ring(9)], 1)?;
    let ([x, y], t) = (grid.coords::<f64>(), grid.time::<f64>());
    let mut other = grid.field_from(labels(&grid))?;
    let values = y.less(4.0).select(&t * &other, &x - &t * &t);
    let mut u =
        grid.at([Face; 2])
            .field()?
            .with_boundary(0, Side::High, Boundary::dirichlet(values))?;
    other.assign(f64::NAN)?;
    u.set_time(3.0);
    refused(
        u.shift(1, 1).sum(),
        ErrorKind::StaleGhosts,
        &["out of date"],
    );
    u.exchange()?;
    expect(&u, |[i, j]| match (i, j) {
        (8, ..4) => 3.0 * label([7, j]),
        (8, _) => 8.0 - 9.0,
        _ => 0.0,
    })?;
    if world.size() > 1 {
        u.set_time(world.rank() as f64);
        refused(u.exchange(), ErrorKind::Communication, &["time"]);
    }
    Ok(())
}

fn the_time_is_refused_elsewhere(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16)], 1)?;
    let (t, [x], mut u) = (grid.time::<f64>(), grid.coords::<f64>(), grid.field()?);
    let words = ["only in a boundary condition"];
    refused(u.assign(&t), ErrorKind::InvalidArgument, &words);
    refused(u.assign(&t * &x), ErrorKind::InvalidArgument, &words);
    refused(t.sum(), ErrorKind::InvalidArgument, &words);
    refused(
        (&t * &x).local().to_vec(),
        ErrorKind::InvalidArgument,
        &words,
    );
    assert!((&t * &x).gather(0).is_err() && (&t * &x).integral().is_err());
    for shifted in [
        Boundary::dirichlet((&t * &x).shift(0, 1)),
        Boundary::rule(|ghost| ghost.image().d1(0, Second)),
    ] {
        refused(
            u.set_boundary(0, Side::Low, shifted),
            ErrorKind::InvalidArgument,
            &["cannot be shifted"],
        );
    }
    Ok(())
}

fn fourth_order_walls_give_the_curvature_of_a_parabola(world: &World) -> Result<()> {
    let grid = grid(world, [few_nodes(world, 2)], 2)?;
    for grid in locations().map(|location| grid.at(location)) {
        let parabola = grid.coords::<f64>()[0].powi(2);
        let u = grid
            .field_from(&parabola)?
            .with_boundaries(Boundary::dirichlet(&parabola).with_accuracy(Fourth))?;
        for accuracy in [Second, Fourth] {
            assert!(
                (u.d2(0, accuracy) - 2.0).norm_max()? < 1e-11,
                "{:?}",
                grid.location()
            );
        }
    }
    Ok(())
}

/// The largest error in a ghost of `exp(3x)`, under each kind of condition.
fn ghost_errors(grid: &Grid<1>, accuracy: Accuracy) -> Result<Vec<f64>> {
    let exact = (3.0 * &grid.coords::<f64>()[0]).exp();
    let kinds = [
        |u: &FieldExpr<'static, f64, 1>, _| Boundary::dirichlet(u),
        |_: &_, _| Boundary::outflow(),
        |u: &_, slope: f64| Boundary::neumann(slope * u),
        |u: &_, slope: f64| Boundary::robin(2.0, 0.5, (2.0 + 0.5 * slope) * u),
    ];
    let error = |kind: fn(&FieldExpr<'static, f64, 1>, f64) -> Boundary<'static, f64, 1>| {
        let u = (grid.field_from(&exact)?)
            .with_boundary(0, Side::Low, kind(&exact, -3.0).with_accuracy(accuracy))?
            .with_boundary(0, Side::High, kind(&exact, 3.0).with_accuracy(accuracy))?;
        let beyond = |by| (&u / &exact - 1.0).shift(0, by).abs();
        let radius = accuracy.radius() as isize;
        beyond(-radius).maximum(beyond(radius)).max()
    };
    kinds.into_iter().map(error).collect()
}

fn ghosts_have_the_order_of_their_condition(world: &World) -> Result<()> {
    for is_stretched in [false, true] {
        let [coarse, fine] = [32, 64].map(|n| {
            let even = Grid::builder([Axis::cells(n, 0.0..1.0)]).ghosts(4);
            let builder = if is_stretched {
                even.stretch_by(0, wavy)
            } else {
                even
            };
            builder.build(world, &world.device()?)
        });
        assert_orders(
            [coarse?, fine?],
            ghost_errors,
            |kind, location, accuracy| {
                // A ghost from a slope must be one order better, as the slope divides it by a length.
                let is_mirrored_value = kind == 3 && accuracy == Second && location == [Centre];
                2 * accuracy.radius() + usize::from(kind >= 2 && !is_mirrored_value)
            },
        )?;
    }
    Ok(())
}

fn robin_walls_hold_between_the_points(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8), Axis::cells(8, 0.0..1.0)], 1)?;
    let a = 1.0 + &grid.coords::<f64>()[0];
    let u = grid
        .field_from(grid.uniform::<f64>(1))?
        .with_boundaries(Boundary::robin(&a, 0.25, 7.0))?;
    for (wall, outward) in [(s![.., ..1], -1.0), (s![.., -1..], 1.0)] {
        let found = &a * u.to([Face; 2]) + 0.25 * outward * u.d_staggered(1, Second);
        assert!((found - 7.0).within(wall).norm_max()? < 1e-14);
    }
    let mut v = grid
        .at([Face; 2])
        .field()?
        .with_boundaries(Boundary::robin(2.0, 0.0, 7.0))?;
    assert_eq!(v.sum()?, 16.0 * 3.5);
    refused(
        v.set_boundary(1, Side::Low, Boundary::robin(0.0, 0.0, 1.0)),
        ErrorKind::InvalidArgument,
        &["Robin"],
    );
    Ok(())
}

fn a_rule_sees_values_distances_and_time(world: &World) -> Result<()> {
    let builder = Grid::builder([Axis::cells(24, 0.0..1.0), ring(4)])
        .ghosts(2)
        .stretch_by(0, |x| x * x);
    let grid = builder.build(world, &world.device()?)?;
    for grid in [grid.at([Centre, Face]), grid.at([Face; 2])] {
        let ([x, y], t) = (grid.coords::<f64>(), grid.time::<f64>());
        let line = Boundary::rule(|ghost| {
            let slope = (ghost.inside(1) - ghost.inside(3)) / (ghost.depth(3) - ghost.depth(1));
            ghost.image() + 2.0 * ghost.distance() * slope + &t * &y
        });
        let mut u = grid.field_from(5.0 * &x)?.with_boundaries(line)?;
        u.set_time(10.0);
        u.exchange()?;
        for (by, end) in [(-2, s![..2, ..]), (2, s![-2.., ..])] {
            let error = (&u - 5.0 * &x).shift(0, by) - 10.0 * &y;
            assert!(error.within(end).norm_max()? < 1e-13);
        }
    }
    Ok(())
}

fn a_condition_may_not_read_past_the_ghosts(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16), cells(3)], 1)?;
    let mut u = grid.field::<f64>()?;
    let mut set = |axis, boundary| u.set_boundary(axis, Side::High, boundary);
    refused(
        set(0, Boundary::neumann(0.0).with_accuracy(Fourth)),
        ErrorKind::StaleGhosts,
        &["4 points", ".ghosts(2)", "conditions.rs"],
    );
    refused(
        set(0, Boundary::rule(|ghost| ghost.inside(2))),
        ErrorKind::StaleGhosts,
        &["3 points"],
    );
    refused(
        set(1, Boundary::rule(|ghost| ghost.inside(usize::MAX))),
        ErrorKind::Shape,
        &["which has 3"],
    );
    let [_, y] = grid.at([Face; 2]).coords::<f64>();
    refused(
        set(0, Boundary::dirichlet(y)),
        ErrorKind::Shape,
        &["two locations"],
    );
    Ok(())
}

fn an_assigned_wall_reads_along_itself(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), cells(8)], 1)?;
    let mut other = grid.field_from(labels(&grid))?;
    let mut u = grid
        .field_from(1.0)?
        .with_boundary(1, Side::Low, Boundary::symmetric())?;
    refused(
        u.assign_wall(1, Side::Low, Boundary::dirichlet(0.0)),
        ErrorKind::InvalidArgument,
        &["manual"],
    );
    u.set_boundary(1, Side::High, Boundary::manual())?;
    u.assign_wall(
        1,
        Side::High,
        Boundary::rule(|ghost| ghost.inside(0) + other.shift(0, 1).shift(1, -1)),
    )?;
    // It ran where it was written, and no later.
    other.assign(0.0)?;
    u.assign_and_exchange(2.0)?;
    for ([i, j], value) in points(&u)? {
        assert_eq!(
            value,
            if j == 8 {
                1.0 + label([(i + 1) % 16, 6])
            } else {
                2.0
            }
        );
    }
    Ok(())
}

fn a_stage_may_fail(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16)], 1)?;
    let (mut u, mut rk3) = (grid.field_from(1.0_f64)?, Rk3::new(&grid)?);
    let mut drain = |u: &mut Field<f64, 1>| {
        rk3.try_step_expr([u], 0.0, 1.0, |stage| {
            match stage.fields()[0].min()? > 0.0 {
                true => Ok([(-1.25).into_expr()]),
                false => Err(Error::other("it has run dry")),
            }
        })
    };
    drain(&mut u)?;
    let before = u.max()?;
    refused(drain(&mut u), ErrorKind::Other, &["run dry"]);
    assert!(u.max()? == before && (before + 0.25).abs() < 1e-15);
    u.assign(0.5)?;
    refused(
        drain(&mut u),
        ErrorKind::Other,
        &["run dry", "midway", "t = 0.75"],
    );
    Ok(())
}

fn walls_of_many_fields_and_layers_are_filled_together(world: &World) -> Result<()> {
    let grid = grid(world, [cells(80), cells(80)], 9)?;
    let grids: [_; 4] = std::array::from_fn(|k| grid.at(locations().nth(k).unwrap()));
    let plane = |grid: &Grid<2>| {
        let [x, y] = grid.coords::<f64>();
        x - 3.0 * y
    };
    let [a, b, c, d] = grids
        .each_ref()
        .map(|at| at.field()?.with_boundaries(Boundary::dirichlet(plane(at))));
    let mut fields = [a?, b?, c?, d?];
    grid.assign_all_and_exchange(fields.each_mut(), grids.each_ref().map(plane))?;
    for field in &fields {
        let [x, y] = field.grid().positions().map(|positions| positions[0]);
        for ([i, j], value) in points(field)? {
            assert_eq!(value, x + i as f64 - 3.0 * (y + j as f64), "at {i}, {j}");
        }
    }
    Ok(())
}
