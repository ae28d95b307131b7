//! What is particular to rust-cuda's back end.

use cuda_std::thread;

#[doc(hidden)]
pub use cuda_std::kernel as __kernel_attribute;

#[doc(hidden)]
#[macro_export]
macro_rules! __kernel {
    ($name:expr, $($function:tt)+) => {
        #[$crate::arch::__kernel_attribute]
        #[unsafe(export_name = $name)]
        unsafe $($function)+
    };
}

// `cuda_std::externally_visible` stands for the same attribute, but refuses `export_name`.
#[doc(hidden)]
#[macro_export]
macro_rules! __function {
    ($name:expr, $($function:tt)+) => {
        #[nvvm_internal::used]
        #[unsafe(export_name = $name)]
        extern "C" $($function)+
    };
}

macro_rules! special_registers {
    ($($name:ident),+) => {$(
        #[doc = concat!("`cuda_std::thread::", stringify!($name), "` as `[x, y, z]`.")]
        #[inline(always)]
        pub fn $name() -> [u32; 3] {
            thread::$name().to_array()
        }
    )+};
}

special_registers!(thread_idx, block_idx, block_dim, grid_dim);

pub use thread::sync_threads as barrier;
