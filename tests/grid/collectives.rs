//! Reductions over all ranks, gather and scatter.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::Array2;

use crate::support::*;

fn reductions_count_each_point_once(world: &World) -> Result<()> {
    let grid = grid(world, [ring(13), cells(7), nodes(9)], 1)?;
    let field = grid
        .field_from(labels(&grid))?
        .with_boundaries(Boundary::neumann(1e9))?;
    let all = || indices([0; 3], [13, 7, 9]).map(label);
    assert_eq!(field.sum()?, all().sum::<f64>());
    assert_eq!(
        field.sum_squares()?,
        all().map(|value| value * value).sum::<f64>()
    );
    assert_eq!((field.min()?, field.max()?), (1.0, label([12, 6, 8])));
    assert_eq!(field.cast::<i64>().sum()?, all().sum::<f64>() as i64);
    // An operand that varies along one axis still stands for every point.
    let [x, _, _] = grid.indices();
    assert_eq!(x.sum()?, 78 * 7 * 9);
    assert_eq!(grid.constant(0.5).sum()?, 0.5 * 13.0 * 7.0 * 9.0);
    Ok(())
}

fn every_kind_of_reduction_spans_the_ranks(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), cells(9)], 1)?;
    let field = grid.field_from(labels(&grid) - 500.0)?;
    let all = || indices([0; 2], [16, 9]).map(|index| label(index) - 500.0);
    let squares: f64 = all().map(|value| value * value).sum();
    assert_eq!(field.mean()?, all().sum::<f64>() / 144.0);
    assert_eq!(
        (field.rms()?, field.norm_l2()?),
        ((squares / 144.0).sqrt(), squares.sqrt())
    );
    assert_eq!(
        (field.norm_l1()?, field.norm_max()?),
        (all().map(f64::abs).sum::<f64>(), 499.0)
    );
    assert_eq!(field.dot(&field)?, squares);
    let positive = field.greater(0.0);
    assert_eq!(
        (positive.any()?, positive.all()?, positive.count()?),
        (true, false, 64)
    );
    assert_eq!(positive.select(2.0, 1.0).product()?, 2f64.powi(64));
    assert_eq!(
        field.with_im(1.0).sum()?,
        Complex::new(all().sum::<f64>(), 144.0)
    );
    assert_eq!((field.abs().argmin()?, field.argmax()?), ([0, 5], [15, 8]));
    // Of equal values the first wins, whichever rank holds it.
    assert_eq!(positive.cast::<i32>().argmax()?, [0, 5]);

    let middle = field.within(s![3..12, 2..7]);
    assert_eq!((middle.argmin()?, middle.argmax()?), ([3, 2], [11, 6]));
    assert_eq!(middle.mean()?, label([7, 4]) - 500.0);
    let together = reduce_all((Reduction::min(&field), Reduction::count(&positive)))?;
    assert_eq!(together, (-499.0, 64));
    Ok(())
}

fn reductions_in_one_pass_keep_to_their_regions(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16)], 1)?;
    let values = labels(&grid);
    let sum = |region| Reduction::sum(values.within(region));
    assert_eq!(reduce_all([sum(s![..2]), sum(s![..2])])?, [3.0, 3.0]);
    refused(
        reduce_all([sum(s![..2]), sum(s![-2..])]),
        ErrorKind::Shape,
        &["[0..2]", "[14..16]"],
    );
    Ok(())
}

fn ranks_outside_a_region_still_get_its_result(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), ring(8)], 1)?;
    let values = -labels(&grid);
    let corner = values.within(s![-1.., -2..]);
    assert_eq!(
        (corner.min()?, corner.max()?, corner.sum()?),
        (-716.0, -616.0, -1332.0)
    );
    let nothing = values.within(s![3..3, ..]);
    assert_eq!(nothing.sum()?, 0.0);
    assert!(nothing.max().is_err());
    Ok(())
}

fn a_nan_on_one_rank_reaches_all(world: &World) -> Result<()> {
    let grid = grid(world, [ring(16), ring(8)], 1)?;
    for holder in [0, world.size() - 1] {
        let mut field = grid.field_from(labels(&grid))?;
        field.edit_local(|mut view| match world.rank() == holder {
            true => view.slice_mut(s![..1, ..1]).assign(f64::NAN),
            false => Ok(()),
        })?;
        assert!(field.max()?.is_nan() && field.min()?.is_nan() && field.sum()?.is_nan());
    }
    Ok(())
}

fn the_reproducible_sum_is_exact(world: &World) -> Result<()> {
    let grid = grid(world, [ring(3 * 37)], 1)?;
    let field = grid.field_from(grid.profile(0, &[1e16, 1.0, -1e16].repeat(37))?)?;
    assert_eq!(field.sum_reproducible()?, 37.0);
    assert_eq!(field.within(s![..6]).sum_reproducible()?, 2.0);
    Ok(())
}

fn a_mean_profile_averages_over_the_other_axes(world: &World) -> Result<()> {
    let grid = grid(world, [ring(13), cells(7), nodes(9)], 1)?;
    let field = grid.field_from(labels(&grid))?;
    // Labels are linear in the indices, so their mean is the label in the middle.
    for axis in 0..3 {
        let expected = (0..grid.shape()[axis] as i64).map(|index| {
            let mut middle = [6, 3, 4];
            middle[axis] = index;
            label(middle)
        });
        assert_eq!(field.mean_profile(axis)?, Vec::from_iter(expected));
    }
    let corner = field.cast::<f32>().within(s![-3.., 1..3, ..1]);
    assert_eq!(corner.mean_profile(1)?, [112.0, 212.0]);
    assert_eq!(corner.mean_profile(0)?, [161.0, 162.0, 163.0]);

    refused(
        field.mean_profile(3),
        ErrorKind::InvalidArgument,
        &["axis 3"],
    );
    let nothing = field.within(s![2..2, .., ..]).mean_profile(1);
    refused(nothing, ErrorKind::Shape, &["no points"]);
    let past_the_wall = field.shift(1, 1).mean_profile(0);
    refused(past_the_wall, ErrorKind::StaleGhosts, &["past the wall"]);

    let [x] = crate::support::grid(world, [ring(8)], 1)?.coords::<f64>();
    assert_eq!(x.mean_profile(0)?, [0, 1, 2, 3, 4, 5, 6, 7].map(f64::from));
    Ok(())
}

fn gather_puts_the_parts_together_on_the_root(world: &World) -> Result<()> {
    let grid = grid(world, [ring(11), cells(9)], 1)?;
    let field = grid.field_from(labels(&grid))?;
    let whole = Array2::from_shape_fn((11, 9), |(x, y)| label([x as i64, y as i64]));
    let root = world.size() - 1;
    let on_root = |array: Array2<f64>| (world.rank() == root).then_some(array);
    assert_eq!(field.gather(root)?, on_root(whole.clone()));
    let part = whole
        .slice(ndarray::s![2..9, 4..5])
        .map(|value| 2.0 * value);
    assert_eq!(
        (2.0 * &field).within(s![2..9, 4..5]).gather(root)?,
        on_root(part)
    );
    assert!(field.gather(world.size()).is_err());
    Ok(())
}

fn scatter_deals_out_an_array_of_either_order(world: &World) -> Result<()> {
    let grid = grid(world, [ring(11), cells(9)], 1)?;
    let root = world.size() - 1;
    let by_rows = Array2::from_shape_fn((11, 9), |(x, y)| label([x as i64, y as i64]));
    let by_columns = by_rows.t().as_standard_layout().t().to_owned();
    for array in [&by_rows, &by_columns] {
        let mut field = grid.field()?;
        field.scatter((world.rank() == root).then(|| array.view()), root)?;
        expect(&field, label)?;
        refused(
            field.scatter(Some(array.t()), root),
            ErrorKind::Shape,
            &["[9, 11]", "[11, 9]"],
        );
        refused(
            field.scatter(None, root),
            ErrorKind::InvalidArgument,
            &["root"],
        );
        expect(&field, label)?;
    }
    Ok(())
}

cases!(collectives:
    reductions_count_each_point_once,
    every_kind_of_reduction_spans_the_ranks,
    reductions_in_one_pass_keep_to_their_regions,
    ranks_outside_a_region_still_get_its_result,
    a_nan_on_one_rank_reaches_all,
    the_reproducible_sum_is_exact,
    a_mean_profile_averages_over_the_other_axes,
    gather_puts_the_parts_together_on_the_root,
    scatter_deals_out_an_array_of_either_order,
);
