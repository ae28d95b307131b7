//! The solver of the `stokes` example.

#[path = "../../examples/stokes/solver.rs"]
mod solver;

use std::f64::consts::PI;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::{assert_order, grid};
use solver::Stokes;

cases!(stokes: it_converges_at_second_order, a_flow_that_is_flat_in_three_axes_is_that_of_two);

type Formula<const N: usize> = FieldExpr<'static, f64, N>;

/// For η = exp(2z), the stream function sin(πx) sin(πz) gives these velocities and no shear. The
/// horizontal balance then gives the pressure, and the vertical one the density.
fn exact<const N: usize>(grid: &Grid<N>) -> [Formula<N>; 5] {
    let (x, z) = (PI * &grid.coords::<f64>()[0], &grid.coords::<f64>()[N - 1]);
    let (eta, z) = ((2.0 * z).exp(), PI * z);
    let p = 2.0 * PI * &eta * x.cos() * z.cos();
    let rho = -4.0 * PI * &eta * x.cos() * (2.0 * z.cos() - PI * z.sin());
    [x.sin() * z.cos(), -x.cos() * z.sin(), p, eta, rho]
}

/// The errors of both velocities and of the pressure.
fn errors<const N: usize>(world: &World, shape: [usize; N]) -> Result<[f64; 3]> {
    let grid = grid(world, shape.map(|n| Axis::cells(n, 0.0..1.0)), 1)?;
    let [.., p, eta, rho] = exact(&grid);
    let eta = grid
        .field_from(eta)?
        .with_boundaries(Boundary::symmetric())?;
    let mut flow = Stokes::new(&eta, &grid.field_from(rho)?)?;
    flow.step.advance(25 * shape[0])?;
    assert!(flow.residual()? < 1e-5);
    let error = |v: &Field<f64, N>, k: usize| (v - &exact(v.grid())[k]).norm_max();
    Ok([
        error(flow.step.field(flow.v[0]), 0)?,
        error(flow.step.field(flow.v[N - 1]), 1)?,
        (&flow.pressure()? - p).rms()?,
    ])
}

fn it_converges_at_second_order(world: &World) -> Result<()> {
    for (unknown, pair) in errors(world, [10, 8])?
        .into_iter()
        .zip(errors(world, [20, 16])?)
        .enumerate()
    {
        assert_order(pair.into(), 2, unknown);
    }
    Ok(())
}

fn a_flow_that_is_flat_in_three_axes_is_that_of_two(world: &World) -> Result<()> {
    for (flat, thick) in errors(world, [10, 8])?
        .into_iter()
        .zip(errors(world, [10, 2, 8])?)
    {
        assert!((thick / flat - 1.0).abs() < 0.01, "{thick} for {flat}");
    }
    Ok(())
}
