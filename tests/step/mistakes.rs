//! Wrong steps, and ranks that disagree.

use ferrogrid::ErrorKind::{self, *};
use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::{cells, grid, refused, ring};

cases!(mistakes:
    a_wrong_statement_is_refused_with_its_line,
    a_handle_has_no_values_outside_its_step,
    a_goal_must_be_reachable,
    ranks_must_build_and_advance_alike,
);

type Handle = StepField<f64, 2>;

/// `state` gets fields on centres, of which the first has walls, one on faces, and one of another grid.
#[track_caller]
fn check(
    world: &World,
    kind: ErrorKind,
    words: &str,
    state: impl FnOnce(&mut StepBuilder, [Handle; 4]),
) {
    let line = std::panic::Location::caller().line();
    let build = || {
        let [own, other] = [
            grid(world, [cells(8), ring(8)], 1)?,
            grid(world, [ring(8); 2], 1)?,
        ];
        let walled = own.field()?.with_boundaries(Boundary::symmetric())?;
        let mut b = Step::builder(world);
        let fields = b.fields([
            walled,
            own.field()?,
            own.at([Face, Face]).field()?,
            other.field()?,
        ]);
        state(&mut b, fields);
        b.build()
    };
    let built = build();
    let message = built
        .as_ref()
        .err()
        .map(ToString::to_string)
        .unwrap_or_default();
    assert!(
        (line..line + 8).any(|line| message.contains(&format!("mistakes.rs:{line}:"))),
        "{message}"
    );
    refused(built, kind, &[words]);
}

fn a_wrong_statement_is_refused_with_its_line(world: &World) -> Result<()> {
    check(world, Shape, "two locations", |b, [u, _, v, _]| b.set(u, v));
    check(world, Shape, "two grids", |b, [u, .., w]| b.set(u, w));
    check(world, Shape, "two grids", |b, [u, .., w]| {
        b.set_all([u, w], [1.0, 2.0])
    });
    check(world, StaleGhosts, ".ghosts(2)", |b, [u, ..]| {
        b.set(u, u.shift(1, 2))
    });
    check(
        world,
        StaleGhosts,
        "no boundary condition",
        |b, [u, open, ..]| b.set(u, open.shift(0, 1)),
    );
    check(world, StaleGhosts, "no boundary condition", |b, [u, ..]| {
        let stored = b.temporary(u);
        b.set(u, stored.shift(0, 1));
    });
    check(world, Shape, "whole grid", |b, [u, ..]| {
        drop(b.temporary(u.within(s![1.., ..])))
    });
    check(world, Aliasing, "twice", |b, [u, ..]| {
        b.set_all([u, u], [1.0, 2.0])
    });
    check(world, InvalidArgument, "manual", |b, [u, ..]| {
        b.assign_wall(u, 0, Side::Low, Boundary::symmetric())
    });
    check(world, Unsupported, "order of its factors", |b, [u, ..]| {
        _ = b.reduce(Reduction::product(u))
    });
    check(world, Limit, "10000", |b, [u, ..]| {
        b.repeat(usize::MAX, |b| b.set(u, 1.0))
    });
    check(world, InvalidArgument, "never stored", |b, [u, ..]| {
        let mut doubled = u.expr();
        b.repeat(0, |b| doubled = b.temporary(2.0 * u));
        b.set(u, doubled);
    });
    check(world, InvalidArgument, "already", |b, _| {
        _ = [b.time_step(1.0), b.time_step(2.0)]
    });
    check(world, InvalidArgument, "repeat", |b, _| {
        b.repeat(2, |b| _ = b.time_step(1.0))
    });
    check(world, InvalidArgument, "needs a time step", |b, [u, ..]| {
        b.integrate(&Scheme::euler(), [u], |_| [u])
    });
    check(world, Shape, "every point", |b, [u, ..]| {
        b.time_step(1.0);
        b.integrate(&Scheme::euler(), [u], |_| [u.within(s![1.., ..])]);
    });
    check(world, Limit, "too large", |b, [u, ..]| {
        b.set(u, (0..9000).fold(u.expr(), |x, _| &x * &x + u))
    });
    check(world, InvalidArgument, "is empty", |b, [u, ..]| {
        b.name(u, "")
    });
    check(world, InvalidArgument, "own entries", |b, [u, ..]| {
        b.name(u, "step time")
    });
    check(world, InvalidArgument, "is taken", |b, [u, ..]| {
        let gain = b.parameter(1.0);
        b.name(u, "u");
        b.name_scalar(gain, "u");
    });
    check(world, Aliasing, "heat is written", |b, [u, ..]| {
        b.name(u, "heat");
        b.set_all([u, u], [1.0, 2.0])
    });
    refused(Step::builder(world).build(), InvalidArgument, &["no field"]);
    Ok(())
}

fn a_handle_has_no_values_outside_its_step(world: &World) -> Result<()> {
    let grid = grid(world, [cells(8), ring(8)], 1)?;
    let (mut plain, mut first) = (grid.field::<f64>()?, Step::builder(world));
    let (foreign, gain) = (first.field(grid.field::<f64>()?), first.parameter(1.0));
    let outside = |outcome: Result<()>| refused(outcome, InvalidArgument, &["step.field(handle)"]);
    outside(plain.assign(foreign));
    outside(plain.assign(gain));
    outside(foreign.max().map(drop));
    outside(foreign.gather(0).map(drop));
    outside(foreign.mean_profile(0).map(drop));
    outside(foreign.expr().local().to_vec().map(drop));
    outside(gain.expr().sum().map(drop));
    outside(plain.set_boundary(0, Side::Low, Boundary::dirichlet(gain)));
    check(world, InvalidArgument, "another step", |b, _| {
        b.set(foreign, 1.0)
    });
    check(world, InvalidArgument, "another step", |b, [u, ..]| {
        b.set(u, u * gain)
    });
    check(world, InvalidArgument, "another step", |b, _| {
        b.set_scalar(gain, 1.0)
    });
    let _step = first.build()?;
    outside(plain.assign(foreign + 1.0));
    check(world, InvalidArgument, "another step", |b, [u, ..]| {
        b.set(u, foreign)
    });
    Ok(())
}

fn counter(world: &World, state: impl FnOnce(&mut StepBuilder, [Handle; 2])) -> Result<Step> {
    let mut b = Step::builder(world);
    let fields = b.fields(grid(world, [ring(8); 2], 1)?.fields()?);
    state(&mut b, fields);
    b.build()
}

fn a_goal_must_be_reachable(world: &World) -> Result<()> {
    let mut step = counter(world, |_, _| {})?;
    refused(step.advance_to(1.0), InvalidArgument, &["b.time_step"]);
    refused(
        step.advance_until(0, 9, |_| Ok(true)),
        InvalidArgument,
        &["every 0"],
    );
    refused(step.advance_until(4, 9, |_| Ok(false)), Limit, &["9 steps"]);
    assert_eq!(step.count(), 9);

    let mut step = counter(world, |b, _| _ = b.time_step(-1.0))?;
    refused(step.advance_to(1.0), InvalidArgument, &["would not move"]);
    step.advance(2)?;
    for end in [-3.0, f64::NAN, f64::INFINITY] {
        refused(step.advance_to(end), InvalidArgument, &["the time is -2"]);
    }
    Ok(())
}

fn ranks_must_build_and_advance_alike(world: &World) -> Result<()> {
    let is_odd = world.rank() == 1;
    let differs = |outcome: Result<()>, words: &str| match world.size() {
        1 => outcome.unwrap(),
        _ => _ = refused(outcome, Communication, &[words]),
    };
    let build = |state: &dyn Fn(&mut StepBuilder, [Handle; 2])| counter(world, state).map(drop);
    differs(
        build(&|b, [u, v]| b.set(u, if is_odd { u - v } else { v - u })),
        "mistakes.rs",
    );
    differs(
        build(&|b, [u, _]| b.set(u, u.shift(is_odd.into(), 1))),
        "mistakes.rs",
    );
    differs(
        build(&|b, [u, _]| b.set(u, u * f64::from(is_odd))),
        "mistakes.rs",
    );
    differs(
        build(&|b, [u, _]| b.repeat(is_odd.into(), |b| b.set(u, 1.0))),
        "statements",
    );
    differs(build(&|b, _| _ = b.parameter(is_odd)), "parameters");

    differs(build(&|b, [u, _]| b.name(u, is_odd.to_string())), "names");

    let mut gain = None;
    let mut step = counter(world, |b, _| gain = Some(b.parameter(0.0)))?;
    differs(step.advance(1 + usize::from(is_odd)), "2 steps");
    step.set(gain.unwrap(), f64::from(is_odd))?;
    differs(step.advance(1), "settings");
    Ok(())
}
