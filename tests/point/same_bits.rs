//! Every device, rank count and kernel variant gives the bits of one CPU process.

use ferrogrid::prelude::*;
use ferrogrid::{Exported, Result};
use mhd_kernels::{Mhd, Upwinded};
use ndarray::{Dim, Dimension};
use test_kernels::{Derivatives as AllDerivatives, Stir};

use crate::app::config::Config;
use crate::app::reductions::reduce;
use crate::support::{bits, config, noise, periodic_on, solver};

cases!(same_bits:
    forced_runs, thin_and_tiny_boxes, any_number_of_threads, gpu_every_mhd_variant,
    gpu_every_variant_with_read_only_fields, gpu_every_variant_of_every_order, gpu_managed_memory,
);

/// Past the most launches that a kernel waits before it is tuned, by three for each candidate.
const TUNED: u32 = 240;

/// Runs `program` on all ranks and on one CPU, and compares what the first rank gets.
fn compare(
    world: &World,
    device: &Device,
    program: impl Fn(&World, &Device) -> Result<Vec<u64>>,
) -> Result<()> {
    let found = program(world, device)?;
    if world.is_root() {
        let expected = program(&World::single(), &Device::cpu())?;
        assert!(!expected.is_empty() && expected.len() == found.len());
        let differing = found.iter().zip(&expected).filter(|(a, b)| a != b).count();
        assert_eq!(differing, 0, "of {} values", expected.len());
    }
    Ok(())
}

/// The same on a GPU, where `program` must launch its kernels often enough to try every variant.
fn compare_tuned(
    world: &World,
    program: impl Fn(&World, &Device) -> Result<Vec<u64>>,
) -> Result<()> {
    let gpu = world.device_named("cuda")?;
    let before = gpu.kernel_stats().tuning_launches;
    compare(world, &gpu, program)?;
    assert!(gpu.kernel_stats().tuning_launches >= before + 6);
    Ok(())
}

fn forced_run<T: Real>(world: &World, device: &Device) -> Result<Vec<u64>>
where
    Mhd: Exported<T>,
    Upwinded: Exported<T>,
{
    let options =
        "upwind = true\nforcing_magnitude = 0.1\nrelhel = 0.4\nkmin = 1\nkmax = 3\nseed = 7";
    let mut solver = solver::<T>(
        world,
        device,
        Config {
            dt: None,
            ..config(options)
        },
    )?;
    (0..8).for_each(|_| solver.advance().unwrap());
    let numbers = reduce(&solver)?
        .concat()
        .into_iter()
        .chain([solver.time])
        .map(f64::to_bits);
    Ok(bits(&solver.fields)?.into_iter().chain(numbers).collect())
}

fn forced_runs(world: &World) -> Result<()> {
    compare(world, &world.device()?, forced_run::<f64>)?;
    compare(world, &world.device()?, forced_run::<f32>)
}

fn mhd_steps<T: Real, const D: usize>(grid: &Grid<D>, steps: u32) -> Result<Vec<u64>>
where
    Mhd: Exported<T>,
    Dim<[usize; D]>: Dimension,
{
    let (mut fields, mut rk3) = (noise::<T, D, 8>(grid, 0.1)?, Rk3::new(grid)?);
    for _ in 0..steps {
        rk3.step(
            &mut fields,
            [],
            &Mhd::new(&config("").parameters()),
            0.0,
            1e-4,
        )?;
    }
    bits(&fields)
}

fn thin_and_tiny_boxes(world: &World) -> Result<()> {
    let (device, long) = (world.device()?, 3 * world.size());
    for shape in [
        [long + 2, 3, 2],
        [1, 1, 25 * long],
        [1, 25 * long, 1],
        [26, 9, long + 5],
        [131, 5, long],
    ] {
        compare(world, &device, |world, device| {
            mhd_steps::<f64, 3>(&periodic_on(world, device, shape, 3)?, 2)
        })?;
    }
    compare(world, &device, |world, device| {
        mhd_steps::<f64, 2>(&periodic_on(world, device, [45, 30], 3)?, 2)
    })
}

fn any_number_of_threads(_: &World) -> Result<()> {
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(|| {
            let grid = periodic_on(&World::single(), &Device::cpu(), [20, 15, 37], 3)?;
            mhd_steps::<f64, 3>(&grid, 1)
        })
    };
    assert!(run(1)? == run(16)?);
    Ok(())
}

fn gpu_every_mhd_variant(world: &World) -> Result<()> {
    let grid = |world: &World, device: &Device| periodic_on(world, device, [70, 37, 29], 3);
    compare_tuned(world, |world, device| {
        mhd_steps::<f64, 3>(&grid(world, device)?, TUNED)
    })?;
    compare_tuned(world, |world, device| {
        mhd_steps::<f32, 3>(&grid(world, device)?, TUNED)
    })
}

fn gpu_every_variant_with_read_only_fields(world: &World) -> Result<()> {
    compare_tuned(world, |world, device| {
        let grid = periodic_on(world, device, [60, 35, 18], 2)?;
        let ([u, v, c], mut rk3) = (noise::<f32, 3, 3>(&grid, 0.1)?, Rk3::new(&grid)?);
        let mut fields = [u, v];
        for step in 0..TUNED {
            rk3.step(
                &mut fields,
                [&c],
                &Stir { nu: 0.01 },
                f64::from(step) * 1e-3,
                1e-3,
            )?;
        }
        bits(&fields)
    })
}

fn gpu_every_variant_of_every_order(world: &World) -> Result<()> {
    compare_tuned(world, |world, device| {
        let grid = periodic_on(world, device, [43, 23, 21], 4)?;
        let ([f], mut outputs) = (noise::<f64, 3, 1>(&grid, 1.0)?, grid.fields::<f64, 36>()?);
        let mut sums = Vec::new();
        for _ in 0..TUNED {
            grid.point_kernel(&AllDerivatives)
                .within(s![3..41, 1.., ..-2])
                .apply(outputs.each_mut(), [&f], [])?;
            let all: FieldExpr<f64, 3> = outputs.iter().map(|output| output.abs()).sum();
            sums.push(all.sum_reproducible()?.to_bits());
            for output in &mut outputs {
                output.assign(grid.constant(0.0))?;
            }
        }
        Ok(sums)
    })
}

fn gpu_managed_memory(world: &World) -> Result<()> {
    compare(world, &world.device_named("cuda")?, |world, device| {
        let builder = Grid::builder([Axis::periodic(24, 0.0..6.0); 3]).ghosts(3);
        mhd_steps::<f64, 3>(
            &builder.memory(MemoryKind::Managed).build(world, device)?,
            2,
        )
    })
}
