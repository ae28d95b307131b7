//! Every ghost gets the right value, whatever the geometry, the element type and the strides.

use ferrogrid::ErrorKind;
use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::collective::{assert_passed, process_grids, relaunch};
use crate::oracle::{Split, indices};
use crate::{assert_unanimous, refused};

cases!(ghosts:
    one_periodic_rank,
    a_ring_does_not_swap_sides,
    edges_and_corners_on_every_process_grid,
    launch_four_by_two_ranks_with_walls,
    child_four_by_two_ranks_with_walls,
    launch_ten_cells_over_four_ranks,
    child_ten_cells_over_four_ranks,
    widths_that_differ_by_axis,
    a_plan_takes_two_shapes_with_ghosts_by_side,
    a_periodic_axis_shorter_than_its_halo_wraps_again,
    every_element_type,
    ranks_zero_and_seven,
    views_of_any_strides_in_one_exchange,
    more_fields_than_one_launch_takes,
    faces_of_many_blocks,
    copies_that_run_on_into_the_padding_of_a_grid,
    large_rows_further_apart_than_two_gibibytes,
    bad_geometry_is_one_error_on_every_rank,
    ranks_that_disagree_all_get_an_error,
);

fn one_periodic_rank(world: &World) -> Result<()> {
    let (ranks, device) = (
        Cartesian::new(&World::single(), [1], [true])?,
        world.device()?,
    );
    let plan = HaloPlan::builder(&ranks, &device, [4])
        .ghosts([2])
        .build()?;
    let mut u = Tensor::from_vec(&device, [8], vec![0, 0, 3, 4, 5, 6, 0, 0])?;
    plan.exchange([&mut u])?;
    assert_eq!(u.to_vec()?, [5, 6, 3, 4, 5, 6, 3, 4]);
    assert_eq!(plan.sent_points(), 0);
    Ok(())
}

fn a_ring_does_not_swap_sides(world: &World) -> Result<()> {
    let (len, start) = (3 * world.size() as i64, 3 * world.rank() as i64);
    let split = Split::ring(world, [len as usize], 2)?;
    let mut u = Tensor::from_vec(
        &split.device,
        [7],
        vec![-1, -1, start, start + 1, start + 2, -1, -1],
    )?;
    split.plan(Transport::Auto)?.exchange([&mut u])?;
    assert_eq!(
        u.to_vec()?,
        Vec::from_iter((start - 2..start + 5).map(|i| i.rem_euclid(len)))
    );
    Ok(())
}

fn edges_and_corners_on_every_process_grid(world: &World) -> Result<()> {
    for (turn, parts) in process_grids::<3>(world.size()).enumerate() {
        // The eight choices of periodic axes are shared out among the process grids.
        for periodic in indices([2; 3]).skip(turn % 3).step_by(world.size().min(3)) {
            let global = [0, 1, 2].map(|axis| 2 * parts[axis] + axis + 1);
            Split::new(world, parts, periodic.map(|p| p == 1), global, [2; 3])?
                .check(|code| code)?;
        }
    }
    Ok(())
}

fn launch_four_by_two_ranks_with_walls(_: &World) -> Result<()> {
    assert_passed(&relaunch(8, "ghosts::child_four_by_two_ranks_with_walls"));
    Ok(())
}

fn child_four_by_two_ranks_with_walls(world: &World) -> Result<()> {
    Split::new(world, [4, 2], [false; 2], [13, 7], [2; 2])?.check(|code| code)
}

fn launch_ten_cells_over_four_ranks(_: &World) -> Result<()> {
    assert_passed(&relaunch(4, "ghosts::child_ten_cells_over_four_ranks"));
    Ok(())
}

fn child_ten_cells_over_four_ranks(world: &World) -> Result<()> {
    let split = Split::ring(world, [10], 2)?;
    let blocks = [0, 1, 2, 3].map(|rank| split.ranks.block_of(rank, [10])[0].clone());
    assert_eq!(blocks, [0..3, 3..6, 6..8, 8..10]);
    split.check(|code| code)?;

    let too_wide = Split::ring(world, [10], 4)?.plan(Transport::Auto);
    let phrases = [
        "thinner than the halo",
        "3 points for 4 ghost layers",
        "fewer ranks",
    ];
    assert_unanimous(
        world,
        &refused(too_wide, ErrorKind::InvalidArgument, &phrases),
    );
    Ok(())
}

fn widths_that_differ_by_axis(world: &World) -> Result<()> {
    for ghosts in [[3, 0, 1], [0, 2, 0], [1, 2, 3], [0; 3]] {
        let (parts, global) = ([world.size(), 1, 1], [3 * world.size() + 1, 4, 5]);
        Split::new(world, parts, [true, true, false], global, ghosts)?.check(|code| code)?;
    }
    Ok(())
}

fn a_periodic_axis_shorter_than_its_halo_wraps_again(world: &World) -> Result<()> {
    Split::ring(world, [1, 2, 3 * world.size()], 3)?.check(|code| code)
}

fn every_element_type(world: &World) -> Result<()> {
    let split = Split::ring(world, [5, 3 * world.size() + 1], 2)?;
    split.check(|code| code as f32)?;
    split.check(|code| code as f64)?;
    split.check(|code| code as i32)?;
    split.check(|code| code as u8)?;
    split.check(|code| code % 3 != 0)?;
    split.check(|code| Complex::new(code as f32, -code as f32))?;
    split.check(|code| Complex::new(code as f64, -code as f64))
}

fn ranks_zero_and_seven(world: &World) -> Result<()> {
    Split::new(&World::single(), [], [], [], [])?.check(|code| code)?;
    Split::ring(world, [2, 1, 2, 1, 2, 1, 2 * world.size()], 1)?.check(|code| code)
}

/// Each rank also lays its fields out differently from its neighbours.
fn views_of_any_strides_in_one_exchange(world: &World) -> Result<()> {
    let split = Split::ring(world, [5, 3 * world.size() + 1], 2)?;
    let ([nx, ny], device) = (split.shape(), &split.device);
    let mut reversed = Tensor::<i64, 2>::zeros(device, [nx, ny])?;
    let mut transposed = Tensor::zeros(device, [ny, nx])?;
    let mut padded = Tensor::builder(device, [nx, ny])
        .memory(MemoryKind::Managed)
        .align_rows(2)
        .zeros()?;
    let mut woven = Tensor::zeros(device, [2 * nx, ny])?;
    let (even, odd) = woven.view_mut().interleave(0);
    let mut views = [
        reversed.slice_mut(s![..;-1, ..;-1]),
        transposed.view_mut().transpose(),
        padded.view_mut(),
        even,
        odd,
    ];
    views.rotate_left(world.rank() % 5);

    for (view, field) in views.iter_mut().zip(0..) {
        view.assign(&split.before(|code| 10 * code + field)?)?;
    }
    split.plan(Transport::Auto)?.exchange(&mut views)?;
    for (view, field) in views.iter().zip(0..) {
        assert_eq!(
            view.view().to_vec()?,
            split.after(|code| 10 * code + field),
            "field {field}"
        );
    }
    Ok(())
}

fn more_fields_than_one_launch_takes(world: &World) -> Result<()> {
    let split = Split::ring(world, [3, 2 * world.size()], 1)?;
    let fields = (0..130).map(|field| split.before(|code| 1000 * code + field));
    let mut fields = fields.collect::<Result<Vec<_>>>()?;
    split.plan(Transport::Auto)?.exchange(&mut fields)?;
    for (tensor, field) in fields.iter().zip(0..) {
        assert_eq!(
            tensor.to_vec()?,
            split.after(|code| 1000 * code + field),
            "field {field}"
        );
    }
    Ok(())
}

fn faces_of_many_blocks(world: &World) -> Result<()> {
    Split::ring(world, [211, 157, 3 * world.size()], 3)?.check(|code| code as f64)
}

/// Rows of these lengths have room for that, just have room, and have none.
fn copies_that_run_on_into_the_padding_of_a_grid(world: &World) -> Result<()> {
    fn check<T: Element>(split: &Split<3>, value: fn(i64) -> T) -> Result<()> {
        let axes = split.global.map(|n| Axis::periodic(n, 0.0..1.0));
        let builder = Grid::builder(axes)
            .ghosts_by_axis(split.ghosts)
            .process_grid(split.ranks.parts());
        let mut field = builder
            .build(split.ranks.world(), &split.device)?
            .field::<T>()?;
        field.edit_local_with_ghosts(|mut view| view.assign(&split.before(value)?))?;
        field.exchange()?;
        assert_eq!(
            field.local_with_ghosts().to_vec()?,
            split.after(value),
            "{:?}",
            split.global
        );
        Ok(())
    }
    for (nx, ghosts) in [
        (4, 3),
        (8, 3),
        (12, 1),
        (12, 2),
        (16, 5),
        (24, 3),
        (26, 3),
        (32, 1),
    ] {
        let split = Split::ring(world, [nx, 5, 5 * world.size()], ghosts)?;
        check(&split, |code| code as f64)?;
        check(&split, |code| code as f32)?;
        check(&split, |code| code as u8)?;
    }
    Ok(())
}

fn large_rows_further_apart_than_two_gibibytes(world: &World) -> Result<()> {
    let split = Split::ring(&World::single(), [2, 1], 1)?;
    if world.is_root() {
        let mut wide = Tensor::<u8, 2>::zeros(&split.device, [(1 << 30) + 1, 3])?;
        let mut view = wide.slice_mut(s![..4, ..]);
        view.assign(&split.before(|code| code as u8)?)?;
        split.plan(Transport::Auto)?.exchange([&mut view])?;
        assert_eq!(view.view().to_vec()?, split.after(|code| code as u8));
    }
    Ok(())
}

fn bad_geometry_is_one_error_on_every_rank(world: &World) -> Result<()> {
    let misfit = Cartesian::new(world, [world.size(), 2], [true; 2]);
    assert_unanimous(
        world,
        &refused(misfit, ErrorKind::InvalidArgument, &["must multiply to"]),
    );
    let empty = Split::ring(world, [world.size() - 1], 1)?.plan(Transport::Auto);
    assert_unanimous(
        world,
        &refused(empty, ErrorKind::InvalidArgument, &["0 points for 1 ghost"]),
    );
    for (ghosts, kind) in [(1 << 20, ErrorKind::Limit), (usize::MAX, ErrorKind::Shape)] {
        let split = Split::new(
            world,
            [1, world.size()],
            [true; 2],
            [1, world.size()],
            [ghosts, 1],
        )?;
        assert_unanimous(world, &refused(split.plan(Transport::Auto), kind, &[]));
    }
    Ok(())
}

fn ranks_that_disagree_all_get_an_error(world: &World) -> Result<()> {
    let (size, last) = (world.size(), usize::from(world.rank() + 1 == world.size()));
    let attempts = [
        Split::new(world, [1, size], [true, last == 1], [4, 4 * size], [1; 2]),
        Split::ring(world, [4 + last, 4 * size], 1),
        Split::ring(world, [4, 4 * size], 1 + last),
    ];
    for plan in attempts.map(|split| split?.plan(Transport::Auto)) {
        if size == 1 {
            plan?;
        } else {
            assert_unanimous(
                world,
                &refused(plan, ErrorKind::Communication, &["disagree"]),
            );
        }
    }
    Ok(())
}

fn a_plan_takes_two_shapes_with_ghosts_by_side(world: &World) -> Result<()> {
    let across = 2 - world.size() % 2;
    let ranks = Cartesian::new(world, [across, world.size() / across], [true, true])?;
    let (device, ghosts, interiors) = (world.device()?, [[2, 0], [1, 3]], [[4, 3], [5, 4]]);
    for corners in [true, false] {
        let builder = HaloPlan::builder(&ranks, &device, interiors[0]).also(interiors[1]);
        let plan = builder.ghosts_by_side(ghosts).corners(corners).build()?;
        // The label of the point that each place stands for, unless it lies beyond more faces than that.
        let labels = |interior: [usize; 2], most_faces: usize| {
            let shape = [0, 1].map(|a| interior[a] + ghosts[a][0] + ghosts[a][1]);
            let label = |flat: usize| {
                let place = [flat % shape[0], flat / shape[0]];
                let beyond = (0..2)
                    .filter(|&a| !(ghosts[a][0]..ghosts[a][0] + interior[a]).contains(&place[a]));
                let [i, j] = [0, 1].map(|a| {
                    let len = interior[a] * ranks.parts()[a];
                    (len + ranks.coords()[a] * interior[a] + place[a] - ghosts[a][0]) % len
                });
                if beyond.count() <= most_faces {
                    (100 * j + i) as i32
                } else {
                    -1
                }
            };
            Tensor::from_vec(
                &device,
                shape,
                (0..shape[0] * shape[1]).map(label).collect(),
            )
        };
        let (mut a, mut b) = (labels(interiors[0], 0)?, labels(interiors[1], 0)?);
        plan.exchange([&mut b, &mut a])?;
        for (found, interior) in [a, b].into_iter().zip(interiors) {
            assert_eq!(found, labels(interior, 1 + usize::from(corners))?);
        }
        refused(
            plan.exchange([&mut labels([6, 6], 0)?]),
            ErrorKind::Shape,
            &["[6, 7] and [7, 8]", "`also`"],
        );
    }
    Ok(())
}
