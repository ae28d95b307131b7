//! The viscous Burgers equation, compiled natively for the CPU and to PTX for the GPU.

#![no_std]

use bytemuck::{Pod, Zeroable};
use ferrogrid_kernels::point::*;

/// ∂u/∂t = ν ∇²u − u ∂u/∂x.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Burgers {
    /// The viscosity.
    pub nu: f64,
}

impl Equations<f64, 1> for Burgers {
    const RADIUS: usize = 3;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f64, 1>) -> [f64; 1] {
        let [u] = p.fields();
        [self.nu * u.laplacian() - u.value() * u.d1(X)]
    }
}

export_kernels!(Burgers);
