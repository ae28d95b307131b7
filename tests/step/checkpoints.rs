//! Restarts.

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result};

use crate::collective::{SharedFolder, put};
use crate::support::{cells, grid, nodes, refused, ring};

cases!(checkpoints:
    a_restart_has_the_same_bits_on_other_ranks,
    that_of_another_step_changes_nothing,
    names_outlast_a_changed_program,
    a_plain_time_step_is_restored_unless_it_was_edited,
    a_stored_checkpoint_opens,
);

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
    let saved = save(world, &build(world, &device, 3)?.0, &folder)?;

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
        &["2 field(s)", "built alike"],
    );
    Ok(())
}

fn save(world: &World, step: &Step, folder: &SharedFolder) -> Result<Checkpoint> {
    step.checkpoint()?.write(folder.join("step"))?;
    Checkpoint::open(world, folder.join("step"))
}

fn names_outlast_a_changed_program(world: &World) -> Result<()> {
    const ODD: &str = "\"u\" = [x]\n";
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [ring(9)], 1)?);
    let mut b = Step::builder(world);
    let [u, v] = b.fields([grid.field_from(1.0)?, grid.field_from(2.0)?]);
    b.name(u, ODD);
    b.name(v, "v");
    let (gain, phase) = (
        b.parameter(0.1_f32),
        b.parameter(Complex::new(-0.0, 1e-300)),
    );
    b.name_scalar(gain, "gain");
    b.name_scalar(phase, "phase");
    let _unnamed = (
        b.parameter(-7_i32),
        b.parameter(true),
        b.parameter(i64::MIN),
    );
    b.set(u, u + v);
    let top = b.reduce(Reduction::max(u));
    b.name_scalar(top, "top");
    let mut step = b.build()?;
    step.advance(2)?;
    let saved = save(world, &step, &folder)?;
    assert_eq!((saved.value("gain")?, saved.value("top")?), (0.1_f32, 5.0));

    // The other order, one name fewer, and a new reduction.
    let changed = |name: &str| {
        let mut b = Step::builder(world);
        let [v, u] = b.fields(grid.fields::<f64, 2>()?);
        b.name(v, "v");
        b.name(u, ODD);
        let mean = b.reduce(Reduction::mean(u));
        b.record(mean);
        let unnamed = (b.parameter(0_i32), b.parameter(false), b.parameter(0_i64));
        let (phase, gain) = (
            b.parameter(Complex::new(1.0_f64, 1.0)),
            b.parameter(0.0_f32),
        );
        b.name_scalar(phase, "phase");
        b.name_scalar(gain, name);
        b.build().map(|step| (step, [u, v], gain, phase, unnamed))
    };
    let (mut step, [u, v], gain, phase, (small, flag, large)) = changed("gain")?;
    step.restore(&saved)?;
    assert_eq!(
        (step.field(u).min()?, step.field(v).min()?, step.get(gain)?),
        (5.0, 2.0, 0.1)
    );
    assert_eq!(
        (step.get(small)?, step.get(flag)?, step.get(large)?),
        (-7, true, i64::MIN)
    );
    let phase = step.get(phase)?;
    assert!(phase.re == 0.0 && phase.re.is_sign_negative() && phase.im == 1e-300);

    let (mut step, [u, _], ..) = changed("loss")?;
    refused(step.restore(&saved), ErrorKind::File, &["loss", "gain"]);
    assert_eq!((step.count(), step.field(u).max()?), (0, 0.0));
    Ok(())
}

fn a_plain_time_step_is_restored_unless_it_was_edited(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [ring(9)], 1)?);
    for doubles in [false, true] {
        let build = |given: f64| {
            let mut b = Step::builder(world);
            let u = b.field(grid.field::<f64>()?);
            let dt = b.time_step(given);
            b.set(u, u + dt);
            if doubles {
                b.set_scalar(dt, 2.0 * dt);
            }
            b.build().map(|step| (step, u, dt))
        };
        let (mut step, _, dt) = build(1.0)?;
        step.advance(1)?;
        if !doubles {
            step.set(dt, 2.0)?;
        }
        let saved = save(world, &step, &folder)?;
        for (given, wanted) in [(1.0, 3.0), (0.25, 1.25)] {
            let (mut again, u, _) = build(given)?;
            again.restore(&saved)?;
            again.advance(1)?;
            assert_eq!((again.time(), again.field(u).min()?), (wanted, wanted));
        }
    }
    Ok(())
}

/// The file was written by a Python program, from the descriptions in docs/files.md and docs/steps.md.
fn a_stored_checkpoint_opens(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::cells(8, 0.0..8.0)], 1)?;
    let mut b = Step::builder(world);
    let u = b.field(grid.field::<f64>()?.with_boundaries(Boundary::manual())?);
    let v = b.field(grid.field::<f64>()?);
    b.name(v, "v");
    let (gain, phase) = (b.parameter(0.0), b.parameter(Complex::new(0.0, 0.0)));
    b.name_scalar(phase, "phase");
    let dt = b.time_step(0.5);
    b.set(v, v + dt * gain * (u.shift(0, 1) - u.shift(0, -1)));
    let mut step = b.build()?;
    let folder = SharedFolder::new(world)?;
    let path = folder.join("step");
    put(world, &path, include_bytes!("fixtures/step.checkpoint"))?;
    step.restore(&Checkpoint::open(world, path)?)?;
    step.advance(1)?;
    assert_eq!(
        (step.count(), step.time(), step.get(phase)?),
        (4, 1.75, Complex::new(1.0, -2.0))
    );
    // The slope of u is 1, ghosts included, the gain is 3, and the time step has become 0.25.
    assert_eq!((step.field(v).min()?, step.field(v).max()?), (11.5, 11.5));
    Ok(())
}
