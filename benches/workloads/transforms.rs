//! F1, F2 and C3: transforms of a cube.

use std::f64::consts::TAU;

use ferrogrid::prelude::*;
use ndarray::{Array3, ArrayViewMut3, Axis as Along, parallel::prelude::*};
use num_complex::Complex64 as C64;

use crate::harness::{Bench, Outcome, time_host};
use crate::table::{Row, Target};

/// 1.2 times cuFFT's time.
const TARGET_MS: f64 = 2.78;

pub fn run(bench: &mut Bench) -> Outcome {
    for side in bench.pick([512, 384, 500], [128, 96, 125]) {
        let id = format!("F1/{side}");
        if bench.wants(&id) {
            real::<f64>(bench, &id, side)?;
        }
    }
    let side = bench.pick(512, 128);
    if bench.wants("F2/f32") {
        real::<f32>(bench, "F2/f32", side)?;
    }
    if bench.wants("F2/filter") {
        filter::<C64>(
            bench,
            "F2/filter",
            Axis::periodic(side, 0.0..TAU),
            Basis::Fourier,
        )?;
    }
    if bench.wants("F2/cosine") {
        filter::<f64>(bench, "F2/cosine", Axis::cells(side, 0.0..TAU), Basis::Dct2)?;
    }
    Ok(())
}

fn cube(bench: &Bench, axis: Axis) -> Outcome<Grid<3>> {
    Ok(Grid::builder([axis; 3]).build(&World::single(), &bench.device)?)
}

fn real<T: Real>(bench: &mut Bench, id: &str, side: usize) -> Outcome {
    let grid = cube(bench, Axis::periodic(side, 0.0..TAU))?;
    let (values, fourier) = (
        grid.field_from(grid.uniform::<T>(0))?,
        grid.fourier::<T>(&[2, 1, 0])?,
    );
    let mut modes = fourier.spectral().field()?;
    let seconds = bench.time(|| fourier.forward_into(&mut modes, &values))?;

    // One coefficient, by its definition.
    let (at, [x, y, z]) = ([3, side - 5, 7], grid.coords::<f64>());
    let wave = ((-3.0 * x + 5.0 * y - 7.0 * z) * Complex::i()).exp();
    let found = modes
        .cast::<C64>()
        .within(at.map(|index| (index..=index).into()))
        .sum()?;
    let error = (found - (values.cast::<f64>() * wave).sum()?).norm() / (side as f64).powf(1.5);
    if error.is_nan() || error > if size_of::<T>() == 4 { 1e-5 } else { 1e-11 } {
        return Err(format!("{id}: the coefficient at {at:?} is {error:e} off").into());
    }
    let what = format!("real FFT, {}, {side}³", std::any::type_name::<T>());
    let mut row = Row::new(id, what, seconds)
        .note("three passes")
        .bytes(6 * size_of::<T>() * side.pow(3));
    if bench.device.is_cpu() && id.starts_with("F1") {
        let seconds = by_rustfft(side);
        row = row.beside("rustfft", seconds).target(Target::Beside {
            times: 2.0,
            seconds,
        });
    }
    bench.report(row.target((id == "F1/512").then_some(Target::Milliseconds(TARGET_MS))))
}

/// There and back, with a formula between.
fn filter<U: ferrogrid::Inexact<Abs = f64> + ferrogrid::Promote<f64, Output = U>>(
    bench: &mut Bench,
    id: &str,
    axis: Axis,
    basis: Basis,
) -> Outcome {
    let grid = cube(bench, axis)?;
    let transform = grid.transform::<f64, U>(&[2, 1, 0].map(|axis| (axis, basis)))?;
    let ([x, ..], [kx, ky, kz]) = (grid.coords::<f64>(), transform.spectral().coords::<f64>());
    let (values, damping) = (
        grid.field_from((2.0 * x).cos())?,
        (1.0 + &kx * &kx + &ky * &ky + &kz * &kz).recip(),
    );
    let (mut modes, mut smooth) = (transform.spectral().field()?, grid.field()?);
    let seconds = bench.time(|| {
        transform.forward_into(&mut modes, &values)?;
        transform.inverse_into(&mut smooth, &modes * &damping)
    })?;
    let error = (&smooth - &values / 5.0).norm_max()?;
    if error.is_nan() || error > 1e-13 {
        return Err(format!("{id}: the result is {error:e} off").into());
    }
    let row = Row::new(
        id,
        format!("a filter by {basis:?}, f64, {}³", axis.len()),
        seconds,
    );
    bench.report(row.note("six passes").bytes(96 * axis.len().pow(3)))
}

/// The seconds that `realfft` and `rustfft` take on rayon's threads.
fn by_rustfft(side: usize) -> f64 {
    /// The lines that are gathered at a time across memory.
    const LINES: usize = 16;
    let real = realfft::RealFftPlanner::<f64>::new().plan_fft_forward(side);
    let complex = rustfft::FftPlanner::<f64>::new().plan_fft_forward(side);
    let values = Array3::from_shape_fn([side; 3], |(i, j, k)| ((i * j + k) % 17) as f64);
    let mut modes = Array3::<C64>::zeros([side, side, side / 2 + 1]);
    let across = |mut modes: ArrayViewMut3<'_, C64>| {
        let room = || {
            (
                vec![C64::ZERO; LINES * side],
                vec![C64::ZERO; complex.get_inplace_scratch_len()],
            )
        };
        modes.outer_iter_mut().into_par_iter().for_each_init(
            room,
            |(lines, scratch), mut plane| {
                for mut part in plane.axis_chunks_iter_mut(Along(1), LINES) {
                    let lines = &mut lines[..part.len()];
                    for (j, row) in part.outer_iter().enumerate() {
                        row.iter()
                            .zip(lines[j..].iter_mut().step_by(side))
                            .for_each(|(from, to)| *to = *from);
                    }
                    complex.process_with_scratch(lines, scratch);
                    for (j, mut row) in part.outer_iter_mut().enumerate() {
                        row.iter_mut()
                            .zip(lines[j..].iter().step_by(side))
                            .for_each(|(to, from)| *to = *from);
                    }
                }
            },
        );
    };
    time_host(|| {
        let planes = values
            .outer_iter()
            .into_par_iter()
            .zip(modes.outer_iter_mut());
        planes.for_each_init(
            || (real.make_input_vec(), real.make_scratch_vec()),
            |(line, scratch), (from, mut to)| {
                for (from, mut to) in from.outer_iter().zip(to.outer_iter_mut()) {
                    line.copy_from_slice(from.as_slice().expect("rows are contiguous"));
                    real.process_with_scratch(
                        line,
                        to.as_slice_mut().expect("rows are contiguous"),
                        scratch,
                    )
                    .expect("the lengths fit");
                }
            },
        );
        across(modes.view_mut());
        across(modes.view_mut().permuted_axes([1, 0, 2]));
    })
}
