//! The time: arriving at it, computing its steps, and stopping at a bad one.

use std::sync::{Arc, Mutex};

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};

use crate::bits;
use crate::support::{expect, grid, label, labels, nodes, refused, ring};

cases!(clock:
    the_last_step_is_cut_short,
    rounding_leaves_no_sliver_of_a_step,
    a_time_that_only_rounding_misses_takes_no_step,
    steps_queued_past_the_end_change_nothing,
    a_bad_time_step_freezes_the_state,
    walls_follow_the_time,
    progress_is_shown_at_multiples_of_the_count,
    a_series_ends,
);

/// A field that moves one point in each step, and adds up the time steps.
fn drift(
    world: &World,
    dt: impl FnOnce(&mut StepBuilder) -> StepScalar<f64>,
) -> Result<(Step, StepField<f64, 1>)> {
    let grid = grid(world, [ring(9)], 1)?;
    let mut b = Step::builder(world);
    let u = b.field(grid.field_from(labels(&grid))?);
    let dt = dt(&mut b);
    b.set(u, u.shift(0, 1) + dt);
    Ok((b.build()?, u))
}

fn the_last_step_is_cut_short(world: &World) -> Result<()> {
    for is_computed in [false, true] {
        let (mut step, u) = drift(world, |b| {
            let half = b.parameter(0.5);
            if is_computed {
                b.time_step(1.0 - half)
            } else {
                b.time_step(half)
            }
        })?;
        for (end, count) in [(2.25, 5), (2.25, 5), (2.375, 6), (52.625, 107)] {
            step.advance_to(end)?;
            assert_eq!((step.time(), step.count()), (end, count));
            expect(step.field(u), |[i]| label([(i + count as i64) % 9]) + end)?;
        }
        step.advance(2)?;
        assert_eq!(step.time(), 53.625);
    }
    Ok(())
}

fn rounding_leaves_no_sliver_of_a_step(world: &World) -> Result<()> {
    let (mut step, _) = drift(world, |b| b.time_step(0.1))?;
    step.advance_to(1.0)?;
    assert_eq!((step.time(), step.count()), (1.0, 10));

    let mut b = Step::builder(world);
    let u = b.field(grid(world, [ring(9)], 1)?.field::<f32>()?);
    let dt = b.time_step(0.01_f32);
    b.set(u, u + dt);
    let mut step = b.build()?;
    step.advance_to(2.005)?;
    assert!(step.count() == 201 && (step.field(u).max()? - 2.005).abs() < 1e-4);
    Ok(())
}

fn a_time_that_only_rounding_misses_takes_no_step(world: &World) -> Result<()> {
    // Three tenths add up to more than 0.3, and ten to less than 1.
    for (count, end) in [(3, 0.3), (10, 1.0)] {
        let (mut step, u) = drift(world, |b| b.time_step(0.1))?;
        step.advance(count)?;
        let before = bits(step.field(u))?;
        assert_ne!(step.time(), end);
        step.advance_to(end)?;
        assert_eq!(
            (step.time(), step.count(), bits(step.field(u))?),
            (end, count, before)
        );
        refused(
            step.advance_to(end - 1e-9),
            ErrorKind::InvalidArgument,
            &["the time is"],
        );
        step.advance_to(end + 1e-9)?;
        assert_eq!(step.count(), count + 1);
    }
    Ok(())
}

/// The steps grow, so the host queues far too many.
fn steps_queued_past_the_end_change_nothing(world: &World) -> Result<()> {
    let (mut step, u) = drift(world, |b| b.time_step(b.time() + 1.0))?;
    step.advance_to(100.0)?;
    assert_eq!((step.time(), step.count()), (100.0, 7));
    expect(step.field(u), |[i]| label([(i + 7) % 9]) + 100.0)?;
    step.advance(1)?;
    expect(step.field(u), |[i]| label([(i + 8) % 9]) + 201.0)
}

fn a_bad_time_step_freezes_the_state(world: &World) -> Result<()> {
    let grid = grid(world, [ring(9)], 1)?;
    for (bad, kind) in [
        (f64::NAN, ErrorKind::NotFinite),
        (f64::INFINITY, ErrorKind::NotFinite),
        (0.0, ErrorKind::InvalidArgument),
    ] {
        let mut b = Step::builder(world);
        let [early, late] = b.fields([
            grid.field_from(labels(&grid))?,
            grid.field_from(labels(&grid))?,
        ]);
        let third = b.parameter(bad);
        b.set(early, early.shift(0, 1));
        let (dt, line) = (b.time_step(b.count().equal(3).select(third, 1.0)), line!());
        b.set(late, late.shift(0, 1) + dt);
        let mut step = b.build()?;

        refused(
            step.advance(50),
            kind,
            &[&format!("clock.rs:{line}"), "in step 3", "t = 3"],
        );
        assert_eq!((step.count(), step.time()), (3, 3.0));
        expect(step.field(early), |[i]| label([(i + 4) % 9]))?;
        expect(step.field(late), |[i]| label([(i + 3) % 9]) + 3.0)?;

        step.set(third, 1.0)?;
        step.advance(2)?;
        expect(step.field(early), |[i]| label([(i + 6) % 9]))?;
        expect(step.field(late), |[i]| label([(i + 5) % 9]) + 5.0)?;
    }
    let (mut step, u) = drift(world, |b| b.time_step(f64::NAN))?;
    refused(step.advance(1), ErrorKind::NotFinite, &["in step 0"]);
    expect(step.field(u), label)
}

fn walls_follow_the_time(world: &World) -> Result<()> {
    let grid = grid(world, [nodes(9)], 1)?;
    let at = |time: f64| -> Result<_> {
        let mut field = grid
            .field::<f64>()?
            .with_boundaries(Boundary::dirichlet(grid.time::<f64>()))?;
        field.set_time(time);
        field.exchange().map(|()| field)
    };
    let mut b = Step::builder(world);
    let [written, unwritten] = b.fields([at(5.0)?, at(0.0)?]);
    b.time_step(0.3);
    b.set(written, 0.0);
    let mut step = b.build()?;
    step.advance_to(6.0)?;
    assert_eq!(step.count(), 4);
    for field in [written, unwritten] {
        assert_eq!(
            (step.field(field).time(), bits(step.field(field))?),
            (6.0, bits(&at(6.0)?)?)
        );
    }
    step.set_time(-1.0);
    step.advance(1)?;
    assert_eq!(bits(step.field(unwritten))?, bits(&at(-1.0 + 0.3)?)?);
    Ok(())
}

fn progress_is_shown_at_multiples_of_the_count(world: &World) -> Result<()> {
    let (mut step, _) = drift(world, |b| b.time_step(0.5))?;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let shown = seen.clone();
    step.on_progress(4, move |count, time| {
        shown.lock().unwrap().push((count, time))
    });
    step.advance(6)?;
    step.advance_to(6.5)?;
    assert_eq!(*seen.lock().unwrap(), [(4, 2.0), (8, 4.0), (12, 6.0)]);
    Ok(())
}

fn a_series_ends(world: &World) -> Result<()> {
    let (mut step, u) = drift(world, |b| {
        let lengths = b.series(&[1.0, 2.0, 4.0]);
        b.time_step(lengths)
    })?;
    refused(step.advance(4), ErrorKind::Limit, &["clock.rs", "3 rows"]);
    assert_eq!(step.count(), 0);
    refused(step.advance_to(9.0), ErrorKind::Limit, &["3 rows"]);
    assert_eq!(step.time(), 7.0);
    expect(step.field(u), |[i]| label([(i + 3) % 9]) + 7.0)
}
