//! Point kernels on stretched axes, on faces, and between walls that follow the time.

use burgers_kernels::Burgers;
use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use test_kernels::{Curvatures, Derivatives as AllDerivatives, Forward, Place};

cases!(stretched:
    derivatives_match_field_expressions, points_know_their_position_and_width,
    upwinding_follows_the_width, mixed_locations_and_boxes_are_refused,
    a_step_follows_walls_that_depend_on_time,
);

fn graded<const D: usize>(world: &World, axes: [Axis; D], ghosts: usize) -> Result<Grid<D>> {
    let builder = Grid::builder(axes)
        .ghosts(ghosts)
        .stretch_by(0, |x| 0.5 * (x + x * x));
    builder
        .stretch_by(D - 1, |x| 0.5 * (x + x * x))
        .build(world, &world.device()?)
}

fn derivatives_match_field_expressions(world: &World) -> Result<()> {
    let axes = [
        Axis::cells(37, 0.0..1.0),
        Axis::periodic(9, 0.0..1.0),
        Axis::periodic(11, 0.0..1.0),
    ];
    let grid = graded(world, axes, 4)?;
    for grid in [grid.clone(), grid.at([Face, Centre, Centre])] {
        let f = grid
            .field_from(grid.uniform::<f64>(1))?
            .with_boundaries(Boundary::symmetric())?;
        let mut found = grid.fields::<f64, 36>()?;
        grid.point_kernel(&AllDerivatives)
            .apply(found.each_mut(), [&f], [])?;
        let accuracies = [
            Accuracy::Second,
            Accuracy::Fourth,
            Accuracy::Sixth,
            Accuracy::Eighth,
        ];
        for (found, accuracy) in found.chunks(9).zip(accuracies) {
            let pairs = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];
            let expected = f
                .gradient(accuracy)
                .into_iter()
                .chain(pairs.map(|(a, b)| f.d_mixed(a, b, accuracy)));
            for (found, expected) in found.iter().zip(expected) {
                assert!(
                    (found - &expected).norm_max()? < 1e-14 * expected.norm_max()?,
                    "{accuracy:?}"
                );
            }
        }
    }
    Ok(())
}

fn points_know_their_position_and_width(world: &World) -> Result<()> {
    let grid = graded(
        world,
        [Axis::cells(19, 0.0..1.0), Axis::nodes(8, 0.0..1.0)],
        1,
    )?;
    let ([x, y], [dx, dy]) = (grid.coords::<f64>(), grid.widths::<f64>());
    let mut place = grid.fields::<f64, 7>()?;
    grid.point_kernel(&Place).apply(place.each_mut(), [], [])?;
    let [i, j] = grid.indices().map(|index| index.cast::<f64>());
    let f = grid
        .field_from(i + 2.0 * j)?
        .with_boundaries(Boundary::symmetric())?;
    let mut slopes = grid.fields::<f64, 3>()?;
    grid.point_kernel(&Forward)
        .apply(slopes.each_mut(), [&f], [])?;
    let zero = grid.constant(0.0);
    for (found, expected) in
        place[..3]
            .iter()
            .chain(&slopes)
            .zip([x, y, zero.clone(), 1.0 / dx, 2.0 / dy, zero])
    {
        assert!(found.equal(expected).within(s![..-1, ..-1]).all()?);
    }
    Ok(())
}

fn upwinding_follows_the_width(world: &World) -> Result<()> {
    let grid = graded(world, [Axis::periodic(32, 0.0..1.0)], 4)?;
    let zigzag = grid.field_from((grid.indices()[0].clone() % 2 * 2 - 1).cast::<f32>())?;
    let mut found = grid.fields::<f32, 7>()?;
    grid.point_kernel(&Curvatures)
        .apply(found.each_mut(), [&zigzag], [])?;
    assert!((&found[5] * &grid.widths::<f32>()[0] + 64.0 / 60.0 * &zigzag).norm_max()? < 1e-6);
    assert!((&found[3] / zigzag.d2(0, Accuracy::Eighth) - 1.0).norm_max()? < 1e-5);
    Ok(())
}

fn mixed_locations_and_boxes_are_refused(world: &World) -> Result<()> {
    let grid = Grid::builder([Axis::periodic(32, 0.0..1.0)])
        .ghosts(3)
        .build(world, &world.device()?)?;
    let mut rate = grid.field_from(7.0)?;
    for (input, words) in [
        (grid.at([Centre]).field()?, "[Face] and [Centre]"),
        (grid.field_within(s![..8], 0.0)?, "[0..8]"),
    ] {
        let error = grid
            .point_kernel(&Burgers { nu: 1.0 })
            .apply([&mut rate], [&input], [])
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains(words),
            "{error}"
        );
    }
    assert_eq!(rate.shift(0, 1).min()?, 7.0);
    Ok(())
}

fn a_step_follows_walls_that_depend_on_time(world: &World) -> Result<()> {
    // u = x / (1 + t) solves Burgers' equation, and every stencil is exact for it.
    let grid = graded(world, [Axis::cells(32, 0.0..1.0)], 3)?;
    let [x] = grid.coords::<f64>();
    let mut u = grid
        .field_from(&x)?
        .with_boundaries(Boundary::dirichlet(&x / (1.0 + grid.time::<f64>())))?;
    let mut rk3 = Rk3::new(&grid)?;
    for step in 0..100 {
        rk3.step(
            [&mut u],
            [],
            &Burgers { nu: 0.01 },
            step as f64 * 0.002,
            0.002,
        )?;
    }
    assert!((&u - x / 1.2).norm_max()? < 1e-6);
    Ok(())
}
