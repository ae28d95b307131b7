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

    let mut b = Step::builder(world);
    let t = b.field(grid.field_from(analytic(&grid, 0.0))?);
    // Forward Euler is stable up to dt = dx² / 6κ.
    let dt = b.time_step(axis.spacing().powi(2) / (8.0 * KAPPA));
    b.set(t, t + KAPPA * dt * t.laplacian(Accuracy::Second));
    let mut step = b.build()?;
    common::advance_to(world, &mut step, DURATION)?;

    let (t, exact) = (step.field(t), analytic(&grid, DURATION));
    let error = (t - &exact).abs().max()? / exact.max()?;
    if world.is_root() {
        println!("{} steps on {grid}", step.count());
        println!("relative error: {error:.6e}");
    }
    flags.save(t)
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
