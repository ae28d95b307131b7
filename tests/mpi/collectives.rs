//! Collective calls on host data, and the process grid.

use ferrogrid::ErrorKind;
use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::collective::process_grids;
use crate::{assert_unanimous, refused};

cases!(collectives:
    all_gather_keeps_rank_order,
    all_reduce_combines_in_rank_order,
    groups_work_apart_and_then_together,
    broadcast_gather_and_scatter_from_every_root,
    bad_arguments_fail_on_every_rank,
    one_rank_s_error_reaches_all,
    neighbours_wrap_or_end_at_walls,
    large_messages_pass_the_count_limit_of_mpi,
);

fn all_gather_keeps_rank_order(world: &World) -> Result<()> {
    for len in [0, 1, 4, 5, 10_000] {
        let mine = Vec::from_iter(world.rank() * len..(world.rank() + 1) * len);
        assert_eq!(
            world.all_gather(&mine)?,
            Vec::from_iter(0..world.size() * len)
        );
    }
    Ok(())
}

fn all_reduce_combines_in_rank_order(world: &World) -> Result<()> {
    for len in [0, 3, 300_000] {
        let mine = Vec::from_iter((0..len).map(|place| (place + world.rank()) % 10));
        let digits =
            |place| (0..world.size()).fold(0, |number, rank| 10 * number + (place + rank) % 10);
        assert!(
            world.all_reduce(&mine, |a, b| 10 * a + b)? == Vec::from_iter((0..len).map(digits))
        );
    }
    if world.size() > 1 {
        let uneven = world.all_reduce(&vec![1; world.rank()], i32::max);
        assert_eq!(uneven.unwrap_err().kind(), ErrorKind::Communication);
    }
    Ok(())
}

fn groups_work_apart_and_then_together(world: &World) -> Result<()> {
    let (parity, group) = (
        world.rank() % 2,
        world.split(usize::MAX - world.rank() % 2)?,
    );
    assert_eq!(
        group.all_gather(&[world.rank()])?,
        Vec::from_iter((parity..world.size()).step_by(2))
    );
    let grid =
        Grid::builder([Axis::periodic(8 + parity, 0.0..1.0)]).build(&group, &group.device()?)?;
    let u = grid.field_from(1)?;
    let mut total = 0;
    for _ in 0..=5 * parity {
        total += u.shift(0, 1).sum()?;
    }
    assert_eq!(group.split(group.rank())?.size(), 1);
    assert_eq!(
        world.all_reduce(&[total], i32::max)?,
        [if world.size() > 1 { 54 } else { 8 }]
    );
    Ok(())
}

fn broadcast_gather_and_scatter_from_every_root(world: &World) -> Result<()> {
    let part = |rank: usize| vec![rank as f64 + 0.5; 3000 * rank];
    let parts = Vec::from_iter((0..world.size()).map(part));
    for root in 0..world.size() {
        let is_root = world.rank() == root;
        let mut values = part(world.rank());
        assert_eq!(world.gather(&values, root)?, is_root.then(|| parts.clone()));
        assert_eq!(
            world.scatter(if is_root { &parts } else { &[] }, root)?,
            values
        );
        world.broadcast(&mut values, root)?;
        assert_eq!(values, part(root));
    }
    Ok(())
}

fn bad_arguments_fail_on_every_rank(world: &World) -> Result<()> {
    refused(
        world.gather(&[1], world.size()),
        ErrorKind::InvalidArgument,
        &["root"],
    );
    refused(
        world.scatter::<u8>(&[], 0),
        ErrorKind::InvalidArgument,
        &["0 parts"],
    );
    if world.size() > 1 {
        refused(
            world.all_gather(&vec![0; 99 * world.rank()]),
            ErrorKind::Communication,
            &["rank 1 gave 396"],
        );
        refused(
            world.broadcast(&mut vec![0], world.rank()),
            ErrorKind::Communication,
            &["has root 1"],
        );
    }
    Ok(())
}

fn one_rank_s_error_reaches_all(world: &World) -> Result<()> {
    assert_eq!(world.agree(Ok(world.rank()))?, world.rank());
    let name = if world.rank() + 1 == world.size() {
        "cuda:999"
    } else {
        "cpu"
    };
    let message = refused(
        world.device_named(name),
        ErrorKind::DeviceUnavailable,
        &["cuda:999"],
    );
    assert_unanimous(world, &message);
    assert_eq!(
        message
            .to_string()
            .starts_with(&format!("on rank {}", world.size() - 1)),
        world.size() > 1
    );
    Ok(())
}

fn neighbours_wrap_or_end_at_walls(world: &World) -> Result<()> {
    for [px, py] in process_grids(world.size()) {
        let ranks = Cartesian::new(world, [px, py], [true, false])?;
        let (x, y) = (world.rank() % px, world.rank() / px);
        assert_eq!(
            (ranks.coords(), ranks.world().rank()),
            ([x, y], world.rank())
        );
        assert_eq!(ranks.neighbour([-1, 0]), Some((x + px - 1) % px + px * y));
        assert_eq!(
            ranks.neighbour([1, 1]),
            (y + 1 < py).then_some((x + 1) % px + px * (y + 1))
        );
        assert_eq!(ranks.neighbour([0, -1]), world.rank().checked_sub(px));
    }
    Ok(())
}

fn large_messages_pass_the_count_limit_of_mpi(world: &World) -> Result<()> {
    const LEN: u64 = (1 << 28) + 3;
    let last = world.size() - 1;
    let mut values = Vec::from_iter(0..if world.rank() == last { LEN } else { 0 });
    if let Some(parts) = world.gather(&values, 0)? {
        assert!(parts[last].iter().copied().eq(0..LEN));
    }
    world.broadcast(&mut values, last)?;
    assert!(values.into_iter().eq(0..LEN));
    Ok(())
}
