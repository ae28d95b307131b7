//! A2 and A3: acoustic and elastic waves on staggered grids, one assignment at a time.

use std::array::from_fn;
use std::f64::consts::TAU;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::harness::{Bench, Outcome};
use crate::samples::Sample;
use crate::table::{Row, Target};

const DT: f64 = 0.1;

/// The two axes of each shear stress, which is numbered by the third.
const PLANES: [[usize; 2]; 3] = [[1, 2], [0, 2], [0, 1]];

#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Periodic,
    Walls,
    Stretched(usize),
}

fn centres(bench: &Bench, domain: Domain, accuracy: Accuracy) -> Result<Grid<3>> {
    let n = bench.pick(512, 128);
    let length = n as f64;
    let axis = if domain == Domain::Walls {
        Axis::cells
    } else {
        Axis::periodic
    };
    let mut builder = Grid::builder([axis(n, 0.0..length); 3]).ghosts(accuracy.radius());
    if let Domain::Stretched(axis) = domain {
        builder = builder.stretch_by(axis, |x| x + 0.3 * length / TAU * (TAU * x / length).sin());
    }
    Ok(builder
        .build(&World::single(), &bench.device)?
        .at([Centre; 3]))
}

/// Random values between rigid, slippery walls: odd about those on which it has points, and even
/// about the others.
fn random<T: Real>(grid: &Grid<3>, seed: u64) -> Result<Field<T, 3>> {
    let mut field = grid.field_from(grid.uniform::<T>(seed))?;
    for axis in (0..3).filter(|&axis| !grid.axes()[axis].is_periodic()) {
        for side in [Side::Low, Side::High] {
            let is_odd = grid.location()[axis] == Face;
            let parity = if is_odd {
                Boundary::antisymmetric()
            } else {
                Boundary::symmetric()
            };
            field = field.with_boundary(axis, side, parity)?;
        }
    }
    Ok(field)
}

fn three<T: Real>(grids: [Grid<3>; 3], seed: u64) -> Result<[Field<T, 3>; 3]> {
    let [a, b, c] = from_fn(|k| random(&grids[k], seed + k as u64));
    Ok([a?, b?, c?])
}

fn acoustic_step(p: &mut Field<f64, 3>, v: &mut [Field<f64, 3>; 3]) -> Result<()> {
    let gradient = p.gradient_staggered(Accuracy::Second);
    (p.grid()).update_all_and_exchange(v.each_mut(), |v| from_fn(|a| &v[a] - DT * &gradient[a]))?;
    p.update_and_exchange(|p| p - DT * divergence_staggered(v.each_ref(), Accuracy::Second))
}

fn acoustic(bench: &Bench, domain: Domain) -> Outcome<f64> {
    let grid = centres(bench, domain, Accuracy::Second)?;
    let (mut p, mut v) = (random(&grid, 0)?, three(grid.staggered(), 1)?);
    let seconds = bench.time(|| acoustic_step(&mut p, &mut v))?;

    let (p0, v0) = (Sample::of(&p, 1)?, Sample::all(&v, 1)?);
    acoustic_step(&mut p, &mut v)?;
    let (p1, v1) = (Sample::of(&p, 1)?, Sample::all(&v, 1)?);
    for a in 0..3 {
        v1[a].check(&v0[a], |at| -DT * p0.slope(a, at))?;
    }
    p1.check(&p0, |at| {
        -DT * (0..3).map(|a| v1[a].slope(a, at)).sum::<f64>()
    })?;
    Ok(seconds)
}

struct Solid {
    v: [Field<f32, 3>; 3],
    normal: [Field<f32, 3>; 3],
    shear: [Field<f32, 3>; 3],
    /// The buoyancy, λ and μ, on the centres.
    materials: [Field<f32, 3>; 3],
}

/// The stress of row `a` and column `b`.
fn stress<'a, S>(normal: &'a [S; 3], shear: &'a [S; 3], a: usize, b: usize) -> &'a S {
    if a == b {
        &normal[a]
    } else {
        &shear[3 - a - b]
    }
}

impl Solid {
    fn step(&mut self) -> Result<()> {
        let Self {
            v,
            normal,
            shear,
            materials: [buoyancy, lambda, mu],
        } = self;
        let (grid, dt) = (mu.grid(), DT as f32);
        let faces = v.each_ref().map(|v| v.grid().location());
        let edges = shear.each_ref().map(|shear| shear.grid().location());
        grid.update_all_and_exchange(v.each_mut(), |v| {
            from_fn(|a| {
                let row = from_fn(|b| stress(normal, shear, a, b));
                &v[a] + dt * buoyancy.to(faces[a]) * divergence_staggered(row, Accuracy::Fourth)
            })
        })?;

        let d = |a: usize, b: usize| v[a].d_staggered(b, Accuracy::Fourth);
        let squeeze = &*lambda * divergence_staggered(v.each_ref(), Accuracy::Fourth);
        let ([xx, yy, zz], [yz, xz, xy]) = (normal.each_mut(), shear.each_mut());
        grid.update_all_and_exchange([xx, yy, zz, yz, xz, xy], |old| {
            from_fn(|k| match k.checked_sub(3).map(|k| (edges[k], PLANES[k])) {
                None => &old[k] + dt * (&squeeze + 2.0 * &*mu * d(k, k)),
                Some((edges, [a, b])) => &old[k] + dt * mu.to(edges) * (d(a, b) + d(b, a)),
            })
        })
    }

    fn samples(&self) -> Outcome<[[Sample; 3]; 4]> {
        let [v, normal, shear, materials] = [&self.v, &self.normal, &self.shear, &self.materials]
            .map(|fields| Sample::all(fields, 2));
        Ok([v?, normal?, shear?, materials?])
    }
}

fn elastic(bench: &Bench, domain: Domain) -> Outcome<f64> {
    let grid = centres(bench, domain, Accuracy::Fourth)?;
    let edges = PLANES.map(|[a, b]| grid.staggered()[a].staggered()[b].clone());
    let mut solid = Solid {
        v: three(grid.staggered(), 0)?,
        normal: three(from_fn(|_| grid.clone()), 3)?,
        shear: three(edges, 6)?,
        materials: three(from_fn(|_| grid.clone()), 9)?,
    };
    let seconds = bench.time(|| solid.step())?;

    let [v0, normal0, shear0, materials] = solid.samples()?;
    solid.step()?;
    let ([v, normal, shear, _], [buoyancy, lambda, mu]) = (solid.samples()?, &materials);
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
    Ok(seconds)
}

pub fn run(bench: &mut Bench) -> Outcome {
    type Workload = fn(&Bench, Domain) -> Outcome<f64>;
    let workloads: [(&str, &str, Workload, f64); 2] = [
        ("A2", "acoustics, order 2, f64", acoustic, 4.47),
        ("A3", "elastic waves, order 4, f32", elastic, 5.87),
    ];
    for (id, what, workload, target) in workloads {
        let variants = [
            ("walls", Domain::Walls),
            ("stretched-x", Domain::Stretched(0)),
            ("stretched-z", Domain::Stretched(2)),
        ];
        let variants = variants.map(|(name, domain)| (format!("{id}/{name}"), domain));
        let variants = Vec::from_iter(variants.into_iter().filter(|(id, _)| bench.wants(id)));
        if variants.is_empty() {
            continue;
        }
        let what = format!("staggered {what}, {}³", bench.pick(512, 128));
        let seconds = workload(bench, Domain::Periodic)?;
        bench.report(
            Row::new(id, &what, seconds).target(bench.on_gpu(Target::Milliseconds(target))),
        )?;
        for (variant, domain) in variants {
            let row = Row::new(&variant, &what, workload(bench, domain)?).beside(id, seconds);
            bench.report(row.target(bench.on_gpu(Target::Beside {
                times: 1.05,
                seconds,
            })))?;
        }
    }
    Ok(())
}
