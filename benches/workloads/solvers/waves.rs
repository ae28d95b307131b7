//! A2 and A3: acoustic and elastic waves on staggered grids.

use std::array::from_fn;

use ferrogrid::prelude::{Accuracy::*, *};

use super::samples::Sample;
use super::scene::{Scene, Timing, each, random};
use crate::harness::Outcome;

pub const DT: f64 = 0.1;
/// The two axes of each shear stress, which is numbered by the third.
pub const PLANES: [[usize; 2]; 3] = [[1, 2], [0, 2], [0, 1]];

fn three<T: Real>(
    b: &mut StepBuilder,
    grids: [&Grid<3>; 3],
    seed: u64,
) -> Outcome<[StepField<T, 3>; 3]> {
    Ok(b.fields(each(|k| random(grids[k], seed + k as u64, [0.0, 1.0]))?))
}

pub fn acoustic(scene: &Scene<'_>) -> Outcome<Timing> {
    let grid = scene.centres(1)?;
    let mut b = Step::builder(grid.world());
    let p = b.field(random::<f64, _>(&grid, 0, [0.0, 1.0])?);
    let v = three::<f64>(&mut b, grid.staggered().each_ref(), 1)?;
    let dt = b.time_step(DT);
    b.set_all(v, from_fn(|a| v[a] - dt * p.d_staggered(a, Second)));
    b.set(p, p - dt * divergence_staggered(v, Second));
    let (mut step, timing) = scene.time(b)?;

    let ([p0], v0) = (Sample::all(&step, [p], 1)?, Sample::all(&step, v, 1)?);
    step.advance(1)?;
    let ([p1], v1) = (Sample::all(&step, [p], 1)?, Sample::all(&step, v, 1)?);
    for a in 0..3 {
        v1[a].check(&v0[a], |at| -DT * p0.slope(a, at))?;
    }
    p1.check(&p0, |at| {
        -DT * (0..3).map(|a| v1[a].slope(a, at)).sum::<f64>()
    })?;
    Ok(timing)
}

/// The stress of row `a` and column `b`.
fn stress<'a, S>(normal: &'a [S; 3], shear: &'a [S; 3], a: usize, b: usize) -> &'a S {
    if a == b {
        &normal[a]
    } else {
        &shear[3 - a - b]
    }
}

pub fn elastic(scene: &Scene<'_>) -> Outcome<Timing> {
    let grid = scene.centres(2)?;
    let faces = grid.staggered();
    let edges = PLANES.map(|[a, b]| faces[a].staggered()[b].clone());
    let mut s = Step::builder(grid.world());
    let v = three::<f32>(&mut s, faces.each_ref(), 0)?;
    let (normal, shear) = (
        three::<f32>(&mut s, [&grid; 3], 3)?,
        three::<f32>(&mut s, edges.each_ref(), 6)?,
    );
    let materials @ [buoyancy, lambda, mu] = three::<f32>(&mut s, [&grid; 3], 9)?;
    let dt = s.time_step(DT as f32);

    let force =
        |a: usize| divergence_staggered(from_fn(|b| *stress(&normal, &shear, a, b)), Fourth);
    s.set_all(
        v,
        from_fn(|a| v[a] + dt * buoyancy.to(faces[a].location()) * force(a)),
    );
    let (d, squeeze) = (
        |a: usize, b: usize| v[a].d_staggered(b, Fourth),
        lambda * divergence_staggered(v, Fourth),
    );
    let change = |k: usize| match k.checked_sub(3).map(|k| (edges[k].location(), PLANES[k])) {
        None => dt * (&squeeze + 2.0 * mu * d(k, k)),
        Some((edges, [a, b])) => dt * mu.to(edges) * (d(a, b) + d(b, a)),
    };
    let stresses: [_; 6] = from_fn(|k| [normal, shear][k / 3][k % 3]);
    s.set_all(stresses, from_fn(|k| stresses[k] + change(k)));
    let (mut step, timing) = scene.time(s)?;

    let samples =
        |step: &Step| each::<_, _, 4>(|k| Sample::all(step, [v, normal, shear, materials][k], 2));
    let [v0, normal0, shear0, [buoyancy, lambda, mu]] = samples(&step)?;
    step.advance(1)?;
    let [v, normal, shear, _] = samples(&step)?;
    for (k, [a, b]) in PLANES.into_iter().enumerate() {
        let force = |at| {
            (0..3)
                .map(|j| stress(&normal0, &shear0, k, j).slope(j, at))
                .sum::<f64>()
        };
        v[k].check(&v0[k], |at| DT * buoyancy.value(at) * force(at))?;
        let squeeze = |at| lambda.value(at) * (0..3).map(|j| v[j].slope(j, at)).sum::<f64>();
        normal[k].check(&normal0[k], |at| {
            DT * (squeeze(at) + 2.0 * mu.value(at) * v[k].slope(k, at))
        })?;
        shear[k].check(&shear0[k], |at| {
            DT * mu.value(at) * (v[a].slope(b, at) + v[b].slope(a, at))
        })?;
    }
    Ok(timing)
}
