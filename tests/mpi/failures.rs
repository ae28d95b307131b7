//! A rank that fails or leaves ends the job, and never hangs it.

use std::time::Duration;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::Program;
use crate::collective::{assert_ends_the_job, assert_passed, relaunch};
use crate::oracle::Split;

cases!(failures:
    launch_a_rank_panics,
    launch_a_rank_returns_an_error,
    launch_a_rank_returns_early,
    launch_a_rank_fails_while_the_others_are_busy,
    launch_ranks_that_all_fail_all_say_why,
    launch_the_root_reduces_alone_and_the_others_finish,
    launch_init_may_be_called_again_and_from_threads,
);

pub const PROGRAMS: &[Program] = &[
    ("panics", || {
        step_until_rank_one(&World::init()?, || panic!("the solver blew up"))
    }),
    ("returns_an_error", || {
        step_until_rank_one(&World::init()?, fail)
    }),
    ("returns_early", || {
        step_until_rank_one(&World::init()?, || Ok(()))
    }),
    ("fails_among_busy_ranks", || {
        if World::init()?.rank() != 1 {
            std::thread::sleep(Duration::from_secs(100));
        }
        fail()
    }),
    ("all_fail", || World::init()?.agree(fail())),
    ("root_reduces_last", || {
        field_that_only_the_root_has_reduced().map(drop)
    }),
    ("inits_again", || {
        let threads = [(); 3].map(|()| std::thread::spawn(|| World::init().unwrap().size()));
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [2; 3]);
        assert_eq!(World::init()?.all_gather(&[World::init()?.rank()])?, [0, 1]);
        Ok(())
    }),
];

pub fn fail() -> Result<()> {
    "pigeon".parse::<Transport>().map(drop)
}

fn field_that_only_the_root_has_reduced() -> Result<Field<f64, 1>> {
    let world = World::init()?;
    let grid = Grid::builder([Axis::periodic(12, 0.0..1.0)]).build(&world, &world.device()?)?;
    let u = grid.field::<f64>()?;
    if world.is_root() {
        u.max()?;
    }
    Ok(u)
}

/// Exchanges for ever, except that rank 1 does `leave` in the third round.
pub fn step_until_rank_one(world: &World, leave: fn() -> Result<()>) -> Result<()> {
    let split = Split::ring(world, [9000, 4 * world.size()], 1)?;
    let (plan, mut u) = (split.plan(Transport::Auto)?, split.before(|code| code)?);
    for round in 0.. {
        let exchange = plan.begin([&mut u])?;
        if world.rank() == 1 && round == 2 {
            return leave();
        }
        exchange.finish([&mut u])?;
    }
    Ok(())
}

fn launch_a_rank_panics(_: &World) -> Result<()> {
    assert_ends_the_job("panics", "the solver blew up")
}

fn launch_a_rank_returns_an_error(_: &World) -> Result<()> {
    assert_ends_the_job("returns_an_error", "pigeon")
}

fn launch_a_rank_returns_early(_: &World) -> Result<()> {
    assert_ends_the_job("returns_early", "rank 1 left")
}

fn launch_a_rank_fails_while_the_others_are_busy(_: &World) -> Result<()> {
    assert_ends_the_job("fails_among_busy_ranks", "pigeon")
}

fn launch_ranks_that_all_fail_all_say_why(_: &World) -> Result<()> {
    let output = relaunch(3, "all_fail");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert_eq!(errors.matches("pigeon").count(), 3, "{errors}");
    Ok(())
}

fn launch_the_root_reduces_alone_and_the_others_finish(_: &World) -> Result<()> {
    assert_ends_the_job("root_reduces_last", "`if world.is_root()`")
}

fn launch_init_may_be_called_again_and_from_threads(_: &World) -> Result<()> {
    assert_passed(&relaunch(2, "inits_again"));
    Ok(())
}
