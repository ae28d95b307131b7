//! Rotating shallow water in a channel, by finite volumes: MUSCL with the monotonised central
//! limiter, Rusanov fluxes and RK3. It checks itself against theory.
//!
//! `scripts/check-new-user` builds this in a project of its own, which depends on Ferrogrid alone.

use std::f64::consts::PI;

use ferrogrid::Result;
use ferrogrid::prelude::*;

const GRAVITY: f64 = 1.0;
const CORIOLIS: f64 = 1.0;
const COURANT: f64 = 0.8;

type Formula<'a> = FieldExpr<'a, f64, 2>;

/// The values below and above the face `i + ½`.
fn reconstruct<'a>(q: &Formula<'a>, axis: usize) -> [Formula<'a>; 2] {
    let (behind, ahead) = (q - q.shift(axis, -1), q.shift(axis, 1) - q);
    let size = (2.0 * behind.abs().minimum(ahead.abs())).minimum(0.5 * (&behind + &ahead).abs());
    let slope = (&behind * &ahead)
        .greater(0.0)
        .select(behind.signum() * size, 0.0);
    [q + 0.5 * &slope, (q - 0.5 * &slope).shift(axis, 1)]
}

/// The fluxes of h, hu and hv along `axis`, and the speed of the fastest wave.
fn flux<'a>(q: &[Formula<'a>; 3], axis: usize) -> ([Formula<'a>; 3], Formula<'a>) {
    let (h, speed) = (&q[0], &q[1 + axis] / &q[0]);
    let mut flux = q.each_ref().map(|q| q * &speed);
    flux[1 + axis] += 0.5 * GRAVITY * h * h;
    (flux, speed.abs() + (GRAVITY * h).sqrt())
}

/// The rates of change of the depth and the two momenta, over a bottom of height `b`.
fn rates<'a>([h, hu, hv]: [&'a Field<f64, 2>; 3], b: &'a Field<f64, 2>) -> [Formula<'a>; 3] {
    let mut rates = [h.grid().constant(0.0), CORIOLIS * hv, -CORIOLIS * hu];
    for (axis, dx) in h.grid().spacing().into_iter().enumerate() {
        let d_dx = |face: &Formula<'a>| (face - face.shift(axis, -1)) / dx;
        let bottom = 0.5 * (b + b.shift(axis, 1));
        let [surface, hu, hv] = [h + b, hu.expr(), hv.expr()].map(|q| reconstruct(&q, axis));
        let [low, high] = [0, 1].map(|i| [&surface[i] - &bottom, hu[i].clone(), hv[i].clone()]);
        let ((low_flux, low_speed), (high_flux, high_speed)) =
            (flux(&low, axis), flux(&high, axis));
        let speed = low_speed.maximum(high_speed);
        for (k, rate) in rates.iter_mut().enumerate() {
            *rate -= d_dx(&(0.5 * (&low_flux[k] + &high_flux[k] - &speed * (&high[k] - &low[k]))));
        }
        // In this form, the bottom's push cancels the pressure gradient of a lake at rest.
        let depth = 0.5 * (&low[0] + high[0].shift(axis, -1));
        rates[1 + axis] -= GRAVITY * depth * d_dx(&bottom);
    }
    rates
}

struct Water {
    h: Field<f64, 2>,
    hu: Field<f64, 2>,
    hv: Field<f64, 2>,
    bottom: Field<f64, 2>,
}

impl Water {
    /// Water that flows along the channel at the speed `u`, between free-slip walls.
    fn new(grid: &Grid<2>, surface: Formula, bottom: Formula, u: Formula) -> Result<Self> {
        let even = |values: &Formula| {
            grid.field_from(values)?
                .with_boundaries(Boundary::symmetric())
        };
        let h = surface - &bottom;
        Ok(Self {
            h: even(&h)?,
            hu: even(&(&h * u))?,
            hv: grid.field()?.with_boundaries(Boundary::antisymmetric())?,
            bottom: even(&bottom)?,
        })
    }

    fn stable_dt(&self) -> Result<f64> {
        let ([dx, dy], c) = (self.h.grid().spacing(), (GRAVITY * &self.h).sqrt());
        let [u, v] = [&self.hu, &self.hv].map(|momentum| momentum / &self.h);
        let crossings = (u.abs() + &c) / dx + (v.abs() + &c) / dy;
        Ok(COURANT / crossings.max()?)
    }

    fn run(&mut self, duration: f64) -> Result<()> {
        let (mut rk3, mut t) = (Rk3::new(self.h.grid())?, 0.0);
        while t < duration {
            // Unlike `min`, `clamp` keeps a NaN, which the step then refuses.
            let dt = self.stable_dt()?.clamp(0.0, duration - t);
            let fields = [&mut self.h, &mut self.hu, &mut self.hv];
            rk3.step_expr(fields, t, dt, |stage| rates(stage.fields(), &self.bottom))?;
            t += dt;
        }
        Ok(())
    }
}

/// `2n × n` cells, periodic along x and between walls along y.
fn channel(world: &World, n: usize) -> Result<Grid<2>> {
    let axes = [Axis::periodic(2 * n, 0.0..2.0), Axis::cells(n, 0.0..1.0)];
    Grid::builder(axes).ghosts(2).build(world, &world.device()?)
}

/// The relative error in a small Kelvin wave on water of depth 1. It travels along a wall at
/// c = √g without changing its shape, and falls off as exp(−f y / c).
fn kelvin_wave_error(grid: &Grid<2>) -> Result<f64> {
    let ([x, y], c) = (grid.coords::<f64>(), GRAVITY.sqrt());
    let wave = |t: f64| 1e-6 * (-CORIOLIS / c * &y).exp() * (PI * (&x - c * t)).cos();
    let mut water = Water::new(grid, 1.0 + wave(0.0), grid.constant(0.0), c * wave(0.0))?;
    water.run(0.5)?;
    Ok((&water.h - 1.0 - wave(0.5)).rms()? / wave(0.5).rms()?)
}

/// The relative change of mass, and the largest momentum, after a hump of this height has collapsed
/// beside a seamount.
fn collapse(grid: &Grid<2>, height: f64) -> Result<(f64, f64)> {
    let [x, y] = grid.coords::<f64>();
    let bump = |at: f64| (-25.0 * ((&x - at).powi(2) + (&y - 0.5).powi(2))).exp();
    let mut water = Water::new(
        grid,
        1.0 + height * bump(0.6),
        0.5 * bump(1.3),
        grid.constant(0.0),
    )?;
    let mass = water.h.sum_reproducible()?;
    water.run(0.75)?;
    let drift = (water.h.sum_reproducible()? / mass - 1.0).abs();
    Ok((drift, water.hu.hypot(&water.hv).max()?))
}

fn main() -> Result<()> {
    let world = World::init()?;
    let (coarse, fine) = (channel(&world, 16)?, channel(&world, 32)?);
    let error = kelvin_wave_error(&fine)?;
    let order = (kelvin_wave_error(&coarse)? / error).log2();
    let ((_, at_rest), (drift, moving)) = (collapse(&coarse, 0.0)?, collapse(&coarse, 0.3)?);
    if world.is_root() {
        println!("Kelvin wave: error {error:.2e}, order {order:.2}");
        println!("lake at rest: momentum {at_rest:.1e}");
        println!("collapsing hump: momentum {moving:.1e}, mass drift {drift:.1e}");
    }
    // The limiter clips the crests, which costs a little of the second order.
    assert!(error < 5e-3 && (1.7..2.1).contains(&order));
    assert!(at_rest < 1e-14);
    assert!(moving > 1e-2 && drift < 1e-14);
    Ok(())
}
