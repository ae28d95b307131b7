//! VTK image data.

use ferrogrid::ErrorKind;
use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::collective::SharedFolder;
use crate::refused;

cases!(vtk: an_image_has_the_bytes_that_vtk_reads, values_of_another_grid_or_of_a_region_are_refused, names_that_cannot_be_written_are_refused);

const NAMES: [&str; 2] = ["x + 10 y", "ρ <\"a\" & 'b'>\n"];

/// VTK 9.7's `vtkXMLImageDataReader` finds in this file the two names, the points of the grid below,
/// and the values x + 10 y and −y at each.
const EXPECTED: &[u8] = include_bytes!("fixtures/image.vti");

fn grid(world: &World) -> Result<Grid<2>> {
    let axes = [Axis::cells(8, 0.0..2.0), Axis::nodes(9, -1.0..3.0)];
    Grid::builder(axes).ghosts(0).build(world, &world.device()?)
}

fn an_image_has_the_bytes_that_vtk_reads(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world)?);
    let [x, y] = grid.coords::<f32>();
    let formulas = [x + 10.0 * &y, 0.0 - y];
    let fields = [
        grid.field_from(&formulas[0])?,
        grid.field_from(&formulas[1])?,
    ];
    grid.write_vtk(folder.join("a.vti"), NAMES.iter().zip(&fields))?;
    assert_eq!(std::fs::read(folder.join("a.vti")).unwrap(), EXPECTED);
    grid.write_vtk(folder.join("b.vti"), NAMES.iter().zip(formulas))?;
    assert_eq!(std::fs::read(folder.join("b.vti")).unwrap(), EXPECTED);
    Ok(())
}

fn values_of_another_grid_or_of_a_region_are_refused(world: &World) -> Result<()> {
    let (folder, other, grid) = (SharedFolder::new(world)?, grid(world)?, grid(world)?);
    let (path, u) = (folder.join("a.vti"), grid.field::<f64>()?);
    let outcome = other.write_vtk(&path, [("u", &u)]);
    refused(outcome, ErrorKind::Shape, &["two grids"]);
    let outcome = grid.write_vtk(&path, [("u", u.within(s![1.., ..]))]);
    refused(
        outcome,
        ErrorKind::Shape,
        &["regions", "[1..8, 0..9]", "leave out `within`"],
    );
    let outcome = grid.write_vtk(&path, [("u", u.shift(0, 1))]);
    refused(outcome, ErrorKind::StaleGhosts, &["ghost"]);
    assert!(!path.exists());
    Ok(())
}

fn names_that_cannot_be_written_are_refused(world: &World) -> Result<()> {
    let (folder, grid) = (SharedFolder::new(world)?, grid(world)?);
    let (path, u) = (folder.join("a.vti"), grid.field::<f64>()?);
    for (name, cause) in [("u", "twice"), ("", "empty"), ("a\u{7}", "XML")] {
        let outcome = grid.write_vtk(&path, [("u", &u), (name, &u)]);
        refused(outcome, ErrorKind::InvalidArgument, &["a.vti", cause]);
    }
    assert!(!path.exists());
    Ok(())
}
