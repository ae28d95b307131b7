//! Maths functions that give the same bits on every processor and on the GPU.
//!
//! Each is also a method of [`Real`]. On a concrete `f32` or `f64`, a call such as `x.exp()`
//! finds the standard library's method first, whose bits depend on the platform: write
//! `math::exp(x)` there. Code that is generic over `num-traits` gets them through [`AsFloat`].
//!
//! ```
//! use ferrogrid_kernels::math;
//!
//! assert_eq!(math::hypot(3.0, math::exp2(2.0)), 5.0);
//! ```

mod as_float;
pub(crate) mod basic;
pub(crate) mod exponential;
pub(crate) mod format;
pub(crate) mod instructions;
pub(crate) mod logarithm;
mod table;

pub use as_float::AsFloat;

use crate::Real;

macro_rules! free_functions {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident,)* }
        binary { $($(#[$binary_doc:meta])* $binary:ident,)* }
    ) => {
        $(
            $(#[$unary_doc])*
            #[inline(always)]
            pub fn $unary<T: Real>(x: T) -> T {
                x.$unary()
            }
        )*
        $(
            $(#[$binary_doc])*
            #[inline(always)]
            pub fn $binary<T: Real>(first: T, second: T) -> T {
                first.$binary(second)
            }
        )*
    };
}

crate::real_functions!(free_functions);

free_functions! {
    unary {}
    binary {
        /// See [`Real::minimum`].
        minimum,
        /// See [`Real::maximum`].
        maximum,
        /// See [`Real::remainder`].
        remainder,
    }
}

/// `x * a + b`, rounded once.
#[inline(always)]
pub fn mul_add<T: Real>(x: T, a: T, b: T) -> T {
    x.mul_add(a, b)
}

/// See [`Real::powi`].
#[inline(always)]
pub fn powi<T: Real>(x: T, n: i32) -> T {
    x.powi(n)
}
