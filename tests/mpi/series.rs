//! Series in both formats: their bytes, and restarts. `scripts/check-series` opens the fixtures with xarray and VTK.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result, series_times};

use crate::collective::{SharedFolder, process_grids, put};
use crate::refused;
use crate::samples::{code, codes, find, grid};

cases!(series:
    a_vtk_series_has_the_bytes_that_vtk_reads,
    a_frame_has_the_values_of_its_call_in_any_split_and_region,
    a_frame_of_many_chunks_is_whole,
    a_resumed_series_replaces_the_later_frames_and_a_created_one_all,
    a_series_is_carried_on_only_with_its_own_arrays,
);

/// One for each format of this build.
pub const NAMES: &[&str] = &[
    "run.pvd",
    #[cfg(feature = "zarr")]
    "run.zarr",
];

/// The files under `folder`, by their paths in it.
pub fn files_under(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let named = |file: PathBuf| {
        (
            file.strip_prefix(folder).unwrap().display().to_string(),
            fs::read(&file).unwrap(),
        )
    };
    files.filter(|file| file.is_file()).map(named).collect()
}

/// The series of the fixtures: staggered, stretched, with a vector, a lower precision, and texts that need escaping.
pub fn write_sample(world: &World, path: &Path) -> Result<()> {
    let axes = [Axis::cells(8, 0.0..4.0), Axis::cells(4, 0.0..8.0)];
    let grid = Grid::builder(axes)
        .stretch(1, &[0.0, 1.0, 2.0, 4.0, 8.0])
        .build(world, &world.device()?)?;
    let mut series = Series::builder(&grid, path)
        .region(s![1..;2, ..])
        .attribute("title", "a \"<b>\" & ρ\\n\n")
        .attribute_of("v", "units", "m/s")
        .attribute_of("x", "units", "km")
        .create()?;
    for time in [0.0, 0.25] {
        let values = |grid: &Grid<2>| {
            let [x, y] = grid.coords::<f64>();
            grid.field_from(x + 10.0 * y + time)
        };
        let (p, [vx, vy]) = (values(&grid)?, grid.staggered().each_ref().map(values));
        let frame = series
            .frame(time)
            .add("density", &p)
            .add("low", p.cast::<f32>());
        frame
            .add_vector("v", [&vx?, &vy?])
            .add("mask", p.greater(20.0))
            .write()?;
    }
    series.finish()
}

/// The first array of a frame, with the first axis fastest.
fn first_array(path: &Path, frame: usize, shape: [usize; 3]) -> Result<Vec<i64>> {
    #[cfg(feature = "zarr")]
    if path.is_dir() {
        let grid = Grid::builder(shape.map(|len| Axis::periodic(len, 0.0..1.0))).ghosts(0);
        let mut field = grid.build(&World::single(), &Device::cpu())?.field()?;
        field.read_zarr(path, "u", frame)?;
        return field.local().to_vec();
    }
    let bytes = fs::read(path.with_file_name(format!("run_frames/{frame:06}.vti"))).unwrap();
    let words = bytes[find(&bytes, "\n   _") + 5..]
        .chunks(8)
        .take(1 + shape.iter().product::<usize>());
    let mut words = words.map(|word| i64::from_le_bytes(word.try_into().unwrap()));
    assert_eq!(
        words.next(),
        Some(8 * shape.iter().product::<usize>() as i64)
    );
    Ok(words.collect())
}

/// Asserts that the series has these times, and the [`code`]s of these fields at these indices.
#[track_caller]
pub fn assert_holds(
    world: &World,
    path: &Path,
    frames: &[(f64, usize)],
    [xs, ys, zs]: &[Vec<usize>; 3],
) -> Result<()> {
    assert_eq!(
        series_times(world, path)?,
        Vec::from_iter(frames.iter().map(|frame| frame.0))
    );
    for (frame, &(_, w)) in frames.iter().enumerate().filter(|_| world.is_root()) {
        let expected = zs.iter().flat_map(|&k| {
            ys.iter()
                .flat_map(move |&j| xs.iter().map(move |&i| code(w, [i, j, k])))
        });
        let found = first_array(path, frame, [xs.len(), ys.len(), zs.len()])?;
        assert!(
            found.into_iter().eq(expected),
            "frame {frame} of {}",
            path.display()
        );
    }
    world.barrier()
}

pub fn all_points(grid: &Grid<3>) -> [Vec<usize>; 3] {
    grid.shape().map(|len| (0..len).collect())
}

pub fn write_codes(mut series: Series<3>, grid: &Grid<3>, frames: &[(f64, usize)]) -> Result<()> {
    for &(time, w) in frames {
        series.frame(time).add("u", codes::<i64>(grid, w)).write()?;
    }
    series.finish()
}

fn a_vtk_series_has_the_bytes_that_vtk_reads(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    write_sample(world, &folder.join("sample.pvd"))?;
    let expected: [(&str, &[u8]); 3] = [
        ("sample.pvd", include_bytes!("fixtures/sample.pvd")),
        (
            "sample_frames/000000.vtr",
            include_bytes!("fixtures/sample_frames/000000.vtr"),
        ),
        (
            "sample_frames/000001.vtr",
            include_bytes!("fixtures/sample_frames/000001.vtr"),
        ),
    ];
    assert_eq!(
        files_under(&folder.join("")),
        expected
            .map(|(name, bytes)| (name.into(), bytes.into()))
            .into()
    );
    Ok(())
}

fn a_frame_has_the_values_of_its_call_in_any_split_and_region(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let regions = [
        (
            s![.., .., ..],
            [(0..11).collect(), (0..9).collect(), (0..8).collect()],
        ),
        (
            s![2..-1;3, -1.., ..;5],
            [vec![2, 5, 8], vec![8], vec![0, 5]],
        ),
    ];
    for (number, parts) in process_grids(world.size()).enumerate() {
        let (grid, path) = (
            grid(world, parts)?,
            folder.join(NAMES[number % NAMES.len()]),
        );
        for (region, points) in &regions {
            let mut series = Series::builder(&grid, &path).region(*region).create()?;
            let mut u = grid.field_from(codes::<i64>(&grid, 0))?;
            for frame in 0..2 {
                series
                    .frame(frame as f64)
                    .add("u", &u)
                    .add("other", u.cast::<f32>())
                    .write()?;
                u.assign(codes(&grid, frame + 1))?;
            }
            series.finish()?;
            assert_holds(world, &path, &[(0.0, 0), (1.0, 1)], points)?;
        }
    }
    Ok(())
}

fn a_frame_of_many_chunks_is_whole(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let axes = [131, 97, 101].map(|len| Axis::periodic(len, 0.0..1.0));
    let grid = Grid::builder(axes).build(world, &world.device()?)?;
    for path in NAMES.iter().map(|name| folder.join(name)) {
        write_codes(Series::create(&grid, &path)?, &grid, &[(0.5, 3)])?;
        assert_holds(world, &path, &[(0.5, 3)], &all_points(&grid))?;
    }
    Ok(())
}

fn a_resumed_series_replaces_the_later_frames_and_a_created_one_all(world: &World) -> Result<()> {
    let grid = grid(world, [0; 3])?;
    for name in NAMES {
        let (folder, fresh) = (SharedFolder::new(world)?, SharedFolder::new(world)?);
        let path = folder.join(name);
        let resume = || Series::builder(&grid, &path).resume();
        write_codes(resume()?, &grid, &[(0.0, 0), (1.0, 1), (2.0, 2), (3.0, 3)])?;
        let note = folder.join("run_frames/000003.clipped.vti");
        fs::create_dir_all(note.parent().unwrap()).unwrap();
        put(world, &note, b"my own")?;
        write_codes(resume()?, &grid, &[(1.0, 7)])?;
        if world.is_root() {
            fs::remove_file(note).expect("a file that is no frame stays");
        }
        write_codes(resume()?, &grid, &[(1.5, 8)])?;
        write_codes(Series::create(&grid, &path)?, &grid, &[])?;
        let frames = [(0.0, 0), (1.0, 7), (1.5, 8)];
        assert_holds(world, &path, &frames, &all_points(&grid))?;
        // Nothing is left of the frames that were replaced.
        write_codes(Series::create(&grid, fresh.join(name))?, &grid, &frames)?;
        assert_eq!(files_under(&folder.join("")), files_under(&fresh.join("")));

        let mut series = Series::create(&grid, &path)?;
        series.frame(9.0).add("u", codes::<i64>(&grid, 4)).write()?;
        drop(series);
        world.barrier()?;
        assert_holds(world, &path, &[(9.0, 4)], &all_points(&grid))?;
    }
    Ok(())
}

fn a_series_is_carried_on_only_with_its_own_arrays(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    let longer = Grid::builder(grid.shape().map(|len| Axis::periodic(len, 0.0..2.0)))
        .build(world, grid.device())?;
    for path in NAMES.iter().map(|name| folder.join(name)) {
        let frames = [(0.0, 0), (1.0, 1)];
        write_codes(Series::create(&grid, &path)?, &grid, &frames)?;
        let resume = |grid| Series::builder(grid, &path);
        let outcomes = [
            resume(&grid)
                .resume()?
                .frame(1.0)
                .add("v", codes::<i64>(&grid, 0))
                .write(),
            resume(&grid)
                .resume()?
                .frame(1.0)
                .add("u", codes::<f64>(&grid, 0))
                .write(),
            resume(&grid)
                .region(s![1.., .., ..])
                .resume()?
                .frame(1.0)
                .add("u", codes::<i64>(&grid, 0))
                .write(),
            resume(&longer)
                .resume()?
                .frame(1.0)
                .add("u", codes::<i64>(&longer, 0))
                .write(),
        ];
        for outcome in outcomes {
            refused(
                outcome,
                ErrorKind::File,
                &["cannot carry on", "run.", "another name"],
            );
        }
        assert_holds(world, &path, &frames, &all_points(&grid))?;
        write_codes(
            resume(&grid).attribute("note", "restarted").resume()?,
            &grid,
            &[(2.0, 2)],
        )?;
        assert_holds(
            world,
            &path,
            &[(0.0, 0), (1.0, 1), (2.0, 2)],
            &all_points(&grid),
        )?;
    }
    Ok(())
}
