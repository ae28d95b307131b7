//! H1, H2 and X1 to X3: halo exchange between two ranks, and on one.

mod looped;

#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod messages;
#[cfg(all(feature = "cuda", feature = "mpi"))]
mod plain;

use ferrogrid::prelude::*;

use crate::harness::{Bench, Outcome};
use crate::table::{Row, Target};

pub fn run(bench: &mut Bench) -> Outcome {
    if bench.wants("H1") {
        messages::run(bench)?;
    }
    looped::run(bench)?;
    let n = bench.pick(256, 64);
    ghost_fill::<f64>(bench, "H2", n, bench.on_gpu(Target::Milliseconds(0.12)))?;
    ghost_fill::<f32>(bench, "H2/f32", n, None)?;
    ghost_fill::<f64>(bench, "H2/half", n / 2, None)
}

/// The ghosts of the MHD solver's eight fields.
fn ghost_fill<T: Real>(bench: &mut Bench, id: &str, n: usize, target: Option<Target>) -> Outcome {
    const GHOSTS: usize = 3;
    if !bench.wants(id) {
        return Ok(());
    }
    let builder = Grid::builder([Axis::periodic(n, 0.0..1.0); 3]).ghosts(GHOSTS);
    let grid = builder.build(&World::single(), &bench.device)?;
    let mut fields = grid.fields::<T, 8>()?;
    for (field, seed) in fields.iter_mut().zip(0..) {
        field.assign(grid.uniform::<T>(seed))?;
    }
    let seconds = bench.time(|| grid.exchange(fields.each_mut()))?;

    // Shifts towards the eight corners read every ghost.
    for (field, seed) in fields.iter().zip(0..) {
        for corner in 0..8 {
            let shifted = |values| {
                (0..3).fold(values, |values: FieldExpr<'_, T, 3>, axis| {
                    values.shift(axis, [-1, 1][corner >> axis & 1] * GHOSTS as isize)
                })
            };
            let error = shifted(field.expr()) - shifted(grid.uniform::<T>(seed));
            if error.abs().max()? != T::ZERO {
                return Err(format!("{id}: field {seed} has a wrong ghost").into());
            }
        }
    }
    let ghosts = (n + 2 * GHOSTS).pow(3) - n.pow(3);
    let what = format!(
        "periodic ghost fill, 8 × {n}³ {}",
        std::any::type_name::<T>()
    );
    let row = Row::new(id, what, seconds).bytes(2 * fields.len() * ghosts * size_of::<T>());
    bench.report(row.target(target))
}
