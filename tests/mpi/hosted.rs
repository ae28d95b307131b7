//! Worlds in a program that starts MPI itself, and sends messages of its own.

use ferrogrid::ErrorKind;
use ferrogrid::Result;
use ferrogrid::prelude::*;
use mpi::Threading;
use mpi::environment::Universe;
use mpi::topology::Color;
use mpi::traits::{Communicator, Destination, Source};

use crate::collective::{assert_ends_the_job, assert_passed, relaunch};
use crate::failures::{fail, step_until_rank_one};
use crate::oracle::Split;
use crate::{Program, refused};

cases!(hosted:
    launch_two_plans_in_flight_beside_the_caller_s_messages,
    launch_worlds_on_parts_of_a_communicator,
    launch_calls_that_mpi_forbids_are_errors,
    launch_a_failure_does_not_hang_in_the_caller_s_finalize,
);

pub const PROGRAMS: &[Program] = &[
    ("own_messages", own_messages),
    ("halves", halves),
    ("forbidden_calls", forbidden_calls),
    ("hosted_panic", || {
        step_until_rank_one(&World::from_comm(&start().world())?, || panic!("blew up"))
    }),
    ("hosted_error", || {
        step_until_rank_one(&World::from_comm(&start().world())?, fail)
    }),
];

fn start() -> Universe {
    mpi::initialize_with_threading(Threading::Funneled)
        .unwrap()
        .0
}

fn launch_two_plans_in_flight_beside_the_caller_s_messages(_: &World) -> Result<()> {
    assert_passed(&relaunch(2, "own_messages"));
    Ok(())
}

fn own_messages() -> Result<()> {
    let universe = start();
    let comm = universe.world();
    let world = World::from_comm(&comm)?;
    let splits = [
        Split::ring(&world, [4, 6], 1)?,
        Split::ring(&world, [4, 6], 1)?,
    ];
    let (mut a, mut b) = (
        splits[0].before(|code| code)?,
        splits[1].before(|code| -code)?,
    );
    let plans = [
        splits[0].plan(Transport::Auto)?,
        splits[1].plan(Transport::Auto)?,
    ];

    let other = comm.process_at_rank(1 - comm.rank());
    let (first, second) = (plans[0].begin([&mut a])?, plans[1].begin([&mut b])?);
    for tag in 0..4 {
        other.send_with_tag(&(10 * comm.rank() + tag), tag);
        assert_eq!(
            comm.any_process().receive_vec::<i32>().0,
            [10 * other.rank() + tag]
        );
    }
    second.finish([&mut b])?;
    first.finish([&mut a])?;
    assert_eq!(a.to_vec()?, splits[0].after(|code| code));
    assert_eq!(b.to_vec()?, splits[1].after(|code| -code));
    Ok(())
}

fn launch_worlds_on_parts_of_a_communicator(_: &World) -> Result<()> {
    assert_passed(&relaunch(3, "halves"));
    Ok(())
}

fn halves() -> Result<()> {
    let universe = start();
    let rank = universe.world().rank();
    let half = universe
        .world()
        .split_by_color(Color::with_value(rank % 2))
        .unwrap();
    for _ in 0..3 {
        let world = World::from_comm(&half)?;
        assert_eq!(
            world.all_gather(&[rank])?,
            if rank == 1 { vec![1] } else { vec![0, 2] }
        );
        Split::ring(&world, [7], 2)?.check(|code| code)?;
    }
    assert_eq!(World::init()?.size(), 3);
    Ok(())
}

fn launch_calls_that_mpi_forbids_are_errors(_: &World) -> Result<()> {
    assert_passed(&relaunch(2, "forbidden_calls"));
    Ok(())
}

fn forbidden_calls() -> Result<()> {
    let universe = start();
    let world = World::from_comm(&universe.world())?;
    let from_thread = std::thread::scope(|scope| scope.spawn(|| world.barrier()).join().unwrap());
    if mpi::environment::threading_support() != Threading::Multiple {
        refused(
            from_thread,
            ErrorKind::Communication,
            &["this thread did not start MPI"],
        );
    }
    let split = Split::ring(&world, [6], 1)?;
    let (plan, mut u) = (split.plan(Transport::Auto)?, split.before(|code| code)?);
    drop(universe);
    refused(world.barrier(), ErrorKind::Communication, &["finalised"]);
    refused(
        plan.exchange([&mut u]),
        ErrorKind::Communication,
        &["finalised"],
    );
    Ok(())
}

fn launch_a_failure_does_not_hang_in_the_caller_s_finalize(_: &World) -> Result<()> {
    assert_ends_the_job("hosted_panic", "blew up")?;
    assert_ends_the_job("hosted_error", "rank 1 left")
}
