//! Ranks as threads: how they start, and how a failure of one ends all.

use std::panic::catch_unwind;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::failures::{fail, step_until_rank_one};
use crate::refused;

cases!(threads:
    spawn_gives_the_results_in_rank_order,
    spawn_returns_the_error_that_came_first,
    spawn_passes_on_a_panic,
    spawn_names_a_rank_that_left_early,
    spawn_takes_the_caller_s_own_error_type,
    spawn_refuses_counts_out_of_range,
    spawn_leaves_worlds_that_fail_and_do_not_hang,
    spawn_keeps_nested_teams_apart,
);

fn spawn_gives_the_results_in_rank_order(_: &World) -> Result<()> {
    for size in [1, 2, 7, 64] {
        let places = World::spawn(size, |world| -> Result<_> {
            let same = World::init()?;
            Ok((world.rank(), same.size(), same.all_gather(&[world.rank()])?))
        })?;
        let expected = (0..size).map(|rank| (rank, size, Vec::from_iter(0..size)));
        assert_eq!(places, Vec::from_iter(expected));
    }
    Ok(())
}

fn spawn_returns_the_error_that_came_first(_: &World) -> Result<()> {
    let outcome = World::spawn(4, |world| step_until_rank_one(world, fail));
    refused(outcome, ErrorKind::InvalidArgument, &["pigeon"]);
    Ok(())
}

fn spawn_passes_on_a_panic(_: &World) -> Result<()> {
    let job = || World::spawn(3, |world| step_until_rank_one(world, || panic!("blew up")));
    let panic = catch_unwind(job).expect_err("rank 1 panicked");
    assert_eq!(panic.downcast_ref(), Some(&"blew up"));
    Ok(())
}

fn spawn_names_a_rank_that_left_early(_: &World) -> Result<()> {
    let outcome = World::spawn(3, |world| step_until_rank_one(world, || Ok(())));
    refused(outcome, ErrorKind::Communication, &["rank 1 left"]);
    Ok(())
}

fn spawn_takes_the_caller_s_own_error_type(_: &World) -> Result<()> {
    let outcome = World::spawn(
        3,
        |world| -> Result<u8, Box<dyn std::error::Error + Send + Sync>> {
            let number = ["1", "2", "three"][world.rank()].parse()?;
            world.barrier()?;
            Ok(number)
        },
    );
    assert!(outcome.unwrap_err().is::<std::num::ParseIntError>());
    Ok(())
}

fn spawn_refuses_counts_out_of_range(_: &World) -> Result<()> {
    let start = |ranks| World::spawn(ranks, World::barrier);
    refused(start(0), ErrorKind::InvalidArgument, &["at least one"]);
    refused(start(usize::MAX), ErrorKind::Limit, &["1024"]);
    Ok(())
}

fn spawn_leaves_worlds_that_fail_and_do_not_hang(_: &World) -> Result<()> {
    let worlds = World::spawn(2, |world| -> Result<_> { Ok(world.clone()) })?;
    refused(
        worlds[0].barrier(),
        ErrorKind::Communication,
        &["rank 1 left"],
    );
    Ok(())
}

fn spawn_keeps_nested_teams_apart(_: &World) -> Result<()> {
    let sums = World::spawn(2, |outer| -> Result<_> {
        let inner = World::spawn(3, |inner| {
            inner.all_gather(&[10 * outer.rank() + inner.rank()])
        })?;
        outer.all_gather(&inner[2])
    })?;
    assert_eq!(sums, [[0, 1, 2, 10, 11, 12]; 2]);
    Ok(())
}
