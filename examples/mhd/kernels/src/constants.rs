//! The physical parameters, and the combinations of them that the equations use.

use bytemuck::{Pod, Zeroable};
use ferrogrid_kernels::point::{Real, Vector};

/// The gauge of the induction equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    /// ∂A/∂t = u × B + η ∇²A.
    Diffusive,
    /// ∂A/∂t = u × B − η μ0 J.
    Weyl,
}

/// The physical parameters.
#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    /// The sound speed where θ = 0.
    pub cs0: f64,
    /// The specific heat at constant pressure.
    pub cp: f64,
    /// The ratio of the specific heats.
    pub gamma: f64,
    /// The logarithm of the reference density.
    pub lnrho0: f64,
    /// The logarithm of the temperature where θ = 0.
    pub ln_t0: f64,
    /// The kinematic shear viscosity.
    pub nu: f64,
    /// The kinematic bulk viscosity.
    pub zeta: f64,
    /// The magnetic diffusivity.
    pub eta: f64,
    /// The magnetic permeability.
    pub mu0: f64,
    /// The heat conductivity.
    pub conductivity: f64,
    /// A uniform field that is added to ∇ × A, since a periodic A cannot carry one.
    pub mean_field: [f64; 3],
    /// The gauge.
    pub gauge: Gauge,
}

macro_rules! constants {
    (|$p:ident| $($name:ident = $value:expr,)+) => {
        /// The equations. They hold products and reciprocals of the parameters, so that no point
        /// divides.
        #[derive(Clone, Copy, Debug, Pod, Zeroable)]
        #[repr(C)]
        pub struct Mhd {
            $($name: f64,)+
            mean_field: [f64; 3],
        }

        /// The same numbers in the precision of a kernel.
        pub(crate) struct Constants<T> {
            $(pub $name: T,)+
            pub mean_field: Vector<T>,
        }

        impl Mhd {
            /// The equations with these parameters.
            pub fn new($p: &Parameters) -> Self {
                Self { $($name: $value,)+ mean_field: $p.mean_field }
            }

            #[inline(always)]
            pub(crate) fn constants<T: Real>(&self) -> Constants<T> {
                Constants {
                    $($name: T::from_f64(self.$name),)+
                    mean_field: Vector::from_fn(|i| T::from_f64(self.mean_field[i as usize])),
                }
            }
        }
    };
}

constants! {
    |p|
    cs0_squared = p.cs0 * p.cs0,
    by_cp = 1.0 / p.cp,
    gamma_by_cp = p.gamma / p.cp,
    gamma_less_1 = p.gamma - 1.0,
    lnrho0 = p.lnrho0,
    ln_t0 = p.ln_t0,
    conductivity = p.conductivity,
    nu = p.nu,
    twice_nu = 2.0 * p.nu,
    zeta = p.zeta,
    nu_third_plus_zeta = p.nu / 3.0 + p.zeta,
    eta = p.eta,
    by_mu0 = 1.0 / p.mu0,
    eta_by_mu0 = p.eta / p.mu0,
    gauge = match p.gauge {
        Gauge::Diffusive => 0.0,
        Gauge::Weyl => -p.eta,
    },
}

/// The equations with fifth-order upwinding of the density. As a kernel of its own, it costs the
/// plain equations nothing.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Upwinded(pub Mhd);
