//! H1: the exchange of `examples/halo` on two ranks, beside bare MPI calls by the same route.
//!
//! Ranks that share a GPU take turns on it, so their times say little about a cluster.

use std::time::Instant;

use ferrogrid::prelude::*;
use mpi::datatype::{DynBuffer, DynBufferMut};
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Equivalence};

use crate::harness::{Bench, Outcome};
use crate::table::{Row, Target};

const GHOSTS: usize = 2;

pub fn run(bench: &mut Bench) -> Outcome {
    let world = World::init()?;
    if world.size() != 2 {
        println!("H1 is left out: it needs `mpirun -n 2`");
        return Ok(());
    }
    let (device, n) = (world.device()?, bench.pick(8192, 2048));
    for axis in 0..2 {
        let (mut parts, mut ghosts, mut interior) = ([1; 2], [0; 2], [n; 2]);
        (parts[axis], ghosts[axis], interior[axis]) = (2, GHOSTS, n / 2);
        let ranks = Cartesian::new(&world, parts, [false; 2])?;
        let builder = HaloPlan::builder(&ranks, &device, interior).ghosts(ghosts);
        let mut plans = vec![builder.clone().build()?];
        if plans[0].transport() == Transport::Direct && !device.is_cpu() {
            plans.push(builder.transport(Transport::Staged).build()?);
        }
        for plan in plans {
            let row = compare(&world, &device, &plan, axis)?;
            bench.report(row.note(format!("rank {}", world.rank())))?;
        }
    }
    Ok(())
}

fn compare(world: &World, device: &Device, plan: &HaloPlan<2>, axis: usize) -> Outcome<Row> {
    let (me, other) = (world.rank(), 1 - world.rank());
    let values = |rank: usize| Expr::<f64, 2>::uniform(plan.shape(), rank as u64);
    let mut z = Tensor::builder(device, plan.shape())
        .align_rows(GHOSTS * (1 - axis))
        .zeros()?;
    z.assign(values(me))?;
    let edge = [Slice::from(-4..-2), Slice::from(2..4)];
    let ghosts = [Slice::from(-2..), Slice::from(..2)];

    let exchange = median(world, device, || Ok(plan.exchange([&mut z])?))?;
    let error = z.slice_axis(axis, ghosts[me]) - values(other).slice_axis(axis, edge[other]);
    if error.abs().max()? != 0.0 {
        return Err("H1: a ghost is wrong".into());
    }

    // The host waits after each of the two, as it must for MPI.
    let mut packed = Tensor::zeros(device, z.slice_axis(axis, edge[me]).shape())?;
    let packing = median(world, device, || {
        packed.assign(z.slice_axis(axis, edge[me]))?;
        device.synchronize()?;
        Ok(z.slice_axis_mut(axis, ghosts[me]).assign(&packed)?)
    })?;
    let bare = bare(world, device, plan.transport(), plan.sent_points())?;

    let kibibytes = plan.sent_points() * size_of::<f64>() / 1024;
    let what = format!(
        "exchange of {kibibytes} KiB along axis {axis}, {}",
        plan.transport()
    );
    let id = format!("H1/{axis}/{}", plan.transport());
    let note = format!(
        "target: 1.3 × {:.4} bare + {:.4} packing",
        bare * 1e3,
        packing * 1e3
    );
    let target = Target::Beside {
        times: 1.0,
        seconds: 1.3 * bare + packing,
    };
    Ok(Row::new(&id, what, exchange).note(note).target(target))
}

/// The time of an `MPI_Sendrecv` of `len` values between contiguous buffers.
fn bare(world: &World, device: &Device, transport: Transport, len: usize) -> Outcome<f64> {
    let comm = SimpleCommunicator::world();
    let other = comm.process_at_rank(1 - comm.rank());
    let swap = |from: *const f64, to: *mut f64| {
        let (count, kind) = (len as i32, f64::equivalent_datatype());
        // SAFETY: each pointer is that of `len` values, in memory that this MPI takes.
        let (from, mut to) = unsafe {
            (
                DynBuffer::from_raw(from, count, kind),
                DynBufferMut::from_raw(to, count, kind),
            )
        };
        send_receive_into(&from, &other, &mut to, &other);
    };
    let time_swap = |from, to| {
        median(world, device, || {
            swap(from, to);
            Ok(())
        })
    };
    let tensor = |memory| {
        Tensor::<f64, 1>::builder(device, [len])
            .memory(memory)
            .zeros()
    };
    let (mut sent, mut received) = (tensor(MemoryKind::Pinned)?, tensor(MemoryKind::Pinned)?);
    if device.is_cpu() {
        return time_swap(sent.as_ptr()?, received.as_mut_ptr()?);
    }
    if transport == Transport::Direct {
        #[cfg(feature = "cuda")]
        return super::plain::with_buffers(device, len, time_swap);
    }
    let (outgoing, mut incoming) = (tensor(MemoryKind::Device)?, tensor(MemoryKind::Device)?);
    median(world, device, || {
        sent.copy_from(&outgoing)?;
        device.synchronize()?;
        swap(sent.as_ptr()?, received.as_mut_ptr()?);
        Ok(incoming.copy_from(&received)?)
    })
}

/// The median wall-clock seconds of `work`, until the device is idle. Both ranks run it equally often.
fn median(world: &World, device: &Device, mut work: impl FnMut() -> Outcome) -> Outcome<f64> {
    let mut seconds = Vec::new();
    for _ in 0..300 {
        world.barrier()?;
        let start = Instant::now();
        work()?;
        device.synchronize()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(crate::harness::median(seconds.split_off(100)))
}
