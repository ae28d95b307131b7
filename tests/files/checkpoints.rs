//! Checkpoints of many fields, and their axes.

use std::time::{Duration, Instant};

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result};
use tempfile::tempdir;

use crate::{assert_fails, child_folder, grid, run_child};

#[test]
fn each_field_has_its_own_axes_exactly() -> Result<()> {
    let (world, folder) = (World::single(), tempdir().unwrap());
    let path = folder.path().join("run");
    let plane = [
        Axis::cells(3, -0.1..1e300),
        Axis::nodes(4, 1e-300..1.0 / 3.0),
    ];
    let ring = [Axis::periodic(5, 0.0..std::f64::consts::TAU)];
    let (u, v) = (grid(plane)?.field::<f32>()?, grid(ring)?.field::<bool>()?);
    let builder = Checkpoint::builder(&world).field("u", &u).field("v", &v);
    builder.field("w", &u).write(&path)?;

    let saved = Checkpoint::open(&world, &path)?;
    assert_eq!(saved.axes("u")?, Some(plane.to_vec()));
    assert_eq!(saved.axes("v")?, Some(ring.to_vec()));
    assert_eq!(saved.axes("w")?, Some(plane.to_vec()));
    assert_fails(saved.axes("x"), ErrorKind::File, &["no field \"x\""]);
    Ok(())
}

#[test]
fn a_restore_on_other_axes_works_and_warns_once() -> Result<()> {
    let Some(folder) = child_folder() else {
        let name = "checkpoints::a_restore_on_other_axes_works_and_warns_once";
        let log = run_child(name, tempdir().unwrap().path());
        let warnings = Vec::from_iter(log.lines().filter(|line| line.contains("axes")));
        assert_eq!(warnings.len(), 2, "{log}");
        for (warning, given) in warnings
            .iter()
            .zip(["periodic(16, 0.0..2.0)", "nodes(16, 0.0..1.0)"])
        {
            let phrases = [
                "warning",
                "\"u\"",
                "run.checkpoint",
                "periodic(16, 0.0..1.0)",
                given,
            ];
            assert!(
                phrases.iter().all(|phrase| warning.contains(phrase)),
                "{warning}"
            );
        }
        return Ok(());
    };
    let (world, path) = (World::single(), folder.join("run.checkpoint"));
    let axes = [
        Axis::periodic(16, 0.0..1.0),
        Axis::periodic(16, 0.0..2.0),
        Axis::nodes(16, 0.0..1.0),
    ];
    let u = grid([axes[0]])?.field_from(3.0)?;
    Checkpoint::builder(&world)
        .field("u", &u)
        .field("v", &u)
        .write(&path)?;
    let saved = Checkpoint::open(&world, &path)?;
    for axis in axes {
        for name in ["u", "v"] {
            let mut restored = grid([axis])?.field::<f64>()?;
            saved.restore(name, &mut restored)?;
            assert_eq!(restored.sum()?, 48.0);
        }
    }
    Ok(())
}

#[test]
fn the_last_of_many_fields_is_restored_as_fast_as_the_first() -> Result<()> {
    const FIELDS: usize = 40_000;
    let (world, folder) = (World::single(), tempdir().unwrap());
    let path = folder.path().join("run");
    let grid = Grid::builder([Axis::periodic(2, 0.0..1.0)]).build(&world, &Device::cpu())?;
    let mut u = grid.field_from(1.0)?;
    let name = |index: usize| format!("field {index:05}");
    let builder = (0..FIELDS).fold(Checkpoint::builder(&world), |all, index| {
        all.field(name(index), &u)
    });
    builder.write(&path)?;

    let saved = Checkpoint::open(&world, &path)?;
    // The shortest of many times is not lengthened by a busy machine.
    let mut shortest = [Duration::MAX; 2];
    for turn in 0..400 {
        let (name, start) = (name([0, FIELDS - 1][turn % 2]), Instant::now());
        saved.restore(&name, &mut u)?;
        shortest[turn % 2] = start.elapsed().min(shortest[turn % 2]);
    }
    assert!(shortest[1] < 3 * shortest[0], "{shortest:?}");
    Ok(())
}
