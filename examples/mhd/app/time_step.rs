//! The rules for the length of a step. They take only maxima, which no rank count changes.

use ferrogrid::prelude::*;
use ferrogrid_kernels::math;

use super::solver::{Solver, squared};

/// The longest steps that waves and diffusion allow.
pub struct Limits {
    pub advective: f64,
    pub diffusive: f64,
}

impl Limits {
    /// NaN if either is.
    pub fn least(&self) -> f64 {
        math::minimum(self.advective, self.diffusive)
    }
}

fn finest(grid: &Grid<3>) -> f64 {
    grid.spacing().into_iter().fold(f64::INFINITY, f64::min)
}

/// Follows the flow and the fast magnetosonic wave at every point, and every diffusivity.
pub fn stable<T: Real>(solver: &Solver<T>) -> ferrogrid::Result<Limits> {
    let (c, [lnrho, .., s]) = (&solver.config, &solver.fields);
    let theta =
        s.scale(c.gamma / c.cp_sound) + (lnrho - T::from_f64(c.lnrho0)).scale(c.gamma - 1.0);
    let by_rho = (-lnrho).exp();
    let sound = theta.exp().scale(c.cs_sound * c.cs_sound);
    let alfven = (squared(solver.magnetic_field()) * &by_rho).scale(1.0 / c.mu0);
    let signal = squared(solver.velocity()).sqrt() + (sound + alfven).sqrt();
    let [signal, by_rho] = reduce_all([signal, by_rho].map(Reduction::max))?.map(T::to_f64);

    let viscous = 4.0 / 3.0 * c.nu_visc + c.zeta;
    let thermal = c.gamma * c.conductivity * by_rho / c.cp_sound;
    let curvature: f64 = solver.grid.spacing().iter().map(|h| 1.0 / (h * h)).sum();
    Ok(Limits {
        advective: c.cdt * finest(&solver.grid) / signal,
        diffusive: c.cdtv / (viscous.max(c.eta).max(thermal) * curvature),
    })
}

/// Astaroth's rule of 2021. It takes γ for a diffusivity, and overlooks ζ, the conductivity, the
/// Alfvén speed and the local sound speed.
pub fn astaroth<T: Real>(solver: &Solver<T>) -> ferrogrid::Result<Limits> {
    let (c, h) = (&solver.config, finest(&solver.grid));
    let speed = squared(solver.velocity()).max()?.to_f64().sqrt();
    Ok(Limits {
        advective: c.cdt * h / (speed + c.cs_sound),
        diffusive: c.cdtv * h * h / c.nu_visc.max(c.eta).max(c.gamma),
    })
}
