//! Ranks that wait for each other in different calls end the job and say where they are, as threads
//! and as MPI processes. Ranks that are only slow do not.

use std::thread;
use std::time::Duration;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::Program;
use crate::collective::{assert_passed, relaunch};
use crate::failures::fail;

cases!(deadlocks:
    spawn_ends_ranks_that_wait_for_each_other,
    launch_ends_ranks_that_wait_for_each_other,
    spawn_spares_slow_ranks,
    launch_spares_slow_ranks,
);

/// Longer than two looks for a deadlock take.
const NAP: Duration = Duration::from_millis(3500);

/// Declares `$name`, a list of programs for four ranks with what each one's failure must say, and
/// makes each the `main` of a relaunched binary.
macro_rules! programs {
    ($($name:ident: $($program:ident $phrases:expr),+;)+) => {
        $(const $name: &[(&str, fn(&World) -> Result<()>, &[&str])] =
            &[$((stringify!($program), $program, &$phrases)),+];)+
        pub const PROGRAMS: &[Program] =
            &[$($((stringify!($program), || $program(&World::init()?))),+),+];
    };
}

programs! {
    STUCK:
        agrees_on_an_error_while_the_others_exchange ["pigeon", "rank 1 is in", "an exchange of"],
        reduces_while_the_others_exchange ["rank 0 is in the reduction at tests/mpi/deadlocks.rs", "f64 at tests/mpi/deadlocks.rs", "is_root"],
        reduces_while_far_ranks_finish ["rank 0 is in the reduction", "rank 1 is in an exchange", "having left"],
        reduces_on_another_grid ["ranks 0, 1, 2, 3 are in the reduction", "not all on one grid"],
        fails_with_an_exchange_in_flight [];
    SLOW: one_rank_naps [], two_threads_nap_in_turn [];
}

fn field(world: &World, axis: fn(usize, std::ops::Range<f64>) -> Axis) -> Result<Field<f64, 2>> {
    let grid = Grid::builder([Axis::periodic(9000, 0.0..1.0), axis(8, 0.0..1.0)]);
    grid.process_grid([1, 0])
        .build(world, &world.device()?)?
        .field_from(1.0)
}

fn agrees_on_an_error_while_the_others_exchange(world: &World) -> Result<()> {
    let mut u = field(world, Axis::periodic)?;
    let mut step = || {
        if world.rank() == 1 {
            fail()?;
        }
        u.exchange()
    };
    world.agree(step())
}

fn root_reduces_and_all_exchange(mut u: Field<f64, 2>) -> Result<()> {
    if u.grid().world().is_root() {
        u.max()?;
    }
    u.exchange()
}

fn reduces_while_the_others_exchange(world: &World) -> Result<()> {
    root_reduces_and_all_exchange(field(world, Axis::periodic)?)
}

fn reduces_while_far_ranks_finish(world: &World) -> Result<()> {
    root_reduces_and_all_exchange(field(world, Axis::cells)?)
}

fn reduces_on_another_grid(world: &World) -> Result<()> {
    let fields = [field(world, Axis::cells)?, field(world, Axis::cells)?];
    fields[usize::from(world.is_root())].sum().map(drop)
}

/// On the CPU the guard can be dropped, and rank 1 leaves. Where a GPU's ranks post their messages
/// only in `finish`, it waits for ranks that wait for it.
fn fails_with_an_exchange_in_flight(world: &World) -> Result<()> {
    let mut u = field(world, Axis::periodic)?;
    let grid = u.grid().clone();
    let exchange = grid.begin_exchange([&mut u])?;
    if world.rank() == 1 {
        fail()?;
    }
    exchange.fields()[0].max()?;
    exchange.finish()
}

fn one_rank_naps(world: &World) -> Result<()> {
    let mut u = field(world, Axis::cells)?;
    // Meanwhile some ranks wait in the exchange, and the others in the sum.
    if world.rank() == 3 {
        thread::sleep(NAP);
    }
    u.exchange()?;
    assert_eq!(u.sum()?, 72_000.0);
    Ok(())
}

/// Each rank has a thread that waits, in another call than half the ranks, and one that is slow.
fn two_threads_nap_in_turn(world: &World) -> Result<()> {
    let fields = [field(world, Axis::cells)?, field(world, Axis::cells)?];
    let work = |which: usize| {
        if which == world.rank() % 2 {
            thread::sleep(NAP);
        }
        assert_eq!(fields[which].sum().unwrap(), 72_000.0);
    };
    thread::scope(|scope| {
        scope.spawn(|| work(1));
        work(0);
    });
    Ok(())
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    let has_cause = text.contains("pigeon") || text.contains("wait for each other");
    assert!(
        has_cause && phrases.iter().all(|phrase| text.contains(phrase)),
        "{text}\nlacks one of {phrases:?}"
    );
}

fn spawn_ends_ranks_that_wait_for_each_other(_: &World) -> Result<()> {
    for (name, program, phrases) in STUCK {
        let error = World::spawn(4, program).expect_err(name);
        assert_says(&error.to_string(), phrases);
    }
    Ok(())
}

fn launch_ends_ranks_that_wait_for_each_other(world: &World) -> Result<()> {
    for &(name, _, mut phrases) in STUCK {
        // Ranks on GPUs may use NCCL, under which none gets past an exchange that another never begins.
        if name == "reduces_while_far_ranks_finish" && !world.device()?.is_cpu() {
            phrases = &["rank 0 is in the reduction", "in an exchange"];
        }
        let output = relaunch(4, name);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && errors.contains("ending the job"),
            "{name}: {errors}"
        );
        assert_says(&errors, phrases);
    }
    Ok(())
}

fn spawn_spares_slow_ranks(_: &World) -> Result<()> {
    SLOW.iter()
        .try_for_each(|(_, program, _)| World::spawn(4, program).map(drop))
}

fn launch_spares_slow_ranks(_: &World) -> Result<()> {
    SLOW.iter()
        .for_each(|(name, ..)| assert_passed(&relaunch(4, name)));
    Ok(())
}
