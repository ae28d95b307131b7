//! The GPU's threads and shared memory, and the macros that declare kernels.
//!
//! This is the only module that knows which compiler back end is at work. Its functions exist only
//! in the GPU build: call them from an [`entry!`](crate::entry) or under
//! `#[cfg(target_arch = "nvptx64")]`.
//!
//! | Item | Meaning |
//! |---|---|
//! | `thread_idx()`, `block_idx()`, `block_dim()`, `grid_dim()` | The thread's place in the launch, as `[x, y, z]`. |
//! | `barrier()` | Waits for the whole block. |
//! | `barrier_of_warps()` | The same, for warps that wait in different places. |
//! | `in_whole_warp(condition)` | Whether it holds for all 32 threads of the warp, each of which must ask. |
//! | `dynamic_shared()` | A pointer to the block's shared memory. |
//! | `shared_value(byte)`, `set_shared_value(byte, value)` | Access it as values of 4, 8 or 16 bytes. |
//! | `shared_word(index)`, `set_shared_word(index, value)` | Access it as `u64`s. |
//! | `atomic_add(address, value)` | Adds to a `u64` in shared or global memory. |

mod declare;
#[cfg(target_arch = "nvptx64")]
mod instructions;
// Only rust-cuda has `compute_*` features.
#[cfg(target_arch = "nvptx64")]
#[cfg_attr(target_feature = "compute_50", path = "nvvm.rs")]
#[cfg_attr(not(target_feature = "compute_50"), path = "nvptx.rs")]
mod back_end;
#[cfg(feature = "entries")]
mod probe;

#[cfg(target_arch = "nvptx64")]
pub use {back_end::*, instructions::*};
