//! Helical forcing: after each step, the velocity gets a kick of one random Fourier mode.

use std::f64::consts::{PI, TAU};

use ferrogrid::prelude::*;
use ferrogrid_kernels::point::Vector;
use ferrogrid_kernels::{math, random};

use super::config::Config;
use super::solver::Solver;

pub struct Kick {
    /// Whole waves across the box.
    pub k: Vector<f64>,
    pub phase: f64,
    pub re: Vector<f64>,
    pub im: Vector<f64>,
}

impl Kick {
    /// The kick that follows `step`, if any. It depends on the seed and the step alone, so it is
    /// the same on every rank and after a restart.
    pub fn random(config: &Config, step: u64) -> Option<Self> {
        let [length, azimuth, polar, phase, turn] =
            [0, 1, 2, 3, 4].map(|draw| random::uniform_f64(config.seed, 5 * step + draw));
        let length = config.kmin + (config.kmax - config.kmin) * length;
        let circle = |angle: f64| (math::cos(angle), math::sin(angle));
        let ((x, y), (z, radius)) = (circle(TAU * azimuth), circle(PI * polar));
        let k = Vector([x * radius, y * radius, z].map(|part| (part * length).round()));
        if config.forcing_magnitude == 0.0 || k.norm() == 0.0 {
            return None;
        }
        let aslant = if k.0[..2] == [0.0; 2] {
            [1.0, 0.0, 0.0]
        } else {
            [0.0, 0.0, 1.0]
        };
        let unit = |v: Vector<f64>| v / v.norm();
        let across = unit(k.cross(Vector(aslant)));
        let (cos, sin) = circle(TAU * turn);
        let e = across * cos + unit(k.cross(across)) * sin;
        Some(Self::new(k, e, TAU * phase, config.relhel))
    }

    /// `e` is a unit vector at right angles to `k`, and `sigma` sets the helicity.
    pub fn new(k: Vector<f64>, e: Vector<f64>, phase: f64, sigma: f64) -> Self {
        let products = Vector::from_fn(|i| k[i] * e[i]);
        let d = (1.0 + sigma * sigma).sqrt()
            * k.norm()
            * (k.norm_squared() - products.norm_squared()).sqrt();
        Self {
            k,
            phase,
            re: k.cross(k.cross(e)) * (sigma / d),
            im: k.cross(e) * (k.norm() / d),
        }
    }

    /// Adds the kick that belongs to a step of the solver's `dt`.
    pub fn give<T: Real>(&self, solver: &mut Solver<T>) -> ferrogrid::Result<()> {
        let (c, grid) = (&solver.config, &solver.grid);
        let kaver = (c.kmax - c.kmin) / 2.0;
        let size = c.forcing_magnitude * c.cs_sound * (kaver * c.cs_sound * solver.dt).sqrt();
        let (indices, shape) = (grid.indices(), grid.shape());
        let [x, y, z] = [0, 1, 2].map(|a| {
            indices[a]
                .cast::<T>()
                .scale(TAU * self.k.0[a] / shape[a] as f64)
        });
        let angle = x + y + z + T::from_f64(self.phase);
        let (cos, sin) = (angle.cos(), angle.sin());

        let [_, ux, uy, uz, ..] = &mut solver.fields;
        grid.update_all_and_exchange([ux, uy, uz], |u| {
            [0, 1, 2]
                .map(|a| &u[a] + (cos.scale(size * self.re.0[a]) - sin.scale(size * self.im.0[a])))
        })
    }
}
