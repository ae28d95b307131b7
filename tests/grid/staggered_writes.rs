//! Assignments to staggered fields: several in one kernel, and the points that their walls set.

use std::f64::consts::TAU;

use ferrogrid::prelude::{Accuracy::*, *};
use ferrogrid::{ErrorKind, Result};

use crate::support::*;

cases!(staggered_writes:
    one_kernel_writes_several_locations,
    one_kernel_writes_several_regions,
    points_that_a_wall_sets_need_not_be_computed,
    a_normal_velocity_is_odd_about_the_wall,
    a_part_may_be_as_thin_as_its_ghosts,
    rk3_steps_staggered_fields,
    an_exchange_in_the_same_call_changes_no_point_or_ghost,
    both_walls_of_a_short_first_axis_set_their_points,
);

fn one_kernel_writes_several_locations(world: &World) -> Result<()> {
    // Rows are long enough for vector stores, and the last face starts a vector of its own.
    let grid = grid(world, [cells(64), nodes(10), ring(5)], 1)?;
    let grids: [_; 4] = std::array::from_fn(|k| grid.at(locations().nth(k).unwrap()));
    let [a, b, c, d] = grids
        .each_ref()
        .map(|at| at.field::<f64>()?.with_boundaries(Boundary::manual()));
    let mut fields = [a?, b?, c?, d?];
    grid.assign_all(fields.each_mut(), grids.each_ref().map(labels))?;
    grid.update_all_and_exchange(fields.each_mut(), |old| old.map(|old| -old))?;
    for field in &fields {
        for (index, value) in points(field)? {
            assert_eq!(
                value,
                image(field.grid(), index).map_or(0.0, |at| -label(at)),
                "at {index:?}"
            );
        }
    }
    Ok(())
}

fn one_kernel_writes_several_regions(world: &World) -> Result<()> {
    let grid = grid(world, [ring(70), cells(9)], 1)?;
    let [mut u, mut v, mut w] = [
        grid.field_from(1_i32)?,
        grid.field_from(2_i32)?,
        grid.field_from(3_i32)?,
    ];
    grid.update_all_and_exchange([&mut u, &mut v, &mut w], |[u, v, w]| {
        [
            (10 * &v).within(s![3..41, ..4]),
            (10 * u).within(s![33.., 2..]),
            w.within(s![5..5, ..]),
        ]
    })?;
    expect(
        &u,
        |[i, j]| if (3..41).contains(&i) && j < 4 { 20 } else { 1 },
    )?;
    expect(&v, |[i, j]| if i >= 33 && j >= 2 { 10 } else { 2 })?;
    // A scalar takes the region that all the others have.
    grid.assign_all_and_exchange([&mut u, &mut w], [v.within(s![..2, ..]), 7.into_expr()])?;
    expect(&w, |[i, _]| if i < 2 { 7 } else { 3 })
}

fn points_that_a_wall_sets_need_not_be_computed(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16)], 1)?;
    let p = grid.field_from(grid.coords::<f64>()[0].powi(2))?;
    let mut v = grid
        .at([Face])
        .field()?
        .with_boundary(0, Side::Low, Boundary::dirichlet(5.0))?;
    refused(
        v.assign(p.d_staggered(0, Second)),
        ErrorKind::StaleGhosts,
        &["Side::High"],
    );
    v.set_boundary(0, Side::High, Boundary::antisymmetric())?;
    v.update_and_exchange(|v| v + p.d_staggered(0, Second))?;
    expect(&v, |[i]| match i {
        0 => 5.0,
        16 => 0.0,
        _ => 2.0 * i as f64,
    })
}

fn a_normal_velocity_is_odd_about_the_wall(world: &World) -> Result<()> {
    for (axis, location) in [(cells(40), Face), (nodes(41), Centre)] {
        let grid = grid(world, [axis], 4)?.at([location]);
        let wave = |grid: &Grid<1>| TAU / 80.0 * &grid.coords::<f64>()[0];
        let v = grid
            .field_from(wave(&grid).sin())?
            .with_boundaries(Boundary::antisymmetric())?;
        let exact = TAU / 80.0 * wave(&grid.staggered()[0]).cos();
        assert!((v.d_staggered(0, Eighth) - exact).norm_max()? < 1e-12);
    }
    Ok(())
}

fn a_part_may_be_as_thin_as_its_ghosts(world: &World) -> Result<()> {
    let len = 2 * world.size();
    let grid = grid(world, [cells(len)], 2)?.at([Face]);
    let mut u = grid
        .field()?
        .with_boundaries(Boundary::dirichlet(100.0 + &grid.coords::<f64>()[0]))?;
    u.assign_and_exchange(labels(&grid))?;
    let len = len as i64;
    let inside = |i: i64| if i % len == 0 { 100 + i } else { i + 1 } as f64;
    for ([i], value) in points(&u)? {
        let wall = i.clamp(0, len);
        assert_eq!(value, 2.0 * inside(wall) - inside(2 * wall - i), "at {i}");
    }
    Ok(())
}

fn rk3_steps_staggered_fields(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(64, 0.0..0.5)], 1)?;
    let ([x], [faces]) = (grid.coords::<f64>(), grid.staggered());
    let mut p = grid.field_from((TAU * &x).cos())?;
    let mut v = faces.field()?.with_boundaries(Boundary::antisymmetric())?;
    let mut rk3 = Rk3::new(&grid)?;
    for step in 0..40 {
        rk3.step_expr([&mut p, &mut v], step as f64 * 0.005, 0.005, |stage| {
            let [p, v] = stage.fields();
            [-v.d_staggered(0, Second), -p.d_staggered(0, Second)]
        })?;
    }
    let exact = (TAU * 0.2).sin() * (TAU * &faces.coords::<f64>()[0]).sin();
    assert!((&v - exact).norm_max()? < 1e-4);
    assert!((&p - (TAU * 0.2).cos() * (TAU * x).cos()).norm_max()? < 2e-4);
    Ok(())
}

fn an_exchange_in_the_same_call_changes_no_point_or_ghost(world: &World) -> Result<()> {
    let grid = grid(world, [cells(17), nodes(12)], 2)?;
    let grids: [_; 4] = std::array::from_fn(|k| grid.at(locations().nth(k).unwrap()));
    let kinds = [
        None,
        Some(Boundary::manual()),
        Some(Boundary::dirichlet(3.0)),
        Some(Boundary::outflow()),
    ];
    let regions = [s![.., ..], s![1.., ..-1], s![2..-2, ..], s![-1.., ..1]];
    for case in 0..64_usize {
        let make = |k: usize| {
            let mut field = grids[k].field_from(-1.0)?;
            for (wall, (axis, side)) in [0, 1]
                .into_iter()
                .flat_map(|a| [(a, Side::Low), (a, Side::High)])
                .enumerate()
            {
                if let Some(kind) = &kinds[((case * 37 + k * 101) >> (2 * wall)) % 4] {
                    field.set_boundary(axis, side, kind.clone())?;
                }
            }
            field.exchange().map(|()| field)
        };
        let all = || Result::Ok([make(0)?, make(1)?, make(2)?, make(3)?]);
        let source = |k: usize| labels(&grids[k]).within(regions[(case >> k) % 7 % 4]);
        let (mut together, mut apart) = (all()?, all()?);
        grid.assign_all_and_exchange(together.each_mut(), [0, 1, 2, 3].map(source))?;
        for (k, field) in apart.iter_mut().enumerate() {
            field.assign(source(k))?;
            field.exchange()?;
            assert_eq!(
                points(field)?,
                points(&together[k])?,
                "case {case}, field {k}"
            );
        }
    }
    Ok(())
}

fn both_walls_of_a_short_first_axis_set_their_points(world: &World) -> Result<()> {
    for len in 2..=10 {
        let builder = Grid::builder([nodes(len), cells(8)]).process_grid([1, 0]);
        let u = builder
            .build(world, &world.device()?)?
            .field_from(1.0_f32)?;
        let u = u.with_boundary(0, Side::Low, Boundary::dirichlet(2.0))?;
        let u = u.with_boundary(0, Side::High, Boundary::symmetric())?;
        expect(&u, |[i, _]| if i == 0 { 2.0 } else { 1.0 })?;
        let mut u = u.with_boundary(0, Side::High, Boundary::dirichlet(3.0))?;
        u.assign_and_exchange(1.0)?;
        expect(&u, |[i, _]| {
            if i == 0 {
                2.0
            } else if i == len as i64 - 1 {
                3.0
            } else {
                1.0
            }
        })?;
    }
    Ok(())
}
