//! Parameters, reductions, series and histories, and fields of several types and grids.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::bits;
use crate::support::{cells, expect, grid, label, labels, ring};

cases!(scalars:
    a_parameter_changes_with_no_compilation,
    each_reduction_has_the_value_of_plain_loops,
    conjugate_gradients_keep_their_coefficients_on_the_device,
    series_and_histories_have_a_row_for_each_step,
    grids_and_types_meet_through_scalars,
);

fn a_parameter_changes_with_no_compilation(world: &World) -> Result<()> {
    let grid = grid(world, [ring(9), ring(8)], 1)?;
    let mut b = Step::builder(world);
    let (u, gain) = (b.field(grid.field_from(labels(&grid))?), b.parameter(3.0));
    b.set(u, gain * u + 0.5);
    let mut step = b.build()?;
    step.advance(1)?;
    world.barrier()?;
    let compiled = grid.device().kernel_stats().compilations;
    // A value that equals a constant of the formula must not change the kernel either.
    for gain_now in [0.5, 2.0] {
        step.set(gain, gain_now)?;
        step.advance(1)?;
    }
    assert_eq!(
        (step.get(gain)?, grid.device().kernel_stats().compilations),
        (2.0, compiled)
    );
    world.barrier()?;
    expect(step.field(u), |index| 3.0 * label(index) + 2.0)
}

fn each_reduction_has_the_value_of_plain_loops(world: &World) -> Result<()> {
    let grid = grid(world, [cells(9), ring(8)], 1)?;
    let mut b = Step::builder(world);
    let u = b.field(grid.field_from(labels(&grid) - 400.0)?);
    let floats = [
        Reduction::sum(u),
        Reduction::min(u),
        Reduction::norm_max(u),
        Reduction::mean(u),
        Reduction::rms(u),
        Reduction::norm_l2(u),
        Reduction::dot(u, 2.0),
        Reduction::sum(u.within(s![..1, 7..])),
        Reduction::sum(u.within(s![..0, ..])),
    ];
    let floats = floats.map(|reduction| b.reduce(reduction));
    let integers = [Reduction::argmin(u.abs()), Reduction::count(u.greater(0.0))]
        .map(|reduction| b.reduce(reduction));
    let truths = [
        Reduction::any(u.greater(300.0)),
        Reduction::all(u.greater(300.0)),
    ]
    .map(|reduction| b.reduce(reduction));
    let single = b.reduce(Reduction::sum(u.cast::<f32>()));
    let complex = b.reduce(Reduction::sum(u.with_im(1.0)));
    let mut step = b.build()?;
    step.advance(2)?;

    let all = Vec::from_iter((0..8).flat_map(|j| (0..9).map(move |i| label([i, j]) - 400.0)));
    let (sum, squares): (f64, f64) = (all.iter().sum(), all.iter().map(|x| x * x).sum());
    let wanted = [
        sum,
        -399.0,
        399.0,
        sum / 72.0,
        (squares / 72.0).sqrt(),
        squares.sqrt(),
        2.0 * sum,
        301.0,
        0.0,
    ];
    for (scalar, wanted) in floats.into_iter().zip(wanted) {
        assert_eq!(step.get(scalar)?, wanted);
    }
    assert_eq!([step.get(integers[0])?, step.get(integers[1])?], [36, 36]);
    assert_eq!([step.get(truths[0])?, step.get(truths[1])?], [true, false]);
    assert_eq!(
        (step.get(single)?, step.get(complex)?),
        (sum as f32, Complex::new(sum, 72.0))
    );
    Ok(())
}

fn conjugate_gradients_keep_their_coefficients_on_the_device(world: &World) -> Result<()> {
    let grid = grid(world, [cells(12), cells(9)], 1)?;
    let walled = |seed| {
        grid.field_from(grid.uniform::<f64>(seed))?
            .with_boundaries(Boundary::antisymmetric())
    };
    let solution = walled(1)?;
    let source = -solution.laplacian(Accuracy::Second);

    let mut b = Step::builder(world);
    let [x, r] = b.fields([grid.field()?, grid.field_from(&source)?]);
    let p = b.field(
        grid.field_from(&source)?
            .with_boundaries(Boundary::antisymmetric())?,
    );
    let squares = b.parameter((&source * &source).sum_reproducible()?);
    let image = b.temporary(-p.laplacian(Accuracy::Second));
    let alpha = squares / b.reduce(Reduction::dot(p, &image));
    b.set_all([x, r], [x + &alpha * p, r - &alpha * image]);
    let new = b.reduce(Reduction::sum_squares(r));
    b.set(p, r + new / squares * p);
    b.set_scalar(squares, new);
    let mut step = b.build()?;

    let taken = step.advance_until(5, 108, |step| Ok(step.get(squares)? < 1e-24))?;
    assert!(taken > 20 && (step.field(x) - &solution).norm_max()? < 1e-11);
    Ok(())
}

fn series_and_histories_have_a_row_for_each_step(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8)], 1)?;
    let rows = Vec::from_iter((0..2100).map(|row| (row % 7) as f32));
    let turns = Vec::from_iter((0..2100).map(|row| Complex::new(f64::from(row), -1.0)));
    let mut b = Step::builder(world);
    let u = b.field(grid.field::<f32>()?);
    let (kick, turn) = (b.series(&rows), b.series(&turns));
    b.set(u, u + kick);
    let largest = b.reduce(Reduction::max(u));
    let (totals, counts, echoes) = (b.record(largest), b.record(b.count()), b.record(turn));
    let mut step = b.build()?;
    step.advance(1000)?;
    assert_eq!(step.history(counts)?.len(), 1000);
    step.advance(1100)?;

    let sums = (1..=rows.len()).map(|end| rows[..end].iter().sum::<f32>());
    assert_eq!(step.history(totals)?, Vec::from_iter(sums));
    assert_eq!(step.history(counts)?, Vec::from_iter(0..2100));
    assert_eq!(step.history(echoes)?, turns);
    step.set_count(2098);
    step.advance(2)?;
    assert_eq!(step.history(counts)?, [2098, 2099]);
    Ok(())
}

fn grids_and_types_meet_through_scalars(world: &World) -> Result<()> {
    let (line, plane) = (
        grid(world, [ring(11)], 1)?,
        grid(world, [ring(8), ring(9)], 1)?,
    );
    let mut b = Step::builder(world);
    let ages = b.field(line.field_from(&line.indices()[0])?);
    let u = b.field(plane.field_from(labels(&plane))?);
    let wave = b.field(plane.field_from(labels(&plane).cast::<f32>().with_im(1.0))?);
    b.set(ages, ages.shift(0, 1) + 1);
    let oldest = b.reduce(Reduction::max(ages));
    b.set(u, u.shift(1, -1) + oldest.cast::<f64>());
    b.set(wave, wave.shift(0, 1).conj());
    let mut step = b.build()?;
    step.advance(3)?;

    expect(step.field(ages), |[i]| (i + 3) % 11 + 3)?;
    expect(step.field(wave), |[i, j]| {
        Complex::new(label([(i + 3) % 8, j]) as f32, -1.0)
    })?;
    let wanted = plane.field_from(labels(&plane).shift(1, -1))?;
    let wanted = plane.field_from(plane.field_from(wanted.shift(1, -1))?.shift(1, -1) + 36.0)?;
    assert_eq!(bits(step.field(u))?, bits(&wanted)?);
    Ok(())
}
