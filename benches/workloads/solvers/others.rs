//! U: solvers that the library's plans were not tuned on, each beside its own plan 0.

#[path = "../../../examples/stokes/solver.rs"]
#[allow(dead_code, reason = "the benchmark needs only the iteration")]
mod stokes;

use std::array::from_fn;

use ferrogrid::prelude::{Accuracy::Second, *};

use super::scene::{Domain, Scene, each, random};
use crate::harness::{Bench, Outcome};
use crate::table::Row;

/// A step, and a field that all its others affect.
type Solver<const N: usize> = (Step, StepField<f64, N>);

pub fn run(bench: &mut Bench) -> Outcome {
    let (cube, square) = (bench.pick(256, 96), bench.pick(4096, 1024));
    compare(bench, "U/stokes", "a Stokes iteration", cube, stokes)?;
    compare(bench, "U/maxwell", "Maxwell's equations", cube, maxwell)?;
    compare(bench, "U/gray-scott", "Gray–Scott", cube, gray_scott)?;
    compare(
        bench,
        "U/shallow-water",
        "shallow water",
        square,
        shallow_water,
    )
}

fn compare<const N: usize>(
    bench: &mut Bench,
    id: &str,
    what: &str,
    side: usize,
    make: fn(&Bench, usize) -> Outcome<Solver<N>>,
) -> Outcome {
    if !bench.wants(id) {
        return Ok(());
    }
    let ((mut plain, wanted), (mut tuned, found)) = (make(bench, side)?, make(bench, side)?);
    plain.fix_plan(0)?;
    let points = side.pow(N as u32);
    let (before, seconds) = (
        bench.steps(&mut plain, points)?,
        bench.steps(&mut tuned, points)?,
    );
    let count = plain.count().max(tuned.count());
    let sum = |step: &mut Step, field| {
        step.advance(count - step.count())?;
        step.field(field).abs().sum_reproducible()
    };
    if sum(&mut plain, wanted)? != sum(&mut tuned, found)? {
        return Err(format!("{id}: the tuned plan's result is not that of plan 0").into());
    }
    let what = format!("{what}, f64, {side}{}", ["", "", "²", "³"][N]);
    bench.report(Row::new(id, what, seconds).beside("plan 0", before))
}

fn stokes(bench: &Bench, side: usize) -> Outcome<Solver<3>> {
    let grid =
        Grid::builder([Axis::cells(side, 0.0..1.0); 3]).build(&World::single(), &bench.device)?;
    let solver = stokes::Stokes::new(
        &random(&grid, 0, [1.0, 9.0])?,
        &random(&grid, 1, [0.0, 1.0])?,
    )?;
    Ok((solver.step, solver.v[0]))
}

fn periodic(bench: &Bench, side: usize) -> ferrogrid::Result<Grid<3>> {
    let domain = Domain::Periodic;
    Scene {
        bench,
        side,
        domain,
    }
    .centres(1)
}

/// Yee's scheme.
fn maxwell(bench: &Bench, side: usize) -> Outcome<Solver<3>> {
    let grid = periodic(bench, side)?;
    let (faces, edges) = (grid.staggered(), grid.at([Face; 3]).staggered());
    let mut b = Step::builder(grid.world());
    let e = b.fields(each(|a| random::<f64, _>(&edges[a], a as u64, [0.0, 1.0]))?);
    let h = b.fields(each(|a| {
        random::<f64, _>(&faces[a], 3 + a as u64, [0.0, 1.0])
    })?);
    let dt = b.time_step(0.5);
    let [curl_e, curl_h] = [e, h].map(|field| curl_staggered(field, Second));
    b.set_all(h, from_fn(|a| h[a] - dt * &curl_e[a]));
    b.set_all(e, from_fn(|a| e[a] + dt * &curl_h[a]));
    Ok((b.build()?, e[0]))
}

fn gray_scott(bench: &Bench, side: usize) -> Outcome<Solver<3>> {
    let grid = periodic(bench, side)?;
    let mut b = Step::builder(grid.world());
    let [u, v] = b.fields([
        random::<f64, _>(&grid, 0, [0.3, 0.2])?,
        random(&grid, 1, [0.2, 0.2])?,
    ]);
    let reaction = u * v * v;
    b.time_step(0.5);
    b.integrate(&Scheme::euler(), [u, v], |_| {
        [
            0.16 * u.laplacian(Second) - &reaction + 0.06 * (1.0 - u),
            0.08 * v.laplacian(Second) + &reaction - 0.1 * v,
        ]
    });

    Ok((b.build()?, u))
}

/// On a staggered grid, between walls.
fn shallow_water(bench: &Bench, side: usize) -> Outcome<Solver<2>> {
    let grid = Grid::builder([Axis::cells(side, 0.0..side as f64); 2])
        .build(&World::single(), &bench.device)?;
    let faces = grid.staggered();
    let mut b = Step::builder(grid.world());
    let depth = b.field(random::<f64, 2>(&grid, 0, [1.0, 0.01])?);
    let v: [_; 2] = b.fields(each(|a| {
        random::<f64, 2>(&faces[a], 1 + a as u64, [0.0, 0.01])
    })?);
    let dt = b.time_step(0.2);
    let advection = |a: usize| {
        (0..2)
            .map(|b| v[b].to(faces[a].location()) * v[a].d1(b, Second))
            .sum::<FieldExpr<f64, 2>>()
    };
    let rate =
        |a: usize| 0.05 * v[a].laplacian(Second) - advection(a) - depth.d_staggered(a, Second);
    b.set_all(v, from_fn(|a| v[a] + dt * rate(a)));
    let flux = from_fn(|a| depth.to(faces[a].location()) * v[a]);
    b.set(depth, depth - dt * divergence_staggered(flux, Second));
    Ok((b.build()?, depth))
}
