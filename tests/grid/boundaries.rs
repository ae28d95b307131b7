//! Conditions at walls.

use std::ops::Range;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::*;

type NewAxis = fn(usize, Range<f64>) -> Axis;

/// The error in a solution of the heat equation, `exp(-3t / 4) cos(x + 0.4) exp(y / 2)`, between
/// Dirichlet walls at the low ends and Neumann walls at the high ones.
fn heat_error(world: &World, axis: Axis) -> Result<f64> {
    let grid = grid(world, [axis; 2], 1)?;
    let [x, y] = grid.coords::<f64>();
    let exact = |t: f64| (-0.75 * t).exp() * (&x + 0.4).cos() * (0.5 * &y).exp();
    let slope_x = |t: f64| -(-0.75 * t).exp() * (&x + 0.4).sin() * (0.5 * &y).exp();
    let walls = |u: &mut Field<f64, 2>, t: f64| {
        u.set_boundary(0, Side::Low, Boundary::dirichlet(exact(t)))?;
        u.set_boundary(1, Side::Low, Boundary::dirichlet(exact(t)))?;
        u.set_boundary(0, Side::High, Boundary::neumann(slope_x(t)))?;
        u.set_boundary(1, Side::High, Boundary::neumann(0.5 * exact(t)))
    };
    let steps = (0.05 / (0.2 * axis.spacing().powi(2))).ceil() as usize;
    let dt = 0.05 / steps as f64;
    let [mut u, mut next] = grid.fields()?;
    walls(&mut u, 0.0)?;
    u.assign_and_exchange(exact(0.0))?;
    for step in 1..=steps {
        walls(&mut next, step as f64 * dt)?;
        next.assign_and_exchange(&u + dt * u.laplacian(Accuracy::Second))?;
        std::mem::swap(&mut u, &mut next);
    }
    (&u - exact(0.05)).abs().max()
}

fn each_condition_mirrors_as_documented(world: &World) -> Result<()> {
    let device = world.device()?;
    let padded = |axis: Axis, boundary: Boundary<'_, f64, 1>| {
        let grid = Grid::builder([axis])
            .ghosts(2)
            .build(&World::single(), &device)?;
        let field = grid.field_from(grid.profile(0, &[1.0, 2.0, 4.0, 8.0])?)?;
        field
            .with_boundaries(boundary)?
            .local_with_ghosts()
            .to_vec()
    };
    let table = [
        (cells(4), Boundary::symmetric(), [2, 1, 1, 2, 4, 8, 8, 4]),
        (
            cells(4),
            Boundary::antisymmetric(),
            [-2, -1, 1, 2, 4, 8, -8, -4],
        ),
        (cells(4), Boundary::dirichlet(5.0), [8, 9, 1, 2, 4, 8, 2, 6]),
        (
            cells(4),
            Boundary::neumann(10.0),
            [32, 11, 1, 2, 4, 8, 18, 34],
        ),
        (nodes(4), Boundary::symmetric(), [4, 2, 1, 2, 4, 8, 4, 2]),
        (
            nodes(4),
            Boundary::antisymmetric(),
            [-4, -2, 0, 2, 4, 0, -4, -2],
        ),
        (nodes(4), Boundary::dirichlet(5.0), [6, 8, 5, 2, 4, 5, 6, 8]),
        (
            nodes(4),
            Boundary::neumann(10.0),
            [44, 22, 1, 2, 4, 8, 24, 42],
        ),
    ];
    for (axis, boundary, wanted) in table {
        assert_eq!(padded(axis, boundary)?, wanted.map(f64::from));
    }
    Ok(())
}

fn mirrors_compose_at_edges_and_corners(world: &World) -> Result<()> {
    let grid = grid(world, [cells(9), ring(14), nodes(12)], 2)?;
    let mut field = grid
        .field_from(labels(&grid))?
        .with_boundaries(Boundary::symmetric())?;
    field.set_boundary(0, Side::High, Boundary::antisymmetric())?;
    field.exchange()?;
    for ([x, y, z], value) in points(&field)? {
        let (sign, mirror_x) = if x > 8 {
            (-1.0, 17 - x)
        } else {
            (1.0, x.max(-1 - x))
        };
        let mirror = [mirror_x, y.rem_euclid(14), z.abs().min(22 - z)];
        assert_eq!(value, sign * label(mirror), "at {:?}", [x, y, z]);
    }
    Ok(())
}

fn a_multilinear_field_continues_through_every_wall(world: &World) -> Result<()> {
    for axis in [cells, nodes] {
        let grid = grid(world, [axis(8), axis(21), axis(7)], 2)?;
        let [x, y, z] = grid.coords::<f64>();
        let exact = (&x + 1.0) * (&y - 2.0) * (&z + 3.0);
        let field = grid
            .field_from(&exact)?
            .with_boundaries(Boundary::dirichlet(&exact))?
            .with_boundary(1, Side::Low, Boundary::neumann(-(&x + 1.0) * (&z + 3.0)))?
            .with_boundary(2, Side::High, Boundary::neumann((&x + 1.0) * (&y - 2.0)))?;
        for (index, value) in points(&field)? {
            let [x, y, z] = index.map(|i| i as f64 + axis(8).coordinate(0));
            assert_eq!(value, (x + 1.0) * (y - 2.0) * (z + 3.0), "at {index:?}");
        }
    }
    Ok(())
}

fn wall_values_come_from_profiles_and_fields(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8), cells(8)], 1)?;
    let inflow = grid.profile(0, &[3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0])?;
    let data = grid.field_from(labels(&grid))?;
    let field = grid
        .field()?
        .with_boundary(1, Side::Low, Boundary::dirichlet(inflow))?
        .with_boundary(1, Side::High, Boundary::dirichlet(&data))?;
    drop(data);
    for ([x, y], value) in points(&field)? {
        let x = x.rem_euclid(8);
        let wall = match y {
            -1 => [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0][x as usize],
            8 => label([x, 7]),
            _ => 0.0,
        };
        assert_eq!(value, 2.0 * wall, "at {:?}", [x, y]);
    }
    Ok(())
}

fn manual_ghosts_are_kept_and_reach_the_corners(world: &World) -> Result<()> {
    let grid = grid(world, [cells(8), ring(16)], 1)?;
    let mut field = grid
        .field_from(labels(&grid))?
        .with_boundaries(Boundary::manual())?;
    let [_, y] = grid.indices();
    let beside = grid.field_from(-y.cast::<f64>())?;
    field.edit_local_with_ghosts(|mut view| match grid.local_start() {
        [0, _] => view
            .slice_mut(s![..1, 1..-1])
            .assign(beside.local().slice(s![..1, ..])),
        _ => Ok(()),
    })?;
    field.update_and_exchange(|old| old + 1.0)?;
    for ([x, y], value) in points(&field)?.into_iter().filter(|([x, _], _)| *x < 0) {
        assert_eq!(value, -y.rem_euclid(16) as f64, "at {:?}", [x, y]);
    }
    assert_eq!(field.shift(0, -1).within(s![..1, ..]).sum()?, -120.0);
    Ok(())
}

fn dirichlet_and_neumann_walls_are_second_order(world: &World) -> Result<()> {
    for (axis, extra) in [(Axis::cells as NewAxis, 0), (Axis::nodes, 1)] {
        let coarse = heat_error(world, axis(14 + extra, 0.0..1.0))?;
        let fine = heat_error(world, axis(28 + extra, 0.0..1.0))?;
        let order = (coarse / fine).log2();
        assert!(
            (order - 2.0).abs() < 0.2,
            "order {order} from {coarse} and {fine}"
        );
    }
    Ok(())
}

fn mirror_walls_keep_the_order_of_the_stencil(world: &World) -> Result<()> {
    let error = |axis: Axis| {
        let grid = grid(world, [axis; 2], 3)?;
        let [x, y] = grid.coords::<f64>();
        let u = grid
            .field_from(x.sin() * y.cos())?
            .with_boundaries(Boundary::symmetric())?
            .with_boundary(0, Side::Low, Boundary::antisymmetric())?
            .with_boundary(0, Side::High, Boundary::antisymmetric())?;
        let operator = u.laplacian(Accuracy::Sixth) + u.d_mixed(0, 1, Accuracy::Sixth);
        (operator + 2.0 * &u + x.cos() * y.sin()).abs().max()
    };
    for (axis, extra) in [(Axis::cells as NewAxis, 0), (Axis::nodes, 1)] {
        let [coarse, fine] = [28, 56].map(|n| error(axis(n + extra, 0.0..std::f64::consts::PI)));
        let order = (coarse? / fine?).log2();
        assert!((order - 6.0).abs() < 0.2, "order {order}");
    }
    Ok(())
}

fn only_walls_take_conditions(world: &World) -> Result<()> {
    let mut field = grid(world, [ring(8), cells(8)], 1)?.field::<f64>()?;
    let mut set = |axis| field.set_boundary(axis, Side::Low, Boundary::symmetric());
    refused(
        set(0),
        ErrorKind::InvalidArgument,
        &["axis 0 is periodic", "Axis::cells"],
    );
    refused(set(2), ErrorKind::InvalidArgument, &["axis 2", "2 axes"]);
    Ok(())
}

cases!(boundaries:
    each_condition_mirrors_as_documented,
    mirrors_compose_at_edges_and_corners,
    a_multilinear_field_continues_through_every_wall,
    wall_values_come_from_profiles_and_fields,
    manual_ghosts_are_kept_and_reach_the_corners,
    dirichlet_and_neumann_walls_are_second_order,
    mirror_walls_keep_the_order_of_the_stencil,
    only_walls_take_conditions,
);
