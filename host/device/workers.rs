//! Starts the CPU's worker threads, which rayon would otherwise do on first use, with a panic if
//! the system refuses them.

use std::error::Error as _;
use std::sync::OnceLock;
use std::{hint, io, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use crate::device::Device;
use crate::error::{Result, err};

/// The address space that must be left before each thread starts. A thread that gets the last of it
/// for its stack aborts the process at its first allocation. Freeing a block of 32 MiB or less would
/// change how glibc serves all later ones.
const HEADROOM: usize = 33 << 20;

/// The outcome of the one attempt that rayon allows to start its global pool.
static GLOBAL_POOL: OnceLock<Result<()>> = OnceLock::new();

impl Device {
    /// Makes sure that the CPU has threads for the caller's work. A GPU needs none. A pool that the
    /// application has built, or is running the caller in, serves as it is.
    #[inline]
    pub(crate) fn start_workers(&self) -> Result<()> {
        if !self.is_cpu() || matches!(GLOBAL_POOL.get(), Some(Ok(()))) {
            return Ok(());
        }
        match rayon::current_thread_index() {
            Some(_) => Ok(()),
            None => GLOBAL_POOL.get_or_init(start_global_pool).clone(),
        }
    }
}

#[cold]
fn start_global_pool() -> Result<()> {
    let mut started = 0;
    let spawn = |worker: ThreadBuilder| -> io::Result<()> {
        hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(HEADROOM)?;
        thread::Builder::new().spawn(|| worker.run())?;
        started += 1;
        Ok(())
    };
    match ThreadPoolBuilder::new().spawn_handler(spawn).build_global() {
        // An error with no source only says that the pool exists already.
        Err(why) if why.source().is_some() => Err(err!(
            OutOfMemory,
            "cannot start the CPU's worker threads: the system allowed {started}, and refused the \
             next ({why}). Ask for fewer with RAYON_NUM_THREADS, or raise the limits that \
             `ulimit -u` and `ulimit -v` show"
        )),
        _ => Ok(()),
    }
}
