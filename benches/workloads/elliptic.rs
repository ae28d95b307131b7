//! E1 to E4: Poisson's equation in a cube.

use std::time::Instant;

use ferrogrid::prelude::{Accuracy::Second, *};

use crate::harness::{Bench, Outcome, median};
use crate::table::{Row, Target};

const MOST_ITERATIONS: usize = 18;

pub fn run(bench: &mut Bench) -> Outcome {
    let side = bench.pick(512, 128);
    let (ring, walled) = (Axis::periodic(side, 0.0..1.0), Axis::cells(side, 0.0..1.0));
    for (id, what, axis, target) in [
        ("E1", "periodic", ring, 5.2),
        ("E2", "Neumann walls", walled, 6.5),
    ] {
        if bench.wants(id) {
            direct(bench, id, what, Grid::builder([axis; 3]), Some(target))?;
        }
    }
    if bench.wants("E4") {
        let channel = Grid::builder([ring, ring, walled]).stretch_by(2, |z| 0.5 * z * (1.0 + z));
        direct(bench, "E4", "a stretched channel", channel, None)?;
    }
    let (sides, mut seconds_a_point) = (
        bench.pick([256, 250, 257, 32, 512], [64, 62, 65, 32, 128]),
        None,
    );
    for side in sides {
        let id = format!("E3/{side}");
        if bench.wants(&id) {
            let (row, seconds) = sphere(bench, &id, side)?;
            let (points, is_odd) = (side.pow(3) as f64, sides[1..3].contains(&side));
            let target = match seconds_a_point.filter(|_| is_odd) {
                Some(each) => bench.on_gpu(Target::Beside {
                    times: 1.3,
                    seconds: each * points,
                }),
                None => bench
                    .on_gpu(Target::Milliseconds(40.0))
                    .filter(|_| side == sides[0]),
            };
            seconds_a_point = seconds_a_point.or((side == sides[0]).then_some(seconds / points));
            bench.report(row.target(target))?;
        }
    }
    Ok(())
}

/// The field to solve for, and a random right-hand side of mean 0.
fn fields(grid: &Grid<3>) -> Outcome<[Field<f64, 3>; 2]> {
    let noise = grid.uniform::<f64>(0);
    let mean = noise.integral()? / grid.constant(1.0).integral()?;
    Ok([
        grid.field()?.with_boundaries(Boundary::symmetric())?,
        grid.field_from(noise - mean)?,
    ])
}

fn check(id: &str, inflow: FieldExpr<'_, f64, 3>, f: &Field<f64, 3>, tolerance: f64) -> Outcome {
    match (inflow + f).rms()? / f.rms()? {
        residual if residual <= tolerance => Ok(()),
        residual => Err(format!("{id}: the residual is {residual:e}").into()),
    }
}

fn direct(
    bench: &mut Bench,
    id: &str,
    what: &str,
    grid: ferrogrid::GridBuilder<3>,
    target: Option<f64>,
) -> Outcome {
    let grid = grid.build(&World::single(), &bench.device)?;
    let [mut u, f] = fields(&grid)?;
    let mut solver = Elliptic::builder(&u).build()?;
    let seconds = bench.wall(|| {
        solver
            .solve(&mut u, &f)
            .and_then(|_| grid.device().synchronize())
    })?;
    check(id, u.laplacian(Second), &f, 1e-12)?;
    let row = Row::new(
        id,
        format!("Poisson solve, f64, {}³, {what}", grid.shape()[0]),
        seconds,
    );
    bench.report(row.target(target.and_then(|target| bench.on_gpu(Target::Milliseconds(target)))))
}

/// Each solve starts from 0.
fn sphere(bench: &Bench, id: &str, side: usize) -> Outcome<(Row, f64)> {
    let grid =
        Grid::builder([Axis::cells(side, 0.0..1.0); 3]).build(&World::single(), &bench.device)?;
    let [mut u, f] = fields(&grid)?;
    let beta = grid.staggered().map(|faces| {
        let squares = faces.coords::<f64>().map(|x| (x - 0.5).powi(2));
        squares
            .into_iter()
            .sum::<FieldExpr<f64, 3>>()
            .less(0.0625)
            .select(1000.0, 1.0)
    });
    let start = Instant::now();
    let mut solver = Elliptic::builder(&u)
        .coefficients(beta.each_ref())
        .tolerance(1e-8)
        .build()?;
    let building = start.elapsed().as_secs_f64();
    // The first half lets tuning settle.
    let (runs, mut times, mut updates) = (bench.pick(30, 4), Vec::new(), Vec::new());
    for run in 0..runs + 3 {
        u.assign_and_exchange(0.0)?;
        grid.device().synchronize()?;
        let start = Instant::now();
        if run >= runs {
            solver.set_coefficients(beta.each_ref())?;
        }
        solver.solve(&mut u, &f)?;
        grid.device().synchronize()?;
        if run < runs { &mut times } else { &mut updates }.push(start.elapsed().as_secs_f64());
    }
    let fluxes = [0, 1, 2].map(|axis| &beta[axis] * u.d_staggered(axis, Second));
    check(id, divergence_staggered(fluxes, Second), &f, 1.1e-8)?;
    let (seconds, iterations) = (
        median(times.split_off(runs / 2)),
        solver.report().map_or(0, |report| report.iterations),
    );
    if iterations > MOST_ITERATIONS {
        return Err(
            format!("{id}: {iterations} iterations, and not at most {MOST_ITERATIONS}").into(),
        );
    }
    let note = format!(
        "{iterations} iterations; {:.1} ms with new β; built in {building:.2} s",
        1e3 * median(updates)
    );
    Ok((
        Row::new(
            id,
            format!("β = 1000 in a sphere, to 1e-8, f64, {side}³"),
            seconds,
        )
        .note(note),
        seconds,
    ))
}
