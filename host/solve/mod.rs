//! Linear solvers on grids.
//!
//! `iteration.rs` iterates on any operator, such as one that `krylov.rs` is given. `elliptic.rs` states one,
//! and hands it to `direct.rs`, or to conjugate gradients with the cycle of `multigrid.rs`.

mod builder;
mod convergence;
mod cycle;
mod direct;
mod elliptic;
mod iteration;
mod krylov;
mod levels;
mod multigrid;
mod operator;
mod regions;
mod statements;
mod unknowns;

pub use builder::EllipticBuilder;
pub use convergence::SolveReport;
pub use elliptic::{Elliptic, SolveMethod};
pub use krylov::Krylov;
