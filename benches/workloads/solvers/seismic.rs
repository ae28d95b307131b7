//! G1, P1 and C1: a gradient, and solvers with sources and receivers.

#[path = "../../../examples/seismic/layers.rs"]
#[allow(dead_code, reason = "it takes the layers alone")]
mod layers;

use std::array::from_fn;
use std::time::Instant;

use ferrogrid::prelude::{Accuracy::*, *};

use super::devito;
use super::scene::{Domain, Scene, each, random};
use super::waves::{self, DT, PLANES};
use crate::harness::{Bench, Outcome, median};
use crate::table::{Row, Target};
use layers::{Layers, WIDTH};

/// The most arrays that G1 may hold, and those of them that it gives to the tape and the snapshots.
const ARRAYS: (usize, usize) = (80, 65);

pub fn run(bench: &mut Bench) -> Outcome {
    if bench.wants("G1") {
        gradient(bench)?;
    }
    if bench.wants("P1") {
        survey(bench)?;
    }
    if bench.wants("C1") && bench.device.is_cpu() {
        elastic_example(bench)?;
    }
    Ok(())
}

fn gradient(bench: &mut Bench) -> Outcome {
    let (side, steps, device) = (bench.pick(256, 64), 400, bench.device.clone());
    let held = device.memory_usage(MemoryKind::Device).in_use;
    let grid = Scene {
        bench,
        side,
        domain: Domain::Periodic,
    }
    .centres(4)?;
    let (array, mut b) = (4 * side.pow(3), Step::builder(grid.world()));
    let [before, now, c2] = b.fields([
        random::<f32, 3>(&grid, 0, [0.0, 1.0])?,
        random(&grid, 0, [0.0, 1.0])?,
        random(&grid, 1, [0.05, 0.05])?,
    ]);
    b.set_all(
        [before, now],
        [now.expr(), 2.0 * now - before + c2 * now.laplacian(Eighth)],
    );
    let mut step = b.build()?;
    let mut adjoint = step
        .adjoint(steps)
        .with_respect_to(c2)
        .memory(ARRAYS.1 * array)
        .build()?;
    let misfit = |step: &Step, seeds: &mut ferrogrid::Seeds<'_>| {
        seeds.add_field(now, 2.0 * step.field(now))?;
        step.field(now).cast::<f64>().sum_squares()
    };
    let mut run = || {
        let start = Instant::now();
        step.gradient(&mut adjoint, misfit)?;
        device.synchronize().map(|()| start.elapsed().as_secs_f64())
    };
    // The first runs tune the steps, which takes spare buffers meanwhile.
    let first = run()?;
    (0..bench.pick(3, 0)).try_for_each(|_| run().map(drop))?;
    device.reset_peak_memory();
    let seconds = median(
        (0..bench.pick(7, 1))
            .map(|_| run())
            .collect::<Result<_, _>>()?,
    );
    let arrays = (device.memory_usage(MemoryKind::Device).peak - held) as f64 / array as f64;
    if !device.is_cpu() && arrays > ARRAYS.0 as f64 {
        return Err(format!("G1 has held {arrays:.1} arrays").into());
    }
    if bench.shows_plans {
        println!("{}", adjoint.explain());
    }

    // The check is a central difference along one smooth change of c2.
    let ([x, ..], start) = (grid.coords::<f32>(), step.field(c2).try_clone()?);
    let way = (x * (std::f32::consts::TAU / side as f32)).sin().powi(2) * &start;
    let slope = (step.gradient(&mut adjoint, misfit)?.field(c2) * &way)
        .cast::<f64>()
        .sum()?;
    let mut moved = |far: f32| {
        step.field_mut(c2).assign(&start + far * &way)?;
        step.gradient(&mut adjoint, misfit)
            .map(|gradient| gradient.misfit())
    };
    let wanted = (moved(3e-4)? - moved(-3e-4)?) / 6e-4;
    if (slope / wanted - 1.0).abs() > 0.03 {
        return Err(format!("G1 gives the slope {slope}, but a difference {wanted}").into());
    }
    let row = Row::new(
        "G1",
        format!("a gradient through {steps} wave steps, f32, {side}³"),
        seconds,
    );
    let row = row.note(format!("{arrays:.1} arrays; the first took {first:.1} s"));
    bench.report(row.target(bench.on_gpu(Target::Milliseconds(210.0))))
}

/// A3's equations and arrays, between walls that absorb.
fn survey(bench: &mut Bench) -> Outcome {
    let side = bench.pick(512, 128);
    let plain = waves::elastic(&Scene {
        bench,
        side,
        domain: Domain::Periodic,
    })?
    .seconds;
    let scene = Scene {
        bench,
        side,
        domain: Domain::Walls,
    };
    let (grid, length) = (scene.centres(2)?, side as f64);
    let (faces, mut b) = (grid.staggered(), Step::builder(grid.world()));
    let edges = PLANES.map(|[a, b]| faces[a].staggered()[b].clone());
    let [buoyancy, lambda, mu] =
        b.fields(each(|k| random::<f32, 3>(&grid, 9 + k as u64, [0.0, 1.0]))?);
    let wavelet = b.series(&Vec::from_iter(
        (0..1 << 16).map(|step| (0.01 * step as f32).sin()),
    ));
    let walls = (0..3)
        .flat_map(|axis| [(axis, Side::Low), (axis, Side::High)])
        .collect();
    let (unknowns, memories) = Default::default();
    let mut layers = Layers {
        b: &mut b,
        grid: grid.clone(),
        accuracy: Fourth,
        dt: DT,
        walls,
        speed: 1.0,
        frequency: 0.1,
        unknowns,
        memories,
    };
    let at = |k: usize| [&faces[k % 3], &grid, &edges[k % 3]][k / 3];
    let fields: [_; 9] =
        each(|k| random(at(k), k as u64, [0.0, 1.0]).map(|field| layers.adopt(field)))?;
    let (v, stresses) = fields.split_at(3);
    let stress = |a: usize, b: usize| &stresses[if a == b { a } else { 6 - a - b }];
    let push = layers.b.spread(
        &grid.points(&[[0.5 * length; 3]], Interpolation::Sinc(2))?,
        stresses[0].field,
        wavelet,
    );
    layers.update(v, |a, d| {
        Ok(buoyancy.to(v[a].location) * d.divergence(|b| stress(a, b))?)
    })?;
    layers.update(stresses, |k, d| {
        Ok(match k.checked_sub(3).map(|k| PLANES[k]) {
            None => lambda * d.divergence(|a| &v[a])? + 2.0 * mu * d.along(&v[k], k)? + &push,
            Some([a, b]) => {
                mu.to(stresses[k].location) * (d.along(&v[a], b)? + d.along(&v[b], a)?)
            }
        })
    })?;
    let place = |k: usize| WIDTH as f64 + 0.3 + (length - 2.0 * WIDTH as f64) * k as f64 / 100.0;
    let positions =
        Vec::from_iter((0..10_000).map(|k| from_fn(|axis| place([k % 100, k / 100, 1][axis]))));
    let receivers = grid.points(&positions, Interpolation::Sinc(2))?;
    let gather = b.record_at(
        &receivers,
        stresses[0].field + stresses[1].field + stresses[2].field,
    );
    let (mut step, timing) = scene.time(b)?;

    step.set_count(0);
    step.advance(1)?;
    let [xx, yy, zz] = from_fn(|k| step.field(stresses[k].field));
    let wanted = receivers.sample(xx + yy + zz)?;
    if step.traces(gather)?.row(0).to_vec() != wanted
        || !wanted.iter().all(|sample| sample.is_finite())
    {
        return Err("P1's traces are not the samples of its stresses".into());
    }
    let row = Row::new(
        "P1",
        format!("A3 with layers and 10,000 receivers, {side}³"),
        timing.seconds,
    )
    .beside("A3", plain);
    bench.report(row.target(bench.on_gpu(Target::Beside {
        times: 1.3,
        seconds: plain,
    })))
}

/// `benches/peers/with_devito.py` gives Devito's time.
fn elastic_example(bench: &mut Bench) -> Outcome {
    let run = || -> Outcome<f64> {
        let (mut step, gathers) = devito::build(&World::single(), &Device::cpu())?;
        let start = step.checkpoint().and_then(|state| {
            let file = tempfile::NamedTempFile::new().map_err(ferrogrid::Error::other)?;
            state.write(file.path()).map(|()| file)
        })?;
        let mut best = f64::INFINITY;
        for _ in 0..20 {
            step.restore(&ferrogrid::Checkpoint::open(
                &World::single(),
                start.path(),
            )?)?;
            let start = Instant::now();
            step.advance(devito::STEPS)?;
            best = best.min(start.elapsed().as_secs_f64() / devito::STEPS as f64);
        }
        let norms = devito::norms(&step, gathers)?;
        match norms
            .iter()
            .zip(devito::NORMS)
            .all(|(found, wanted)| (found / wanted - 1.0).abs() < 1e-9)
        {
            true => Ok(best),
            false => Err(format!("C1 gives the norms {norms:?}").into()),
        }
    };
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let seconds = one_thread.install(|| run().map_err(|error| error.to_string()))?;
    bench.report(Row::new(
        "C1",
        "a step of Devito's elastic example, one thread",
        seconds,
    ))
}
