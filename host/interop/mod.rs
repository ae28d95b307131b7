//! Tensors and the world outside: `ndarray`, raw pointers, printing and comparing.

mod arrays;
mod borrow;
mod compare;
mod display;
mod raw;

pub use arrays::{NdarrayDim, NdarrayRank};
