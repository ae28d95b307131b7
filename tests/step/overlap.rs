//! Steps whose messages travel while they compute, by every transport.

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{GridBuilder, Result};
use test_kernels::Stir;

use crate::bits;
use crate::collective::assert_ends_the_job;
use crate::support::{cells, ring};

cases!(overlap:
    point_kernels_keep_their_bits,
    a_large_step_is_cut_unasked_and_tuned,
    reductions_join_the_messages,
    child_a_rank_fails_between_steps,
    launch_a_rank_that_fails_ends_the_job,
);

/// One whose ghosts all travel, even on a lone rank.
fn far<const N: usize>(world: &World, builder: GridBuilder<N>) -> Result<Grid<N>> {
    if world.size() == 1 {
        builder.loop_back()
    } else {
        builder
    }
    .build(world, &world.device()?)
}

/// Some steps are queued past the end.
fn point_kernels_keep_their_bits(world: &World) -> Result<()> {
    const STIR: Stir = Stir { nu: 0.01 };
    for across in [ring(14), cells(14)] {
        let builder = Grid::builder([ring(36), across, ring(17 * world.size())]).ghosts(2);
        let start = |grid: &Grid<3>| {
            let field = |seed| {
                grid.field_from(grid.uniform::<f32>(seed))?
                    .with_boundaries(Boundary::symmetric())
            };
            Ok::<_, ferrogrid::Error>([field(1)?, field(2)?, field(3)?])
        };
        let [mut a, mut c, aux] = start(&builder.clone().build(world, &Device::cpu())?)?;
        let mut rk3 = Rk3::new(aux.grid())?;
        for (time, dt) in [
            (0.0, 1.0),
            (1.0, 2.0),
            (3.0, 4.0),
            (7.0, 8.0),
            (15.0, 16.0),
            (31.0, 1.0),
        ] {
            rk3.step([&mut a, &mut c], [&aux], &STIR, time / 64.0, dt / 64.0)?;
        }
        for transport in [Transport::Auto, Transport::Staged] {
            let mut b = Step::builder(world);
            let [u, v, aux] = b.fields(start(&far(world, builder.clone().transport(transport))?)?);
            b.time_step(b.time() + 1.0 / 64.0);
            b.overlap(true);
            b.integrate_kernel(&Scheme::rk3(), [u, v], [aux], &STIR);
            let mut step = b.build()?;
            step.advance_to(0.5)?;
            assert_eq!(step.explain().matches("in belts").count(), 3);
            assert!(bits(step.field(u))? == bits(&a)? && bits(step.field(v))? == bits(&c)?);
        }
    }
    Ok(())
}

/// On a GPU it runs until its plans and its kernels have been timed.
fn a_large_step_is_cut_unasked_and_tuned(world: &World) -> Result<()> {
    let grid = far(
        world,
        Grid::builder([ring(128), ring(128), ring(128 * world.size())]),
    )?;
    let (mut b, start) = (Step::builder(world), grid.uniform::<f64>(0));
    let u = b.field(grid.field_from(&start)?);
    b.set(u, u.shift(0, 1).shift(1, -1).shift(2, 1));
    let mut step = b.build()?;
    let steps = if grid.device().is_cpu() { 3 } else { 150 };
    step.advance(steps)?;
    assert!(step.explain().contains("in belts"));

    let mut wanted = grid.field_from(start)?;
    let mut moved = wanted.try_clone()?;
    for _ in 0..steps {
        moved.assign_and_exchange(wanted.shift(0, 1).shift(1, -1).shift(2, 1))?;
        std::mem::swap(&mut wanted, &mut moved);
    }
    assert!(bits(step.field(u))? == bits(&wanted)?);
    Ok(())
}

/// One of them has no points on most ranks.
fn reductions_join_the_messages(world: &World) -> Result<()> {
    let grid = far(world, Grid::builder([ring(9), ring(8 * world.size())]))?;
    let mut u = grid.field_from(grid.uniform::<f64>(0))?;
    let mut b = Step::builder(world);
    let own = b.field(u.try_clone()?);
    let (mean, corner) = (
        b.reduce(Reduction::mean(own)),
        b.reduce(Reduction::max(own.within(s![..2, ..2]))),
    );
    let patch = b.reduce(Reduction::sum(own.within(s![..2, ..2])));
    b.set(
        own,
        own + 0.1 * own.laplacian(Second) - mean * corner + 0.01 * patch,
    );
    b.overlap(true);
    let mut step = b.build()?;
    step.advance(21)?;
    let stays_on_the_gpu = grid.transport() == Transport::Nccl;
    assert_eq!(step.explain().contains("as CUDA graphs"), stays_on_the_gpu);
    for _ in 0..21 {
        let (mean, corner) = (
            u.sum_reproducible()? / (72 * world.size()) as f64,
            u.within(s![..2, ..2]),
        );
        u = grid.field_from(
            &u + 0.1 * u.laplacian(Second) - mean * corner.max()?
                + 0.01 * corner.sum_reproducible()?,
        )?;
    }
    assert!(bits(step.field(own))? == bits(&u)?);
    Ok(())
}

fn child_a_rank_fails_between_steps(world: &World) -> Result<()> {
    let grid = far(world, Grid::builder([ring(9), ring(8 * world.size())]))?;
    let mut b = Step::builder(world);
    let u = b.field(grid.field_from(1.0)?);
    b.set(u, u.shift(1, 1));
    b.overlap(true);
    let (mut step, rank) = (b.build()?, world.rank());
    step.on_progress(16, move |count, _| {
        assert!(rank != 1 || count < 48, "rank 1 gives up")
    });
    step.advance(usize::MAX)
}

fn launch_a_rank_that_fails_ends_the_job(_: &World) -> Result<()> {
    assert_ends_the_job(
        "overlap::child_a_rank_fails_between_steps",
        "rank 1 gives up",
    )
}
