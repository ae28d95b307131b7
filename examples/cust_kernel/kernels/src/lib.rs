//! A kernel that no expression could be: each thread loops for as long as its value needs.
//!
//! `entry!` and `arch` are how Ferrogrid declares its own kernels for both compilers. They may change
//! between releases; PTX from any other source serves `cust` as well.

#![no_std]

/// This crate, compiled for the GPU.
#[cfg(not(target_arch = "nvptx64"))]
pub static PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// The parameter of the kernel `collatz`, which needs a thread for each value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Arguments {
    /// The starting values.
    pub starts: *const i64,
    /// Where their numbers of [`steps`] go.
    pub steps: *mut i32,
    /// The length of both.
    pub len: usize,
}

/// How often `n` must be halved if even, and tripled plus one if odd, to reach 1.
pub fn steps(mut n: i64) -> i32 {
    let mut count = 0;
    while n > 1 {
        n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        count += 1;
    }
    count
}

ferrogrid_kernels::entry!(collatz, |args: &Arguments| {
    use ferrogrid_kernels::arch::{block_dim, block_idx, thread_idx};

    let i = block_idx()[0] as usize * block_dim()[0] as usize + thread_idx()[0] as usize;
    if i < args.len {
        // SAFETY: the launch passes `len` values of each, and a thread writes only its own.
        unsafe { args.steps.add(i).write(steps(args.starts.add(i).read())) };
    }
});
