//! The kernels that evaluate expressions, and the arithmetic that they share with the CPU.
//!
//! These kernels hold all the indexing, tiling, marching and reduction trees. What depends on the
//! expression is left to *holes*, which the host fills at run time.

mod args;
pub mod ops;

pub use args::{
    AxisArgs, Divisor, RANK, ROUND_SUM, ReduceArgs, RoundArgs, SHARED_SUM_WORDS, Traversal, WORDS,
};

#[cfg(all(target_arch = "nvptx64", feature = "entries"))]
mod entries {
    mod assign;
    mod assign_crossed;
    mod exact_sum;
    mod functions;
    mod hole;
    mod reduce;
    mod traverse;
}
