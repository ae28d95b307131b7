//! Coordinates, profiles, random values, shifts, regions and updates.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::*;

fn coordinates_follow_the_kind_of_axis(world: &World) -> Result<()> {
    let axes = [
        Axis::periodic(8, -1.0..1.0),
        Axis::cells(8, 0.0..4.0),
        Axis::nodes(17, 2.0..4.0),
    ];
    let grid = grid(world, axes, 1)?;
    let [x, y, z] = grid.coords::<f64>();
    expect(&grid.field_from(x)?, |[i, _, _]| -1.0 + 0.25 * i as f64)?;
    expect(&grid.field_from(y)?, |[_, j, _]| 0.25 + 0.5 * j as f64)?;
    expect(&grid.field_from(z)?, |[_, _, k]| 2.0 + 0.125 * k as f64)?;
    let [_, y, _] = grid.coords::<f32>();
    expect(&grid.field_from(y)?, |[_, j, _]| 0.25 + 0.5 * j as f32)
}

fn a_profile_lines_up_with_its_axis(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8), cells(9)], 1)?;
    let squares = [0, 1, 4, 9, 16, 25, 36, 49, 64];
    expect(&grid.field_from(grid.profile(1, &squares)?)?, |[_, y]| {
        y * y
    })?;
    refused(
        grid.profile(0, &squares),
        ErrorKind::Shape,
        &["9 values", "8 points"],
    );
    refused(
        grid.profile(2, &squares),
        ErrorKind::InvalidArgument,
        &["axis 2"],
    );
    let past_the_wall = grid.profile(1, &squares)?.shift(1, 1);
    assert_eq!(past_the_wall.within(s![..1, -2..]).sum()?, 64 + 64);
    Ok(())
}

fn everything_shifts_round_a_periodic_axis(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), ring(6)], 2)?;
    let [x, _] = grid.coords::<f64>();
    let profile = grid.profile(1, &[3.0, 1.0, 4.0, 1.0, 5.0, 9.0])?;
    for values in [labels(&grid), x, profile, grid.uniform(7), grid.normal(7)] {
        let field = grid.field_from(&values)?;
        let difference = values.shift(0, -2).shift(1, 1) - field.shift(1, 1).shift(0, -2);
        assert_eq!(difference.abs().max()?, 0.0);
    }
    let shifted = grid.field_from(grid.field_from(labels(&grid))?.shift(0, -2).shift(1, 1))?;
    expect(&shifted, |[x, y]| label([(x + 14) % 16, (y + 1) % 6]))
}

fn huge_shifts_are_refused_even_in_opposite_directions(world: &World) -> Result<()> {
    let u = grid(world, [ring(16), ring(16)], 1)?.field::<f64>()?;
    for [there, back] in [[(1 << 40) + 2, -(1 << 40)], [isize::MIN, isize::MAX]] {
        let sum = u.shift(1, there).shift(1, back).sum();
        refused(sum, ErrorKind::Limit, &[&there.to_string(), "1024"]);
    }
    assert_eq!(u.shift(1, 1024).shift(1, -1023).sum()?, 0.0);
    Ok(())
}

fn random_values_depend_on_the_global_index_alone(world: &World) -> Result<()> {
    use ferrogrid_kernels::random::{normal_f32, uniform_f64};
    let grid = grid(world, [ring(9), cells(8), ring(5)], 1)?;
    let flat = |[x, y, z]: [i64; 3]| (x + 9 * (y + 8 * z)) as u64;
    expect(&grid.field_from(grid.uniform(11))?, |index| {
        uniform_f64(11, flat(index))
    })?;
    expect(&grid.field_from(grid.normal(12))?, |index| {
        normal_f32(12, flat(index))
    })
}

fn a_constant_fills_a_field(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8), ring(3)], 1)?;
    expect(&grid.field::<i32>()?, |_| 0)?;
    expect(&grid.field_from(2.5)?, |_| 2.5)
}

fn a_region_is_written_and_the_rest_kept(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), cells(9)], 1)?;
    let mut field = grid.field_from(labels(&grid))?;
    field.update(|old| (-old).within(s![3..-2, 5..]))?;
    field.assign_and_exchange(grid.constant(0.5).within(s![..1, ..1]))?;
    field.assign_and_exchange(grid.constant(9.0).within(s![4..4, ..]))?;
    expect(&field, |index| match index {
        [0, 0] => 0.5,
        [3..14, 5..9] => -label(index),
        _ => label(index),
    })
}

fn a_region_keeps_a_stencil_off_the_walls(world: &World) -> Result<()> {
    let grid = grid(world, [nodes(24), nodes(7)], 2)?;
    let [x, y] = grid.coords::<f64>();
    let u = grid.field_from(&x * &x + 2.0 * &y * &y)?;
    let inside = u.laplacian(Accuracy::Second).within(s![1..-1, 1..-1]);
    assert_eq!(
        (inside.min()?, inside.max()?, inside.sum()?),
        (6.0, 6.0, 6.0 * 22.0 * 5.0)
    );
    let too_near = u.laplacian(Accuracy::Fourth).within(s![2..-2, 2..-1]).sum();
    refused(
        too_near,
        ErrorKind::StaleGhosts,
        &["Side::High of axis 1", "stay 2 point"],
    );
    Ok(())
}

fn bad_regions_are_refused(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16)], 1)?;
    let [u, v] = grid.fields::<f64, 2>()?;
    refused(u.within(s![..17]).sum(), ErrorKind::Shape, &["17", "16"]);
    refused(u.within(s![..;2]).sum(), ErrorKind::Shape, &["step"]);
    refused(
        (u.within(s![..8]) + &v).sum(),
        ErrorKind::Shape,
        &["[0..8]", "within"],
    );
    Ok(())
}

fn several_outputs_all_read_the_old_values(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), ring(5)], 1)?;
    let (mut a, mut b) = (grid.field_from(labels(&grid))?, grid.field_from(1.0)?);
    grid.update_all([&mut a, &mut b], |[a, b]| [&a + &b, a - b])?;
    grid.exchange([&mut a, &mut b])?;
    expect(&a, |index| label(index) + 1.0)?;
    expect(&b, |index| label(index) - 1.0)
}

fn local_views_lead_to_tensors_and_back(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), ring(5)], 1)?;
    let source = grid.field_from(labels(&grid))?;
    let mut tensor = Tensor::<f64, 2>::zeros(grid.device(), grid.local_shape())?;
    tensor.assign(source.shift(0, 1).local() + source.local())?;
    let mut field = grid.field()?;
    field.edit_local(|mut view| view.assign(&tensor))?;
    refused(
        field.shift(1, 1).sum(),
        ErrorKind::StaleGhosts,
        &["tests/grid/expressions.rs"],
    );
    refused(
        tensor.assign(field.shift(1, 1).local()),
        ErrorKind::StaleGhosts,
        &["exchange"],
    );
    field.exchange()?;
    expect(&field, |[x, y]| label([x, y]) + label([(x + 1) % 16, y]))
}

fn a_refused_assignment_changes_nothing(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), ring(5)], 1)?;
    let (mut u, v) = (grid.field_from(labels(&grid))?, grid.field::<f64>()?);
    assert!(u.assign_and_exchange(v.shift(0, 2)).is_err());
    assert!(u.update_and_exchange(|old| old.shift(0, 1)).is_err());
    assert!(u.update(|old| old.shift(1, -1)).is_err());
    expect(&grid.field_from(u.shift(0, 1))?, |[x, y]| {
        label([(x + 1) % 16, y])
    })
}

cases!(expressions:
    coordinates_follow_the_kind_of_axis,
    a_profile_lines_up_with_its_axis,
    everything_shifts_round_a_periodic_axis,
    huge_shifts_are_refused_even_in_opposite_directions,
    random_values_depend_on_the_global_index_alone,
    a_constant_fills_a_field,
    a_region_is_written_and_the_rest_kept,
    a_region_keeps_a_stencil_off_the_walls,
    bad_regions_are_refused,
    several_outputs_all_read_the_old_values,
    local_views_lead_to_tensors_and_back,
    a_refused_assignment_changes_nothing,
);
