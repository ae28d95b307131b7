//! What a mistake, a failed write or a kill leaves of a series.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result, series_times};

use crate::collective::{CHILD, SharedFolder, put};
use crate::samples::{codes, grid};
use crate::series::{NAMES, all_points, assert_holds, write_codes};
use crate::{Program, assert_unanimous, refused};

cases!(series_failures:
    a_bad_frame_is_an_error_and_loses_nothing,
    a_bad_name_or_region_is_refused_at_once,
    a_failed_write_is_an_error_at_the_next_call,
    spawn_a_kill_leaves_the_finished_frames,
);

pub const PROGRAMS: &[Program] = &[("write_frames_for_ever", || {
    let path = PathBuf::from(std::env::var_os(PATH).unwrap());
    let write = |world: &World| {
        let (grid, first) = (grid(world, [0; 3])?, series_times(world, &path)?.len());
        let mut series = Series::builder(&grid, &path).resume()?;
        (first..1_000_000).try_for_each(|frame| {
            series
                .frame(frame as f64)
                .add("u", codes::<i64>(&grid, frame))
                .write()
        })
    };
    World::spawn(2, write).map(drop)
})];

const PATH: &str = "FERROGRID_TEST_SERIES";

fn a_bad_frame_is_an_error_and_loses_nothing(world: &World) -> Result<()> {
    use ErrorKind::{InvalidArgument, Shape, StaleGhosts};
    let (folder, other, grid) = (
        SharedFolder::new(world)?,
        grid(world, [0; 3])?,
        grid(world, [0; 3])?,
    );
    let (u, mut stale) = (codes::<i64>(&grid, 1), grid.field::<i64>()?);
    stale.assign(&u)?;
    for path in NAMES.iter().map(|name| folder.join(name)) {
        write_codes(Series::create(&grid, &path)?, &grid, &[(0.0, 0)])?;
        let mut series = Series::create(&grid, &path)?;
        refused(series.frame(0.0).write(), InvalidArgument, &["no arrays"]);
        refused(
            series.frame(f64::NAN).add("u", &u).write(),
            InvalidArgument,
            &["NaN"],
        );
        refused(
            series.frame(0.0).add("u", &u).add("u", &u).write(),
            InvalidArgument,
            &["twice"],
        );
        refused(
            series.frame(0.0).add("a\u{7}", &u).write(),
            InvalidArgument,
            &["a\\u{7}"],
        );
        refused(
            series.frame(0.0).add("u", codes::<i64>(&other, 0)).write(),
            Shape,
            &["two grids"],
        );
        refused(
            series
                .frame(0.0)
                .add("u", u.within(s![1.., .., ..]))
                .write(),
            Shape,
            &["`within`", "region(.."],
        );
        refused(
            series.frame(0.0).add("u", stale.shift(0, 1)).write(),
            StaleGhosts,
            &["ghost"],
        );
        refused(
            series.frame(0.0).add_vector("v", [&u; 4]).write(),
            Shape,
            &["4 components"],
        );
        let mut described = Series::builder(&grid, &path)
            .attribute_of("U", "units", "K")
            .create()?;
        refused(
            described.frame(0.0).add("u", &u).write(),
            InvalidArgument,
            &["\"U\"", "\"u\""],
        );
        if world.size() > 1 {
            let outcome = series.frame(world.rank() as f64).add("u", &u).write();
            refused(outcome, ErrorKind::Communication, &["disagree"]);
        }
        assert_holds(world, &path, &[(0.0, 0)], &all_points(&grid))?;

        series.frame(1.0).add("u", &u).write()?;
        refused(
            series.frame(1.0).add("u", &u).write(),
            InvalidArgument,
            &["does not come after"],
        );
        refused(
            series.frame(2.0).add("u", u.cast::<f32>()).write(),
            InvalidArgument,
            &["f32", "i64"],
        );
        write_codes(series, &grid, &[(2.0, 2)])?;
        assert_holds(world, &path, &[(1.0, 1), (2.0, 2)], &all_points(&grid))?;
    }
    Ok(())
}

fn a_bad_name_or_region_is_refused_at_once(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    refused(
        Series::create(&grid, folder.join("run.vti")),
        ErrorKind::InvalidArgument,
        &[".zarr", ".pvd"],
    );
    if !cfg!(feature = "zarr") {
        refused(
            Series::create(&grid, folder.join("run.zarr")),
            ErrorKind::Unsupported,
            &["--features zarr"],
        );
    }
    for name in NAMES {
        let path = folder.join(name);
        refused(
            Series::create(&grid, folder.join("missing").join(name)),
            ErrorKind::File,
            &["missing"],
        );
        refused(series_times(world, &path), ErrorKind::File, &[name]);
        for region in [s![..12, .., ..], s![3..3, .., ..], s![..;-1, .., ..]] {
            refused(
                Series::builder(&grid, &path).region(region).create(),
                ErrorKind::Shape,
                &["axis 0", "11 points"],
            );
        }
        refused(
            Series::builder(&grid, &path)
                .axes(["r", "time", "z"])
                .create(),
            ErrorKind::InvalidArgument,
            &["\"time\""],
        );
        put(world, &path, b"my notes")?;
        refused(
            Series::create(&grid, &path),
            ErrorKind::File,
            &[name, "another name"],
        );
        assert_eq!(fs::read(&path).unwrap(), b"my notes");
    }
    Ok(())
}

fn a_failed_write_is_an_error_at_the_next_call(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    // A folder in the place of a file stops the root user too.
    let obstacles =
        ["run_frames/000001.vti.partial", "run.zarr/u/c/1/0/0/0"].map(|name| folder.join(name));
    for (path, obstacle) in NAMES.iter().map(|name| folder.join(name)).zip(obstacles) {
        let mut series = Series::create(&grid, &path)?;
        series.frame(0.0).add("u", codes::<i64>(&grid, 0)).write()?;
        series.flush()?;
        fs::create_dir_all(&obstacle).unwrap();
        world.barrier()?;
        series.frame(1.0).add("u", codes::<i64>(&grid, 1)).write()?;
        let outcome = series.frame(2.0).add("u", codes::<i64>(&grid, 2)).write();
        assert_unanimous(
            world,
            &refused(
                outcome,
                ErrorKind::File,
                &["time 1 is lost", "cannot write"],
            ),
        );
        assert_holds(world, &path, &[(0.0, 0)], &all_points(&grid))?;

        if world.is_root() {
            fs::remove_dir(&obstacle).unwrap();
        }
        write_codes(series, &grid, &[(2.0, 2)])?;
        assert_holds(world, &path, &[(0.0, 0), (2.0, 2)], &all_points(&grid))?;
    }
    Ok(())
}

fn spawn_a_kill_leaves_the_finished_frames(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    for path in NAMES.iter().map(|name| folder.join(name)) {
        write_codes(Series::create(&grid, &path)?, &grid, &[(0.0, 0)])?;
        for round in 0..8 {
            let seen = series_times(world, &path)?.len();
            let mut writer = Command::new(std::env::current_exe().unwrap());
            let mut writer = writer
                .env(CHILD, "write_frames_for_ever")
                .env(PATH, &path)
                .spawn()
                .unwrap();
            while series_times(world, &path).unwrap().len() == seen {
                assert!(
                    writer.try_wait().unwrap().is_none(),
                    "the writer ended by itself"
                );
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
            std::thread::sleep(std::time::Duration::from_micros(450 * round));
            writer.kill().and_then(|()| writer.wait()).unwrap();
            let frames = Vec::from_iter(
                (0..series_times(world, &path)?.len()).map(|frame| (frame as f64, frame)),
            );
            assert!(frames.len() > seen);
            assert_holds(world, &path, &frames, &all_points(&grid))?;
        }
    }
    Ok(())
}
