//! What happens between two calls, and what a step tells of itself.

use ferrogrid::prelude::*;
use ferrogrid::{Diagnostics, ErrorKind, NumericsCheck, Result, Stream};

use crate::allocator::ALLOCATIONS;
use crate::bits;
use crate::support::{cells, expect, grid, label, labels, refused, ring};

cases!(replay:
    fields_and_walls_change_between_calls,
    it_moves_between_streams_and_gives_its_fields_back,
    alone_steps_allocate_nothing_on_the_cpu,
    it_explains_its_exchanges,
    between_walls_only_thin_parts_send_all_their_layers,
    profiles_and_the_numerics_check_name_the_statement,
    the_numerics_check_uses_a_field_s_name,
    gpu_tuning_keeps_the_bits,
);

fn fields_and_walls_change_between_calls(world: &World) -> Result<()> {
    let grid = grid(world, [cells(9)], 1)?;
    let walled = |value: f64| {
        grid.field_from(labels(&grid))?
            .with_boundaries(Boundary::dirichlet(value))
    };
    let mut b = Step::builder(world);
    let u = b.field(walled(0.0)?);
    b.set(u, u.shift(0, 1));
    let mut step = b.build()?;
    let mut check = |change: &dyn Fn(&mut Field<f64, 1>) -> Result<()>| {
        let mut wanted = step.field(u).try_clone()?;
        change(&mut wanted)?;
        change(step.field_mut(u))?;
        wanted.exchange()?;
        for _ in 0..3 {
            let old = wanted.try_clone()?;
            wanted.assign_and_exchange(old.shift(0, 1))?;
        }
        step.advance(3)?;
        assert_eq!(bits(step.field(u))?, bits(&wanted)?);
        Ok::<(), ferrogrid::Error>(())
    };
    check(&|u| u.update(|u| u + 1.0))?;
    check(&|u| u.set_boundary(0, Side::High, Boundary::neumann(grid.time::<f64>() + 2.0)))?;
    check(&|u| walled(7.0).map(|other| *u = other))?;

    let old = std::mem::replace(step.field_mut(u), grid.field()?);
    refused(
        step.advance(1),
        ErrorKind::InvalidArgument,
        &["f0", "kind of a wall"],
    );
    *step.field_mut(u) = old;
    step.advance(1)
}

fn it_moves_between_streams_and_gives_its_fields_back(world: &World) -> Result<()> {
    let grid = grid(world, [ring(11)], 1)?;
    let mut b = Step::builder(world);
    let [before, now] = b.fields([
        grid.field_from(labels(&grid).shift(0, -1))?,
        grid.field_from(labels(&grid))?,
    ]);
    // At a Courant number of 1, leapfrog moves a wave by one point.
    b.set_all(
        [before, now],
        [now.expr(), now.shift(0, 1) + now.shift(0, -1) - before],
    );
    let mut step = b.build()?;
    for steps in [70, 3, 19] {
        Stream::new(grid.device())?.scope(|| step.advance(steps))?;
    }
    let [before, now] = step.into_fields([before, now]);
    expect(&before, |[i]| label([(i + 91) % 11]))?;
    expect(&now, |[i]| label([(i + 92) % 11]))
}

fn alone_steps_allocate_nothing_on_the_cpu(world: &World) -> Result<()> {
    let grid = Grid::builder([cells(9), ring(8)]).build(world, &Device::cpu())?;
    let mut b = Step::builder(world);
    let u = b.field(
        grid.field_from(labels(&grid))?
            .with_boundaries(Boundary::neumann(grid.time::<f64>()))?,
    );
    let (mean, largest) = (b.reduce(Reduction::mean(u)), b.reduce(Reduction::max(u)));
    b.time_step(0.1 * mean / largest);
    b.integrate(&Scheme::rk4(), [u], |_| [u.laplacian(Accuracy::Second)]);
    b.apply(&test_kernels::Flux, [u], [u], []);
    b.set(u, 1.0 + u.abs().minimum(1.0));
    let mut step = b.build()?;
    (0..24).try_for_each(|_| step.advance(1))?;
    let before = ALLOCATIONS.get();
    step.advance(25)?;
    assert_eq!(ALLOCATIONS.get(), before);
    Ok(())
}

fn it_explains_its_exchanges(world: &World) -> Result<()> {
    let grid = grid(world, [ring(24)], 3)?;
    let mut b = Step::builder(world);
    let u = b.field(grid.field::<f64>()?);
    let ((), line) = (b.set(u, u - u.shift(0, -2)), line!());
    let text = b.build()?.explain();
    let mut wanted = vec![
        format!("replay.rs:{line}"),
        "kernel writes f0, reads f0, 16 bytes a point".into(),
        "[[2, 0]]".into(),
    ];
    if world.size() > 1 {
        wanted.push("16 bytes in 1 message(s)".into());
    } else if !grid.device().is_cpu() {
        wanted.push("as CUDA graphs".into());
    }
    assert!(wanted.iter().all(|words| text.contains(words)), "{text}");
    Ok(())
}

/// The condition reads four points, and so those of a neighbour where the parts are thin.
fn between_walls_only_thin_parts_send_all_their_layers(world: &World) -> Result<()> {
    for (part, layers) in [(3, "[[3, 3]]"), (7, "[[1, 0]]")] {
        let grid = grid(world, [cells(part * world.size().max(2))], 3)?;
        let wall = || Boundary::rule(|ghost| ghost.inside(3));
        let mut wanted = grid.field_from(labels(&grid))?.with_boundaries(wall())?;
        let (mut b, mut next) = (Step::builder(world), wanted.try_clone()?);
        let u = b.field(wanted.try_clone()?);
        b.set(u, 2.0 * u - u.shift(0, -1));
        let mut step = b.build()?;
        let text = step.explain();
        assert!(world.size() == 1 || text.contains(layers), "{text}");
        step.advance(5)?;
        for _ in 0..5 {
            next.assign_and_exchange(2.0 * &wanted - wanted.shift(0, -1))?;
            std::mem::swap(&mut wanted, &mut next);
        }
        assert!(bits(step.field(u))? == bits(&wanted)?);
    }
    Ok(())
}

fn profiles_and_the_numerics_check_name_the_statement(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8), ring(8)], 1)?;
    let mut b = Step::builder(world);
    let [u, v] = b.fields([grid.field_from(2.0)?, grid.field()?]);
    let ((), first) = (b.set(u, u.shift(0, 1) - 1.0), line!());
    let ((), second) = (b.set(v, u.sqrt()), line!());
    let mut step = b.build()?;

    let profile = Diagnostics::new().profile();
    profile.scope(|| step.advance(1))?;
    let table = profile.report()?.to_string();
    assert!(
        [first, second]
            .iter()
            .all(|line| table.contains(&format!("replay.rs:{line}"))),
        "{table}"
    );

    let checked = Diagnostics::new()
        .check_numerics(NumericsCheck::Fail)
        .scope(|| step.advance(5));
    refused(
        checked,
        ErrorKind::NotFinite,
        &[&format!("replay.rs:{second}"), "f1 holds NaN at index"],
    );
    assert_eq!((step.count(), step.field(u).max()?), (2, -1.0));
    Ok(())
}

fn the_numerics_check_uses_a_field_s_name(world: &World) -> Result<()> {
    let grid = grid(world, [ring(8), ring(8)], 1)?;
    let mut b = Step::builder(world);
    let u = b.field(grid.field_from(-1.0_f64)?);
    b.name(u, "depth");
    b.set(u, u.sqrt());
    let mut step = b.build()?;
    let checked = Diagnostics::new()
        .check_numerics(NumericsCheck::Fail)
        .scope(|| step.advance(1));
    refused(checked, ErrorKind::NotFinite, &["field depth holds NaN"]);
    Ok(())
}

/// Long enough for the graphs to give way to the tuner, and to come back.
fn gpu_tuning_keeps_the_bits(world: &World) -> Result<()> {
    let grid = grid(world, [ring(256), ring(256), ring(250)], 1)?;
    assert!(!grid.device().is_cpu());
    let mut b = Step::builder(world);
    let u = b.field(grid.field_from(labels(&grid))?);
    b.set(u, u.shift(2, 1) + 0.0 * u.shift(1, 1));
    let mut step = b.build()?;
    // The tuner of single kernels has no work in a sweep.
    step.fix_plan(0)?;
    let before = grid.device().kernel_stats().tuning_launches;
    (0..3).try_for_each(|_| step.advance(1000 * world.size() + 1))?;
    assert!(grid.device().kernel_stats().tuning_launches > before);
    let [i, j, k] = grid.indices();
    let moved = (((k + 3) % 250 * 100 + j) * 100 + i).cast::<f64>() + 1.0;
    assert_eq!((step.field(u) - moved).norm_max()?, 0.0);
    Ok(())
}
