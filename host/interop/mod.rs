//! Tensors and the world outside: `ndarray`, raw pointers, `.npy` files, printing and comparing.

mod arrays;
mod borrow;
mod compare;
mod display;
mod npy;
mod npy_header;
mod raw;

pub use arrays::{NdarrayDim, NdarrayRank};

pub(crate) use npy_header::header_bytes;
