//! Assignments that are lowered once, and made many times.

use ferrogrid_kernels::clock::Clock;

use super::{Assignment, cpu, cuda};
use crate::Result;
use crate::device::Stream;
use crate::expr::lower;
use crate::launch::{Evaluation, observe};

/// Work that is ready to be queued on a stream, any number of times. It keeps its buffers alive.
pub(crate) type Task = Box<dyn FnMut(&Stream) -> Result<()> + Send>;

/// The task that makes `assignment`, unless the [`Clock`] at the address `clock` has stopped.
///
/// # Safety
///
/// Whenever the task runs, nothing else touches what it stores to or writes what it reads, and it
/// reads what it stores to only at the point being stored. `clock` is 0, or outlives the task.
pub(crate) unsafe fn keep(assignment: Assignment, clock: usize) -> Result<Task> {
    let (work, at) = (assignment.work(), assignment.at);
    let device = work.stores[0].0.buffer.device();
    let mut run: Task = if device.is_cpu() {
        // SAFETY: the task holds the assignment, and so its buffers, for as long as this.
        let kept = unsafe { cpu::Kept::new(lower(work)?) };
        Box::new(move |_| {
            // SAFETY: the caller's promise.
            unsafe {
                if !Clock::is_halted(clock) {
                    kept.assign();
                }
            }
            Ok(())
        })
    } else {
        let kept = cuda::Kept::new(assignment.clone(), clock)?;
        // SAFETY: the caller's promise.
        Box::new(move |stream| unsafe { kept.submit(stream) })
    };
    Ok(Box::new(move |stream| {
        observe(
            stream,
            at,
            || Evaluation::of(assignment.work()),
            || run(stream),
        )
    }))
}
