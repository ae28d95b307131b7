//! Point kernels that exercise every part of the interface.

#![no_std]

use bytemuck::{Pod, Zeroable};
use ferrogrid_kernels::math::AsFloat;
use ferrogrid_kernels::point::*;
use num_traits::{Float, FloatConst, FromPrimitive};

/// For orders 2, 4, 6 and 8: the first derivatives, the second, and those along xy, xz and yz.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Derivatives;

impl Equations<f64, 1, 0, 36> for Derivatives {
    const RADIUS: usize = 4;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f64, 1>) -> [f64; 36] {
        #[inline(always)]
        fn nine(f: impl LocalField<f64>) -> [[f64; 3]; 3] {
            let mixed = [f.d_mixed(Y, X), f.d_mixed(X, Z), f.d_mixed(Z, Y)];
            [f.gradient().0, [f.d2(X), f.d_mixed(Y, Y), f.d2(Z)], mixed]
        }
        let [f] = p.fields();
        let (second, fourth) = (nine(f.with_order::<2>()), nine(f.with_order::<4>()));
        bytemuck::cast([second, fourth, nine(f.with_order::<6>()), nine(f)])
    }
}

/// The Laplacians of orders 2 to 8, the other sums of second differences, and the gradient's length.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Curvatures;

impl Equations<f32, 1, 0, 7> for Curvatures {
    const RADIUS: usize = 4;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f32, 1>) -> [f32; 7] {
        let [f] = p.fields();
        [
            f.with_order::<2>().laplacian(),
            f.with_order::<4>().laplacian(),
            f.with_order::<6>().laplacian(),
            f.laplacian(),
            [f; 3].grad_div()[Z],
            f.upwind(X),
            f.gradient().norm(),
        ]
    }
}

/// The position, the global index and the time. It reads no field.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Place;

impl Equations<f64, 0, 0, 7> for Place {
    const RADIUS: usize = 0;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f64, 0>) -> [f64; 7] {
        let ([x, y, z], [i, j, k]) = (p.position().0, p.global_index());
        [x, y, z, i as f64, j as f64, k as f64, p.time()]
    }
}

/// The value at an offset that is known only at run time, of up to 5 points.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shift(pub [i32; 3]);

impl Equations<f64, 1> for Shift {
    const RADIUS: usize = 5;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f64, 1>) -> [f64; 1] {
        [p.fields()[0].at(self.0)]
    }
}

/// The forward difference quotient along each axis.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Forward;

impl Equations<f64, 1, 0, 3> for Forward {
    const RADIUS: usize = 1;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f64, 1>) -> [f64; 3] {
        let ([f], mut slopes) = (p.fields(), Vector::default());
        for axis in Direction::ALL {
            slopes[axis] = (f.shift(axis, 1) - f.value()) / p.spacing()[axis];
        }
        slopes.0
    }
}

/// Two coupled fields with a read-only third, a source that moves, and values off the axes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Stir {
    /// The diffusivity of the first field.
    pub nu: f32,
}

impl Equations<f32, 2, 1> for Stir {
    const RADIUS: usize = 2;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f32, 2, 1>) -> [f32; 2] {
        let ([u, v], [c]) = (p.fields(), p.aux());
        let source = Real::sin(p.position()[X] - p.time());
        let slant = v.at([1, -2, -1]) - v.at([-2, 1, 2]);
        [
            self.nu * u.laplacian() + c.value() * slant + source,
            c.d1(Z) * u.d_mixed(X, Z) - v.value(),
        ]
    }
}

/// Eighteen fields that each diffuse, and decay into the next.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Chain;

impl Equations<f64, 18> for Chain {
    const RADIUS: usize = 1;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f64, 18>) -> [f64; 18] {
        let f = p.fields();
        macro_rules! rates {
            ($($i:literal)+) => {
                [$(f[$i].laplacian() + f[($i + 17) % 18].value() - f[$i].value()),+]
            };
        }
        rates!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17)
    }
}

/// A function from a library that knows `num-traits`, and nothing of Ferrogrid.
#[inline(always)]
pub fn flux<F: Float + FloatConst + FromPrimitive>(u: F, v: F) -> F {
    let period = F::from_f64(0.3).unwrap();
    (-u * u).exp() * (F::PI() * v).sin() + u.max(v) % period + v.powi(3) / F::from(7).unwrap()
}

/// [`flux`] of a point and its neighbour along x, in either precision.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Flux;

impl<T: Real> Equations<T, 1> for Flux {
    const RADIUS: usize = 1;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<T, 1>) -> [T; 1] {
        let [u] = p.fields();
        [flux(AsFloat(u.value()), AsFloat(u.shift(X, 1))).0]
    }
}

export_kernels!(Derivatives, Curvatures, Place, Shift, Forward, Stir, Chain, Flux: f32, Flux: f64);
