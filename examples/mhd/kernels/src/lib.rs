//! Compressible magnetohydrodynamics with sixth-order differences.
//!
//! The eight fields are the logarithm of the density, the velocity **u**, the magnetic vector
//! potential **A** and the specific entropy.

#![no_std]

mod constants;

use ferrogrid_kernels::point::*;

pub use constants::{Gauge, Mhd, Parameters, Upwinded};

impl<T: Real> Equations<T, 8> for Mhd {
    const RADIUS: usize = 3;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<T, 8>) -> [T; 8] {
        let c = self.constants::<T>();
        let [lnrho, ux, uy, uz, ax, ay, az, s] = p.fields();
        let (u, a) = ([ux, uy, uz], [ax, ay, az]);
        let v = u.value();

        // θ = ln(T / T0), by the ideal gas law.
        let theta = c.gamma_by_cp * s.value() + c.gamma_less_1 * (lnrho.value() - c.lnrho0);
        let cs2 = c.cs0_squared * theta.exp();
        let by_rho = (-lnrho.value()).exp();
        let by_temperature = (-c.ln_t0 - theta).exp();

        let (grad_lnrho, grad_s) = (lnrho.gradient(), s.gradient());
        let grad_theta = grad_s.mul_add(c.gamma_by_cp, grad_lnrho * c.gamma_less_1);
        let del2_theta = c.gamma_by_cp * s.laplacian() + c.gamma_less_1 * lnrho.laplacian();
        let conduction = c.conductivity * (del2_theta + grad_theta.norm_squared());
        let pressure = grad_s.mul_add(c.by_cp, grad_lnrho) * cs2;

        let b = a.curl() + c.mean_field;
        let (del2_a, grad_div_a) = (a.laplacian(), a.grad_div());
        let mu0_j = grad_div_a - del2_a;
        let lorentz = mu0_j.cross(b) * (c.by_mu0 * by_rho);
        let ohmic = c.eta_by_mu0 * mu0_j.norm_squared();
        let da = del2_a.mul_add(c.eta, grad_div_a.mul_add(c.gauge, v.cross(b)));

        let (grad_u, div_u) = (u.gradient(), u.divergence());
        let strain = grad_u.symmetric_part().traceless_part();
        let shear = (strain * grad_lnrho).mul_add(T::from_f64(2.0), u.laplacian());
        let viscous = shear.mul_add(c.nu, u.grad_div() * c.nu_third_plus_zeta);
        let friction = c.twice_nu * strain.norm_squared() + c.zeta * div_u * div_u;
        let du = lorentz - pressure - grad_u * v + viscous;

        let dlnrho = -v.dot(grad_lnrho) - div_u;
        let heating = ohmic.mul_add(by_rho, friction) * by_temperature;
        let ds = conduction.mul_add(by_rho, -v.dot(grad_s)) + heating;
        [dlnrho, du[X], du[Y], du[Z], da[X], da[Y], da[Z], ds]
    }
}

impl<T: Real> Equations<T, 8> for Upwinded {
    const RADIUS: usize = 3;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<T, 8>) -> [T; 8] {
        let [lnrho, ux, uy, uz, ..] = p.fields();
        let sixth = Vector([lnrho.upwind(X), lnrho.upwind(Y), lnrho.upwind(Z)]);
        let damping = [ux, uy, uz].value().abs().dot(sixth);
        let mut rates = self.0.rhs(p);
        rates[0] += damping;
        rates
    }
}

export_kernels!(Mhd: f32, Mhd: f64, Upwinded: f32, Upwinded: f64);
