//! Starts MPI, ends it when the process ends, and says which threads may call it.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mpi::environment::{is_finalized, is_initialized, threading_support};
use mpi::{Threading, ffi};

use super::Link;
use crate::comm::link::launcher::require_alone;
use crate::error::{Result, err};

/// How long a failing rank gives the others to fail too, and print why, before it ends the job.
const GRACE: Duration = Duration::from_secs(3);

/// The link of all ranks, which lasts as long as the process.
static WORLD: OnceLock<Result<Option<Link>>> = OnceLock::new();

/// Set once the process has begun to exit.
static EXITING: AtomicBool = AtomicBool::new(false);

pub(super) fn world() -> Result<Option<Link>> {
    let world = WORLD.get_or_init(|| {
        if let Some((universe, _)) = mpi::initialize_with_threading(Threading::Multiple) {
            // Dropping it would finalise MPI under live grids, and hang when this rank fails.
            std::mem::forget(universe);
            end_at_exit();
        }
        // SAFETY: a constant.
        let link = Link::adopt(unsafe { ffi::RSMPI_COMM_WORLD })?;
        if link.is_none() {
            require_alone(&format!(
                "its MPI library, {}, does not understand this launcher; use that library's own \
                 `mpirun`, or give `srun` the `--mpi` option that it needs",
                super::library().unwrap_or_default()
            ))?;
        }
        Ok(link)
    });
    world.clone()
}

/// Whether MPI is running, and this thread may call it.
pub(super) fn check_thread() -> Result<()> {
    if EXITING.load(Ordering::Acquire) || !is_initialized() || is_finalized() {
        return Err(err!(
            Communication,
            "MPI is not running any more; finish with worlds and grids before MPI is finalised"
        ));
    }
    let level = threading_support();
    if level != Threading::Multiple {
        let mut is_main = 0;
        // SAFETY: MPI is running, and any thread may ask this.
        unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
        if is_main == 0 {
            return Err(err!(
                Communication,
                "this thread did not start MPI, which runs with `Threading::{level:?}`; \
                 communicate from the thread that did, or start MPI with `Threading::Multiple`"
            ));
        }
    }
    Ok(())
}

fn end(status: c_int) {
    EXITING.store(true, Ordering::Release);
    if is_finalized() {
        return;
    }
    if let Some(Ok(Some(world))) = WORLD.get() {
        world
            .0
            .watch
            .leave_together(status, (status != 0).then_some(GRACE));
    }
    // SAFETY: this module started MPI, and `check_thread` refuses every later call.
    unsafe { ffi::MPI_Finalize() };
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn end_at_exit() {
    unsafe extern "C" {
        fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn hook(status: c_int, _: *mut c_void) {
        end(status);
    }
    // SAFETY: the hook ignores its argument.
    unsafe { on_exit(hook, std::ptr::null_mut()) };
}

/// Only glibc tells a hook the exit status. Elsewhere the others find a failed rank gone when they
/// next wait for it.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn end_at_exit() {
    extern "C" fn hook() {
        end(0);
    }
    // SAFETY: the hook lives as long as the process.
    unsafe { libc::atexit(hook) };
}
