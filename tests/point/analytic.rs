//! The MHD equations against exact solutions that vary along x alone, on a one-dimensional grid.

use std::f64::consts::TAU;

use ferrogrid::Result;
use ferrogrid::prelude::*;
use mhd_kernels::{Mhd, Parameters};

use crate::support::{assert_close, config, periodic};

cases!(analytic: sound_wave, viscous_shear, resistive_beltrami_field, alfven_wave);

/// What ∂ and −∂² multiply a wave of length 2π by.
#[derive(Clone, Copy)]
struct Symbols {
    first: f64,
    second: f64,
}

const CONTINUUM: Symbols = Symbols {
    first: 1.0,
    second: 1.0,
};

fn sixth_order(n: usize) -> Symbols {
    let h = TAU / n as f64;
    Symbols {
        first: (45.0 * h.sin() - 9.0 * (2.0 * h).sin() + (3.0 * h).sin()) / (30.0 * h),
        second: (490.0 - 540.0 * h.cos() + 54.0 * (2.0 * h).cos() - 4.0 * (3.0 * h).cos())
            / (180.0 * h * h),
    }
}

/// A wave `size · sin(x + shift)` in one of the eight fields.
struct Wave {
    field: usize,
    size: f64,
    shift: f64,
}

fn sine(field: usize, size: f64, shift: f64) -> Wave {
    Wave { field, size, shift }
}

fn cosine(field: usize, size: f64, shift: f64) -> Wave {
    sine(field, size, shift + TAU / 4.0)
}

/// The waves at a time. The first is the one compared.
type Solution<'a> = &'a dyn Fn(f64, Symbols) -> Vec<Wave>;

/// The reference run's gas, with no dissipation.
fn ideal() -> Parameters {
    Parameters {
        nu: 0.0,
        zeta: 0.0,
        eta: 0.0,
        conductivity: 0.0,
        ..config("").parameters()
    }
}

struct Case<'a> {
    world: &'a World,
    parameters: Parameters,
    solution: Solution<'a>,
}

impl Case<'_> {
    /// The fields at t = 1, and the largest error relative to the first wave's initial size.
    fn run(&self, n: usize, steps: u32, symbols: Symbols) -> Result<([Field<f64, 1>; 8], f64)> {
        let grid = periodic(self.world, [n], 3)?;
        let ([x], mut fields) = (grid.coords::<f64>(), grid.fields::<f64, 8>()?);
        let values = |wave: &Wave| (&x + wave.shift).sin() * wave.size;
        let (start, end) = ((self.solution)(0.0, symbols), (self.solution)(1.0, symbols));
        fields[0].assign(grid.constant(self.parameters.lnrho0))?;
        for wave in &start {
            fields[wave.field].update(|old| old + values(wave))?;
        }
        let (mut rk3, dt) = (Rk3::new(&grid)?, 1.0 / f64::from(steps));
        for step in 0..steps {
            rk3.step(
                &mut fields,
                [],
                &Mhd::new(&self.parameters),
                f64::from(step) * dt,
                dt,
            )?;
        }
        let error = (&fields[end[0].field] - values(&end[0])).abs().max()? / start[0].size;
        Ok((fields, error))
    }

    /// `expected` is the error with 32 points and 100 steps, to two digits.
    fn converges(&self, expected: f64) -> Result<()> {
        let error = |n, steps, symbols| self.run(n, steps, symbols).map(|(_, error)| error);
        assert_close(
            error(32, 100, CONTINUUM)?,
            expected,
            0.05 * expected,
            "the error",
        );
        let in_space = (error(16, 500, CONTINUUM)? / error(32, 500, CONTINUUM)?).log2();
        assert_close(in_space, 6.0, 0.15, "the order in space");
        let in_time = (error(16, 8, sixth_order(16))? / error(16, 16, sixth_order(16))?).log2();
        assert_close(in_time, 3.0, 0.05, "the order in time");
        Ok(())
    }
}

fn sound_wave(world: &World) -> Result<()> {
    let (parameters, size) = (ideal(), 1e-7);
    let solution: Solution = &|t, k| {
        let shift = -parameters.cs0 * k.first * t;
        vec![
            cosine(1, size * parameters.cs0, shift),
            cosine(0, size, shift),
        ]
    };
    Case {
        world,
        parameters,
        solution,
    }
    .converges(5.0e-7)
}

fn viscous_shear(world: &World) -> Result<()> {
    let solution: Solution = &|t, k| vec![sine(2, 1e-6 * (-0.1 * k.second * t).exp(), 0.0)];
    Case {
        world,
        parameters: Parameters { nu: 0.1, ..ideal() },
        solution,
    }
    .converges(9.2e-9)
}

fn resistive_beltrami_field(world: &World) -> Result<()> {
    let solution: Solution = &|t, k| {
        let size = 0.5 * (-0.1 * k.second * t).exp();
        vec![sine(5, size, 0.0), cosine(6, size, 0.0)]
    };
    let case = Case {
        world,
        parameters: Parameters {
            eta: 0.1,
            ..ideal()
        },
        solution,
    };
    case.converges(9.2e-9)?;

    let ([.., ay, _, entropy], _) = case.run(32, 100, CONTINUUM)?;
    assert!(
        (&entropy - 0.021_591_565_162_335_96).abs().max()? < 1e-8,
        "the ohmic heating"
    );
    let z = -0.1 * 0.01 * sixth_order(32).second;
    let factor = (1.0 + z + z * z / 2.0 + z * z * z / 6.0).powi(100);
    assert_close(ay.max()?, 0.5 * factor, 1e-13, "the discrete decay");
    Ok(())
}

fn alfven_wave(world: &World) -> Result<()> {
    let parameters = Parameters {
        mean_field: [0.8, 0.0, 0.0],
        ..ideal()
    };
    let solution: Solution = &|t, k| {
        let per_field = (k.second / (parameters.mu0 * parameters.lnrho0.exp())).sqrt();
        let (shift, a, u) = (-0.8 * per_field * t, 0.3, -0.3 * per_field);
        vec![
            sine(5, a, shift),
            cosine(6, a, shift),
            sine(2, u, shift),
            cosine(3, u, shift),
        ]
    };
    Case {
        world,
        parameters,
        solution,
    }
    .converges(1.3e-8)
}
