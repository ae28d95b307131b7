//! Ranks that are placed by node, and the ways of their messages.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::collective::SharedFolder;
use crate::support::{cells, expect, label, labels, refused, ring};

cases!(placement:
    spawn_a_node_s_ranks_form_a_block,
    nodes_change_no_result,
    long_messages_are_staged_in_pieces,
    settings_that_cannot_work_are_refused,
);

fn spawn_a_node_s_ranks_form_a_block(_: &World) -> Result<()> {
    let starts = World::spawn(16, |world| {
        let builder = Grid::builder([cells(16); 2]).node(world.rank() % 4);
        builder
            .build(world, &Device::cpu())
            .map(|grid| grid.local_start())
    })?;
    let quarter = |rank: usize| starts[rank].map(|start| start / 8);
    assert!((0..16).all(|a| (0..16).all(|b| (quarter(a) == quarter(b)) == (a % 4 == b % 4))));
    Ok(())
}

fn nodes_change_no_result(world: &World) -> Result<()> {
    let (folder, device) = (SharedFolder::new(world)?, world.device()?);
    let results = |node: usize| {
        let grid = Grid::builder([ring(12), ring(10), cells(8 * world.size())])
            .process_grid([0, 1, 0])
            .node(node)
            .build(world, &device)?;
        expect(
            &grid
                .field_from(labels(&grid))?
                .with_boundaries(Boundary::symmetric())?,
            label,
        )?;
        let u = grid.field_from(grid.uniform::<f64>(0))?;
        u.write_npy(folder.join("u.npy"))?;
        let (columns, modes) = (u.sum_axes([2])?, grid.fourier::<f64>(&[0, 1])?.forward(&u)?);
        let sums = [
            u.sum()?,
            columns.sum()?,
            (modes.abs() * labels(modes.grid())).sum_reproducible()?,
        ];
        let (file, whole) = (
            std::fs::read(folder.join("u.npy")).unwrap(),
            u.gather(world.size() - 1)?,
        );
        world
            .barrier()
            .map(|()| (sums, file, whole, columns.gather(0).unwrap()))
    };
    assert!(results(0)? == results(world.rank() % 2)?);
    Ok(())
}

/// Each face is a few megabytes.
fn long_messages_are_staged_in_pieces(world: &World) -> Result<()> {
    let builder = Grid::builder([ring(4 * world.size()), ring(301), ring(203)])
        .ghosts(3)
        .process_grid([0, 1, 1])
        .transport(Transport::Staged);
    let grid = if world.size() == 1 {
        builder.loop_back()
    } else {
        builder
    }
    .build(world, &world.device()?)?;
    expect(&grid.field_from(labels(&grid))?, label)
}

fn settings_that_cannot_work_are_refused(world: &World) -> Result<()> {
    let (builder, cpu) = (Grid::builder([ring(16)]), Device::cpu());
    refused(
        builder
            .clone()
            .transport(Transport::Nccl)
            .build(world, &cpu),
        ErrorKind::Unsupported,
        &["`nccl`", "rank 0 is on the CPU"],
    );
    if world.size() > 1 {
        refused(
            builder.clone().loop_back().build(world, &cpu),
            ErrorKind::InvalidArgument,
            &["lone rank"],
        );
        let builder = if world.is_root() {
            builder.node(0)
        } else {
            builder
        };
        refused(
            builder.build(world, &cpu),
            ErrorKind::Communication,
            &["name their nodes"],
        );
    }
    Ok(())
}
