//! Kernels and maths functions that are compiled both natively and to PTX.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(core_float_math))]

// `core` has no stable `sqrt`, `mul_add` or rounding.
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

#[doc(hidden)]
pub mod exact;
#[doc(hidden)]
pub mod expression;
pub mod math;
#[doc(hidden)]
pub mod pack;
pub mod point;
pub mod random;
mod real;

pub use real::Real;

pub mod arch;

/// The built-in kernels. Empty without the `cuda` feature.
#[doc(hidden)]
pub static PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// The compiler that built the kernels, or `"none"` without the `cuda` feature.
pub const COMPILER: &str = env!("FERROGRID_COMPILER");
