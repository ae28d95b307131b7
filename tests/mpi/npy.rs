//! `.npy` files, against `ndarray-npy` reading and writing whole arrays.

use ferrogrid::Result;
use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind};
use ndarray::{Array3, Array4, ShapeBuilder};
use ndarray_npy::{WriteNpyExt, read_npy};

use crate::collective::{SharedFolder, process_grids, put};
use crate::samples::{SHAPE, assert_same, code, codes, files_beside, find, grid};
use crate::{assert_unanimous, refused};

cases!(npy:
    fields_and_stacks_are_written_in_their_index_order,
    either_order_precision_and_byte_order_is_read,
    other_elements_and_fewer_axes,
    a_file_fills_a_region_and_leaves_the_rest,
    a_bad_file_is_one_error_on_every_rank_and_changes_nothing,
    a_failed_write_leaves_nothing_behind,
    arrays_of_many_stretches_go_in_few_calls_in_any_split,
    the_first_value_that_does_not_fit_is_named_and_changes_nothing,
);

fn field_array(fortran: bool) -> Array3<i64> {
    Array3::from_shape_fn(SHAPE.set_f(fortran), |index| code(0, index.into()))
}

fn stack_array(fortran: bool) -> Array4<i64> {
    let [nx, ny, nz] = SHAPE;
    Array4::from_shape_fn([2, nz, ny, nx].set_f(fortran), |(w, k, j, i)| {
        code(w, [i, j, k])
    })
}

fn to_bytes(array: impl WriteNpyExt) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

fn big_endian(mut bytes: Vec<u8>, size: usize) -> Vec<u8> {
    let (mark, data) = (find(&bytes, "<f"), find(&bytes, " \n") + 2);
    bytes[mark] = b'>';
    bytes[data..].chunks_mut(size).for_each(<[u8]>::reverse);
    bytes
}

fn fields_and_stacks_are_written_in_their_index_order(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    for parts in process_grids(world.size()) {
        let grid = grid(world, parts)?;
        let fields = [
            grid.field_from(codes::<i64>(&grid, 0))?,
            grid.field_from(codes(&grid, 1))?,
        ];
        fields[0].write_npy(folder.join("field.npy"))?;
        grid.write_npy_stack(folder.join("stack.npy"), &fields)?;
        assert_eq!(
            read_npy::<_, Array3<i64>>(folder.join("field.npy")).unwrap(),
            field_array(false)
        );
        assert_eq!(
            std::fs::read(folder.join("stack.npy")).unwrap(),
            to_bytes(stack_array(false))
        );
    }
    Ok(())
}

fn a_file_fills_a_region_and_leaves_the_rest(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let (path, region) = (folder.join("part.npy"), s![3..10, ..2, 5..]);
    for (number, parts) in process_grids(world.size()).enumerate() {
        let part = Array3::from_shape_fn([7, 2, 3].set_f(number % 2 == 0), |(i, j, k)| {
            code(1, [i + 3, j, k + 5])
        });
        put(world, &path, &to_bytes(part))?;
        let grid = grid(world, parts)?;
        let [i, j, k] = grid.indices();
        let is_inside = i.greater(2) & i.less(10) & j.less(2) & k.greater(4);

        let mut u = grid.field_from(codes::<f64>(&grid, 0))?;
        u.read_npy_within(&path, region)?;
        let outcome = u.read_npy_within(&path, s![3.., ..2, 5..]);
        refused(
            outcome,
            ErrorKind::File,
            &["[7, 2, 3]", "[8, 2, 3]", "region"],
        );
        assert_same(
            &u,
            is_inside.select(codes::<f64>(&grid, 1), codes::<f64>(&grid, 0)),
        )?;

        let mut boxed = grid.field_within(s![2.., ..5, 4..], 0.0)?;
        boxed.read_npy_within(&path, region)?;
        assert!(
            boxed
                .equal(is_inside.select(codes::<f64>(&grid, 1), 0.0))
                .all()?
        );
        let outcome = boxed.read_npy_within(&path, s![1..8, ..2, 5..]);
        refused(outcome, ErrorKind::Shape, &["covers only"]);
    }
    Ok(())
}

fn either_order_precision_and_byte_order_is_read(world: &World) -> Result<()> {
    fn forms<D: ndarray::Dimension>(array: ndarray::Array<i64, D>) -> [Vec<u8>; 4] {
        let (single, double) = (
            to_bytes(array.mapv(|v| v as f32)),
            to_bytes(array.mapv(|v| v as f64)),
        );
        [
            big_endian(single.clone(), 4),
            big_endian(double.clone(), 8),
            single,
            double,
        ]
    }
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    let path = folder.join("in.npy");
    for fortran in [false, true] {
        for (field, stack) in forms(field_array(fortran))
            .iter()
            .zip(&forms(stack_array(fortran)))
        {
            let (mut u, mut pair) = (grid.field::<f32>()?, [grid.field::<f64>()?, grid.field()?]);
            put(world, &path, field)?;
            u.read_npy(&path)?;
            assert_same(&u, codes(&grid, 0))?;
            put(world, &path, stack)?;
            grid.read_npy_stack(&path, &mut pair)?;
            assert_same(&pair[0], codes(&grid, 0))?;
            assert_same(&pair[1], codes(&grid, 1))?;
            refused(u.shift(0, 1).max(), ErrorKind::StaleGhosts, &[]);
        }
    }
    Ok(())
}

fn other_elements_and_fewer_axes(world: &World) -> Result<()> {
    fn check<T: Element + ndarray_npy::ReadableElement>(
        grid: &Grid<1>,
        values: FieldExpr<'_, T, 1>,
        expected: impl Fn(i32) -> T,
    ) -> Result<()> {
        let (folder, mut back) = (SharedFolder::new(grid.world())?, grid.field()?);
        grid.field_from(values.clone())?
            .write_npy(folder.join("a.npy"))?;
        let array: ndarray::Array1<T> = read_npy(folder.join("a.npy")).unwrap();
        assert_eq!(array.to_vec(), Vec::from_iter((-9..10).map(expected)));
        back.read_npy(folder.join("a.npy"))?;
        assert_same(&back, values)
    }
    let grid = Grid::builder([Axis::periodic(19, 0.0..1.0)]).build(world, &world.device()?)?;
    let i = &grid.indices()[0] - 9;
    check(&grid, i.cast::<i32>(), |i| i)?;
    check(&grid, i.cast::<u8>(), |i| i as u8)?;
    check(&grid, i.greater(2), |i| i > 2)?;
    check(&grid, i.cast::<f32>() * Complex::new(1.0_f32, 2.0), |i| {
        Complex::new(i as f32, 2.0 * i as f32)
    })
}

fn a_bad_file_is_one_error_on_every_rank_and_changes_nothing(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world, [0; 3])?);
    let (path, mut u) = (
        folder.join("bad.npy"),
        grid.field_from(codes::<i64>(&grid, 5))?,
    );
    refused(
        u.read_npy(&path),
        ErrorKind::File,
        &["bad.npy", "os error 2"],
    );
    refused(
        u.read_npy(folder.join("")),
        ErrorKind::File,
        &["it is a folder"],
    );

    let good = to_bytes(field_array(true));
    let files = [
        (good[..good.len() - 1].to_vec(), "cut short"),
        ([&good[..], b"\n"].concat(), "damaged"),
        (good[..40].to_vec(), "ends within its header"),
        (vec![], "does not start as a .npy file"),
        (b"1,2,3\n4,5,6\n".to_vec(), "does not start as a .npy file"),
        (
            to_bytes(field_array(true).reversed_axes()),
            "[8, 9, 11], but [11, 9, 8] is needed; save its transpose",
        ),
        (to_bytes(stack_array(false)), "[2, 8, 9, 11]"),
        (
            to_bytes(field_array(true).mapv(|v| v as f64)),
            "'<f8', but the field's are i64",
        ),
        (
            to_bytes(field_array(true).mapv(|v| v as f32)),
            "astype('i8')",
        ),
    ];
    for (bytes, cause) in files {
        put(world, &path, &bytes)?;
        assert_unanimous(
            world,
            &refused(u.read_npy(&path), ErrorKind::File, &["bad.npy", cause]),
        );
    }
    assert_same(&u, codes(&grid, 5))
}

fn a_failed_write_leaves_nothing_behind(world: &World) -> Result<()> {
    let (folder, u) = (
        SharedFolder::new(world)?,
        grid(world, [0; 3])?.field::<f64>()?,
    );
    let missing = u.write_npy(folder.join("nowhere/u.npy"));
    assert_unanimous(
        world,
        &refused(missing, ErrorKind::File, &["cannot write", "nowhere/u.npy"]),
    );
    refused(
        u.write_npy(folder.join("")),
        ErrorKind::File,
        &["it is a folder"],
    );
    if world.size() > 1 {
        let own = folder.join(&format!("{}.npy", world.rank()));
        refused(
            u.write_npy(own),
            ErrorKind::Communication,
            &["0.npy", "1.npy"],
        );
    }
    assert_eq!(files_beside(&folder.join("u.npy")), [""; 0]);
    Ok(())
}

/// 16 MB in `i64`, which is several stretches of a file. No split of it is even.
const LONG: [usize; 3] = [97, 41, 499];

fn long_grid(world: &World, parts: [usize; 3]) -> Result<Grid<3>> {
    let builder = Grid::builder(LONG.map(|n| Axis::periodic(n, 0.0..1.0)));
    builder.process_grid(parts).build(world, &world.device()?)
}

/// Asserts that `work` makes at most `most` system calls that read or write, over all ranks.
fn assert_few_calls(world: &World, most: u64, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let calls = || {
        let counters = std::fs::read_to_string("/proc/thread-self/io").ok()?;
        let calls = counters.lines().filter(|line| line.starts_with("sysc"));
        calls
            .map(|line| line[6..].trim().parse::<u64>().ok())
            .sum::<Option<u64>>()
    };
    let (before, (), after) = (calls(), work()?, calls());
    if before.is_none() {
        eprintln!("system calls are not counted, since this system has no /proc/thread-self/io");
    }
    let all = world.all_gather(&[after.unwrap_or(0) - before.unwrap_or(0)])?;
    // Each rank also reads the header and its counters.
    assert!(
        all.iter().sum::<u64>() <= most + 16 * all.len() as u64,
        "{all:?}"
    );
    Ok(())
}

fn arrays_of_many_stretches_go_in_few_calls_in_any_split(world: &World) -> Result<()> {
    let (folder, [nx, ny, nz]) = (SharedFolder::new(world)?, LONG);
    let value = |w: usize, [i, j, k]: [usize; 3]| (((w * nx + i) * ny + j) * nz + k) as i64;
    let expected = Array3::from_shape_fn(LONG, |index| value(0, index.into()));
    let [path, c_order, interleaved] = ["u", "c", "f"].map(|name| folder.join(name));
    let stack = Array4::from_shape_fn([2, nz, ny, nx].f(), |(w, k, j, i)| {
        value(w, [i, j, k]) as i32
    });
    put(world, &c_order, &to_bytes(expected.view()))?;
    put(world, &interleaved, &to_bytes(stack))?;

    for parts in process_grids(world.size()) {
        let grid = long_grid(world, parts)?;
        let [i, j, k] = grid.indices();
        let values = |w| (&i * ny as i64 + &j) * nz as i64 + &k + value(w, [0; 3]);
        let [mut u, mut v] = [grid.field_from(values(0))?, grid.field()?];
        // A GPU's driver reads files of its own when it first compiles a kernel.
        u.write_npy(&path)?;
        v.read_npy(&path)?;
        // That is one call a megabyte, and a read has two passes. The array has over 20,000 rows.
        let most = if grid.device().is_cpu() { 16 } else { 1000 };
        assert_few_calls(world, most, || u.write_npy(&path))?;
        assert_few_calls(world, 2 * most, || v.read_npy(&path))?;
        assert!(read_npy::<_, Array3<i64>>(&path).unwrap() == expected);

        let is = |field: &Field<i64, 3>, w| field.equal(values(w)).all();
        assert!(is(&v, 0)?);
        v.assign(0)?;
        assert_few_calls(world, 2 * most, || v.read_npy(&c_order))?;
        assert!(is(&v, 0)?);
        grid.read_npy_stack(&interleaved, [&mut v, &mut u])?;
        assert!(is(&v, 0)? && is(&u, 1)?);

        // The checksum is added up from the stretches of one split, and checked on another.
        Checkpoint::builder(world).field("u", &u).write(&path)?;
        let mut whole = long_grid(&World::single(), [1; 3])?.field::<i64>()?;
        Checkpoint::open(&World::single(), &path)?.restore("u", &mut whole)?;
        assert_eq!(whole.local().get([96, 40, 498])?, value(1, [96, 40, 498]));
        Checkpoint::open(world, &path)?.restore("u", &mut v)?;
        assert!(is(&v, 1)?);
    }
    Ok(())
}

fn the_first_value_that_does_not_fit_is_named_and_changes_nothing(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, long_grid(world, [0; 3])?);
    let (path, mut u) = (folder.join("huge.npy"), grid.field_from(7.0_f32)?);
    for (fortran, first) in [
        (true, "1e300 at index [96, 2, 300]"),
        (false, "-1e200 at index [80, 40, 498]"),
    ] {
        let mut array = Array3::<f64>::ones(LONG.set_f(fortran));
        (array[[96, 2, 300]], array[[80, 40, 498]]) = (1e300, -1e200);
        put(world, &path, &to_bytes(array))?;
        let message = refused(
            u.read_npy(&path),
            ErrorKind::File,
            &["huge.npy", first, "f32"],
        );
        assert_unanimous(world, &message);
        // The shift shows that the ghosts have not become stale either.
        assert_eq!((u.shift(0, 1).min()?, u.max()?), (7.0, 7.0));
    }
    Ok(())
}
