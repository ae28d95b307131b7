//! Checkpoints of many fields, and their axes.

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result};
use tempfile::tempdir;

use crate::{child_folder, grid, refused, run_child};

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
    refused(saved.axes("x"), ErrorKind::File, &["no field \"x\""]);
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
fn each_of_many_fields_is_found_by_its_name() -> Result<()> {
    const FIELDS: usize = 40_000;
    let (world, folder) = (World::single(), tempdir().unwrap());
    let path = folder.path().join("run");
    let grid = Grid::builder([Axis::periodic(2, 0.0..1.0)]).build(&world, &Device::cpu())?;
    let fields = [0.0, 1.0, 2.0].map(|value| grid.field_from(value).unwrap());
    let name = |index: usize| format!("field {index:05}");
    let builder = (0..FIELDS).fold(Checkpoint::builder(&world), |all, index| {
        all.field(name(index), &fields[index % 3])
    });
    builder.write(&path)?;

    let (saved, mut u) = (Checkpoint::open(&world, &path)?, grid.field::<f64>()?);
    for index in (0..FIELDS).rev().step_by(97) {
        saved.restore(&name(index), &mut u)?;
        assert_eq!(u.local().to_vec()?, [(index % 3) as f64; 2]);
    }
    Ok(())
}
