//! The plans of a step: what they all must give, and how one is picked.

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{Diagnostics, ErrorKind, Result};
use ndarray::Array3;
use num_complex::Complex32 as C32;

use crate::allocator::REFUSES_BUFFERS;
use crate::bits;
use crate::support::{cells, expect, grid, image, kinds, label, labels, refused, ring};

cases!(plans:
    each_carries_every_type_of_element,
    each_divides_as_rust_does_at_the_ends_of_the_range,
    six_axes_step_like_their_statements,
    halves_and_tables_go_through_sweeps,
    a_pass_of_several_steps_keeps_series_and_histories,
    tuning_settles_alike_on_all_ranks_and_keeps_the_bits,
    one_rank_s_profile_makes_all_run_statement_by_statement,
    a_step_can_keep_to_the_buffers_that_it_needs,
    a_plan_without_memory_gives_way,
    a_plan_must_exist,
    a_fixed_plan_outlasts_a_new_buffer,
    short_calls_end_tuning_too,
);

fn each_carries_every_type_of_element(world: &World) -> Result<()> {
    let grid = grid(world, [ring(37), ring(9)], 2)?;
    let (start, mut b) = (labels(&grid), Step::builder(world));
    let count = b.field(grid.field_from(start.cast::<i32>())?);
    let wave = b.field(grid.field_from(start.cast::<C32>() * C32::new(1.0, 2.0))?);
    let is_odd = b.field(grid.field_from((start.cast::<i64>() % 2).equal(1))?);
    b.set(count, count.shift(0, 1) + 1);
    b.set(wave, wave.shift(1, -1) * C32::new(0.0, 1.0));
    b.set(is_odd, !is_odd.shift(0, 1));
    let mut step = b.build()?;
    for plan in kinds(&mut step)? {
        step.fix_plan(plan)?;
        step.advance(7)?;
        let (steps, at) = (step.count() as i64, |index| {
            label(image(&grid, index).unwrap())
        });
        let counted = |[i, j]: [i64; 2]| at([i + steps, j]) as i32 + steps as i32;
        let turned = C32::new(1.0, 2.0) * C32::i().powi(steps as i32 % 4);
        expect(step.field(count), counted)?;
        expect(step.field(is_odd), |index| counted(index) % 2 == 1)?;
        expect(step.field(wave), |[i, j]| {
            turned * at([i, j - steps]) as f32
        })?;
    }
    Ok(())
}

/// A GPU's sweep has a way of its own to divide, in a formula with many divisions.
fn each_divides_as_rust_does_at_the_ends_of_the_range(world: &World) -> Result<()> {
    const SIDE: usize = 64;
    let special = [
        0.0,
        -0.0,
        1.0,
        -3.0,
        f64::MAX,
        f64::MIN_POSITIVE,
        5e-324,
        f64::INFINITY,
        f64::NAN,
    ];
    let mut dice = crate::random::Dice(7);
    // Each plane has exponents of its own, so that a whole warp is at an edge of the safe range or within it.
    let mut values = |exponents: [i32; 8]| {
        Array3::from_shape_fn([SIDE; 3], |(i, j, k)| {
            let digits = f64::from_bits(
                1023 << 52 | dice.below(1 << 52) as u64 | (dice.below(2) as u64) << 63,
            );
            match j {
                0 => special[dice.below(special.len())],
                1 if i % 2 == 0 && exponents[1] < -600 => 0.0 * digits,
                _ => {
                    digits * 2_f64.powi(exponents[k / if exponents[1] < -600 { 8 } else { 1 } % 8])
                }
            }
        })
    };
    let arrays = [
        values([0, -640, -641, 383, 384, -1020, 1020, 60]),
        values([0, -320, -321, 191, 192, -1020, 1020, -60]),
    ];
    let grid = grid(world, [ring(SIDE); 3], 1)?;
    let field = |array: &Array3<f64>| {
        let mut field = grid.field::<f64>()?;
        field.scatter((world.rank() == 0).then(|| array.view()), 0)?;
        Ok::<_, ferrogrid::Error>(field)
    };
    let mut b = Step::builder(world);
    let [x, y] = b.fields([field(&arrays[0])?, field(&arrays[1])?]);
    let results: [_; 9] = b.fields(grid.fields::<f64, _>()?);
    b.set_all(
        results,
        std::array::from_fn(|k| {
            if k == 8 {
                0.3 / y
            } else {
                x.shift(0, k as isize % 3 - 1) / y.shift(0, k as isize / 3 - 1)
            }
        }),
    );
    let mut step = b.build()?;
    for plan in kinds(&mut step)? {
        step.fix_plan(plan)?;
        step.advance(1)?;
        for (k, &result) in results.iter().enumerate() {
            for (index, found) in crate::support::points(step.field(result))? {
                let at = |array: usize, by: i64| {
                    arrays[array][image(&grid, [index[0] + by, index[1], index[2]])
                        .unwrap()
                        .map(|i| i as usize)]
                };
                let wanted = if k == 8 {
                    0.3 / at(1, 0)
                } else {
                    at(0, k as i64 % 3 - 1) / at(1, k as i64 / 3 - 1)
                };
                assert!(
                    found.to_bits() == wanted.to_bits() || (found.is_nan() && wanted.is_nan()),
                    "plan {plan}, {k} at {index:?}: {found:e} for {wanted:e}"
                );
            }
        }
    }
    Ok(())
}

fn a_pass_of_several_steps_keeps_series_and_histories(world: &World) -> Result<()> {
    let rows = Vec::from_iter((1..=400).map(f64::from));
    let mut b = Step::builder(world);
    let u = b.field(grid(world, [ring(12), cells(11)], 1)?.field::<f64>()?);
    let (source, total) = (b.series(&rows), b.parameter(0.0));
    b.set_scalar(total, total + source);
    b.set(u, u + total);
    let totals = b.record(total);
    let mut step = b.build()?;
    let all = kinds(&mut step)?;
    assert!(
        step.plans()?
            .iter()
            .any(|plan| plan.starts_with("6 step(s)"))
    );
    for plan in all {
        step.fix_plan(plan)?;
        step.advance(13)?;
    }
    let wanted = Vec::from_iter((1..=step.count()).map(|n| (n * (n + 1) / 2) as f64));
    assert_eq!(step.history(totals)?, wanted);
    assert_eq!(
        (step.field(u).min()?, step.field(u).max()?),
        (wanted.iter().sum(), wanted.iter().sum())
    );
    Ok(())
}

/// Acoustic waves, whose statements need no second buffers.
fn waves(world: &World, device: &Device, saves_memory: bool) -> Result<(Step, StepField<f64, 2>)> {
    let grid = Grid::builder([ring(200), ring(180)])
        .ghosts(2)
        .build(world, device)?
        .at([Centre; 2]);
    let [on_x, on_y] = grid.staggered();
    let mut b = Step::builder(world);
    let [p, vx, vy] = b.fields([
        grid.field_from(grid.uniform::<f64>(0))?,
        on_x.field()?,
        on_y.field()?,
    ]);
    b.set_all(
        [vx, vy],
        [
            vx - 0.5 * p.d_staggered(0, Second),
            vy - 0.5 * p.d_staggered(1, Second),
        ],
    );
    b.set(p, p - 0.5 * divergence_staggered([vx, vy], Second));
    if saves_memory {
        b.save_memory();
    }
    Ok((b.build()?, p))
}

/// Whether a step of [`waves`] has come to the same as plan 0 does.
fn assert_plain(world: &World, (step, p): &(Step, StepField<f64, 2>)) -> Result<()> {
    let (mut plain, wanted) = waves(world, step.field(*p).grid().device(), false)?;
    plain.fix_plan(0)?;
    plain.advance(step.count())?;
    assert!(
        bits(step.field(*p))? == bits(plain.field(wanted))?,
        "{}",
        step.explain()
    );
    Ok(())
}

/// Starts `step` on a plan that takes a second buffer for each field.
fn fix_a_fused_plan(step: &mut Step) -> Result<()> {
    let plan = step
        .plans()?
        .iter()
        .position(|plan| plan.contains("in 6 buffer(s)"));
    step.fix_plan(plan.unwrap())
}

fn tuning_settles_alike_on_all_ranks_and_keeps_the_bits(world: &World) -> Result<()> {
    let mut run = waves(world, &world.device()?, false)?;
    while !run.0.is_tuned() {
        assert!(run.0.count() < 100_000, "{:#?}", run.0.plans());
        run.0.advance(if run.0.count() < 500 { 101 } else { 701 })?;
    }
    run.0.advance(25)?;
    let plans = run.0.plans()?;
    // The parts of several ranks are so thin that the model may trust no sweep.
    assert!(
        world.size() > 1 || plans.iter().filter(|plan| plan.contains("timed")).count() > 1,
        "{plans:#?}"
    );
    let own = run.0.explain().lines().find_map(|line| {
        line.strip_prefix("plan ")?
            .split(' ')
            .next()?
            .parse::<u64>()
            .ok()
    });
    assert!(
        world
            .all_gather(&[own.unwrap()])?
            .iter()
            .all(|&plan| Some(plan) == own)
    );
    assert_plain(world, &run)
}

fn one_rank_s_profile_makes_all_run_statement_by_statement(world: &World) -> Result<()> {
    let mut run = waves(world, &world.device()?, false)?;
    fix_a_fused_plan(&mut run.0)?;
    for is_watched in [false, true, false] {
        match is_watched && world.rank() == 0 {
            true => Diagnostics::new().profile().scope(|| run.0.advance(12))?,
            false => run.0.advance(12)?,
        }
        assert_eq!(run.0.explain().contains("sweep"), !is_watched);
    }
    assert_plain(world, &run)
}

fn a_step_can_keep_to_the_buffers_that_it_needs(world: &World) -> Result<()> {
    let plans = waves(world, &world.device()?, true)?.0.plans()?;
    assert!(
        plans.len() > 1 && plans.iter().all(|plan| plan.contains("in 3 buffer(s)")),
        "{plans:#?}"
    );
    Ok(())
}

fn a_plan_without_memory_gives_way(world: &World) -> Result<()> {
    let mut run = waves(world, &Device::cpu(), false)?;
    fix_a_fused_plan(&mut run.0)?;
    REFUSES_BUFFERS.set(world.rank() == world.size() - 1);
    let outcome = run.0.advance(12);
    REFUSES_BUFFERS.set(false);
    outcome?;
    let text = run.0.explain();
    assert!(
        text.starts_with("3 field(s) in 3 buffer(s)") && text.contains("found no memory"),
        "{text}"
    );
    assert_plain(world, &run)
}

fn a_plan_must_exist(world: &World) -> Result<()> {
    let (mut step, _) = waves(world, &world.device()?, false)?;
    refused(
        step.fix_plan(100_000),
        ErrorKind::InvalidArgument,
        &["no plan 100000", "plans()"],
    );
    assert!(world.size() == 1 || step.fix_plan(world.rank()).is_err());
    step.advance(1)
}

fn a_fixed_plan_outlasts_a_new_buffer(world: &World) -> Result<()> {
    let (mut step, p) = waves(world, &world.device()?, false)?;
    fix_a_fused_plan(&mut step)?;
    let before = step.plans()?;
    *step.field_mut(p) = step.field(p).try_clone()?;
    step.advance(13)?;
    assert_eq!(step.plans()?, before);
    assert!(
        step.is_tuned()
            && before
                .iter()
                .any(|plan| plan.contains("in 6 buffer(s)") && plan.ends_with("chosen"))
    );
    Ok(())
}

fn short_calls_end_tuning_too(world: &World) -> Result<()> {
    let mut run = waves(world, &Device::cpu(), false)?;
    run.0.on_progress(3, |_, _| {});
    while !run.0.is_tuned() {
        assert!(run.0.count() < 10_000, "{:#?}", run.0.plans());
        run.0.advance(30)?;
    }
    assert_plain(world, &run)
}

fn six_axes_step_like_their_statements(world: &World) -> Result<()> {
    let grid = grid(
        world,
        [ring(3), cells(2), ring(2), cells(8), ring(4), cells(3)],
        1,
    )?;
    let mut u = grid
        .field_from(grid.uniform::<f32>(0))?
        .with_boundaries(Boundary::dirichlet(1.0))?;
    let mut b = Step::builder(world);
    let own = b.field(u.try_clone()?);
    b.set(
        own,
        own + 0.05 * own.laplacian(Second) + own.shift(5, 1).shift(3, -1),
    );
    let mut step = b.build()?;
    step.advance(3)?;
    for _ in 0..3 {
        let old = u.try_clone()?;
        u.assign_and_exchange(&old + 0.05 * old.laplacian(Second) + old.shift(5, 1).shift(3, -1))?;
    }
    assert!(bits(step.field(own))? == bits(&u)?);
    Ok(())
}

fn halves_and_tables_go_through_sweeps(world: &World) -> Result<()> {
    let grid = Grid::builder([cells(37), ring(24)])
        .ghosts(3)
        .process_grid([1, 0])
        .build(world, &world.device()?)?;
    let table = Tensor::from_vec(grid.device(), [3], vec![0.1_f32, 0.2, 0.05])?.into_expr();
    let mut u = grid
        .field_from(grid.uniform::<f32>(0).cast::<f16>())?
        .with_boundaries(Boundary::antisymmetric())?;
    fn next<'a>(u: FieldExpr<'a, f32, 2>, table: &Expr<'a, f32, 1>) -> FieldExpr<'a, f16, 2> {
        (&u + table.take([(3.0 * &u).cast::<i32>()]) * u.laplacian(Second)).cast()
    }
    let mut b = Step::builder(world);
    let own = b.field(u.try_clone()?);
    b.set(own, next(own.cast(), &table));
    let mut step = b.build()?;
    let plans = step.plans()?;
    assert!(
        plans.iter().any(|plan| plan.starts_with("3 step(s)")),
        "{plans:?}"
    );
    for plan in (0..plans.len()).step_by(3) {
        step.fix_plan(plan)?;
        step.advance(7)?;
        for _ in 0..7 {
            let old = u.try_clone()?;
            u.assign_and_exchange(next(old.cast(), &table))?;
        }
        assert!(
            step.field(own).local_with_ghosts() == u.local_with_ghosts(),
            "{}",
            plans[plan]
        );
    }
    Ok(())
}
