//! Starts MPI, and ends it when the process ends.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mpi::environment::{is_finalized, is_initialized};
use mpi::{Threading, ffi};

use super::communicator::Communicator;
use super::library;
use super::raw::EXITING;
use crate::comm::carrier::{Link, require_alone};
use crate::device::after_each_gpu_opens;
use crate::error::{Result, err};

/// How long a failing rank gives the others to fail too, and print why, before it ends the job.
const GRACE: Duration = Duration::from_secs(3);

/// Chooses MPI's level of thread support.
const THREADS_VARIABLE: &str = "FERROGRID_MPI_THREADS";

/// The communicator of all ranks, which lasts as long as the process.
static WORLD: OnceLock<Result<Option<Communicator>>> = OnceLock::new();

/// A link on a copy of `comm`, or `None` if that has only one rank.
pub(in crate::comm) fn adopt(comm: ffi::MPI_Comm) -> Result<Option<Link>> {
    Communicator::adopt(comm).map(link)
}

fn link(communicator: Option<Communicator>) -> Option<Link> {
    communicator.map(|communicator| Arc::new(communicator) as Link)
}

/// The link of all ranks, or `None` if there is only one.
pub(in crate::comm) fn world() -> Result<Option<Link>> {
    let world = WORLD.get_or_init(|| {
        if !is_initialized() {
            start()?;
        }
        // SAFETY: a constant.
        let all = Communicator::adopt(unsafe { ffi::RSMPI_COMM_WORLD })?;
        if all.is_none() {
            require_alone(&format!(
                "its MPI library, {}, does not understand this launcher; use that library's own \
                 `mpirun`, or give `srun` the `--mpi` option that it needs",
                library().unwrap_or_default()
            ))?;
        }
        Ok(all)
    });
    world.clone().map(link)
}

fn start() -> Result<()> {
    if let Some((universe, _)) = mpi::initialize_with_threading(thread_level()?) {
        // Dropping it would finalise MPI under live grids, and hang when this rank fails.
        std::mem::forget(universe);
        end_at_exit();
        // Exit handlers run latest first, and a GPU-aware MPI calls the driver while it finalises. So
        // the hook is registered again behind the driver's own handlers.
        after_each_gpu_opens(end_at_exit);
    }
    Ok(())
}

/// The level to ask for. `Single` is not offered, since CPU work runs on a pool of threads.
fn thread_level() -> Result<Threading> {
    let setting = std::env::var_os(THREADS_VARIABLE).unwrap_or_default();
    match setting
        .to_string_lossy()
        .trim()
        .to_ascii_lowercase()
        .as_str()
    {
        "" | "multiple" => Ok(Threading::Multiple),
        "serialized" => Ok(Threading::Serialized),
        "funneled" => Ok(Threading::Funneled),
        _ => Err(err!(
            InvalidArgument,
            "{THREADS_VARIABLE} is {setting:?}; choose funneled, serialized or multiple"
        )),
    }
}

/// Finalises MPI, the first time that it is called.
fn end(status: c_int) {
    EXITING.store(true, Ordering::Release);
    if is_finalized() {
        return;
    }
    if let Some(Ok(Some(world))) = WORLD.get() {
        world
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
