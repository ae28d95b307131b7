//! What is particular to rustc's NVPTX back end.

use core::arch::nvptx::*;

#[doc(hidden)]
#[macro_export]
macro_rules! __kernel {
    ($name:expr, $($function:tt)+) => {
        #[unsafe(export_name = $name)]
        extern "ptx-kernel" $($function)+
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __function {
    ($name:expr, $($function:tt)+) => {
        #[unsafe(export_name = $name)]
        extern "C" $($function)+
    };
}

macro_rules! special_registers {
    ($($(#[$doc:meta])* $name:ident = [$($read:ident),+];)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() -> [u32; 3] {
            // SAFETY: every thread may read these registers.
            unsafe { [$($read() as u32),+] }
        }
    )+};
}

special_registers! {
    /// This thread's place in its block.
    thread_idx = [_thread_idx_x, _thread_idx_y, _thread_idx_z];
    /// This block's place in the grid.
    block_idx = [_block_idx_x, _block_idx_y, _block_idx_z];
    /// The threads of a block along each axis.
    block_dim = [_block_dim_x, _block_dim_y, _block_dim_z];
    /// The blocks of the grid along each axis.
    grid_dim = [_grid_dim_x, _grid_dim_y, _grid_dim_z];
}

/// Waits until all running threads of the block have reached this call, and shows each the others'
/// earlier writes.
#[inline(always)]
pub fn barrier() {
    // SAFETY: a barrier touches no memory.
    unsafe { _syncthreads() }
}
