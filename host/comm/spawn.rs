//! Ranks as threads of one process.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use super::World;
use super::carrier::{Team, require_alone};
use crate::error::{Error, Result, err};

/// The most ranks in one process.
const MAX_RANKS: usize = 1024;

/// The stack of a main thread on Linux, so that a program which runs there runs as a rank too.
const STACK_BYTES: usize = 8 << 20;

impl World {
    /// Runs `program` on `ranks` threads of this process, each as one rank, and returns their
    /// results in order. It needs no MPI, and gives the same bits as MPI does.
    ///
    /// On those threads, [`World::init`] gives the rank's world, and [`device`](Self::device) deals
    /// out the GPUs in turn. Ranks that share a GPU each get a stream of their own.
    ///
    /// ```
    /// use ferrogrid::prelude::*;
    ///
    /// fn mass(world: &World) -> ferrogrid::Result<f64> {
    ///     let grid = Grid::builder([Axis::cells(10, 0.0..1.0)]).build(world, &world.device()?)?;
    ///     grid.field_from(0.5)?.sum()
    /// }
    /// assert_eq!(World::spawn(3, mass)?, [5.0; 3]);
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// A closure must name its error type, as in `|world| -> ferrogrid::Result<_> { … }`.
    ///
    /// # Errors
    /// That of the first rank to fail, once all have ended. Each of the others gets an error from
    /// the next call in which it would wait. Also if `ranks` is not from 1 to 1,024, or if `mpirun`
    /// or `srun` has started several processes.
    ///
    /// # Panics
    /// If the first rank to fail did so by panicking.
    pub fn spawn<T: Send, E: From<Error> + Send>(
        ranks: usize,
        program: impl Fn(&Self) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        check(ranks)?;
        let (team, program) = (&Team::new(ranks), &program);
        let run = move |rank| {
            let world = Self::over(team.link(rank));
            world.set_for_this_thread();
            let outcome = catch_unwind(AssertUnwindSafe(|| program(&world)));
            team.leave(rank, !matches!(outcome, Ok(Ok(_))));
            outcome
        };
        let mut outcomes: Vec<_> = thread::scope(|scope| {
            let start = |rank| {
                let thread = thread::Builder::new().name(format!("rank {rank}"));
                let thread = thread
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, move || run(rank));
                thread.map_err(|why| {
                    team.leave(rank, true);
                    err!(
                        OutOfMemory,
                        "cannot start the thread of rank {rank}: {why}; use fewer ranks"
                    )
                })
            };
            let threads = Vec::from_iter((0..ranks).map(start));
            let outcomes = threads.into_iter().map(|thread| match thread {
                Ok(thread) => thread.join().flatten(),
                Err(error) => Ok(Err(error.into())),
            });
            outcomes.collect()
        });
        // The first failure is the cause, and the later ones may only follow from it.
        outcomes.swap(0, team.failed().unwrap_or(0));
        let results = outcomes.into_iter();
        results
            .map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    }
}

fn check(ranks: usize) -> Result<()> {
    match ranks {
        0 => Err(err!(InvalidArgument, "a world needs at least one rank")),
        1..=MAX_RANKS => require_alone("run it without the launcher, or make no ranks of threads"),
        _ => Err(err!(
            Limit,
            "{ranks} ranks were asked for, but one process holds at most {MAX_RANKS}; use MPI for more"
        )),
    }
}
