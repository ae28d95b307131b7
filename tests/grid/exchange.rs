//! Ghost exchange in its three forms.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::collective::process_grids;
use crate::support::*;

fn one_rank_wraps_onto_itself(world: &World) -> Result<()> {
    let grid = Grid::builder([ring(4)])
        .ghosts(2)
        .build(&World::single(), &world.device()?)?;
    let field = grid.field_from(grid.profile(0, &[3, 4, 5, 6])?)?;
    assert_eq!(
        field.local_with_ghosts().to_vec()?,
        [5, 6, 3, 4, 5, 6, 3, 4]
    );
    Ok(())
}

fn edges_and_corners_are_right_on_every_process_grid(world: &World) -> Result<()> {
    let device = world.device()?;
    for parts in process_grids(world.size()) {
        for axes in [
            [ring(17), ring(16), ring(19)],
            [cells(17), ring(16), cells(19)],
        ] {
            let grid = Grid::builder(axes)
                .ghosts(2)
                .process_grid(parts)
                .build(world, &device)?;
            let mut field = grid.field()?;
            field.assign(labels(&grid))?;
            field.exchange()?;
            expect(&field, label)?;
            field.update_and_exchange(|old| old * 2.0 + 1.0)?;
            expect(&field, |index| label(index) * 2.0 + 1.0)?;
        }
    }
    Ok(())
}

fn widths_may_differ_by_axis(world: &World) -> Result<()> {
    for ghosts in [[3, 0, 1], [0, 2, 0], [0, 0, 0]] {
        let builder = Grid::builder([ring(24), ring(16), cells(8)]).ghosts_by_axis(ghosts);
        let grid = builder.build(world, &world.device()?)?;
        expect(&grid.field_from(labels(&grid))?, label)?;
    }
    Ok(())
}

fn a_whole_ring_may_be_thinner_than_its_ghosts(world: &World) -> Result<()> {
    let grid = grid(world, [ring(2), ring(1), ring(24)], 3)?;
    let field = grid.field_from(labels(&grid))?;
    expect(&field, label)?;
    let [from_field, from_indices] =
        [field.expr(), labels(&grid)].map(|u| u.shift(0, -3).shift(1, 3));
    assert!(from_field.equal(from_indices).all()?);
    Ok(())
}

fn long_rows_are_written_once_when_the_first_axis_is_cut(world: &World) -> Result<()> {
    let builder = Grid::builder([ring(99 * world.size()), ring(3)]).process_grid([0, 1]);
    let grid = builder.build(world, &world.device()?)?;
    let mut field = grid.field_from(labels(&grid))?;
    field.update_and_exchange(|old| old + 0.5)?;
    expect(&field, |index| label(index) + 0.5)
}

fn many_fields_travel_together(world: &World) -> Result<()> {
    let grid = grid(world, [ring(12), ring(10)], 1)?;
    let [mut a, mut b, mut c] = grid.fields::<f32, 3>()?;
    let values = [1.0, 2.0, 3.0].map(|factor| (labels(&grid) * factor).cast::<f32>());
    grid.assign_all([&mut a, &mut b, &mut c], values)?;
    grid.exchange([&mut a, &mut b, &mut c])?;
    grid.update_all_and_exchange([&mut a, &mut b], |[a, b]| [b + &c, a])?;
    for (field, factor) in [(&a, 5.0), (&b, 1.0), (&c, 3.0)] {
        expect(field, |index| (label(index) * factor) as f32)?;
    }
    Ok(())
}

fn any_element_type_is_exchanged(world: &World) -> Result<()> {
    let grid = grid(world, [ring(12), ring(10)], 1)?;
    expect(&grid.field_from(labels(&grid).less(405.0))?, |index| {
        label(index) < 405.0
    })?;
    let spin = Complex::new(1.0, -2.0);
    expect(&grid.field_from(labels(&grid) * spin)?, |index| {
        spin * label(index)
    })
}

fn two_grids_have_exchanges_in_flight_together(world: &World) -> Result<()> {
    let (flat, deep) = (
        grid(world, [ring(16); 2], 2)?,
        grid(world, [ring(8); 3], 1)?,
    );
    let ([mut a, mut b, mut copy], mut c) = (flat.fields()?, deep.field()?);
    flat.assign_all([&mut a, &mut b], [labels(&flat), -labels(&flat)])?;
    c.assign(labels(&deep))?;

    let first = flat.begin_exchange([&mut a])?;
    let second = deep.begin_exchange([&mut c])?;
    let third = flat.begin_exchange([&mut b])?;
    let [in_flight] = first.fields();
    refused(
        copy.assign(in_flight.shift(0, 1)),
        ErrorKind::StaleGhosts,
        &["out of date"],
    );
    copy.assign_and_exchange(in_flight)?;
    assert_eq!(
        world.all_gather(&[world.rank()])?,
        Vec::from_iter(0..world.size())
    );
    second.finish()?;
    first.finish()?;
    third.finish()?;

    expect(&a, label)?;
    expect(&b, |index| -label(index))?;
    expect(&c, label)?;
    expect(&copy, label)
}

fn an_abandoned_exchange_leaves_the_ghosts_stale(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16)], 1)?;
    let mut field = grid.field()?;
    field.assign(labels(&grid))?;
    drop(grid.begin_exchange([&mut field])?);
    refused(
        field.shift(0, 1).sum(),
        ErrorKind::StaleGhosts,
        &["out of date"],
    );
    field.exchange()?;
    expect(&field, label)
}

fn a_slow_producer_never_leaves_an_old_value(world: &World) -> Result<()> {
    let grid = grid(world, [ring(48), ring(24), ring(16)], 1)?;
    let [mut field, mut next] = grid.fields()?;
    let zero = (0..20).fold(labels(&grid), |slow, _| slow.sin()) * 0.0;
    field.assign_and_exchange(labels(&grid))?;
    for _ in 0..24 {
        next.assign_and_exchange(field.shift(0, 1).shift(1, -1).shift(2, 1) + &zero + 1.0)?;
        std::mem::swap(&mut field, &mut next);
    }
    expect(&field, |[x, y, z]| {
        label([(x + 24) % 48, y, (z + 24) % 16]) + 24.0
    })
}

fn steps_give_the_bits_of_one_cpu(world: &World) -> Result<()> {
    let run = |world: &World, device: &Device| {
        let axes = [
            Axis::periodic(20, 0.0..2.0),
            Axis::cells(17, 0.0..1.5),
            Axis::nodes(15, -1.0..0.3),
        ];
        let grid = Grid::builder(axes).ghosts(2).build(world, device)?;
        let [x, y, z] = grid.coords::<f64>();
        let mut u = grid
            .field_from(grid.normal(3))?
            .with_boundaries(Boundary::neumann(&x * &z))?;
        u = u.with_boundary(2, Side::High, Boundary::dirichlet((x + y).cos()))?;
        let mut next = u.try_clone()?;
        for _ in 0..5 {
            let rate = u.laplacian(Accuracy::Fourth) + u.d_mixed(1, 2, Accuracy::Fourth).tanh();
            next.assign_and_exchange(&u + 1e-3 * rate)?;
            std::mem::swap(&mut u, &mut next);
        }
        u.gather(0)
    };
    if let Some(together) = run(world, &world.device()?)? {
        let alone = run(&World::single(), &Device::cpu())?.expect("the only rank is the root");
        assert_eq!(together.map(|v| v.to_bits()), alone.map(|v| v.to_bits()));
    }
    Ok(())
}

/// After a hundred launches, a GPU that has the whole grid stores the ghosts along with the points.
fn a_long_loop_keeps_periodic_ghosts_right(world: &World) -> Result<()> {
    let grid = Grid::builder([ring(13), ring(2), ring(9)])
        .ghosts_by_axis([2, 3, 1])
        .process_grid([1, 1, world.size()])
        .build(world, &world.device()?)?;
    let [mut now, mut next] = [grid.field_from(labels(&grid))?, grid.field()?];
    for _ in 0..250 {
        next.assign_and_exchange(now.shift(0, -2).shift(1, 3).shift(2, 1) + 1.0)?;
        std::mem::swap(&mut now, &mut next);
    }
    expect(&now, |[i, j, k]| {
        label(image(&grid, [i - 500, j + 750, k + 250]).unwrap()) + 250.0
    })
}

cases!(exchange:
    one_rank_wraps_onto_itself,
    edges_and_corners_are_right_on_every_process_grid,
    widths_may_differ_by_axis,
    a_whole_ring_may_be_thinner_than_its_ghosts,
    long_rows_are_written_once_when_the_first_axis_is_cut,
    many_fields_travel_together,
    any_element_type_is_exchanged,
    two_grids_have_exchanges_in_flight_together,
    an_abandoned_exchange_leaves_the_ghosts_stale,
    a_slow_producer_never_leaves_an_old_value,
    steps_give_the_bits_of_one_cpu,
    a_long_loop_keeps_periodic_ghosts_right,
);
