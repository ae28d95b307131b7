//! W7 and A7: one RK3 step of the MHD equations, with its periodic ghost fills.

use bytemuck::{Pod, Zeroable};
use ferrogrid::prelude::*;
use ferrogrid::{Equations, Exported};
use ferrogrid_kernels::point::{Point, export_kernels};
use mhd_kernels::{Gauge, Mhd, Parameters};

use crate::harness::{Bench, Outcome};
use crate::table::{Row, Target};

pub const GHOSTS: usize = 3;
pub const DT: f64 = 1e-4;

pub const PARAMETERS: Parameters = Parameters {
    cs0: 1.15,
    cp: 1.7,
    gamma: 1.45,
    lnrho0: 0.35,
    ln_t0: -0.55,
    nu: 0.031,
    zeta: 0.047,
    eta: 0.023,
    mu0: 1.27,
    conductivity: 0.001,
    mean_field: [0.0; 3],
    gauge: Gauge::Diffusive,
};

/// The same equations in a loop that the compiler cannot vectorise.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scalar(Mhd);

impl Equations<f64, 8> for Scalar {
    const RADIUS: usize = GHOSTS;

    #[inline(always)]
    fn rhs(&self, p: &impl Point<f64, 8>) -> [f64; 8] {
        // SAFETY: this is no instruction, but the compiler must keep one copy of it for each point.
        unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
        self.0.rhs(p)
    }
}

export_kernels!(cpu_only Scalar);

/// Eight fields of noise on a cube.
struct Run<T: Real> {
    grid: Grid<3>,
    fields: [Field<T, 3>; 8],
    rk3: Rk3<T, 3, 8>,
}

impl<T: Real> Run<T> {
    fn new(device: &Device, n: usize) -> Outcome<Self> {
        let axis = Axis::periodic(n, 0.0..std::f64::consts::TAU);
        let grid = Grid::builder([axis; 3])
            .ghosts(GHOSTS)
            .build(&World::single(), device)?;
        let mut run = Self {
            fields: grid.fields()?,
            rk3: Rk3::new(&grid)?,
            grid,
        };
        run.reset()?;
        Ok(run)
    }

    fn reset(&mut self) -> ferrogrid::Result<()> {
        let mut seeded = (0..).zip(&mut self.fields);
        seeded.try_for_each(|(seed, field)| field.assign(self.grid.uniform::<T>(seed).scale(0.1)))
    }

    fn step(&mut self, equations: &(impl Equations<T, 8> + Exported<T>)) -> ferrogrid::Result<()> {
        self.rk3.step(&mut self.fields, [], equations, 0.0, DT)
    }

    /// The exact sums of the fields one step after the start.
    fn fingerprint(
        &mut self,
        equations: &(impl Equations<T, 8> + Exported<T>),
    ) -> Outcome<Vec<f64>> {
        self.reset()?;
        self.step(equations)?;
        let sums = self
            .fields
            .iter()
            .map(|field| (field.cast::<f64>() - 0.05).sum_reproducible());
        Ok(sums.collect::<Result<_, _>>()?)
    }
}

pub fn run(bench: &mut Bench) -> Outcome {
    if bench.device.is_cpu() {
        return beside_a_scalar_loop(bench);
    }
    on_a_gpu::<f64>(bench, "W7a", 256, Some(6.5))?;
    on_a_gpu::<f32>(bench, "W7b", 256, Some(3.6))?;
    on_a_gpu::<f64>(bench, "W7c", 128, Some(0.9))?;
    as_a_step(bench)?;
    [64, 101, 250, 384]
        .into_iter()
        .try_for_each(|n| on_a_gpu::<f64>(bench, &format!("S/mhd-{n}"), n, None))
}

fn row<T>(id: &str, n: usize, seconds: f64) -> Row {
    // Each stage reads and writes 8 fields, and the last two read 8 more.
    let what = format!("MHD step, {n}³ {}", std::any::type_name::<T>());
    Row::new(id, what, seconds).bytes(64 * n.pow(3) * size_of::<T>())
}

fn on_a_gpu<T: Real>(bench: &mut Bench, id: &str, n: usize, target_ms: Option<f64>) -> Outcome
where
    Mhd: Exported<T>,
{
    if !bench.wants(id) {
        return Ok(());
    }
    let (device, mhd) = (bench.device.clone(), Mhd::new(&PARAMETERS));
    device.reset_peak_memory();
    let before = device.memory_usage(MemoryKind::Device).in_use;
    let mut run = Run::<T>::new(&device, n)?;
    let seconds = bench.time(|| run.step(&mhd))?;
    let held = device.memory_usage(MemoryKind::Device).peak - before;
    let extra = held as f64 / (16 * (n + 2 * GHOSTS).pow(3) * size_of::<T>()) as f64 - 1.0;

    if run.fingerprint(&mhd)? != Run::<T>::new(&Device::cpu(), n)?.fingerprint(&mhd)? {
        return Err(format!("{id}: the GPU's result is not the CPU's").into());
    }
    let memory = format!("two buffers a field plus {:.2}%", 100.0 * extra);
    let mut row = row::<T>(id, n, seconds).note(memory);
    if let Some(most) = target_ms {
        let memory = Target::ExtraMemory {
            limit: 10.0,
            found: 100.0 * extra,
        };
        row = row.target(Target::Milliseconds(most)).target(memory);
    }
    bench.report(row)
}

fn as_a_step(bench: &mut Bench) -> Outcome {
    if !bench.wants("A7") {
        return Ok(());
    }
    let (n, mhd) = (64, Mhd::new(&PARAMETERS));
    let mut b = Step::builder(&World::single());
    let fields = b.fields(Run::<f64>::new(&bench.device, n)?.fields);
    b.time_step(DT);
    b.integrate_kernel(&Scheme::rk3(), fields, [], &mhd);
    let mut step = b.build()?;
    let seconds = bench.steps(&mut step, n.pow(3))?;

    let mut on_cpu = Run::<f64>::new(&Device::cpu(), n)?;
    for (field, start) in step.fields_mut(fields).into_iter().zip(&on_cpu.fields) {
        field.edit_local(|mut all| all.copy_from(start.local()))?;
    }
    step.advance(1)?;
    let sums = fields
        .iter()
        .map(|&field| (step.field(field) - 0.05).sum_reproducible());
    if sums.collect::<Result<Vec<_>, _>>()? != on_cpu.fingerprint(&mhd)? {
        return Err("A7: the GPU's result is not the CPU's".into());
    }
    bench.report(row::<f64>("A7", n, seconds).target(Target::Milliseconds(0.095)))
}

fn beside_a_scalar_loop(bench: &mut Bench) -> Outcome {
    if !bench.wants("W7") {
        return Ok(());
    }
    let (n, mhd) = (64, Mhd::new(&PARAMETERS));
    let mut run = Run::<f64>::new(&bench.device, n)?;
    let scalar = bench.time(|| run.step(&Scalar(mhd)))?;
    let seconds = bench.time(|| run.step(&mhd))?;
    if run.fingerprint(&mhd)? != run.fingerprint(&Scalar(mhd))? {
        return Err("W7: the vectorised result is not the scalar one".into());
    }
    bench.report(
        row::<f64>("W7", n, seconds)
            .beside("a scalar loop", scalar)
            .target(Target::Beside {
                times: 0.5,
                seconds: scalar,
            }),
    )
}
