//! Grids and fields for the tests of files.

use std::path::Path;

use ferrogrid::Result;
use ferrogrid::prelude::*;

/// No two lengths are equal, so that swapped axes show.
pub const SHAPE: [usize; 3] = [11, 9, 8];

pub fn grid(world: &World, parts: [usize; 3]) -> Result<Grid<3>> {
    let axes = SHAPE.map(|n| Axis::periodic(n, 0.0..1.0));
    Grid::builder(axes)
        .process_grid(parts)
        .build(world, &world.device()?)
}

/// The value of field `w` at a point. Its digits spell both.
pub fn code(w: usize, [i, j, k]: [usize; 3]) -> i64 {
    (1_000_000 * (w + 1) + 10_000 * i + 100 * j + k) as i64
}

/// [`code`] at every point.
pub fn codes<T: Element>(grid: &Grid<3>, w: usize) -> FieldExpr<'static, T, 3> {
    let [i, j, k] = grid.indices();
    (10_000 * i + 100 * j + k + code(w, [0; 3])).cast()
}

#[track_caller]
pub fn assert_same<T: Element, const N: usize>(
    found: &Field<T, N>,
    expected: FieldExpr<'_, T, N>,
) -> Result<()> {
    let expected = found.grid().field_from(expected)?;
    assert_eq!(found.local().to_vec()?, expected.local().to_vec()?);
    Ok(())
}

/// Where `needle` first occurs.
pub fn find(bytes: &[u8], needle: &str) -> usize {
    bytes
        .windows(needle.len())
        .position(|window| window == needle.as_bytes())
        .expect(needle)
}

/// The files in the folder of `path`, sorted.
pub fn files_beside(path: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(path.parent().unwrap()).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}
