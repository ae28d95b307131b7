//! W1, W2, W3 and W6: stencils and the transposition.

use ferrogrid::prelude::*;
use ndarray::Array3;

use crate::harness::{Bench, Outcome, time_host};
use crate::host::{self, DERIVATIVE_SCALE, Float, Formula, HEAT_RATE, WAVE_WEIGHTS};
use crate::table::{Row, Target};

pub fn derivative(z: View<'_, f64, 2>, axis: usize) -> Expr<'_, f64, 2> {
    let at = |range: Slice| z.slice_axis(axis, range);
    let near = at(Slice::new(3, Some(-1), 1)) - at(Slice::new(1, Some(-3), 1));
    let far = at((4..).into()) - at((..-4).into());
    (8.0 * near - far) * DERIVATIVE_SCALE
}

/// The part of `u` that lies `ghosts` from its faces, moved by `by` along `axis`.
pub fn moved<T: Element>(
    u: View<'_, T, 3>,
    ghosts: usize,
    axis: usize,
    by: isize,
) -> View<'_, T, 3> {
    u.slice(std::array::from_fn(|a| {
        let start = ghosts.wrapping_add_signed(if a == axis { by } else { 0 });
        (start..start + u.shape()[a] - 2 * ghosts).into()
    }))
}

/// The sum of the six points at `distance` along the axes.
fn ring<T: Real>(u: View<'_, T, 3>, ghosts: usize, distance: isize) -> Expr<'_, T, 3> {
    (0..3)
        .flat_map(|axis| [distance, -distance].map(|by| moved(u, ghosts, axis, by)))
        .sum()
}

pub fn heat_step<T: Real>(next: &mut Tensor<T, 3>, u: &Tensor<T, 3>) -> ferrogrid::Result<()> {
    let centre = u.slice(s![1..-1, 1..-1, 1..-1]);
    let step = centre + (ring(u.view(), 1, 1) - centre.scale(6.0)).scale(HEAT_RATE);
    next.slice_mut(s![1..-1, 1..-1, 1..-1]).assign(step)
}

fn wave_step<T: Real>(
    next: &mut Tensor<T, 3>,
    inputs: &[Tensor<T, 3>; 3],
) -> ferrogrid::Result<()> {
    let [p, previous, c2] = inputs
        .each_ref()
        .map(|input| input.slice(s![4..-4, 4..-4, 4..-4]));
    let mut laplacian = p.scale(3.0 * WAVE_WEIGHTS[0]);
    for m in 1..=4 {
        laplacian += ring(inputs[0].view(), 4, m).scale(WAVE_WEIGHTS[m as usize]);
    }
    next.slice_mut(s![4..-4, 4..-4, 4..-4])
        .assign(p.scale(2.0) - previous + c2 * laplacian)
}

/// A copy on the host, as `[z, y, x]`.
pub fn download<T: Element>(view: View<'_, T, 3>) -> Outcome<Array3<T>> {
    let [nx, ny, nz] = view.shape();
    Ok(Array3::from_shape_vec((nz, ny, nx), view.to_vec()?)?)
}

/// Compares the first, a middle and the last planes of `result` with the fused loop, bit for bit.
pub fn check<T: Float>(
    formula: &Formula<T>,
    result: View<'_, T, 3>,
    inputs: &[View<'_, T, 3>],
) -> Outcome {
    let (planes, count) = (result.shape()[2], result.shape()[2].min(3));
    for first in [0, (planes - count) / 2, planes - count] {
        let slab = |view: &View<'_, T, 3>| {
            download(view.slice_axis(2, first..first + count + 2 * formula.reach[0]))
        };
        let found = download(result.slice_axis(2, first..first + count))?;
        let mut expected = Array3::default(found.dim());
        (formula.fused)(
            &mut expected,
            &inputs.iter().map(slab).collect::<Outcome<Vec<_>>>()?,
        );
        if found != expected {
            return Err(format!("wrong result in planes {first} to {}", first + count - 1).into());
        }
    }
    Ok(())
}

/// Checks a result, and reports it: on the CPU beside the baselines, on a GPU with its target.
fn report<T: Float>(
    bench: &mut Bench,
    (row, target): (Row, impl Into<Option<Target>>),
    formula: &Formula<T>,
    result: View<'_, T, 3>,
    inputs: &[View<'_, T, 3>],
) -> Outcome {
    check(formula, result, inputs)?;
    let row = row.bytes((1 + inputs.len()) * result.len() * size_of::<T>());
    if !bench.device.is_cpu() {
        return bench.report(row.target(target));
    }
    let inputs = inputs
        .iter()
        .copied()
        .map(download)
        .collect::<Outcome<Vec<_>>>()?;
    let mut out = download(result)?;
    let fused = time_host(|| (formula.fused)(&mut out, &inputs));
    let operators = time_host(|| out = (formula.operators)(&inputs));
    bench.report(
        row.beside("a fused loop", fused)
            .beside("ndarray's operators", operators),
    )
}

fn derivatives(bench: &mut Bench) -> Outcome {
    let n = bench.pick(8192, 4096);
    let cases = [
        (
            "W1a",
            0,
            "contiguous",
            host::derivative::<2>(),
            Target::PercentOfCopy(98.0),
        ),
        (
            "W1b",
            1,
            "strided",
            host::derivative::<0>(),
            Target::PercentOfCopy(95.0),
        ),
    ];
    for (id, axis, name, formula, target) in cases {
        if bench.wants(id) {
            let z = Tensor::uniform(
                &bench.device,
                [0, 1].map(|a| n + 4 * usize::from(a == axis)),
                1,
            )?;
            let mut out = Tensor::full(&bench.device, [n, n], f64::NAN)?;
            let seconds = bench.time(|| out.assign(derivative(z.view(), axis)))?;
            let row = Row::new(
                id,
                format!("5-point derivative, {name} axis, {n}², f64"),
                seconds,
            );
            report(
                bench,
                (row, target),
                &formula,
                out.insert_axis(1),
                &[z.insert_axis(1)],
            )?;
        }
    }
    Ok(())
}

fn heat<T: Float>(bench: &mut Bench, id: &str, target: Target) -> Outcome {
    let (n, name) = (bench.pick(512, 256), std::any::type_name::<T>());
    let dense = Tensor::<T, 3>::builder(&bench.device, [n + 2; 3]);
    let aligned = (
        format!("{id}/aligned"),
        dense.clone().align_rows(1),
        "aligned rows",
    );
    for (id, builder, rows) in [(id.to_owned(), dense, "dense"), aligned] {
        if bench.wants(&id) {
            let u = builder.from_expr(Expr::uniform([n + 2; 3], 2))?;
            let mut next = u.full_like(T::NAN)?;
            let seconds = bench.time(|| heat_step(&mut next, &u))?;
            let row = Row::new(
                &id,
                format!("7-point heat step, {n}³, {name}, {rows}"),
                seconds,
            );
            report(
                bench,
                (row, target),
                &host::heat(),
                moved(next.view(), 1, 0, 0),
                &[u.view()],
            )?;
        }
    }
    Ok(())
}

/// W2a on a periodic grid of unit spacing, alone and with its ghost fill.
fn heat_with_fields(bench: &mut Bench) -> Outcome {
    let n = bench.pick(512, 256);
    let cases = [
        (
            "W2a/fields",
            false,
            "fields",
            Some(Target::PercentOfCopy(92.0)),
        ),
        ("W2a/fields-exchanged", true, "fields, ghosts filled", None),
    ];
    for (id, exchange, how, target) in cases {
        if bench.wants(id) {
            let axes = [Axis::periodic(n, 0.0..n as f64); 3];
            let grid = Grid::builder(axes).build(&World::single(), &bench.device)?;
            let u = grid.field_from(grid.uniform::<f64>(2))?;
            let mut next = grid.field_from(f64::NAN)?;
            let seconds = bench.time(|| {
                let step = &u + u.laplacian(Accuracy::Second) * HEAT_RATE;
                if exchange {
                    next.assign_and_exchange(step)
                } else {
                    next.assign(step)
                }
            })?;
            let row = Row::new(id, format!("7-point heat step, {n}³, f64, {how}"), seconds);
            report(
                bench,
                (row, target),
                &host::heat_of_field(),
                next.local(),
                &[u.local_with_ghosts()],
            )?;
        }
    }
    Ok(())
}

fn wave<T: Float>(bench: &mut Bench, id: &str, target: Target) -> Outcome {
    if !bench.wants(id) {
        return Ok(());
    }
    let n = bench.pick(512, 256);
    let random = |seed| Tensor::<T, 3>::uniform(&bench.device, [n + 8; 3], seed);
    let inputs = [random(3)?, random(4)?, random(5)?];
    let mut next = inputs[0].full_like(T::NAN)?;
    let seconds = bench.time(|| wave_step(&mut next, &inputs))?;
    let row = Row::new(
        id,
        format!("25-point wave step, {n}³, {}", std::any::type_name::<T>()),
        seconds,
    );
    report(
        bench,
        (row, target),
        &host::wave(),
        moved(next.view(), 4, 0, 0),
        &inputs.each_ref().map(Tensor::view),
    )
}

fn transposition(bench: &mut Bench) -> Outcome {
    if !bench.wants("W6") {
        return Ok(());
    }
    let n = bench.pick(8192, 4096);
    let a = Tensor::<f64, 2>::uniform(&bench.device, [n, n], 6)?;
    let mut out = a.full_like(f64::NAN)?;
    let seconds = bench.time(|| out.assign(a.transpose()))?;
    let (before, after) = (download(a.insert_axis(1))?, download(out.insert_axis(1))?);
    if (0..n)
        .step_by(61)
        .chain([n - 1])
        .any(|j| (0..n).any(|i| after[[j, 0, i]] != before[[i, 0, j]]))
    {
        return Err("wrong transposition".into());
    }
    let row = Row::new("W6", format!("transposing assignment, {n}², f64"), seconds);
    bench.report(
        row.bytes(16 * n * n)
            .target(bench.on_gpu(Target::PercentOfCopy(95.0))),
    )
}

pub fn run(bench: &mut Bench) -> Outcome {
    derivatives(bench)?;
    heat::<f64>(bench, "W2a", Target::PercentOfCopy(92.0))?;
    heat_with_fields(bench)?;
    heat::<f32>(bench, "W2b", Target::PercentOfCopy(88.0))?;
    wave::<f64>(bench, "W3a", Target::PercentOfCopy(78.0))?;
    wave::<f32>(bench, "W3b", Target::PercentOfCopy(80.0))?;
    transposition(bench)
}
