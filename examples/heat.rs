//! Diffusion of a hot spot in a periodic cube, ∂T/∂t = κ ∇²T, against the analytic solution.

mod common;

use clap::Parser;
use ferrogrid::prelude::*;

/// The thermal diffusivity.
const KAPPA: f64 = 1.0;
/// The spot starts as a point source would look at this age.
const AGE: f64 = 1e-3;
/// How long it spreads: too short for it to meet its periodic images.
const DURATION: f64 = 2e-3;

/// The temperature at `time`.
fn analytic(grid: &Grid<3>, time: f64) -> FieldExpr<'static, f64, 3> {
    let [x, y, z] = grid.coords::<f64>();
    let (r2, cooling) = (&x * &x + &y * &y + &z * &z, AGE / (AGE + time));
    cooling * cooling.sqrt() * (-r2 / (4.0 * KAPPA * (AGE + time))).exp()
}

fn run(world: &World, Args { n, flags }: &Args) -> common::Outcome {
    let axis = Axis::periodic(*n, -0.5..0.5);
    let grid = Grid::builder([axis; 3])
        .transport(flags.transport)
        .build(world, &flags.device(world)?)?;

    // Forward Euler is stable up to dt = dx² / 6κ.
    let steps = (DURATION * 8.0 * KAPPA / axis.spacing().powi(2)).ceil() as usize;
    let dt = DURATION / steps as f64;

    let mut t = grid.field_from(analytic(&grid, 0.0))?;
    let mut next = grid.field::<f64>()?;
    for _ in common::progress(world, steps).wrap_iter(0..steps) {
        next.assign_and_exchange(&t + t.laplacian(Accuracy::Second) * (KAPPA * dt))?;
        std::mem::swap(&mut t, &mut next);
    }

    let exact = analytic(&grid, DURATION);
    let error = (&t - &exact).abs().max()? / exact.max()?;
    if world.is_root() {
        println!("{steps} steps on {grid}");
        println!("relative error: {error:.6e}");
    }
    flags.save(&t)
}

fn main() -> common::Outcome {
    let args = Args::parse();
    common::on_ranks(args.flags.ranks, |world| run(world, &args))
}

/// Diffusion of a hot spot in a periodic cube, against the analytic solution.
#[derive(Parser)]
struct Args {
    /// Points along each side
    #[arg(long, default_value_t = 128)]
    n: usize,
    #[command(flatten)]
    flags: common::Flags,
}
