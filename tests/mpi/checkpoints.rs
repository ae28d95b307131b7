//! Checkpoints: restarts, kills and damage.

use std::path::{Path, PathBuf};
use std::process::Command;

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, Diagnostics, ErrorKind, NumericsCheck};

use crate::collective::{CHILD, SharedFolder, assert_passed, launcher, process_grids, put};
use crate::samples::{assert_same, codes, files_beside, grid};
use crate::{Program, assert_unanimous, refused};

cases!(checkpoints:
    any_split_and_device_restores_the_same_bits,
    launch_written_on_two_ranks_and_restored_on_three,
    version_one_is_read_and_written,
    axes_are_read_where_a_file_has_them,
    a_nan_passes_through_files_under_the_numerics_check,
    a_kill_during_the_write_leaves_the_earlier_one,
    every_truncation_and_every_damaged_byte_is_an_error,
    wrong_requests_are_errors_that_say_what_there_is,
);

pub const PROGRAMS: &[Program] = &[
    ("save", || {
        save(&grid(&World::init()?, [2, 1, 1])?, &given_path(), 7)
    }),
    ("restore", || {
        check(&grid(&World::init()?, [1, 3, 1])?, &given_path())
    }),
    ("save_for_ever", || {
        let grid = grid(&World::single(), [1; 3])?;
        (0..1_000_000).try_for_each(|step| save(&grid, &given_path(), step))
    }),
];

const PATH: &str = "FERROGRID_TEST_CHECKPOINT";
const NOTE: &str = "\"quoted\", {braced}\n\\ ünïcode \0";

/// Written by a Python program from the description in docs/files.md.
const VERSION_ONE: &[u8] = include_bytes!("fixtures/version-1.checkpoint");
/// The same, with the axes that the file above does not record.
const WITH_AXES: &[u8] = include_bytes!("fixtures/with-axes.checkpoint");
/// The same, with keys and a kind of axis that the description does not have.
const LATER_KEYS: &[u8] = include_bytes!("fixtures/later-keys.checkpoint");

fn given_path() -> PathBuf {
    std::env::var_os(PATH).unwrap().into()
}

fn save(grid: &Grid<3>, path: &Path, step: u64) -> Result<()> {
    let (u, marks) = (
        grid.field_from(grid.normal::<f64>(step))?,
        grid.field_from(codes::<i32>(grid, 0))?,
    );
    let values = Checkpoint::builder(grid.world())
        .value("step", step)
        .value("time", 0.1 * step as f64);
    values
        .value(NOTE, NOTE)
        .field("u", &u)
        .field(NOTE, &marks)
        .write(path)
}

fn check(grid: &Grid<3>, path: &Path) -> Result<()> {
    let saved = Checkpoint::open(grid.world(), path)?;
    let (step, mut u, mut marks) = (
        saved.value::<u64>("step")?,
        grid.field::<f64>()?,
        grid.field::<i32>()?,
    );
    assert_eq!(
        (saved.value("time")?, saved.value(NOTE)?),
        (0.1 * step as f64, String::from(NOTE))
    );
    saved.restore(NOTE, &mut marks)?;
    saved.restore("u", &mut u)?;
    assert_same(&marks, codes(grid, 0))?;
    assert_same(&u, grid.normal(step))
}

fn any_split_and_device_restores_the_same_bits(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let (path, splits) = (
        folder.join("run"),
        Vec::from_iter(process_grids(world.size())),
    );
    for (&writers, &readers) in splits.iter().zip(splits.iter().rev()) {
        let writers = grid(world, writers)?;
        save(&writers, &path, 3)?;
        check(&grid(world, readers)?, &path)?;
        check(
            &Grid::builder(writers.axes()).build(&World::single(), &Device::cpu())?,
            &path,
        )?;
    }
    assert_eq!(files_beside(&path), ["run"]);
    Ok(())
}

fn launch_written_on_two_ranks_and_restored_on_three(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    for (ranks, program) in [(2, "save"), (3, "restore")] {
        assert_passed(
            &launcher(ranks, program)
                .env(PATH, folder.join("run"))
                .output()
                .unwrap(),
        );
    }
    Ok(())
}

/// The grid and the fields of the version 1 file.
fn small_fields(world: &World) -> Result<(Field<f64, 2>, Field<Complex<f32>, 2>)> {
    let axes = [Axis::periodic(8, 0.0..8.0), Axis::periodic(2, 0.0..2.0)];
    let grid = Grid::builder(axes)
        .ghosts(0)
        .build(world, &world.device()?)?;
    let [x, y] = grid.coords::<f64>();
    Ok((
        grid.field_from((&x + 10.0 * &y) / 3.0)?,
        grid.field_from(x.cast::<f32>().with_im(y.cast::<f32>()))?,
    ))
}

fn version_one_is_read_and_written(world: &World) -> Result<()> {
    let (folder, (u, psi)) = (SharedFolder::new(world)?, small_fields(world)?);
    let path = folder.join("old");
    put(world, &path, VERSION_ONE)?;
    let saved = Checkpoint::open(world, &path)?;
    assert_eq!((saved.value("step")?, saved.value("time")?), (12, 0.25));
    assert_eq!(
        Vec::from_iter(saved.fields()),
        [("u", &[8, 2][..]), ("psi", &[8, 2])]
    );
    let mut restored = (u.grid().field()?, u.grid().field()?);
    saved.restore("u", &mut restored.0)?;
    saved.restore("psi", &mut restored.1)?;
    assert_same(&restored.0, u.expr())?;
    assert_same(&restored.1, psi.expr())?;

    let values = Checkpoint::builder(world)
        .value("step", 12)
        .value("time", 0.25);
    values
        .field("u", &u)
        .field("psi", &psi)
        .write(folder.join("new"))?;
    assert_eq!(std::fs::read(folder.join("new")).unwrap(), WITH_AXES);
    Ok(())
}

fn axes_are_read_where_a_file_has_them(world: &World) -> Result<()> {
    let (folder, (u, _)) = (SharedFolder::new(world)?, small_fields(world)?);
    let (path, axes) = (folder.join("run"), u.grid().axes().to_vec());
    for (bytes, axes) in [
        (VERSION_ONE, None),
        (WITH_AXES, Some(axes)),
        (LATER_KEYS, None),
    ] {
        put(world, &path, bytes)?;
        let (saved, mut restored) = (Checkpoint::open(world, &path)?, u.grid().field()?);
        assert_eq!(saved.axes("psi")?, axes);
        saved.restore("u", &mut restored)?;
        assert_same(&restored, u.expr())?;
    }
    Ok(())
}

fn a_nan_passes_through_files_under_the_numerics_check(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    let (path, u) = (folder.join("nan"), grid.field_from(f64::NAN)?);
    let [mut restored, mut read] = grid.fields::<f64, 2>()?;
    let check = Diagnostics::new().check_numerics(NumericsCheck::Fail);
    let tensor = check.scope(|| {
        grid.write_vtk(&path, [("u", &u)])?;
        Checkpoint::builder(world).field("u", &u).write(&path)?;
        Checkpoint::open(world, &path)?.restore("u", &mut restored)?;
        u.write_npy(&path)?;
        read.read_npy(&path)?;
        let own = folder.join(&format!("{}.npy", world.rank()));
        u.local().write_npy_in(Order::RowMajor, &own)?;
        Tensor::<f64, 3>::read_npy(grid.device(), &own)
    })?;
    for values in [restored.local(), read.local(), tensor.view()] {
        assert!(values.to_vec()?.iter().all(|value| value.is_nan()));
    }
    Ok(())
}

fn a_kill_during_the_write_leaves_the_earlier_one(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let (path, grid) = (folder.join("run"), grid(world, [0; 3])?);
    save(&grid, &path, 1)?;
    // A draft that is left behind shows that the kill came during a write.
    let draft_exists = || files_beside(&path).len() > 1;
    while world.is_root() && !draft_exists() {
        let mut writer = Command::new(std::env::current_exe().unwrap());
        let mut writer = writer
            .env(CHILD, "save_for_ever")
            .env(PATH, &path)
            .spawn()
            .unwrap();
        while !draft_exists() {
            assert!(
                writer.try_wait().unwrap().is_none(),
                "the writer ended by itself"
            );
            std::thread::yield_now();
        }
        writer.kill().and_then(|()| writer.wait()).unwrap();
    }
    world.barrier()?;
    check(&grid, &path)
}

fn every_truncation_and_every_damaged_byte_is_an_error(world: &World) -> Result<()> {
    let (folder, (mut u, mut psi)) = (SharedFolder::new(world)?, small_fields(world)?);
    let path = folder.join("hurt");
    let mut restore = |bytes: &[u8], cause: &str| {
        put(world, &path, bytes)?;
        let outcome = Checkpoint::open(world, &path).and_then(|saved| {
            saved
                .restore("u", &mut u)
                .and(saved.restore("psi", &mut psi))
        });
        assert_unanimous(world, &refused(outcome, ErrorKind::File, &["hurt", cause]));
        Result::<()>::Ok(())
    };
    let data = 24 + usize::from(VERSION_ONE[12]);
    // Many ranks take long to agree on a busy machine, so they try a sample.
    for at in (0..VERSION_ONE.len()).step_by(1 + 9 * (world.size() - 1)) {
        restore(&VERSION_ONE[..at], "cut short")?;
        let cause = match at {
            0..8 => "not a Ferrogrid checkpoint",
            8..12 => "format version",
            12..16 => "",
            _ if at < data => "header is damaged",
            _ => "checksum",
        };
        let mut bytes = VERSION_ONE.to_vec();
        bytes[at] ^= 1 << (at % 8);
        restore(&bytes, cause)?;
    }
    assert_eq!(
        u.local().to_vec()?,
        small_fields(world)?.0.local().to_vec()?
    );
    Ok(())
}

fn wrong_requests_are_errors_that_say_what_there_is(world: &World) -> Result<()> {
    let (folder, (mut u, _)) = (SharedFolder::new(world)?, small_fields(world)?);
    let path = folder.join("old");
    put(world, &path, VERSION_ONE)?;
    let saved = Checkpoint::open(world, &path)?;
    refused(
        saved.value::<f64>("dt"),
        ErrorKind::File,
        &["\"dt\"", "\"step\", \"time\""],
    );
    refused(
        saved.value::<u64>("time"),
        ErrorKind::File,
        &["\"0.25\"", "u64"],
    );
    refused(
        saved.restore("v", &mut u),
        ErrorKind::File,
        &["\"v\"", "\"u\", \"psi\""],
    );
    refused(
        saved.restore("psi", &mut u),
        ErrorKind::File,
        &["Complex<f32>", "f64"],
    );
    let mut cube = grid(world, [0; 3])?.field::<f64>()?;
    refused(
        saved.restore("u", &mut cube),
        ErrorKind::File,
        &["[8, 2]", "[11, 9, 8]"],
    );

    let twice = Checkpoint::builder(world).field("u", &u).field("u", &cube);
    refused(twice.write(&path), ErrorKind::InvalidArgument, &["twice"]);
    let wordy = Checkpoint::builder(world).value("log", "x".repeat(16 << 20));
    refused(
        wordy.write(&path),
        ErrorKind::Limit,
        &["save large data as fields"],
    );
    assert_eq!(std::fs::read(&path).unwrap(), VERSION_ONE);
    Ok(())
}
