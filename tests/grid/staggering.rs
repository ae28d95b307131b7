//! Centres and faces: where they lie, and the operators between them.

use std::f64::consts::TAU;

use ferrogrid::prelude::{Accuracy::*, *};
use ferrogrid::{ErrorKind, Result};

use crate::support::*;

cases!(staggering:
    locations_have_their_own_points,
    every_operator_has_its_order_at_every_location,
    operators_read_the_right_neighbours,
    constants_stay_exact,
    harmonic_means_take_extremes,
    the_divergence_of_a_curl_vanishes,
    a_mismatch_names_both_lines_and_the_cure,
    what_is_constant_along_an_axis_fits_both_locations,
    half_cells_count_against_the_ghosts,
);

fn locations_have_their_own_points(world: &World) -> Result<()> {
    let grid = grid(world, [cells(9), nodes(10), ring(8)], 1)?;
    assert_eq!(grid.location(), [Centre, Face, Face]);
    for location in locations() {
        let at = grid.at(location);
        let is_face = location.map(|along| usize::from(along == Face));
        assert_eq!(at.shape(), [9 + is_face[0], 9 + is_face[1], 8]);
        assert_eq!(at.local_start(), grid.local_start());
        assert!(at == grid.at(location) && (at == grid) == (location == grid.location()));
        for (axis, x) in at.coords::<f64>().into_iter().enumerate() {
            let position = |i| i as f64 + 0.5 * (1 - is_face[axis]) as f64;
            expect(&at.field_from(x)?, |index| position(index[axis]))?;
            assert_eq!(at.positions()[axis][7], position(7));
            assert_eq!(at.axes()[axis].coordinate(7), position(7));
        }
        let u = at.field_from(labels(&at))?;
        expect(&u, label)?;
        assert_eq!(u.local().shape(), at.local_shape());
        assert_eq!(
            u.sum()?,
            indices([0; 3], at.shape()).map(label).sum::<f64>()
        );
        assert_eq!(u.argmax()?, at.shape().map(|len| len - 1));
        assert_eq!(at.constant(1.0).integral()?, 9.0 * 9.0 * 8.0);
    }
    Ok(())
}

/// The errors of each operator for a wave, in a fixed order.
fn errors(grid: &Grid<2>, accuracy: Accuracy) -> Result<Vec<f64>> {
    let phase = |grid: &Grid<2>| {
        let [x, y] = grid.coords::<f64>();
        TAU * (x - y) + 0.3
    };
    let u = grid.field_from(phase(grid).sin())?;
    let ([beside_x, beside_y], own) = (grid.staggered(), phase(grid));
    let across = &beside_x.staggered()[1];
    let twice = u.d_staggered(1, accuracy).d_staggered(1, accuracy);
    [
        u.d_staggered(0, accuracy) / TAU - phase(&beside_x).cos(),
        u.d_staggered(1, accuracy) / TAU + phase(&beside_y).cos(),
        twice / (TAU * TAU) + own.sin(),
        u.to_by(Mean::Polynomial(accuracy), across.location()) - phase(across).sin(),
        u.d1(0, accuracy) / TAU - own.cos(),
        u.d2(0, accuracy) / (TAU * TAU) + own.sin(),
        u.d_mixed(0, 1, accuracy) / (TAU * TAU) - own.sin(),
        u.laplacian(accuracy) / (2.0 * TAU * TAU) + own.sin(),
        u.to(across.location()) - phase(across).sin(),
        (&u + 3.0).to_by(Mean::Harmonic, across.location()) - 3.0 - phase(across).sin(),
    ]
    .iter()
    .map(|error| error.norm_max())
    .collect()
}

fn every_operator_has_its_order_at_every_location(world: &World) -> Result<()> {
    for stretched in [&[][..], &[0], &[0, 1]] {
        let [coarse, fine] = [36, 72].map(|n| {
            let even = Grid::builder([Axis::periodic(n, 0.0..1.0); 2]).ghosts(7);
            let builder = stretched
                .iter()
                .fold(even, |builder, &a| builder.stretch_by(a, wavy));
            builder.build(world, &world.device()?)
        });
        assert_orders([coarse?, fine?], errors, |operator, _, accuracy| {
            if operator < 8 {
                2 * accuracy.radius()
            } else {
                2
            }
        })?;
    }
    Ok(())
}

fn operators_read_the_right_neighbours(world: &World) -> Result<()> {
    for axis in [cells(16), nodes(17)] {
        let grid = grid(world, [axis], 1)?;
        let [centres, faces] = [Centre, Face].map(|location| grid.at([location]));
        let cubes = |grid: &Grid<1>| grid.field_from(grid.indices()[0].cast::<f64>().powi(3));
        let cube = |i: i64| i.pow(3) as f64;
        let on_faces = cubes(&faces)?;
        expect(
            &centres.field_from(on_faces.d_staggered(0, Second))?,
            |[i]| cube(i + 1) - cube(i),
        )?;
        let on_centres = cubes(&centres)?.with_boundaries(Boundary::symmetric())?;
        let mean = |[i]: [i64; 1]| (cube(i.min(15)) + cube((i - 1).max(0))) / 2.0;
        expect(&faces.field_from(on_centres.to([Face]))?, mean)?;
    }
    Ok(())
}

fn constants_stay_exact(world: &World) -> Result<()> {
    let builder = Grid::builder([Axis::periodic(37, 0.0..1.0); 2])
        .ghosts(4)
        .stretch_by(0, wavy);
    let grid = builder.build(world, &world.device()?)?;
    let u = grid.field_from(0.1_f32 + 1.0 / 3.0)?;
    for accuracy in ACCURACIES {
        let [x, y] = u.gradient_staggered(accuracy);
        for derivative in [x, y, u.d1(0, accuracy), u.laplacian(accuracy)] {
            assert_eq!(derivative.norm_max()?, 0.0);
        }
        for mean in [Mean::Arithmetic, Mean::Harmonic, Mean::Polynomial(accuracy)] {
            assert!(u.to_by(mean, [Centre; 2]).equal(u.max()?).all()?);
        }
    }
    Ok(())
}

fn harmonic_means_take_extremes(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8)], 1)?;
    let u = grid.profile(0, &[0.0, 0.0, 2.0, f32::INFINITY, 3e30, 6e30, 1.0, 3.0])?;
    let found = u.to_by(Mean::Harmonic, [Centre]).mean_profile(0)?;
    for (found, expected) in found
        .into_iter()
        .zip([0.0, 0.0, 4.0, 6e30, 4e30, 2.0, 1.5, 0.0])
    {
        assert!(
            (found - expected).abs() <= 1e-6 * expected,
            "{found} for {expected}"
        );
    }
    Ok(())
}

fn the_divergence_of_a_curl_vanishes(world: &World) -> Result<()> {
    let builder = Grid::builder([Axis::periodic(20, 0.0..1.0); 3])
        .ghosts(4)
        .stretch_by(1, wavy);
    let grid = builder.build(world, &world.device()?)?;
    for (grid, accuracy) in [[Face; 3], [Centre; 3]]
        .into_iter()
        .flat_map(|at| ACCURACIES.map(|a| (grid.at(at), a)))
    {
        let mut seeds = 1..;
        let [a, b, c] = grid
            .staggered()
            .map(|at| at.field_from(at.normal::<f64>(seeds.next().unwrap())));
        let vector = [a?, b?, c?];
        let curl = curl_staggered(vector.each_ref(), accuracy);
        assert!(curl[0].norm_max()? > 10.0);
        assert!(divergence_staggered(curl, accuracy).norm_max()? < 1e-11);
        let potential = grid.field_from(grid.normal::<f64>(4))?;
        for component in curl_staggered(potential.gradient_staggered(accuracy), accuracy) {
            assert!(component.norm_max()? < 1e-11);
        }
    }
    Ok(())
}

fn a_mismatch_names_both_lines_and_the_cure(world: &World) -> Result<()> {
    // The shapes are equal, so only the locations tell.
    let grid = grid(world, [ring(16), ring(8)], 1)?.at([Centre; 2]);
    let (mut p, p_line) = (grid.field_from(1.0)?, line!());
    let (vx, vx_line) = (grid.at([Face, Centre]).field_from(2.0)?, line!());
    let [p_line, vx_line] = [p_line, vx_line].map(|line| format!("staggering.rs:{line}:"));
    refused(
        (&vx + &p).sum(),
        ErrorKind::Shape,
        &[&p_line, &vx_line, ".to([Face, Centre])"],
    );
    refused(
        p.assign(&vx),
        ErrorKind::Shape,
        &[&p_line, &vx_line, ".to([Centre, Centre])"],
    );
    let (slope, line) = (p.d_staggered(1, Second), line!());
    let line = format!("staggering.rs:{line}:");
    refused(
        (slope + &p).sum(),
        ErrorKind::Shape,
        &[&p_line, &line, "[Centre, Face]"],
    );
    refused(
        divergence_staggered([&vx, &vx], Second).sum(),
        ErrorKind::Shape,
        &["two locations"],
    );
    refused(
        (&vx * &grid.coords::<f64>()[0]).sum(),
        ErrorKind::Shape,
        &["two locations"],
    );
    refused(
        p.within(s![1.., ..]).to([Face, Centre]).sum(),
        ErrorKind::Shape,
        &["`within` last", "staggering.rs"],
    );
    let [narrowed, _] = p.within(s![1.., ..]).gradient_staggered(Second);
    refused(
        narrowed.sum(),
        ErrorKind::Shape,
        &["`within` last", "staggering.rs"],
    );
    refused(
        p.d_staggered(2, Second).sum(),
        ErrorKind::InvalidArgument,
        &["no axis 2", "staggering.rs"],
    );
    refused(
        p.update(|p| p.to([Face; 2]).to([Centre; 2])),
        ErrorKind::Aliasing,
        &["neighbours"],
    );
    assert_eq!((&vx + p.to([Face, Centre])).sum()?, 3.0 * 128.0);
    Ok(())
}

fn what_is_constant_along_an_axis_fits_both_locations(world: &World) -> Result<()> {
    let grid = grid(world, [cells(8), cells(9)], 1)?;
    let faces = grid.at([Face, Centre]);
    let ([_, y], [x, _]) = (grid.coords::<f64>(), grid.at([Face; 2]).coords::<f64>());
    let layers = grid.profile(1, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0])?;
    let u = faces.field_from(&y * layers + 100.0 * &x + grid.constant(0.5))?;
    expect(&u, |[i, j]| {
        (j as f64 + 0.5) * (j + 1) as f64 + 100.0 * i as f64 + 0.5
    })?;
    assert_eq!((&y + &x).greater(-1.0).count()?, 9 * 9);
    assert_eq!(y.to([Face, Centre]).sum()?, 9.0 * 40.5);
    assert_eq!(faces.field_from(y.d_staggered(0, Eighth))?.norm_max()?, 0.0);
    Ok(())
}

fn half_cells_count_against_the_ghosts(world: &World) -> Result<()> {
    for location in [Centre, Face] {
        let u = grid(world, [ring(32)], 2)?
            .at([location])
            .field_from(1.0_f64)?;
        assert_eq!(u.d_staggered(0, Second).d_staggered(0, Fourth).sum()?, 0.0);
        refused(
            u.d_staggered(0, Sixth).sum(),
            ErrorKind::StaleGhosts,
            &[".ghosts(3)"],
        );
        refused(
            u.d_staggered(0, Fourth).d_staggered(0, Fourth).sum(),
            ErrorKind::StaleGhosts,
            &[".ghosts(3)"],
        );
    }
    let grid = grid(world, [cells(32)], 2)?;
    let (p, mut v) = (
        grid.field_from(1.0_f64)?,
        grid.at([Face]).field_from(1.0_f64)?,
    );
    assert_eq!(v.to([Centre]).sum()?, 32.0);
    refused(
        v.d_staggered(0, Fourth).sum(),
        ErrorKind::StaleGhosts,
        &["stay 1 point"],
    );
    refused(
        p.d_staggered(0, Fourth).sum(),
        ErrorKind::StaleGhosts,
        &["stay 2 point"],
    );
    assert_eq!(p.to([Face]).within(s![1..-1]).sum()?, 31.0);
    v.assign(2.0)?;
    refused(
        v.to([Centre]).sum(),
        ErrorKind::StaleGhosts,
        &["out of date"],
    );
    Ok(())
}
