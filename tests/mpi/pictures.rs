//! Planes as PNG files, read back by the `png` crate.

use std::io::Cursor;
use std::path::Path;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Result};
use ndarray::Array2;

use crate::collective::SharedFolder;
use crate::refused;

cases!(pictures: a_picture_shows_its_plane_upright, a_stretched_axis_is_drawn_by_position);

const GREEN: [u8; 3] = [0, 255, 0];

/// By row from the top, and column.
fn pixels(path: &Path) -> Array2<[u8; 3]> {
    let mut reader = png::Decoder::new(Cursor::new(std::fs::read(path).unwrap()))
        .read_info()
        .unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    Array2::from_shape_vec(
        (frame.height as usize, frame.width as usize),
        bytes.as_chunks().0.to_vec(),
    )
    .unwrap()
}

fn a_picture_shows_its_plane_upright(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let grid = Grid::builder([8, 4, 16].map(|len| Axis::periodic(len, 0.0..1.0)))
        .build(world, &world.device()?)?;
    let [i, j, k] = grid.indices();
    let is_marked = i.equal(1) & j.equal(3) & k.equal(8);
    let u = grid.field_from(is_marked.select(f64::NAN, i.cast::<f64>() - 3.5))?;

    u.write_png(folder.join("xy.png"))?;
    let xy = pixels(&folder.join("xy.png"));
    assert_eq!(xy.dim(), (256, 512));
    assert!(
        xy.indexed_iter()
            .all(|((row, column), &pixel)| (pixel == GREEN) == (row < 64 && column / 64 == 1))
    );
    let ([red, _, blue], [other_red, _, other_blue]) = (xy[[255, 0]], xy[[255, 511]]);
    assert!(blue > red && other_red > other_blue);

    u.within(s![.., 3..=3, ..])
        .write_png(folder.join("xz.png"))?;
    let xz = pixels(&folder.join("xz.png"));
    assert_eq!(xz.dim(), (512, 256));
    assert!(
        xz.indexed_iter()
            .all(|((row, column), &pixel)| (pixel == GREEN) == (row / 32 == 7 && column / 32 == 1))
    );

    u.write_png("/dev/null")?;
    refused(
        u.write_png(folder.join("missing/a.png")),
        ErrorKind::File,
        &["a.png"],
    );
    refused(
        u.within(s![2..2, .., ..]).write_png(folder.join("a.png")),
        ErrorKind::Shape,
        &["no points"],
    );
    Ok(())
}

fn a_stretched_axis_is_drawn_by_position(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let faces = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 16.0];
    let grid = Grid::builder([Axis::nodes(8, 0.0..16.0)])
        .stretch(0, &faces)
        .ghosts(0)
        .build(world, &world.device()?)?;
    let [x] = grid.coords::<f32>();
    x.equal(16.0)
        .select(f32::INFINITY, &x)
        .write_png(folder.join("a.png"))?;
    // The last point is the nearest from 11 on.
    assert!(
        pixels(&folder.join("a.png"))
            .indexed_iter()
            .all(|((_, column), &pixel)| (pixel == GREEN) == (column >= 11 * 32))
    );
    Ok(())
}
