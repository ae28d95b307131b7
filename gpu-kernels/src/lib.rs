//! Ferrogrid's code that is compiled both natively and to PTX, and what your own needs to be.
//!
//! | To | Start at |
//! |---|---|
//! | write equations that run on the CPU and the GPU | [`point`], [`export_kernels!`] |
//! | compute scalars with the same bits on both | [`Real`], [`math`], [`random`] |
//!
//! # Stability
//!
//! The interface is what this documentation shows. Items that are hidden from it, and the `entries`
//! feature, serve the `ferrogrid` crate and the expansion of [`export_kernels!`]. They may change in
//! any release, so `ferrogrid` requires exactly its own version of this crate.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(core_float_math))]

// `core` has no stable `sqrt`, `mul_add` or rounding.
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod math;
pub mod point;
pub mod random;
mod real;

pub use real::Real;

#[doc(hidden)]
pub mod arch;
#[doc(hidden)]
pub mod clock;
#[doc(hidden)]
pub mod exact;
#[doc(hidden)]
pub mod expression;
#[doc(hidden)]
pub mod holes;
#[doc(hidden)]
pub mod pack;
#[doc(hidden)]
pub mod ruler;
#[doc(hidden)]
pub mod sparse;
#[doc(hidden)]
pub mod sweep;
#[doc(hidden)]
pub mod transform;

/// The built-in kernels. Empty without the `cuda` feature.
#[doc(hidden)]
pub static PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// The compiler that built the kernels, or `"none"` without the `cuda` feature.
#[doc(hidden)]
pub const COMPILER: &str = env!("FERROGRID_COMPILER");
