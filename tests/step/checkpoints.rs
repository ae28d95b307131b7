//! Restarts.

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result};

use crate::collective::SharedFolder;
use crate::support::{cells, nodes, refused};

cases!(checkpoints: a_restart_has_the_same_bits_on_other_ranks, that_of_another_step_changes_nothing);

/// All that a step carries from one call to the next: fields, a scalar, the time, the count, and the
/// ghosts of a manual wall, which are assigned after they are read.
fn build(world: &World, device: &Device, len: usize) -> Result<(Step, StepField<f64, 2>)> {
    let grid = Grid::builder([cells(9), nodes(8)])
        .ghosts(2)
        .build(world, device)?;
    let walls = Boundary::dirichlet(grid.time::<f64>().sin());
    let field = grid
        .field_from(grid.uniform::<f64>(1))?
        .with_boundaries(walls)?;
    let mut b = Step::builder(world);
    let u = b.field(field.with_boundary(0, Side::High, Boundary::manual())?);
    let memory = b.field(grid.field_within(s![..len, 2..5], 0.0)?);
    let (total, kick) = (
        b.parameter(0.0),
        b.series(&Vec::from_iter((0..99).map(|row| f64::from(row).cos()))),
    );
    let largest = b.reduce(Reduction::norm_max(u));
    let dt = b.time_step(0.1 / (1.0 + largest));
    b.integrate(&Scheme::ssp_rk3(), [u], |_| {
        [u.laplacian(Accuracy::Fourth) + kick * memory - total]
    });
    b.assign_wall(u, 0, Side::High, Boundary::neumann(u * dt));
    b.set(memory, memory + dt * u);
    let mean = b.reduce(Reduction::mean(u));
    b.set_scalar(total, total + dt * mean);
    Ok((b.build()?, u))
}

fn a_restart_has_the_same_bits_on_other_ranks(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let (mut step, u) = build(world, &world.device()?, 3)?;
    step.advance(7)?;
    step.checkpoint()?
        .value("run", 5)
        .write(folder.join("step"))?;
    step.advance(6)?;
    let wanted = (step.field(u).gather(0)?, step.time(), step.count());

    for (ranks, device) in [
        (world.clone(), world.device()?),
        (World::single(), Device::cpu()),
    ] {
        let (mut again, u) = build(&ranks, &device, 3)?;
        again.advance(2)?;
        let saved = Checkpoint::open(&ranks, folder.join("step"))?;
        again.restore(&saved)?;
        assert_eq!((again.count(), saved.value("run")?), (7, 5));
        again.advance(6)?;
        let found = (again.field(u).gather(0)?, again.time(), again.count());
        assert!(!world.is_root() || found == wanted);
    }
    Ok(())
}

fn that_of_another_step_changes_nothing(world: &World) -> Result<()> {
    let (folder, device) = (SharedFolder::new(world)?, world.device()?);
    build(world, &device, 3)?
        .0
        .checkpoint()?
        .write(folder.join("step"))?;
    let saved = Checkpoint::open(world, folder.join("step"))?;

    let (mut step, u) = build(world, &device, 4)?;
    step.advance(2)?;
    let before = crate::bits(step.field(u))?;
    refused(
        step.restore(&saved),
        ErrorKind::File,
        &["step field 1", "shape"],
    );
    assert_eq!((step.count(), crate::bits(step.field(u))?), (2, before));

    let mut b = Step::builder(world);
    b.field(step.field(u).try_clone()?);
    refused(
        b.build()?.restore(&saved),
        ErrorKind::File,
        &["2 fields", "built alike"],
    );
    Ok(())
}
