//! A fourth-order derivative of a field that is split among ranks, the exchange pattern of the
//! GENE fusion code.
//!
//! ```sh
//! cargo run --release --example halo
//! cargo build --release --example halo --features cuda,mpi
//! mpirun -n 2 target/release/examples/halo --axis 1
//! ```

use std::time::Instant;

use clap::Parser;
use ferrogrid::prelude::*;

const GHOSTS: usize = 2;

/// The first derivative along `axis`, at the points between the ghosts. Nothing is computed here.
fn derivative(z: View<'_, f64, 2>, axis: usize, h: f64) -> Expr<'_, f64, 2> {
    let n = (z.shape()[axis] - 2 * GHOSTS) as isize;
    let z = |k: isize| z.slice_axis(axis, 2 + k..2 + k + n);
    ((1.0 / 12.0) * (z(-2) - z(2)) + (2.0 / 3.0) * (z(1) - z(-1))) * (1.0 / h)
}

/// The field z = x³ + y², and its derivatives by x and by y. The stencil is exact for a cubic.
fn exact([x, y]: [Expr<'_, f64, 2>; 2]) -> (Expr<'_, f64, 2>, [Expr<'_, f64, 2>; 2]) {
    (&x * &x * &x + &y * &y, [3.0 * &x * &x, 2.0 * &y])
}

/// The length of the domain along both axes.
const LENGTH: f64 = 8.0;
const WARM_UP: usize = 5;

/// Exchanges halos and takes a fourth-order derivative of an n × n field, over and over.
#[derive(Parser)]
struct Flags {
    /// Points along each axis [default: 8192 on a GPU, 2048 on the CPU]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    n: Option<u32>,
    /// Timed iterations, after 5 to warm up
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    iters: u32,
    /// The axis to split and to differentiate along; 0 is the contiguous one
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..=1))]
    axis: u8,
    /// auto (FERROGRID_DEVICE, or else a GPU if there is one), cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
    /// Where the fields live: device or managed
    #[arg(long, default_value = "device")]
    memory: MemoryKind,
    /// How halos travel between GPUs: auto, staged, direct or nccl
    #[arg(long, default_value = "auto")]
    transport: Transport,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let flags = Flags::parse();
    let world = World::init()?;
    let device = world.device_named(&flags.device)?;
    let n = flags.n.unwrap_or(if device.is_cpu() { 2048 } else { 8192 }) as usize;
    let (axis, h) = (usize::from(flags.axis), LENGTH / n as f64);

    let (mut parts, mut ghosts) = ([1; 2], [0; 2]);
    (parts[axis], ghosts[axis]) = (world.size(), GHOSTS);
    let ranks = Cartesian::new(&world, parts, [false; 2])?;
    let block = ranks.block_of(world.rank(), [n, n]);
    let interior = block.clone().map(|range| range.len());
    let plan = HaloPlan::builder(&ranks, &device, interior).ghosts(ghosts);
    let plan = plan.transport(flags.transport).build()?;

    // The coordinates of this rank's points, with `margin` more on each side.
    let coordinates = |margin: [usize; 2]| {
        let indices = Expr::indices([0, 1].map(|a| interior[a] + 2 * margin[a]));
        [0, 1].map(|a| (&indices[a] + (block[a].start as i64 - margin[a] as i64)).cast::<f64>() * h)
    };
    let tensor = |shape, first| {
        let builder = Tensor::<f64, 2>::builder(&device, shape).memory(flags.memory);
        world.agree(builder.align_rows(first).zeros())
    };
    let (mut z, mut slope) = (tensor(plan.shape(), ghosts[0])?, tensor(interior, 0)?);
    z.assign(exact(coordinates(ghosts)).0)?;
    // The outer ghosts stay exact. The inner ones start as NaN, so that a lost halo shows.
    if block[axis].start > 0 {
        z.slice_axis_mut(axis, ..2).assign(f64::NAN)?;
    }
    if block[axis].end < n {
        z.slice_axis_mut(axis, -2..).assign(f64::NAN)?;
    }

    let stream = device.current_stream();
    let (mut exchanges, mut stencils) = (Vec::new(), Vec::new());
    for _ in 0..WARM_UP + flags.iters as usize {
        let start = Instant::now();
        plan.exchange([&mut z])?;
        stream.synchronize()?;
        exchanges.push(start.elapsed().as_secs_f64());
        stencils.push(
            stream
                .time(|| slope.assign(derivative(z.view(), axis, h)))?
                .as_secs_f64(),
        );
    }
    let error = (&slope - &exact(coordinates([0; 2])).1[axis]).sum_squares()?;
    let err_norm = world.all_gather(&[error])?.iter().sum::<f64>().sqrt();

    let summary = format!(
        "rank {}: {device} ({}), {} × {} points\n  exchange {}\n  stencil  {}",
        world.rank(),
        device.info()?.name,
        interior[0],
        interior[1],
        speed(&mut exchanges[WARM_UP..], plan.sent_points()),
        speed(&mut stencils[WARM_UP..], 2 * slope.len()),
    );
    if let Some(summaries) = world.gather(summary.as_bytes(), 0)? {
        println!(
            "{n} × {n} points in {} memory, split along axis {axis}",
            flags.memory
        );
        let idle = if world.size() == 1 {
            " (one rank, so nothing is sent)"
        } else {
            ""
        };
        println!("transport: {}{idle}", plan.transport());
        summaries
            .iter()
            .for_each(|summary| println!("{}", String::from_utf8_lossy(summary)));
        println!("err_norm = {err_norm:e}");
    }

    // Each value of z is off by a few roundings of the largest, and the stencil divides that by h.
    let largest = (LENGTH + h).powi(3) + (LENGTH + h).powi(2);
    let rounding_level = n as f64 * 2.0 * f64::EPSILON * largest / h;
    if err_norm.is_nan() || err_norm > rounding_level {
        return Err(format!("err_norm is above the rounding level, {rounding_level:.1e}").into());
    }
    Ok(())
}

/// The median of `seconds`, and the bandwidth at which it moves `values` of f64.
fn speed(seconds: &mut [f64], values: usize) -> String {
    seconds.sort_by(f64::total_cmp);
    let median = seconds[seconds.len() / 2].max(1e-9);
    let bytes = (values * size_of::<f64>()) as f64;
    format!("{:9.4} ms {:9.2} GB/s", median * 1e3, bytes / median / 1e9)
}
