//! Sampling and spreading, in a step and outside one.

use std::f64::consts::TAU;

use ferrogrid::Result;
use ferrogrid::ndarray::Array2;
use ferrogrid::prelude::{Accuracy::*, Interpolation::*, *};

use crate::model::{column, noise};
use crate::support::{cells, grid, kinds, locations, nodes, ring, wavy};

cases!(points:
    samples_of_a_plane_are_exact_at_every_location,
    a_sinc_resolves_four_points_a_wavelength,
    formulas_are_sampled_with_the_bits_of_one_rank,
    spreading_is_the_transpose_of_sampling,
    a_density_integrates_to_its_amplitudes,
    a_step_records_and_spreads_as_calls_do,
    points_move_with_no_compilation,
);

/// In the unit box, with some in its corners and on its walls.
fn positions<const N: usize>(seed: usize) -> Vec<[f64; N]> {
    let inside = noise(seed, (12, N)).mapv(|value| 0.5 + 0.5 * value);
    let inside = inside
        .rows()
        .into_iter()
        .map(|row| std::array::from_fn(|axis| row[axis]));
    inside
        .chain([[0.0; N], [1.0; N], [0.01; N], [0.5; N], [0.99; N]])
        .collect()
}

#[track_caller]
fn assert_near(found: f64, wanted: f64, tolerance: f64) {
    assert!(
        (found - wanted).abs() <= tolerance,
        "{found}, and not {wanted}"
    );
}

fn samples_of_a_plane_are_exact_at_every_location(world: &World) -> Result<()> {
    let builder = Grid::builder([Axis::cells(17, 0.0..1.0); 2])
        .ghosts(3)
        .stretch_by(0, wavy)
        .stretch_by(1, |y| y * (0.5 + 0.5 * y));
    let grid = builder.build(world, &world.device()?)?;
    for (location, interpolation) in
        locations().flat_map(|location| [(location, Linear), (location, Sinc(3))])
    {
        let (points, [x, y]) = (
            grid.points(&positions(0), interpolation)?,
            grid.at(location).coords::<f64>(),
        );
        let u = grid
            .at(location)
            .field_from(2.0 * x + 3.0 * y)?
            .with_boundaries(Boundary::outflow())?;
        for (found, [x, y]) in points.sample(&u)?.into_iter().zip(points.positions()) {
            assert_near(found, 2.0 * x + 3.0 * y, 1e-13);
        }
    }
    Ok(())
}

fn a_sinc_resolves_four_points_a_wavelength(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::periodic(40, 0.0..1.0)], 8)?;
    let [x] = grid.coords::<f32>();
    let u = grid.field_from((10.0 * TAU as f32 * x + 1.0).sin())?;
    let error = |interpolation| {
        let points = grid.points(&positions(1), interpolation)?;
        let errors = points.sample(&u)?.into_iter().zip(points.positions());
        Ok::<_, ferrogrid::Error>(
            errors
                .map(|(found, [x])| (f64::from(found) - (10.0 * TAU * x + 1.0).sin()).abs())
                .max_by(f64::total_cmp)
                .unwrap(),
        )
    };
    let errors = [error(Linear)?, error(Sinc(4))?, error(Sinc(8))?];
    assert!(
        errors[0] > 0.1 && errors[1] < 2e-3 && errors[2] < 3e-5,
        "{errors:?}"
    );
    Ok(())
}

fn formulas_are_sampled_with_the_bits_of_one_rank(world: &World) -> Result<()> {
    let sample = |world: &World, device: &Device| {
        let axes = [
            Axis::periodic(22, 0.0..1.0),
            Axis::cells(11, 0.0..1.0),
            Axis::periodic(9, 0.0..1.0),
        ];
        let grid = Grid::builder(axes).ghosts(4).build(world, device)?;
        let u = grid
            .field_from(grid.uniform::<f64>(0))?
            .with_boundaries(Boundary::symmetric())?;
        let mut layer = grid.field_within(s![..9, 2.., ..], 2.0)?;
        layer.assign_and_exchange(&u)?;
        let formula =
            u.d2(1, Second) * &layer + (u.shift(0, 1) * grid.indices()[2].cast::<f64>()).sin();
        let stored = grid
            .field_from(&formula)?
            .with_boundaries(Boundary::outflow())?;
        // These keep off the walls, beyond which the two differ.
        let inner = grid.points(&[[0.99, 0.5, 0.02], [0.37, 0.41, 0.6]], Sinc(3))?;
        assert_eq!(inner.sample(&formula)?, inner.sample(&stored)?);
        grid.points(&positions(2), Sinc(3))?.sample(formula)
    };
    assert_eq!(
        sample(world, &world.device()?)?,
        sample(&World::single(), &Device::cpu())?
    );
    Ok(())
}

fn spreading_is_the_transpose_of_sampling(world: &World) -> Result<()> {
    let grid = Grid::builder([
        Axis::cells(20, 0.0..1.0),
        Axis::periodic(9, 0.0..1.0),
        Axis::cells(9, 0.0..1.0),
    ])
    .ghosts(2)
    .stretch_by(0, wavy)
    .build(world, &world.device()?)?;
    let walls = [
        Boundary::symmetric(),
        Boundary::antisymmetric(),
        Boundary::robin(1.0, 0.1, 0.0).with_accuracy(Fourth),
        Boundary::rule(|ghost| 0.5 * ghost.inside(1)),
        Boundary::manual(),
    ];
    for (k, wall) in walls
        .iter()
        .enumerate()
        .flat_map(|(k, wall)| [(2 * k, wall), (2 * k + 1, wall)])
    {
        let grid = grid.at([[Centre; 3], [Face; 3]][k % 2]);
        let u = grid
            .field_from(grid.uniform::<f64>(0))?
            .with_boundaries(wall.clone())?;
        let (points, values) = (
            grid.points(&positions(k), [Sinc(2), Linear, Sinc(2)][k % 3])?,
            column(k, 17),
        );
        let sampled = values
            .iter()
            .zip(points.sample(&u)?)
            .map(|(value, sample)| value * sample)
            .sum();
        assert_near(
            (points.spread(&u, &values.to_vec())? * &u).sum()?,
            sampled,
            1e-13,
        );
    }
    Ok(())
}

fn a_density_integrates_to_its_amplitudes(world: &World) -> Result<()> {
    let grid = Grid::builder([Axis::nodes(21, 0.0..1.0); 2])
        .ghosts(4)
        .stretch_by(1, wavy)
        .build(world, &world.device()?)?;
    let (u, values) = (
        grid.field::<f64>()?
            .with_boundaries(Boundary::symmetric())?,
        column(0, 17),
    );
    assert_near(
        grid.points(&positions(3), Sinc(4))?
            .spread_density(&u, &values.to_vec())?
            .integral()?,
        values.sum(),
        1e-13,
    );
    Ok(())
}

/// A lone rank runs for longer than the device keeps rows.
fn a_step_records_and_spreads_as_calls_do(world: &World) -> Result<()> {
    let (grid, rows) = (grid(world, [ring(20), cells(9)], 2)?, noise(0, (1100, 2)));
    let (sources, receivers) = (
        grid.points(&[[19.7, 0.2], [0.1, 0.4]], Sinc(2))?,
        grid.points(&[[3.3, 4.0], [10.0, 8.9], [17.5, 1.0]], Linear)?,
    );
    let new = || {
        grid.field::<f64>()?
            .with_boundaries(Boundary::dirichlet(0.0))
    };
    let (mut u, mut next, mut wanted) = (new()?, new()?, Vec::new());
    let count = if world.size() == 1 { 1100 } else { 20 };
    for row in rows.rows().into_iter().take(count) {
        next.assign_and_exchange(
            &u + 0.2 * u.laplacian(Second) + sources.spread(&u, &row.to_vec())?,
        )?;
        std::mem::swap(&mut u, &mut next);
        wanted.extend(receivers.sample(u.d1(0, Second))?);
    }
    let mut b = Step::builder(world);
    let (u, signals) = (b.field(new()?), b.signals(&rows));
    let push = b.spread(&sources, u, signals);
    b.set(u, u + 0.2 * u.laplacian(Second) + push);
    let gather = b.record_at(&receivers, u.d1(0, Second));
    let mut step = b.build()?;
    for plan in kinds(&mut step)? {
        step.fix_plan(plan)?;
        step.set_count(0);
        step.field_mut(u).assign(0.0)?;
        step.advance(count)?;
        assert_eq!(
            step.traces(gather)?,
            Array2::from_shape_vec((count, 3), wanted.clone()).unwrap()
        );
    }
    Ok(())
}

fn points_move_with_no_compilation(world: &World) -> Result<()> {
    let grid = grid(world, [nodes(21), nodes(11)], 3)?;
    let build = |at: [[f64; 2]; 2]| {
        let (points, mut b) = (grid.points(&at, Sinc(3))?, Step::builder(world));
        let u = b.field(
            grid.field::<f32>()?
                .with_boundaries(Boundary::antisymmetric())?,
        );
        let push = b.spread_density(&points, u, 2.0);
        b.set(u, u + 0.2 * u.laplacian(Second) + push);
        let gather = b.record_at(&points, u);
        b.build().map(|step| (step, points, u, gather))
    };
    let (there, (mut step, points, u, gather)) =
        ([[19.2, 0.3], [18.0, 5.5]], build([[4.5, 5.0], [5.0, 5.0]])?);
    let shot = |step: &mut Step| {
        step.set_count(0);
        step.field_mut(u).assign(0.0)?;
        step.advance(5).and_then(|()| step.traces(gather))
    };
    let first = shot(&mut step)?;
    let compiled = grid.device().kernel_stats().compilations;
    step.move_points(&points, &there)?;
    let second = shot(&mut step)?;
    // Other ranks may still be compiling for their first shot.
    if world.size() == 1 {
        assert_eq!(grid.device().kernel_stats().compilations, compiled);
    }
    let (mut fresh, _, _, gather) = build(there)?;
    fresh.advance(5)?;
    assert!(second == fresh.traces(gather)? && second != first);
    Ok(())
}
