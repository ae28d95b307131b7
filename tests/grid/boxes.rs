//! Fields that cover only a box of their grid.

use std::ops::Range;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::Array2;

use crate::support::*;

cases!(boxes:
    one_box_takes_the_old_values_of_another_that_is_replaced,
    shifts_cross_the_edge_of_any_box, writes_and_reductions_cover_the_box,
    one_kernel_writes_boxes_and_whole_fields, a_box_stores_no_more_than_itself, mistakes_are_refused,
    rk3_steps_a_box_beside_a_whole_field,
);

fn shifts_cross_the_edge_of_any_box(world: &World) -> Result<()> {
    let ranges: [Range<usize>; 6] = [0..3, 14..17, 1..16, 7..8, 0..17, 5..5];
    for (axes, ranks) in [
        ([ring(17), cells(17)], [0, 1]),
        ([cells(17), ring(17)], [0, 1]),
        ([ring(17); 2], [0, 0]),
    ] {
        let builder = Grid::builder(axes).ghosts(2).process_grid(ranks);
        let grid = builder.build(world, &world.device()?)?.at([Face, Centre]);
        for (k, along_x) in ranges.iter().enumerate() {
            let region = [along_x.clone(), ranges[(k + 2) % 5].clone()];
            let mut u =
                grid.field_within(region.clone().map(Slice::from), Complex::new(-1.0, 0.5))?;
            u.assign_and_exchange(labels(&grid) * Complex::new(1.0, -1.0))?;
            let value = |index| match image(&grid, index) {
                Some(at) if (0..2).all(|a| region[a].contains(&(at[a] as usize))) => {
                    Complex::new(label(at), -label(at))
                }
                _ => Complex::new(-1.0, 0.5),
            };
            for [x, y] in [[0, 0], [2, -1], [-2, 2]] {
                let shifted = grid.field_from(u.shift(0, x as isize).shift(1, y as isize))?;
                expect(&shifted, |[i, j]| value([i + x, j + y]))?;
            }
        }
    }
    Ok(())
}

fn writes_and_reductions_cover_the_box(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16), cells(12)], 1)?;
    let mut u = grid.field_within(s![2..5, -2..], 1e6)?;
    assert_eq!((u.region(), u.max()?), ([2..5, 10..12], 0.0));
    u.assign(labels(&grid))?;
    u.update(|u| (2.0 * u).within(s![4.., ..]))?;
    let expected = Array2::from_shape_fn((3, 2), |(i, j)| {
        label([i as i64 + 2, j as i64 + 10]) * [1.0, 1.0, 2.0][i]
    });
    assert_eq!(u.gather(0)?, world.is_root().then(|| expected.clone()));
    assert_eq!(
        (u.sum()?, u.integral()?, (&u * &u).sqrt().mean()?),
        (expected.sum(), expected.sum(), expected.sum() / 6.0)
    );
    assert_eq!((u.argmax()?, u.mean_profile(1)?.len()), ([4, 11], 2));
    assert_eq!((&u + grid.constant(0.0)).sum()?, expected.sum() + 186e6);

    let mut copy = u.try_clone()?;
    copy.scatter(Some((-&expected).view()), 0)?;
    assert_eq!((&copy + &u).norm_max()?, 0.0);
    assert_eq!(
        copy.to([Face, Centre]).within(s![5..6, 11..12]).sum()?,
        (1e6 - expected[[2, 1]]) / 2.0
    );
    Ok(())
}

fn one_kernel_writes_boxes_and_whole_fields(world: &World) -> Result<()> {
    let grid = grid(world, [ring(70), cells(9)], 1)?;
    let (mut left, mut right) = (
        grid.field_within(s![..5, ..], 100_i32)?,
        grid.field_within(s![-7.., 1..], 200)?,
    );
    let mut whole = grid.field_from(1)?;
    for _ in 0..2 {
        grid.update_all_and_exchange(
            [&mut left, &mut whole, &mut right],
            |[left, whole, right]| [&left + &whole, &left + &right, &right + 2],
        )?;
    }
    expect(&whole, |[i, j]| {
        (if i < 5 { 1 } else { 100 }) + if i >= 63 && j >= 1 { 2 } else { 200 }
    })?;
    assert_eq!(
        [left.min()?, left.max()?, right.min()?, right.max()?],
        [201, 201, 4, 4]
    );
    assert_eq!(right.shift(0, -1).within(s![..1, ..]).sum()?, 200 + 8 * 4);
    Ok(())
}

fn a_box_stores_no_more_than_itself(world: &World) -> Result<()> {
    // A whole field would take 8 TiB.
    let grid = grid(world, [ring(1 << 20), cells(1 << 20)], 1)?;
    let mut u = grid.field_within(s![-4.., 500_000..500_003], 0.0_f64)?;
    u.assign_and_exchange(grid.indices()[1].cast::<f64>())?;
    assert_eq!(
        u.shift(0, -1).within(s![..2, 499_999..500_002]).sum()?,
        1_000_001.0
    );
    Ok(())
}

fn mistakes_are_refused(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16)], 1)?;
    refused(
        grid.field_within(s![10..20], 0.0),
        ErrorKind::Shape,
        &["20", "16"],
    );
    let mut u = grid.field_within(s![..4], 0.0)?;
    refused(
        u.set_boundary(0, Side::Low, Boundary::symmetric()),
        ErrorKind::InvalidArgument,
        &["only a box"],
    );
    refused(
        u.update(|u| u.shift(0, 1)),
        ErrorKind::Aliasing,
        &["neighbours"],
    );
    u.assign(1.0)?;
    refused(
        u.shift(0, 1).sum(),
        ErrorKind::StaleGhosts,
        &["out of date"],
    );
    if world.size() > 1 {
        let own = grid.field_within([Slice::from(..world.rank())], 0.0);
        refused(own, ErrorKind::Communication, &["the box"]);
    }
    Ok(())
}

fn rk3_steps_a_box_beside_a_whole_field(world: &World) -> Result<()> {
    let grid = grid(world, [cells(16)], 1)?;
    let (mut u, mut memory) = (grid.field::<f64>()?, grid.field_within(s![..4], 0.0)?);
    let mut rk3 = Rk3::new(&grid)?;
    for step in 0..4 {
        rk3.step_expr([&mut u, &mut memory], step as f64 * 0.5, 0.5, |stage| {
            [stage.fields()[1].expr(), 3.0.into_expr()]
        })?;
    }
    let exact = grid.indices()[0].less(4).select(6.0, 0.0);
    assert!((&u - exact).norm_max()? < 1e-14 && (&memory - 6.0).norm_max()? < 1e-14);
    Ok(())
}

fn one_box_takes_the_old_values_of_another_that_is_replaced(world: &World) -> Result<()> {
    let grid = grid(world, [cells(24)], 1)?;
    let (mut first, mut second) = (
        grid.field_within(s![2..20], 0.0)?,
        grid.field_within(s![2..20], 0.0)?,
    );
    first.assign(3.0)?;
    let [x] = grid.coords::<f64>();
    grid.update_all([&mut first, &mut second], |[first, _]| [2.0 * x, first])?;
    assert_eq!(
        (first.min()?, second.min()?, second.max()?),
        (5.0, 3.0, 3.0)
    );
    Ok(())
}
