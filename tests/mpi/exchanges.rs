//! Exchanges in time: ordering, overlap, lifetimes, threads and transports.

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Stream};

use crate::oracle::Split;
use crate::refused;

cases!(exchanges:
    a_slow_producer_is_never_stale,
    work_between_begin_and_finish_is_kept,
    several_exchanges_in_flight,
    a_dropped_exchange_leaves_the_plan_usable,
    the_world_may_be_dropped_first,
    plans_on_two_threads,
    wrong_fields_are_refused,
    direct_works_or_says_how_to_enable_it,
    gpu_and_cpu_ranks_keep_exchanges_in_flight_apart,
    gpu_fields_on_another_device_are_refused,
    gpu_messages_travel_while_the_core_runs,
);

/// Zero, at a cost of many operations a point.
fn slow_zero<const N: usize>(shape: [usize; N], depth: usize) -> Expr<'static, f64, N> {
    (0..depth)
        .fold(Expr::<f64, N>::uniform(shape, 1), |value, _| value.sin())
        .floor()
}

fn a_slow_producer_is_never_stale(world: &World) -> Result<()> {
    let split = Split::ring(world, [300, 8 * world.size()], 2)?;
    let (start, other) = (
        split.before(|code| code as f64)?,
        Stream::new(&split.device)?,
    );
    for transport in [Transport::Auto, Transport::Staged] {
        let (plan, mut u) = (split.plan(transport)?, start.zeros_like()?);
        let mut results = Vec::new();
        for round in 1..=12 {
            let mut produce = || u.assign(&start * f64::from(round) + slow_zero(split.shape(), 40));
            if round % 2 == 0 {
                other.scope(produce)
            } else {
                produce()
            }?;
            plan.exchange([&mut u])?;
            results.push((&u + 0.0).to_tensor()?);
        }
        for (result, round) in results.iter().zip(1..) {
            assert_eq!(
                result.to_vec()?,
                split.after(|code| (code * round) as f64),
                "round {round}"
            );
        }
    }
    Ok(())
}

fn work_between_begin_and_finish_is_kept(world: &World) -> Result<()> {
    let split = Split::ring(world, [4, 5 * world.size()], 1)?;
    let right = split.before(|code| code)?;
    let mut u = (&right + 0).to_tensor()?;
    u.slice_mut(s![.., 2..-2]).assign(-1)?;
    let exchange = split.plan(Transport::Auto)?.begin([&mut u])?;
    u.slice_mut(s![.., 2..-2])
        .assign(right.slice(s![.., 2..-2]))?;
    exchange.finish([&mut u])?;
    assert_eq!(u.to_vec()?, split.after(|code| code));
    Ok(())
}

fn several_exchanges_in_flight(world: &World) -> Result<()> {
    finish_in_reverse(world, world.device()?)
}

fn gpu_and_cpu_ranks_keep_exchanges_in_flight_apart(world: &World) -> Result<()> {
    let name = if world.is_root() { "cuda" } else { "cpu" };
    finish_in_reverse(world, world.device_named(name)?)
}

fn finish_in_reverse(world: &World, device: Device) -> Result<()> {
    let split = Split {
        device,
        ..Split::ring(world, [700, 3 * world.size()], 2)?
    };
    let plans = [split.plan(Transport::Auto)?, split.plan(Transport::Staged)?];
    let mut flights = Vec::new();
    for field in 0..4 {
        let mut u = split.before(|code| 4 * code + field)?;
        flights.push((plans[field as usize % 2].begin([&mut u])?, u, field));
    }
    world.barrier()?;
    for (exchange, mut u, field) in flights.into_iter().rev() {
        exchange.finish([&mut u])?;
        assert_eq!(u.to_vec()?, split.after(|code| 4 * code + field));
    }
    Ok(())
}

fn a_dropped_exchange_leaves_the_plan_usable(world: &World) -> Result<()> {
    let split = Split::ring(world, [700, 3 * world.size()], 2)?;
    let (plan, mut u) = (split.plan(Transport::Auto)?, split.before(|code| -code)?);
    drop(plan.begin([&mut u])?);
    assert_eq!(u.to_vec()?, split.before(|code| -code)?.to_vec()?);

    // Nor does an exchange need the tensor that it began with.
    let exchange = plan.begin([&mut split.before(|code| code)?])?;
    let mut twin = split.before(|code| code)?;
    exchange.finish([&mut twin])?;
    assert_eq!(twin.to_vec()?, split.after(|code| code));
    Ok(())
}

fn the_world_may_be_dropped_first(world: &World) -> Result<()> {
    let own = Cartesian::new(world, [world.size()], [true])?
        .world()
        .clone();
    let split = Split::ring(&own, [3 * world.size()], 1)?;
    let (plan, mut u) = (split.plan(Transport::Auto)?, split.before(|code| code)?);
    let expected = split.after(|code| code);
    #[allow(clippy::drop_non_drop, reason = "they own something only with MPI")]
    drop((own, split));
    plan.exchange([&mut u])?;
    assert_eq!(u.to_vec()?, expected);
    Ok(())
}

fn plans_on_two_threads(world: &World) -> Result<()> {
    let splits = [
        Split::ring(world, [5, 3 * world.size()], 1)?,
        Split::ring(world, [9, 4 * world.size()], 2)?,
    ];
    // NCCL needs all ranks to queue their exchanges in one order.
    let transports: &[_] = match splits[0].plan(Transport::Auto)?.transport() {
        Transport::Nccl => &[Transport::Staged],
        _ => &[Transport::Auto, Transport::Staged],
    };
    std::thread::scope(|scope| {
        for split in &splits {
            scope.spawn(|| {
                (1..5)
                    .try_for_each(|round| split.check_by(transports, |code| code * round))
                    .unwrap()
            });
        }
    });
    Ok(())
}

fn wrong_fields_are_refused(world: &World) -> Result<()> {
    let split = Split::ring(world, [3, 3 * world.size()], 1)?;
    let (plan, mut u) = (split.plan(Transport::Auto)?, split.before(|code| code)?);
    let mut bare = Tensor::zeros(&split.device, [3, 3])?;
    refused(
        plan.exchange([&mut u, &mut bare]),
        ErrorKind::Shape,
        &["field 1", "[3, 3]", "[5, 5]"],
    );
    let finished = plan.begin([&mut u])?.finish([u.view_mut().transpose()]);
    refused(finished, ErrorKind::InvalidArgument, &["[1, 5]", "[5, 1]"]);
    assert_eq!(u.to_vec()?, split.before(|code| code)?.to_vec()?);

    plan.exchange([&mut u])?;
    assert_eq!(u.to_vec()?, split.after(|code| code));
    Ok(())
}

/// `FERROGRID_TEST_DIRECT`, 1 or 0, states whether this MPI really takes device pointers.
fn direct_works_or_says_how_to_enable_it(world: &World) -> Result<()> {
    let split = Split::ring(world, [9000, 3 * world.size()], 2)?;
    let chosen = split.plan(Transport::Auto)?.transport();
    if split.device.is_cpu() || world.size() == 1 {
        assert_eq!(chosen, Transport::Direct);
    } else if let Ok(stated) = std::env::var("FERROGRID_TEST_DIRECT")
        && chosen != Transport::Nccl
    {
        assert_eq!(
            chosen == Transport::Direct,
            stated == "1",
            "{}",
            world.describe_mpi(&split.device)?
        );
    }
    // Later trials meet the addresses that earlier ones have used.
    for _ in 0..3 {
        let plan = split.plan(Transport::Auto)?;
        assert_eq!(plan.transport(), chosen);
        plan.exchange([&mut split.before(|code| code)?])?;
    }
    let direct = split.plan(Transport::Direct);
    if chosen != Transport::Direct && direct.is_err() {
        refused(
            direct,
            ErrorKind::Unsupported,
            &["opal_cuda_support", "MPICH_GPU_SUPPORT_ENABLED"],
        );
        return Ok(());
    }
    let mut u = split.before(|code| code)?;
    direct?.exchange([&mut u])?;
    assert_eq!(u.to_vec()?, split.after(|code| code));
    Ok(())
}

fn gpu_fields_on_another_device_are_refused(world: &World) -> Result<()> {
    let split = Split {
        device: world.device_named("cuda")?,
        ..Split::ring(world, [world.size()], 1)?
    };
    let mut on_cpu = Tensor::<f64, 1>::zeros(&Device::cpu(), [3])?;
    let outcome = split.plan(Transport::Auto)?.exchange([&mut on_cpu]);
    refused(outcome, ErrorKind::DeviceMismatch, &["cpu", "cuda:"]);
    Ok(())
}

/// `finish` returns once the messages are in, which here is long before the core is done.
fn gpu_messages_travel_while_the_core_runs(world: &World) -> Result<()> {
    let split = Split {
        device: world.device_named("cuda")?,
        ..Split::ring(world, [64, 4 * world.size()], 1)?
    };
    let (plan, stream) = (
        split.plan(Transport::Staged)?,
        split.device.current_stream(),
    );
    let (mut u, mut core) = (
        split.before(|code| code)?,
        Tensor::<f64, 1>::zeros(&split.device, [1 << 25])?,
    );
    let work = slow_zero(core.shape(), 100);
    core.assign(&work)?;
    plan.exchange([&mut u])?;
    stream.synchronize()?;
    world.barrier()?;

    let exchange = plan.begin([&mut u])?;
    // Ranks that share a GPU must all have packed, or one packs only after the others' cores.
    stream.synchronize()?;
    world.barrier()?;
    (0..40).try_for_each(|_| core.assign(&work))?;
    let core_done = stream.record()?;
    exchange.finish([&mut u])?;
    assert!(!core_done.is_done()?, "the messages waited for the core");
    assert_eq!(u.to_vec()?, split.after(|code| code));
    Ok(())
}
