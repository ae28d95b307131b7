//! Awkward cases, in which a cliff would show: odd sizes, thin slabs, other orders and memory.

use ferrogrid::prelude::*;

use crate::harness::{Bench, Outcome};
use crate::host;
use crate::stencils::{check, heat_step, moved};
use crate::table::Row;

fn heat(
    bench: &mut Bench,
    id: &str,
    inner: [usize; 3],
    order: Order,
    memory: MemoryKind,
) -> Outcome {
    if !bench.wants(id) {
        return Ok(());
    }
    let (shape, points) = (inner.map(|len| len + 2), inner.iter().product::<usize>());
    let used = |bench: &Bench| bench.device.memory_usage(memory).in_use;
    let before = used(bench);
    let u = Tensor::<f64, 3>::builder(&bench.device, shape)
        .order(order)
        .memory(memory)
        .from_expr(Expr::uniform(shape, 2))?;
    let mut next = u.full_like(f64::NAN)?;
    let seconds = bench.time(|| heat_step(&mut next, &u))?;
    let per_point = format!(
        "{:.1} ps and {:.1} bytes a point",
        1e12 * seconds / points as f64,
        (used(bench) - before) as f64 / points as f64
    );
    check(&host::heat(), moved(next.view(), 1, 0, 0), &[u.view()])?;
    let row = Row::new(
        id,
        format!("W2a on {inner:?}, {order:?}, {memory}"),
        seconds,
    );
    bench.report(row.bytes(16 * points).note(per_point))
}

/// W2a on a periodic grid of unit spacing, and the norm of its change, as a residual would be.
fn fields(bench: &mut Bench, id: &str, shape: [usize; 3]) -> Outcome {
    if !bench.wants(id) {
        return Ok(());
    }
    let axes = shape.map(|n| Axis::periodic(n, 0.0..n as f64));
    let grid = Grid::builder(axes).build(&World::single(), &bench.device)?;
    let (u, mut next) = (
        grid.field_from(grid.uniform(2))?,
        grid.field_from(f64::NAN)?,
    );
    let change = || u.laplacian(Accuracy::Second) * host::HEAT_RATE;
    let bytes = 8 * shape.iter().product::<usize>();

    let seconds = bench.time(|| next.assign(&u + change()))?;
    check(
        &host::heat_of_field(),
        next.local(),
        &[u.local_with_ghosts()],
    )?;
    let row = Row::new(id, format!("W2a on fields of {shape:?}"), seconds);
    bench.report(row.bytes(2 * bytes))?;

    let seconds = bench.wall(|| change().sum_squares().map(drop))?;
    let expected = (&next - &u).sum_squares()?;
    if !approx::relative_eq!(change().sum_squares()?, expected, max_relative = 1e-10) {
        return Err(format!("{id} gave a wrong norm").into());
    }
    let what = format!("squared norm of a Laplacian, {shape:?}");
    bench.report(Row::new(&format!("{id}/norm"), what, seconds).bytes(bytes))
}

/// A derivative in a gyrokinetic code's phase space, with a coefficient that varies along two axes.
fn phase_space(bench: &mut Bench, id: &str, axis: usize) -> Outcome {
    if !bench.wants(id) {
        return Ok(());
    }
    let (device, shape) = (&bench.device, [70, 32, 24, 32, bench.pick(16, 4), 2]);
    let mut padded = shape;
    padded[axis] += 4;
    let f = Tensor::from_expr(
        device,
        Expr::<f64, 6>::uniform(padded, 1).with_im(Expr::uniform(padded, 2)),
    )?;
    let coefficient = Tensor::<f64, 6>::uniform(device, [70, 1, 24, 1, 1, 1], 3)?;
    let mut out = Tensor::<Complex<f64>, 6>::zeros(device, shape)?;
    let weights = [1.0 / 12.0, -2.0 / 3.0, 0.0, 2.0 / 3.0, -1.0 / 12.0];
    let seconds = bench.time(|| out.assign(&coefficient * f.stencil(axis, &weights)))?;
    for at in [[0; 6], [33, 7, 11, 30, 2, 1], shape.map(|len| len - 1)] {
        let mut sum = Complex::new(0.0, 0.0);
        for (k, weight) in weights.iter().enumerate() {
            sum += weight * f.get(std::array::from_fn(|a| at[a] + k * usize::from(a == axis)))?;
        }
        if out.get(at)? != coefficient.get([at[0], 0, at[2], 0, 0, 0])? * sum {
            return Err(format!("wrong derivative at {at:?}").into());
        }
    }
    let row = Row::new(
        id,
        format!("6-D complex derivative along axis {axis}"),
        seconds,
    );
    bench.report(row.bytes(32 * out.len()))
}

fn axis_sum(bench: &mut Bench, id: &str, shape: [usize; 2], axis: usize) -> Outcome {
    if !bench.wants(id) {
        return Ok(());
    }
    let a = Tensor::<f64, 2>::uniform(&bench.device, shape, 4)?;
    let mut sums = Tensor::zeros(&bench.device, [shape[1 - axis]])?;
    let seconds = bench.time(|| Reduction::sum(&a).eval_axis_into(axis, &mut sums))?;
    let expected: f64 = a.index_axis(1 - axis, -1).to_vec()?.iter().sum();
    if !approx::relative_eq!(sums.get([sums.len() - 1])?, expected, max_relative = 1e-10) {
        return Err(format!("{id} gave a wrong sum").into());
    }
    let row = Row::new(
        id,
        format!("sum of {shape:?} along axis {axis}, f64"),
        seconds,
    );
    bench.report(row.bytes(8 * (a.len() + sums.len())))
}

/// A change from row-major to column-major order, which reverses the axes in memory.
fn reordering<T: Real>(bench: &mut Bench, id: &str, shape: [usize; 3]) -> Outcome {
    if !bench.wants(id) {
        return Ok(());
    }
    let a = Tensor::<T, 3>::builder(&bench.device, shape)
        .order(Order::RowMajor)
        .from_expr(Expr::uniform(shape, 5))?;
    let mut out = Tensor::full(&bench.device, shape, T::NAN)?;
    let seconds = bench.time(|| out.assign(&a))?;
    for at in [[0; 3], shape.map(|len| len / 3), shape.map(|len| len - 1)] {
        if out.get(at)? != a.get(at)? {
            return Err(format!("{id} is wrong at {at:?}").into());
        }
    }
    let name = std::any::type_name::<T>();
    let row = Row::new(
        id,
        format!("row- to column-major, {shape:?}, {name}"),
        seconds,
    );
    bench.report(row.bytes(2 * a.len() * size_of::<T>()))
}

pub fn run(bench: &mut Bench) -> Outcome {
    let (first, device) = (Order::ColumnMajor, MemoryKind::Device);
    let (largest, n) = (bench.pick(1024, 256), bench.pick(512, 256));
    for side in [64, 128, 256, 509, 768, 1024]
        .into_iter()
        .filter(|&side| side <= largest)
    {
        heat(bench, &format!("S/{side}"), [side; 3], first, device)?;
    }
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let slab = std::array::from_fn(|a| if a == axis { 8 } else { 4 * n });
        heat(bench, &format!("S/thin-{name}"), slab, first, device)?;
    }
    heat(bench, "S/row-major", [n; 3], Order::RowMajor, device)?;
    heat(bench, "S/managed", [n; 3], first, MemoryKind::Managed)?;
    fields(bench, "S/fields-odd", [n - 3; 3])?;
    fields(bench, "S/fields-thin", [8, 4 * n, 4 * n])?;
    for axis in [0, 2, 3] {
        phase_space(bench, &format!("S/6d-{axis}"), axis)?;
    }
    let (side, long) = (16 * n, 64 * n * n);
    reordering::<f64>(bench, "S/reorder-2d", [side - 1, side + 3, 1])?;
    reordering::<f64>(bench, "S/reorder-3d", [n - 3; 3])?;
    reordering::<f32>(bench, "S/reorder-f32", [n - 3; 3])?;
    reordering::<f64>(bench, "S/reorder-wide", [3, long, 1])?;
    reordering::<f64>(bench, "S/reorder-tall", [long, 3, 1])?;
    for (name, shape) in [
        ("square", [side, side]),
        ("odd", [side - 1; 2]),
        ("wide", [4, long]),
        ("tall", [long, 4]),
    ] {
        (0..2)
            .try_for_each(|axis| axis_sum(bench, &format!("S/sum-{name}-{axis}"), shape, axis))?;
    }
    Ok(())
}
