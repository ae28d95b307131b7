//! A front decays under the viscous Burgers equation, against the exact solution.
//! The equation itself is in `kernels/src/lib.rs`.

use std::f64::consts::TAU;

use burgers_kernels::Burgers;
use ferrogrid::prelude::*;

const NU: f64 = 0.1;

/// The Cole–Hopf transform of a decaying cosine on a constant.
fn exact(grid: &Grid<1>, t: f64) -> FieldExpr<'static, f64, 1> {
    let [x] = grid.coords::<f64>();
    let amplitude = 0.9 * (-NU * t).exp();
    2.0 * NU * amplitude * x.sin() / (1.0 + amplitude * x.cos())
}

fn main() -> ferrogrid::Result<()> {
    let world = World::init()?;
    let axis = Axis::periodic(256, 0.0..TAU);
    let grid = Grid::builder([axis])
        .ghosts(3)
        .build(&world, &world.device()?)?;

    let (steps, dt) = (1000, 1e-3);
    let mut fields = [grid.field_from(exact(&grid, 0.0))?];
    let mut rk3 = Rk3::new(&grid)?;
    for step in 0..steps {
        rk3.step(
            &mut fields,
            [],
            &Burgers { nu: NU },
            f64::from(step) * dt,
            dt,
        )?;
    }

    let error = (&fields[0] - exact(&grid, f64::from(steps) * dt))
        .abs()
        .max()?;
    if world.is_root() {
        println!("{steps} steps on {grid}\nlargest error: {error:.3e}");
    }
    Ok(())
}
