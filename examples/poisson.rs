//! Poisson's equation −∇²u = f in a square with u given on its walls, by conjugate gradients.
//!
//! The sums are the reproducible ones, so every iterate has the same bits on any number of ranks
//! and on any device.

mod common;

use std::f64::consts::PI;

use clap::Parser;
use ferrogrid::prelude::*;

/// Improves `u` until the residual has shrunk by `tolerance`, and returns the iterations taken.
fn solve(u: &mut Field<f64, 2>, f: FieldExpr<f64, 2>, tolerance: f64) -> common::Outcome<usize> {
    let grid = u.grid().clone();
    let dot = |a: &Field<f64, 2>, b: &Field<f64, 2>| (a * b).sum_reproducible();

    let mut r = grid.field_from(f + u.laplacian(Accuracy::Second))?;
    // Corrections vanish on the walls, where u is right already.
    let mut p = grid
        .field_from(&r)?
        .with_boundaries(Boundary::dirichlet(0.0))?;
    let mut ap = grid.field()?;
    let mut rr = dot(&r, &r)?;
    let goal = rr * tolerance * tolerance;

    let limit = 10 * grid.shape()[0];
    let progress = common::progress(grid.world(), limit);
    for iteration in progress.wrap_iter(0..limit) {
        if rr <= goal {
            u.exchange()?;
            return Ok(iteration);
        }
        ap.assign(-p.laplacian(Accuracy::Second))?;
        let alpha = rr / dot(&p, &ap)?;
        grid.update_all([&mut *u, &mut r], |[u, r]| {
            [u + alpha * &p, r - alpha * &ap]
        })?;
        let previous = std::mem::replace(&mut rr, dot(&r, &r)?);
        p.update_and_exchange(|p| &r + (rr / previous) * p)?;
    }
    Err(format!("no convergence in {limit} iterations: try a larger --tolerance").into())
}

fn run(world: &World, args: &Args) -> common::Outcome {
    let (axis, flags) = (Axis::cells(args.n, 0.0..1.0), &args.flags);
    let grid = Grid::builder([axis; 2])
        .transport(flags.transport)
        .build(world, &flags.device(world)?)?;

    // Waves, which the source drives, on a harmonic saddle, which the walls impose.
    let [x, y] = grid.coords::<f64>();
    let waves = (3.0 * PI * &x).sin() * (2.0 * PI * &y).sin();
    let exact = &waves + 0.5 * (2.0 * &x - 1.0).exp() * (2.0 * &y + 0.5).cos();

    let mut u = grid.field()?.with_boundaries(Boundary::dirichlet(&exact))?;
    let iterations = solve(&mut u, 13.0 * PI * PI * waves, args.tolerance)?;

    let error = (&u - &exact).abs().max()? / exact.abs().max()?;
    if world.is_root() {
        println!("{iterations} iterations on {grid}");
        println!("relative error: {error:.6e}");
    }
    flags.save(&u)
}

fn main() -> common::Outcome {
    let args = Args::parse();
    common::on_ranks(args.flags.ranks, |world| run(world, &args))
}

/// Poisson's equation between Dirichlet walls, by conjugate gradients.
#[derive(Parser)]
struct Args {
    /// Cells along each side
    #[arg(long, default_value_t = 256)]
    n: usize,
    /// Stop when the residual has shrunk by this factor
    #[arg(long, default_value_t = 1e-10)]
    tolerance: f64,
    #[command(flatten)]
    flags: common::Flags,
}
