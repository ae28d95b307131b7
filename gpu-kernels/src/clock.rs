//! The clock of a step, which lies in device memory so that the host need not know the time step.

/// The start of a step's scalars.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Clock {
    /// Unless this is 0, the step has stopped, and the kernels that are still queued do nothing.
    pub halt: u64,
    /// The time at the start of the step.
    pub time: f64,
    /// The length of the step.
    pub dt: f64,
}

impl Clock {
    /// Whether there is a clock at `address`, and it has stopped.
    ///
    /// # Safety
    ///
    /// `address` is 0, or that of a clock which no other launch is writing.
    #[inline(always)]
    pub unsafe fn is_halted(address: usize) -> bool {
        // SAFETY: the caller's promise.
        address != 0 && unsafe { (*(address as *const Self)).halt } != 0
    }
}
