//! Tensors and the world outside: `ndarray`, raw pointers, printing and comparing.

mod arrays;
mod borrow;
mod compare;
#[cfg(feature = "cust")]
mod cust;
mod display;
mod raw;

pub use arrays::{NdarrayDim, NdarrayRank};
