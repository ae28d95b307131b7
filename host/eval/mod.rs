//! Evaluation: assigning and reducing expressions, on the CPU or a GPU.

mod assign;
mod construct;
mod cpu;
pub(crate) mod cuda;
pub(crate) mod diagnostics;
mod dispatch;
mod fold;
mod own_kernel;
mod read_back;
mod reduce;
mod reduction;
mod request;
mod several;
mod transfer;

pub use assign::{assign_all, update_all};
pub use cuda::KernelStats;
pub use own_kernel::Launch;
pub use reduce::{Reduce, ReduceAxis};
pub use reduction::Reduction;
pub use several::{Reductions, reduce_all};

pub(crate) use assign::{Output, assign_terms};
