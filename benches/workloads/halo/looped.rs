//! X1 to X3: steps on one rank that sends all its ghosts to itself, beside the same with local ghosts.

use std::f64::consts::TAU;
use std::time::Instant;

use ferrogrid::prelude::*;
use ferrogrid::{GridBuilder, Stream};
use mhd_kernels::Mhd;

use crate::harness::{Bench, Outcome};
use crate::mhd::{DT, GHOSTS, PARAMETERS};
use crate::table::{Row, Target};

const TURNS: usize = 12;

/// A step on a grid from this builder, and its fields.
type Solver = fn(&Device, GridBuilder<3>) -> Outcome<(Step, Vec<StepField<f64, 3>>)>;

pub fn run(bench: &mut Bench) -> Outcome {
    if bench.device.is_cpu() {
        return Ok(());
    }
    let (heat, mhd) = ((heat as Solver, 512), (mhd as Solver, 256));
    for (id, what, (solver, side), transport, most) in [
        ("X1", "A1, one step a pass", heat, Transport::Nccl, 1.05),
        ("X2", "MHD step", mhd, Transport::Nccl, 1.08),
        ("X3", "MHD step", mhd, Transport::Staged, 1.15),
    ] {
        if !bench.wants(id) {
            continue;
        }
        let cube = Grid::builder([Axis::periodic(side, 0.0..TAU); 3]);
        let mut looped = match solver(&bench.device, cube.clone().transport(transport).loop_back())
        {
            Err(why) if why.to_string().contains("NCCL cannot be loaded") => {
                println!("{id} is left out: {why}");
                continue;
            }
            other => other?,
        };
        let mut local = solver(&bench.device, cube)?;
        let sums = |(step, fields): &mut (Step, Vec<StepField<f64, 3>>)| {
            step.advance(21)?;
            fields
                .iter()
                .map(|&field| step.field(field).sum_reproducible())
                .collect::<Result<Vec<_>, _>>()
        };
        if sums(&mut looped)? != sums(&mut local)? {
            return Err(format!("{id}: the result is not that with local ghosts").into());
        }
        bench.steps(&mut looped.0, side.pow(3))?;
        let best = best_single_step_plan(bench, &mut local.0, side.pow(3))?;
        // A card that is at its power limit changes speed every second or so, so the steps take turns.
        let mut times = [0.0; 3];
        for round in 0..TURNS + 2 {
            // The first turns record the graphs.
            if round == 2 {
                times = [0.0; 3];
            }
            for (plan, time) in [0, best].into_iter().zip(&mut times) {
                local.0.fix_plan(plan)?;
                *time += turn(bench, &mut local.0)?;
            }
            times[2] += turn(bench, &mut looped.0)?;
        }
        let [plain, fastest, own] = times.map(|time| time / TURNS as f64);
        let (mut seconds, mut note) = (
            fastest,
            format!("{:.3}× plan 0 with local ghosts", own / plain),
        );
        if transport == Transport::Staged {
            let bare = bare_copies(
                bench,
                3 * local.1.len() * ((side + 2 * GHOSTS).pow(3) - side.pow(3)),
            )?;
            (seconds, note) = (
                fastest.max(bare),
                format!("{note}; the bare copies take {:.3} ms", bare * 1e3),
            );
        }
        let row = Row::new(id, format!("{what}, {side}³ f64, {transport}"), own);
        bench.report(
            row.beside("no messages", seconds)
                .note(note)
                .target(Target::Beside {
                    times: most,
                    seconds,
                }),
        )?;
    }
    Ok(())
}

/// The seconds of a step in one call.
fn turn(bench: &Bench, step: &mut Step) -> Outcome<f64> {
    const STEPS: usize = 32;
    let start = Instant::now();
    step.advance(STEPS)?;
    bench.device.synchronize()?;
    Ok(start.elapsed().as_secs_f64() / STEPS as f64)
}

/// The number of the fastest plan that has one step a pass.
fn best_single_step_plan(bench: &Bench, step: &mut Step, points: usize) -> Outcome<usize> {
    while !step.is_tuned() {
        step.advance(48)?;
    }
    let (plans, mut all) = (step.plans()?, Vec::new());
    for (number, plan) in plans.iter().enumerate() {
        if number == 0 || (plan.contains("1 step(s) a pass") && plan.contains("timed")) {
            step.fix_plan(number)?;
            all.push((bench.steps(step, points)?, number));
        }
    }
    Ok(all
        .into_iter()
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(0, |(_, number)| number))
}

/// The seconds in which so many values go to pinned memory, while as many come from there.
fn bare_copies(bench: &Bench, len: usize) -> Outcome<f64> {
    let tensor = |memory| {
        Tensor::<f64, 1>::builder(&bench.device, [len])
            .memory(memory)
            .zeros()
    };
    let (mut sent, received) = (tensor(MemoryKind::Pinned)?, tensor(MemoryKind::Pinned)?);
    let (outgoing, mut incoming) = (tensor(MemoryKind::Device)?, tensor(MemoryKind::Device)?);
    let other = Stream::new(&bench.device)?;
    bench.wall(|| {
        sent.copy_from(&outgoing)?;
        other.scope(|| incoming.copy_from(&received))?;
        bench.device.synchronize()
    })
}

fn heat(device: &Device, cube: GridBuilder<3>) -> Outcome<(Step, Vec<StepField<f64, 3>>)> {
    let grid = cube.build(&World::single(), device)?;
    let mut b = Step::builder(grid.world());
    let t = b.field(grid.field_from(grid.uniform::<f64>(0))?);
    let dt = b.time_step(0.1 * grid.spacing()[0].powi(2));
    b.set(t, t + dt * t.laplacian(Accuracy::Second));
    Ok((b.build()?, vec![t]))
}

fn mhd(device: &Device, cube: GridBuilder<3>) -> Outcome<(Step, Vec<StepField<f64, 3>>)> {
    let grid = cube.ghosts(GHOSTS).build(&World::single(), device)?;
    let (mut b, mut fields) = (Step::builder(grid.world()), grid.fields::<f64, 8>()?);
    for (field, seed) in fields.iter_mut().zip(0..) {
        field.assign(0.1 * grid.uniform::<f64>(seed))?;
    }
    let fields = b.fields(fields);
    b.time_step(DT);
    b.integrate_kernel(&Scheme::rk3(), fields, [], &Mhd::new(&PARAMETERS));
    Ok((b.build()?, fields.into()))
}
