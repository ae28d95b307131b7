//! D: derivatives and sums along the axes of a field that has six.

use ferrogrid::prelude::*;

use crate::harness::{Bench, Outcome};
use crate::table::{Row, Target};

pub fn run(bench: &mut Bench) -> Outcome {
    let ids = Vec::from_iter((0..6).map(|axis| format!("D/{axis}")));
    if !ids.iter().any(|id| bench.wants(id)) && !bench.wants("D/sum") {
        return Ok(());
    }
    let shape = bench.pick([64, 16, 16, 16, 16, 16], [32, 8, 8, 8, 8, 8]);
    let grid = Grid::builder(shape.map(|len| Axis::periodic(len, 0.0..len as f64)))
        .build(&World::single(), &bench.device)?;
    let (f, mut slope) = (grid.field_from(grid.uniform::<f64>(0))?, grid.field()?);
    let (u, points) = (
        Tensor::from_expr(&bench.device, f.local_with_ghosts())?,
        shape.iter().product::<usize>(),
    );
    let (mut next, inside) = (u.zeros_like()?, shape.map(|len| Slice::from(1..len + 1)));
    for (axis, id) in ids.iter().enumerate() {
        if !bench.wants(id) {
            continue;
        }
        let [behind, ahead] = [0, 2].map(|first| {
            let mut window = inside;
            window[axis] = (first..first + shape[axis]).into();
            u.slice(window)
        });
        let plain = bench.time(|| next.slice_mut(inside).assign((ahead - behind) * 0.5))?;
        let seconds = bench.time(|| slope.assign(f.d1(axis, Accuracy::Second)))?;
        if (slope.local() - next.slice(inside)).norm_max()? != 0.0 {
            return Err(format!("{id}: the field's derivative is not the tensor's").into());
        }
        let row = Row::new(
            id,
            format!("derivative along axis {axis} of six, f64"),
            seconds,
        )
        .bytes(16 * points);
        bench.report(
            row.beside("tensors", plain)
                .target(bench.on_gpu(Target::Beside {
                    times: 1.05,
                    seconds: plain,
                })),
        )?;
    }
    if bench.wants("D/sum") {
        let seconds = bench.time(|| f.sum_axes([3, 4, 5]).map(drop))?;
        if (f.sum_axes([3, 4, 5])?.sum()? / f.sum()? - 1.0).abs() > 1e-12 {
            return Err("D/sum: the sums do not add up".into());
        }
        bench.report(
            Row::new(
                "D/sum",
                "sum along the last three of six axes, f64",
                seconds,
            )
            .note("two passes")
            .bytes(16 * points),
        )?;
    }
    Ok(())
}
