//! What points and adjoints refuse.

use ferrogrid::ErrorKind::{self, *};
use ferrogrid::Result;
use ferrogrid::ndarray::Array2;
use ferrogrid::prelude::{Accuracy::*, Interpolation::*, *};

use crate::support::{cells, grid, refused, ring};

cases!(mistakes: of_positions, of_sampling_and_spreading, of_points_in_a_step, of_adjoints, of_statements_with_no_derivative, of_ranks_that_disagree);

fn of_positions(world: &World) -> Result<()> {
    let grid = grid(world, [cells(20), ring(10)], 2)?;
    refused(
        grid.points(&[[1.0, 1.0], [20.5, 1.0]], Linear),
        InvalidArgument,
        &["point 1", "[20.5, 1.0]", "axis 0", "0.0..20.0"],
    );
    refused(
        grid.points(&[[1.0, f64::NAN]], Linear),
        InvalidArgument,
        &["point 0", "axis 1"],
    );
    refused(grid.points(&[], Linear), InvalidArgument, &["at least one"]);
    refused(
        grid.points(&[[1.0; 2]], Sinc(9)),
        InvalidArgument,
        &["1 to 8"],
    );
    refused(
        grid.points(&vec![[1.0; 2]; 1_100_000], Sinc(8)),
        Limit,
        &["1100000 points"],
    );
    Ok(())
}

fn of_sampling_and_spreading(world: &World) -> Result<()> {
    let grid = grid(world, [cells(20), ring(10)], 2)?;
    let (mut u, inner) = (grid.field::<f64>()?, grid.points(&[[9.0, 0.5]], Sinc(2))?);
    assert_eq!(inner.sample(&u)?, [0.0]);
    refused(
        inner.sample(u.d1(1, Second)),
        StaleGhosts,
        &["reaches 3", ".ghosts(3)"],
    );
    refused(inner.sample(u.within(s![1.., ..])), Shape, &["within"]);
    refused(
        inner.sample(&crate::support::grid(world, [cells(20), ring(10)], 2)?.field::<f64>()?),
        Shape,
        &["two grids"],
    );
    refused(
        inner.spread(&u, &[1.0, 2.0]),
        Shape,
        &["2 value(s)", "1 point(s)"],
    );
    let outer = grid.points(&[[9.0, 0.5], [19.0, 0.5]], Sinc(2))?;
    refused(
        outer.sample(&u),
        StaleGhosts,
        &["point 1", "Side::High", "no boundary condition"],
    );
    refused(
        outer.spread(&u, &[1.0; 2]),
        Unsupported,
        &["point 1", "axis 0"],
    );
    u.set_boundary(0, Side::High, Boundary::rule(|ghost| ghost.image().powi(2)))?;
    refused(inner.sample(&u), StaleGhosts, &["out of date"]);
    refused(
        outer.spread(&u, &[1.0; 2]),
        Unsupported,
        &["no plain numbers"],
    );
    Ok(())
}

fn of_points_in_a_step(world: &World) -> Result<()> {
    let grid = grid(world, [cells(20)], 1)?;
    let (points, mut b) = (grid.points(&[[9.0]], Linear)?, Step::builder(world));
    let (u, signals) = (
        b.field(grid.field::<f64>()?),
        b.signals(&Array2::<f64>::zeros((3, 2))),
    );
    drop(b.spread(&points, u, signals));
    refused(b.build(), Shape, &["2 value(s)", "mistakes.rs"]);

    let mut b = Step::builder(world);
    let (u, series, rate) = (
        b.field(grid.field::<f64>()?),
        b.series(&[1.0, 2.0]),
        b.parameter(1.0),
    );
    let push = b.spread(&points, u, series);
    b.set(u, u + push);
    let gather = b.record_at(&points, u);
    let mut step = b.build()?;
    refused(
        step.move_points(&points, &[[1.0], [2.0]]),
        Shape,
        &["2 positions"],
    );
    refused(
        step.move_points(&points, &[[0.1]]),
        Unsupported,
        &["point 0"],
    );
    refused(
        step.move_points(&grid.points(&[[9.0]], Linear)?, &[[3.0]]),
        InvalidArgument,
        &["no statement"],
    );
    refused(step.set_series(series, &[1.0]), Shape, &["1 row(s)"]);
    refused(
        step.set_series(rate, &[1.0]),
        InvalidArgument,
        &["no series"],
    );
    step.advance(2)?;
    assert_eq!(step.traces(gather)?.column(0).to_vec(), [0.5, 1.5]);
    Ok(())
}

fn of_adjoints(world: &World) -> Result<()> {
    let (grid, mut b) = (grid(world, [ring(20)], 1)?, Step::builder(world));
    let (u, series) = (b.field(grid.field_from(0.5)?), b.series(&[1.0; 4]));
    b.set(u, u * u * series);
    let gather = b.record_at(&grid.points(&[[9.0]], Linear)?, u);
    let mut step = b.build()?;
    refused(
        step.adjoint(3).build(),
        InvalidArgument,
        &["with_respect_to"],
    );
    refused(
        step.adjoint(0).with_respect_to(u).build(),
        InvalidArgument,
        &["at least one step"],
    );
    refused(
        step.adjoint(5).with_respect_to(u).build(),
        Limit,
        &["4 rows"],
    );
    refused(
        step.adjoint(3).with_respect_to(u).memory(8).build(),
        Limit,
        &["8 bytes", "the least that works"],
    );
    let mut adjoint = step.adjoint(3).with_respect_to(series).build()?;
    refused(
        step.gradient(&mut adjoint, |_, seeds| {
            seeds.least_squares(gather, &Array2::zeros((1, 3)))
        }),
        Shape,
        &["(1, 3)", "(3, 1)"],
    );
    refused(
        step.gradient(&mut adjoint, |_, seeds| {
            seeds.least_squares_field(u, grid.at([Centre]).uniform::<f64>(0))
        }),
        Shape,
        &["two locations"],
    );
    refused(
        step.gradient(&mut adjoint, |end, _| end.field(u).max()),
        InvalidArgument,
        &["no seeds"],
    );
    let gradient = step.gradient(&mut adjoint, |_, seeds| {
        seeds.add_field(u, 1.0).map(|()| 0.0)
    })?;
    refused(gradient.scalar(series), InvalidArgument, &["is a series"]);
    assert_eq!(
        gradient.series(series)?,
        [4.0, 2.0, 1.0].map(|power| 20.0 * power / 256.0)
    );
    Ok(())
}

type Statements<'a> = &'a dyn Fn(&mut StepBuilder, [StepField<f64, 1>; 2]) -> Result<()>;

fn of_statements_with_no_derivative(world: &World) -> Result<()> {
    let grid = grid(world, [ring(20)], 3)?;
    let attempt = |state: Statements, kind: ErrorKind, words: &[&str]| {
        let mut b = Step::builder(world);
        let (fields, rate) = (b.fields(grid.fields::<f64, 2>()?), b.parameter(1.0));
        state(&mut b, fields)?;
        let mut step = b.build()?;
        refused(
            step.adjoint(2).with_respect_to(fields[0]).build(),
            kind,
            words,
        );
        Ok::<_, ferrogrid::Error>(step.adjoint(2).with_respect_to(rate).build().is_ok())
    };
    let half = |b: &mut StepBuilder, [u, v]: [StepField<f64, 1>; 2]| {
        let stored = b.temporary(u.cast::<f16>());
        b.set(v, stored.cast::<f64>());
        Ok(())
    };
    assert!(attempt(&half, Unsupported, &["mistakes.rs", "f16"])?);
    let late = |b: &mut StepBuilder, [u, v]: [StepField<f64, 1>; 2]| {
        let solver = Elliptic::builder(&grid.field::<f64>()?).build()?;
        b.solve(&solver, v, u);
        b.set_alpha(&solver, u * u);
        Ok(())
    };
    assert!(!attempt(&late, Unsupported, &["before the solve"])?);
    Ok(())
}

fn of_ranks_that_disagree(world: &World) -> Result<()> {
    let (grid, mut b) = (grid(world, [ring(20)], 1)?, Step::builder(world));
    let (u, rate) = (b.field(grid.field::<f64>()?), b.parameter(1.0));
    b.set(u, rate * u);
    let (mut step, rank) = (b.build()?, world.rank());
    let mut adjoint = step.adjoint(2).with_respect_to(rate).build()?;
    let outcomes = [
        grid.points(&[[rank as f64]], Linear).map(drop),
        step.gradient(&mut adjoint, |_, seeds| {
            seeds.add_scalar(rate, rank as f64).map(|()| 0.0)
        })
        .map(drop),
        step.adjoint(2 + rank).with_respect_to(u).build().map(drop),
    ];
    for outcome in outcomes {
        assert_eq!(
            outcome.err().map(|error| error.kind()),
            (world.size() > 1).then_some(Communication)
        );
    }
    Ok(())
}
