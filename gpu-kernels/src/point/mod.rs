//! Point kernels: equations written in plain Rust for one grid point, run on every point.
//!
//! Implement [`Equations`] in a `#![no_std]` crate and name the type in
//! [`export_kernels!`](crate::export_kernels). Ferrogrid supplies the loops, the tiles, the ghost
//! cells and the time stepping, on the CPU and on the GPU, with the same bits on both.
//!
//! ```
//! use ferrogrid_kernels::point::*;
//!
//! #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
//! #[repr(C)]
//! pub struct Burgers {
//!     pub nu: f64,
//! }
//!
//! impl Equations<f64, 1> for Burgers {
//!     const RADIUS: usize = 3;
//!
//!     #[inline(always)]
//!     fn rhs(&self, p: &impl Point<f64, 1>) -> [f64; 1] {
//!         let [u] = p.fields();
//!         [self.nu * u.laplacian() - u.value() * u.d1(X)]
//!     }
//! }
//! ```

mod cpu;
mod differences;
mod direct;
mod export;
#[cfg(target_arch = "nvptx64")]
mod gpu;
mod launch;
mod local;
mod stretched;
mod tile;
mod unroll;
mod vector;

use bytemuck::Pod;

pub use crate::{Real, export_kernels};
pub use Direction::{X, Y, Z};
pub use export::Exported;
pub use local::{LocalField, LocalVector};
pub use vector::{Direction, Matrix, Vector};

/// What Ferrogrid's host code and the expansion of `export_kernels!` share. It is not stable.
#[doc(hidden)]
pub mod internal {
    pub use super::cpu::CpuSweep;
    pub use super::differences::{Formula, Scales, first, second};
    pub use super::export::{Arity, Precision, RealOfSize, arity};
    #[cfg(target_arch = "nvptx64")]
    pub use super::gpu::{direct, tiled};
    pub use super::launch::{PointArgs, Sweep, Update};
    pub use super::stretched::{AxisTable, Column};
    pub use super::tile::{TILE_RADIUS, Tile};
}

mod sealed {
    pub trait Sealed {}
}

/// A function of the fields around one point, in the precision `T`.
///
/// It reads `N` fields and `AUX` further ones that time stepping leaves alone, and gives `OUT`
/// values. To be stepped in time, it must give the rates of change of the `N` fields.
///
/// The type holds the constants of the equations. It is copied into each launch, so they can
/// change at any time, and it is [`Pod`], so that no host pointer can reach the GPU.
///
/// The [module](self) has an example.
pub trait Equations<T: Real, const N: usize, const AUX: usize = 0, const OUT: usize = N>:
    Pod + Send + Sync
{
    /// How many points away [`rhs`](Self::rhs) may read along each axis. Derivatives are of order
    /// `2 * RADIUS`, up to 8, unless [`LocalField::with_order`] asks for less.
    const RADIUS: usize;

    /// The right-hand side at one point.
    ///
    /// Mark it, and the functions that it calls, `#[inline(always)]`: only then does it become
    /// part of the vectorised loop on the CPU and stay in registers on the GPU.
    fn rhs(&self, p: &impl Point<T, N, AUX>) -> [T; OUT];
}

/// The grid point at which [`Equations::rhs`] is being evaluated.
///
/// Along an axis that the grid lacks, the fields are constant, and the index and position are 0.
pub trait Point<T: Real, const N: usize, const AUX: usize = 0>: sealed::Sealed {
    /// The fields around this point.
    fn fields(&self) -> [impl LocalField<T>; N];

    /// The read-only fields around this point.
    fn aux(&self) -> [impl LocalField<T>; AUX];

    /// The coordinates of this point, with the same bits as the grid's `coords`.
    fn position(&self) -> Vector<T>;

    /// The distance between neighbouring points along each axis, or the local width along a stretched
    /// one. Along one that the grid lacks it is infinite, so that a difference quotient is 0.
    fn spacing(&self) -> Vector<T>;

    /// The index of this point in the whole grid, whatever the number of ranks.
    fn global_index(&self) -> [usize; 3];

    /// The time of this Runge–Kutta stage, or the time given to a single application.
    fn time(&self) -> T;
}
