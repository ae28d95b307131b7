//! Evaluation: assigning and reducing expressions, on the CPU or a GPU.

mod assign;
mod construct;
mod cpu;
mod cuda;
mod deferred;
mod dispatch;
mod flowing;
mod fold;
mod kept;
mod kept_reduction;
mod numerics;
mod read_back;
mod reduce;
mod reduction;
mod request;
mod several;
mod sparse;
mod sweep;
mod task_list;
mod to_host;
mod transfer;
mod transform;
mod tridiagonal;

pub use assign::{assign_all, update_all};
pub use reduce::{Reduce, ReduceAxis};
pub use reduction::Reduction;
pub use several::{Reductions, reduce_all};

pub(crate) use assign::{Output, assign_terms, assign_wrapped, check_outputs};
pub(crate) use deferred::Assignment;
pub(crate) use fold::keep_folds_along;
pub(crate) use kept::{Task, keep};
pub(crate) use kept_reduction::Partial;
pub(crate) use numerics::check_finite;
pub(crate) use sparse::Sparse;
#[cfg(test)]
pub(crate) use sweep::assemble_sweeps;
pub(crate) use sweep::{Cover, likely_seconds};
pub(crate) use task_list::{Spares, TaskList};
pub(crate) use transform::{LineKind, LineTransform};
