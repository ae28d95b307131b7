//! What only Zarr has: arrays at their own locations, names of folders, and reading.

use std::fs;
use std::path::PathBuf;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result, series_times};

use crate::collective::{SharedFolder, process_grids, put};
use crate::refused;
use crate::samples::{assert_same, codes, grid};
use crate::series::{files_under, write_sample};

cases!(zarr:
    a_series_has_the_bytes_that_xarray_reads,
    version_one_opens_and_is_carried_on,
    every_element_comes_back_in_any_split,
    five_axes_and_replicas_come_back,
    arrays_that_xarray_has_saved_are_read_or_refused_by_cause,
    a_bad_array_changes_nothing,
    names_stay_inside_the_series,
    what_xarray_has_made_is_never_replaced,
    axes_may_have_any_names,
);

/// The files of a group among the fixtures. They are built in, since a GPU node has no source.
macro_rules! fixture {
    ($group:literal: $($file:literal)*) => {
        &[$(($file, include_bytes!(concat!("fixtures/", $group, "/", $file)))),*]
    };
}
type Fixture = &'static [(&'static str, &'static [u8])];
/// A series of version 1.
const SAMPLE: Fixture = fixture!("sample.zarr":
    "zarr.json" "density/zarr.json" "density/c/0/0/0" "density/c/1/0/0" "low/zarr.json"
    "low/c/0/0/0" "low/c/1/0/0" "mask/zarr.json" "mask/c/0/0/0" "mask/c/1/0/0" "v_x/zarr.json"
    "v_x/c/0/0/0" "v_x/c/1/0/0" "v_y/zarr.json" "v_y/c/0/0/0" "v_y/c/1/0/0" "time/ferrogrid.json" "time/zarr.json"
    "time/c/0" "x/zarr.json" "x/c/0" "x_face/zarr.json" "x_face/c/0" "y/zarr.json" "y/c/0"
    "y_face/zarr.json" "y_face/c/0"
);
/// Saved by xarray 2026.9 with its default compression: `codes` has those of field 0 as f32, in two chunks; `turned` has the
/// dimensions z, y, x; `packed` has a scale factor.
const XARRAY: Fixture = fixture!("xarray.zarr":
    "codes/c/0/0/0" "codes/c/1/0/0" "codes/zarr.json" "packed/zarr.json" "turned/c/0/0/0"
    "turned/zarr.json" "zarr.json"
);

fn unpack(world: &World, folder: &SharedFolder, files: Fixture) -> Result<PathBuf> {
    let group = folder.join("given.zarr");
    for (name, bytes) in files {
        fs::create_dir_all(group.join(name).parent().unwrap()).unwrap();
        put(world, &group.join(name), bytes)?;
    }
    Ok(group)
}

fn a_series_has_the_bytes_that_xarray_reads(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    write_sample(world, &folder.join("sample.zarr"))?;
    let expected = SAMPLE
        .iter()
        .map(|&(name, bytes)| (name.into(), bytes.into()));
    assert_eq!(files_under(&folder.join("sample.zarr")), expected.collect());
    Ok(())
}

fn version_one_opens_and_is_carried_on(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let path = unpack(world, &folder, SAMPLE)?;
    let axes = [Axis::cells(8, 0.0..4.0), Axis::cells(4, 0.0..8.0)];
    let grid = Grid::builder(axes)
        .stretch(1, &[0.0, 1.0, 2.0, 4.0, 8.0])
        .build(world, &world.device()?)?;
    let mut series = Series::builder(&grid, &path)
        .region(s![1..;2, ..])
        .resume()?;
    let frame = series.frame(0.5).add("density", 0.0).add("low", 7.0_f32);
    frame
        .add_vector(
            "v",
            grid.staggered()
                .map(|grid| grid.coords::<f64>().into_iter().sum::<FieldExpr<f64, 2>>()),
        )
        .add("mask", false)
        .write()?;
    series.finish()?;
    assert_eq!(series_times(world, &path)?, [0.0, 0.25, 0.5]);

    // Its points along x are every other centre, from 0.75 on.
    let kept =
        Grid::builder([Axis::cells(4, 0.25..4.25), axes[1]]).stretch(1, &[0.0, 1.0, 2.0, 4.0, 8.0]);
    let kept = kept.build(&World::single(), grid.device())?;
    let ([x, y], mut low) = (kept.coords::<f32>(), kept.field()?);
    low.read_zarr(&path, "low", 1)?;
    assert_same(&low, x + 10.0 * y + 0.25)?;
    low.read_zarr(&path, "low", 2)?;
    assert_same(&low, kept.constant(7.0))
}

fn every_element_comes_back_in_any_split(world: &World) -> Result<()> {
    fn comes_back<T: Element>(
        path: &std::path::Path,
        values: FieldExpr<'static, T, 3>,
        grid: &Grid<3>,
    ) -> Result<()> {
        let (mut series, mut field) = (Series::create(grid, path)?, grid.field()?);
        series.frame(0.0).add("u", &values).write()?;
        series.finish()?;
        field.read_zarr(path, "u", 0)?;
        assert_same(&field, values)
    }
    let folder = SharedFolder::new(world)?;
    let (path, parts) = (folder.join("run.zarr"), process_grids(world.size()));
    let grids = parts
        .into_iter()
        .map(|parts| grid(world, parts))
        .collect::<Result<Vec<_>>>()?;
    let grid = |number: usize| &grids[number % grids.len()];
    comes_back(&path, grid(0).normal::<f32>(1).cast::<f16>(), grid(0))?;
    comes_back(
        &path,
        grid(1).normal::<f64>(1) * Complex::new(1.0, -3.0),
        grid(1),
    )?;
    comes_back(&path, grid(2).normal::<f32>(1).greater(0.0), grid(2))?;
    comes_back(&path, codes::<u8>(grid(3), 0), grid(3))?;
    comes_back(&path, codes::<i32>(grid(4), 0), grid(4))?;

    // A region fills a field of that box.
    let (grid, region) = (grid(0), s![2..9, 1..4, ..]);
    let (mut series, mut boxed) = (
        Series::builder(grid, &path).region(region).create()?,
        grid.field_within(region, 0.0)?,
    );
    series.frame(0.0).add("u", codes::<f32>(grid, 0)).write()?;
    series.finish()?;
    boxed.read_zarr(&path, "u", 0)?;
    assert!(boxed.equal(codes::<f64>(grid, 0)).within(region).all()?);
    Ok(())
}

fn five_axes_and_replicas_come_back(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let axes = [5, 3, 2, 4, 9].map(|len| Axis::periodic(len, 0.0..1.0));
    let (path, grid) = (
        folder.join("run.zarr"),
        Grid::builder(axes).build(world, &world.device()?)?,
    );
    let f = grid.field_from(grid.uniform::<f64>(1))?;
    let moment = f.sum_axes::<2, 3>([3, 4])?;
    let (mut whole, mut reduced) = (
        Series::create(&grid, &path)?,
        Series::create(moment.grid(), folder.join("moment.zarr"))?,
    );
    whole.frame(0.0).add("f", &f).write()?;
    reduced.frame(0.0).add("n", &moment).write()?;
    whole.finish().and(reduced.finish())?;

    let (mut g, mut n) = (grid.field()?, moment.grid().field()?);
    g.read_zarr(&path, "f", 0)
        .and(n.read_zarr(folder.join("moment.zarr"), "n", 0))?;
    assert!(path.join("x4").is_dir());
    assert_same(&g, f.expr()).and(assert_same(&n, moment.expr()))
}

fn arrays_that_xarray_has_saved_are_read_or_refused_by_cause(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    let (path, mut u) = (unpack(world, &folder, XARRAY)?, grid.field::<f64>()?);
    u.read_zarr(&path, "codes", 0)?;
    for (name, cause) in [
        ("turned", "`transpose`"),
        ("packed", "_FillValue"),
        ("absent", "only [\"codes\", \"packed\", \"turned\"]"),
    ] {
        refused(u.read_zarr(&path, name, 0), ErrorKind::File, &[cause]);
    }
    assert_same(&u, codes(&grid, 0))
}

fn a_bad_array_changes_nothing(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    let (path, [i, ..]) = (folder.join("run.zarr"), grid.indices());
    let mut series = Series::create(&grid, &path)?;
    series
        .frame(0.0)
        .add("huge", i.equal(7).select(1e300, 1.0))
        .add("cut", 2.0)
        .write()?;
    series.finish()?;
    put(world, &path.join("cut/c/0/0/0/0"), &[0; 100])?;

    let mut u = grid.field_from(codes::<f32>(&grid, 0))?;
    for (name, frame, cause) in [
        ("huge", 0, "1e300 at index [7, 0, 0]"),
        ("huge", 1, "no frame 1"),
        ("cut", 0, "damaged"),
        ("x", 0, "shape"),
    ] {
        refused(
            u.read_zarr(&path, name, frame),
            ErrorKind::File,
            &["run.zarr", cause],
        );
    }
    refused(
        u.read_zarr(folder.join("other.zarr"), "u", 0),
        ErrorKind::File,
        &["other.zarr"],
    );
    refused(
        grid.field::<i32>()?.read_zarr(&path, "huge", 0),
        ErrorKind::File,
        &["float64", "i32"],
    );
    assert_same(&u, codes(&grid, 0))
}

fn names_stay_inside_the_series(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    let mut series = Series::create(&grid, folder.join("run.zarr"))?;
    for name in [
        "du/dx",
        "../u",
        "..",
        "a\\b",
        "zarr.json",
        ".tally",
        "__u",
        "time",
        "x",
        &"u".repeat(256),
    ] {
        refused(
            series.frame(0.0).add(name, 1.0).write(),
            ErrorKind::InvalidArgument,
            &[&format!("{name:?}")],
        );
    }
    assert!(files_under(&folder.join("")).is_empty());
    world.barrier()?;

    let (name, mut u) = ("ρ <'a' & \"b\"> $(x)", grid.field()?);
    series.frame(0.0).add(name, 1.5).write()?;
    series.finish()?;
    u.read_zarr(folder.join("run.zarr"), name, 0)?;
    assert_same(&u, grid.constant(1.5))
}

fn what_xarray_has_made_is_never_replaced(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    // A copy of a series has all its metadata, but not its mark.
    let (mark, others): (Vec<_>, Vec<_>) = SAMPLE
        .iter()
        .copied()
        .partition(|(name, _)| name.contains("ferrogrid"));
    let path = unpack(world, &folder, others.leak())?;
    refused(
        Series::create(&grid, &path),
        ErrorKind::File,
        &["not a series", "another name"],
    );

    let mark = String::from_utf8_lossy(mark[0].1).replace("\"low\",", "");
    put(world, &path.join("time/ferrogrid.json"), mark.as_bytes())?;
    let before = files_under(&path);
    let outcome = Series::create(&grid, &path)?
        .frame(0.0)
        .add("u", 1.0)
        .write();
    refused(outcome, ErrorKind::File, &["added the array \"low\""]);
    assert_eq!(files_under(&path), before);
    Ok(())
}

fn axes_may_have_any_names(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let grid = Grid::builder([Axis::periodic(8, 0.0..1.0); 2]).build(world, &world.device()?)?;
    let (path, mut u) = (folder.join("run.zarr"), grid.field()?);
    let builder = || Series::builder(&grid, &path).axes(["z", "x"]);
    let outcome = builder()
        .attribute_of("u", "scale_factor", 2)
        .create()?
        .frame(0.0)
        .add("u", 1.0)
        .write();
    refused(
        outcome,
        ErrorKind::InvalidArgument,
        &["scale_factor", "xarray"],
    );

    let mut series = builder().attribute_of("v_x", "units", "m/s").create()?;
    series.frame(0.0).add_vector("v", [1.0, 2.0, 3.0]).write()?;
    series.finish()?;
    for (name, value) in [("v_z", 1.0), ("v_x", 2.0), ("v_2", 3.0)] {
        u.read_zarr(&path, name, 0)?;
        assert_same(&u, grid.constant(value))?;
        let metadata = fs::read_to_string(path.join(name).join("zarr.json")).unwrap();
        assert_eq!(metadata.contains("m/s"), name == "v_x");
    }
    Ok(())
}
