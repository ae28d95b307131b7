//! Sound in a rigid box, on a staggered grid: ∂v/∂t = −∇p / ρ and ∂p/∂t = −ρc² ∇·v.
//!
//! `scripts/check-new-user` builds this in a project of its own, which depends on Ferrogrid alone.

use std::f64::consts::PI;

use ferrogrid::prelude::*;

const DENSITY: f64 = 1.2;
const SPEED: f64 = 340.0;
const DURATION: f64 = 0.004;

/// The largest error in the pressure of a standing wave, on `2n × n` cells.
fn error(world: &World, n: usize) -> ferrogrid::Result<f64> {
    let axes = [Axis::cells(2 * n, 0.0..2.0), Axis::cells(n, 0.0..1.5)];
    let grid = Grid::builder(axes).build(world, &world.device()?)?;
    let [dx, dy] = grid.spacing();
    let steps = 4 * n;
    let dt = DURATION / steps as f64;

    let [x, y] = grid.coords::<f64>();
    let (kx, ky) = (3.0 * PI / 2.0, PI / 1.5);
    let mode = (kx * x).cos() * (ky * y).cos();

    // Each velocity lies on the face above its cell. No pressure gradient acts on the upper walls,
    // and the ghosts that stand for the lower ones stay 0.
    let mut p = grid
        .field_from(&mode)?
        .with_boundaries(Boundary::symmetric())?;
    let mut vx = grid.field::<f64>()?.with_boundaries(Boundary::manual())?;
    let mut vy = vx.try_clone()?;

    for step in 0..steps {
        // Velocities run half a step ahead of the pressure.
        let kick = if step == 0 { 0.5 * dt } else { dt } / DENSITY;
        grid.update_all_and_exchange([&mut vx, &mut vy], |[vx, vy]| {
            [
                vx - kick / dx * (p.shift(0, 1) - &p),
                vy - kick / dy * (p.shift(1, 1) - &p),
            ]
        })?;
        let spreading = (&vx - vx.shift(0, -1)) / dx + (&vy - vy.shift(1, -1)) / dy;
        p.update_and_exchange(|p| p - dt * DENSITY * SPEED * SPEED * spreading)?;
    }
    (&p - mode * (SPEED * kx.hypot(ky) * DURATION).cos())
        .abs()
        .max()
}

fn main() -> ferrogrid::Result<()> {
    let world = World::init()?;
    let (coarse, fine) = (error(&world, 32)?, error(&world, 64)?);
    let order = (coarse / fine).log2();
    if world.is_root() {
        println!("errors {coarse:.3e} and {fine:.3e}: order {order:.2}");
    }
    assert!(fine < 1e-3 && (order - 2.0).abs() < 0.1);
    Ok(())
}
