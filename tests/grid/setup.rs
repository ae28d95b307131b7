//! Building grids.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::support::*;

fn ranks_own_each_point_once(world: &World) -> Result<()> {
    let grid = grid(world, [ring(13), cells(7), nodes(9)], 1)?;
    assert_eq!(grid.process_grid().iter().product::<usize>(), world.size());
    let start = grid.local_start().map(|i| i as i64);
    let mine: Vec<_> = indices(start, grid.local_shape()).collect();
    if let Some(parts) = world.gather(&mine, 0)? {
        let mut all = parts.concat();
        all.sort_by_key(|&[x, y, z]| [z, y, x]);
        assert!(all.into_iter().eq(indices([0; 3], [13, 7, 9])));
    }
    Ok(())
}

fn a_given_process_grid_is_used(world: &World) -> Result<()> {
    let (device, ranks) = (world.device()?, world.size());
    let builder = || Grid::builder([ring(16); 2]);
    assert_eq!(
        builder()
            .process_grid([0, 1])
            .build(world, &device)?
            .process_grid(),
        [ranks, 1]
    );
    let too_many = builder().process_grid([ranks, 2]).build(world, &device);
    refused(
        too_many,
        ErrorKind::InvalidArgument,
        &[&format!("[{ranks}, 2]"), "multiply"],
    );
    Ok(())
}

fn ten_cells_take_ghosts_as_wide_as_the_thinnest_part(world: &World) -> Result<()> {
    for width in [2, 4, 11] {
        let built = grid(world, [ring(10)], width);
        if world.size() == 1 || 10 / world.size() >= width {
            let grid = built?;
            expect(&grid.field_from(labels(&grid))?, label)?;
        } else {
            let width = format!("width of {width}");
            refused(
                built,
                ErrorKind::InvalidArgument,
                &["10 points", &width, "fewer ranks"],
            );
        }
    }
    Ok(())
}

fn ranks_that_disagree_all_get_an_error(world: &World) -> Result<()> {
    let last = world.size() > 1 && world.rank() == world.size() - 1;
    let axes = ["the grid's axes", "16"];
    let results = [
        (grid(world, [ring(if last { 17 } else { 16 })], 1), axes),
        (
            grid(world, [if last { cells(16) } else { ring(16) }], 1),
            axes,
        ),
        (
            grid(world, [ring(16)], if last { 2 } else { 1 }),
            ["the grid's ghost widths", "has [2]"],
        ),
        (grid(world, [ring(if last { 0 } else { 16 })], 1), axes),
    ];
    for (result, words) in results {
        match world.size() {
            1 => assert_eq!(result?.shape(), [16]),
            _ => _ = refused(result, ErrorKind::Communication, &words),
        }
    }
    Ok(())
}

fn senseless_axes_are_refused(world: &World) -> Result<()> {
    #[allow(clippy::reversed_empty_ranges)]
    let axes = [
        (Axis::cells(0, 0.0..1.0), "0 points"),
        (Axis::nodes(1, 0.0..1.0), "at least 2"),
        (Axis::cells(16, 1.0..0.0), "smaller one first"),
        (Axis::periodic(16, 0.0..f64::NAN), "finite"),
        (Axis::periodic(16, 0.0..f64::INFINITY), "finite"),
    ];
    for (axis, words) in axes {
        refused(
            grid(world, [ring(16), axis], 1),
            ErrorKind::InvalidArgument,
            &["axis 1", words],
        );
    }
    Ok(())
}

fn huge_grids_are_refused_without_allocating(world: &World) -> Result<()> {
    refused(
        grid(world, [ring(1 << 40); 2], 1),
        ErrorKind::Limit,
        &["points"],
    );
    refused(
        grid(world, [ring(16)], usize::MAX),
        ErrorKind::Limit,
        &["1024"],
    );
    let grid = grid(world, [ring(1 << 16); 3], 1)?;
    refused(grid.field::<f64>(), ErrorKind::OutOfMemory, &[]);
    Ok(())
}

fn a_field_outlives_its_grid(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16)], 1)?;
    let (mut field, values) = (grid.field()?, labels(&grid));
    drop(grid);
    field.assign_and_exchange(values)?;
    expect(&field, label)
}

fn fields_live_in_the_memory_that_was_asked_for(world: &World) -> Result<()> {
    let builder = Grid::builder([ring(16), ring(9)]).memory(MemoryKind::Managed);
    let grid = builder.build(world, &world.device()?)?;
    let field = grid.field_from(labels(&grid))?;
    assert_eq!(field.local().memory(), MemoryKind::Managed);
    expect(&field, label)
}

cases!(setup:
    ranks_own_each_point_once,
    a_given_process_grid_is_used,
    ten_cells_take_ghosts_as_wide_as_the_thinnest_part,
    ranks_that_disagree_all_get_an_error,
    senseless_axes_are_refused,
    huge_grids_are_refused_without_allocating,
    a_field_outlives_its_grid,
    fields_live_in_the_memory_that_was_asked_for,
);
