//! Files for arrays that differ in shape, location and stretching.

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result, npy_shape};
use ndarray::{Array2, ShapeBuilder};

use crate::collective::{SharedFolder, put};
use crate::refused;

cases!(staggered:
    npy_files_have_the_shape_of_the_field,
    a_checkpoint_keeps_location_box_and_faces, vtk_files_have_the_true_positions,
    a_checkpoint_keeps_the_time_of_the_walls,
);

const FACES: [f64; 9] = [0.0, 1.0, 3.0, 7.0, 8.0, 8.5, 10.0, 14.0, 16.0];

/// The fields of [`fields`], as `a_checkpoint_keeps_location_box_and_faces` saves them.
const CHECKPOINT: &[u8] = include_bytes!("fixtures/staggered.checkpoint");

/// VTK 9.7's `vtkXMLRectilinearGridReader` finds in this file the points of the first of [`fields`],
/// and the value x + 100 y at each.
const RECTILINEAR: &[u8] = include_bytes!("fixtures/stretched.vtr");

/// A field on the faces of the first axis and one in a box, both of x + 100 y.
fn fields(world: &World) -> Result<[Field<f64, 2>; 2]> {
    let builder = Grid::builder([Axis::cells(8, 0.0..16.0), Axis::periodic(8, 0.0..8.0)]);
    let grid = builder.stretch(0, &FACES).build(world, &world.device()?)?;
    let mut fields = [
        grid.at([Face, Centre]).field()?,
        grid.field_within(s![1..4, 6..], -1.0)?,
    ];
    for field in &mut fields {
        let [x, y] = field.grid().coords::<f64>();
        field.assign(x + 100.0 * y)?;
    }
    Ok(fields)
}

fn expected() -> [Array2<f64>; 2] {
    [
        Array2::from_shape_fn((9, 8), |(i, j)| FACES[i] + 100.0 * j as f64 + 50.0),
        Array2::from_shape_fn((3, 2).f(), |(i, j)| {
            [2.0, 5.0, 7.5][i] + 100.0 * (j + 6) as f64
        }),
    ]
}

fn npy_files_have_the_shape_of_the_field(world: &World) -> Result<()> {
    let (folder, mut fields) = (SharedFolder::new(world)?, fields(world)?);
    let (ours, theirs) = (folder.join("ours.npy"), folder.join("theirs.npy"));
    for (field, expected) in fields.iter_mut().zip(expected()) {
        field.write_npy(&ours)?;
        assert_eq!(
            ndarray_npy::read_npy::<_, Array2<f64>>(&ours).unwrap(),
            expected
        );
        assert_eq!(npy_shape(world, &ours)?, expected.shape());
        if world.is_root() {
            ndarray_npy::write_npy(&theirs, &-&expected).unwrap();
        }
        world.barrier()?;
        field.read_npy(&theirs)?;
        assert_eq!(field.gather(0)?, world.is_root().then(|| -expected));
    }
    refused(
        fields[0].read_npy(&ours),
        ErrorKind::File,
        &["[3, 2]", "[9, 8]", "location"],
    );
    let grid = fields[0].grid();
    refused(
        grid.write_npy_stack(&ours, &fields),
        ErrorKind::Shape,
        &["[Face, Centre]", "its own file"],
    );
    grid.field_within(s![2..2, ..], 0.0)?.write_npy(&ours)?;
    assert_eq!(npy_shape(world, &ours)?, [0, 8]);
    Ok(())
}

fn a_checkpoint_keeps_location_box_and_faces(world: &World) -> Result<()> {
    let (folder, mut fields) = (SharedFolder::new(world)?, fields(world)?);
    let (new, old) = (folder.join("new"), folder.join("old"));
    Checkpoint::builder(world)
        .field("vx", &fields[0])
        .field("psi", &fields[1])
        .write(&new)?;
    put(world, &old, CHECKPOINT)?;
    for path in [new, old] {
        let saved = Checkpoint::open(world, path)?;
        for ((name, field), expected) in ["vx", "psi"].into_iter().zip(&mut fields).zip(expected())
        {
            field.assign(0.0)?;
            saved.restore(name, field)?;
            assert_eq!(field.gather(0)?, world.is_root().then_some(expected));
            assert_eq!(saved.axes(name)?.unwrap(), field.grid().axes());
            let rebuilt = saved.grid_builder(name)?.build(world, &world.device()?)?;
            assert_eq!(rebuilt.positions(), field.grid().positions());
        }
        refused(saved.grid_builder::<3>("vx"), ErrorKind::File, &["3 axes"]);
        let mut elsewhere = fields[1].grid().field_within(s![2..5, 6..], 0.0)?;
        refused(
            saved.restore("psi", &mut elsewhere),
            ErrorKind::File,
            &["[1, 6]", "[2..5, 6..8]"],
        );
    }
    Ok(())
}

fn vtk_files_have_the_true_positions(world: &World) -> Result<()> {
    let (folder, [vx, psi]) = (SharedFolder::new(world)?, fields(world)?);
    let (grid, path) = (psi.grid(), folder.join("a.vtr"));
    grid.write_vtk(&path, [("vx", &vx)])?;
    assert_eq!(std::fs::read(&path).unwrap(), RECTILINEAR);
    refused(
        grid.write_vtk(folder.join("a.vti"), [("vx", &vx)]),
        ErrorKind::InvalidArgument,
        &["stretched", ".vtr"],
    );
    refused(
        grid.write_vtk(&path, [("vx", &vx), ("psi", &psi)]),
        ErrorKind::Shape,
        &[".to([Face, Centre])"],
    );

    let even = Grid::builder([Axis::cells(8, 0.0..4.0), Axis::periodic(8, 0.0..8.0)])
        .build(world, &world.device()?)?;
    let corner = even
        .at([Face, Centre])
        .field_within(s![6.., ..2], 0.0_f32)?;
    even.write_vtk(folder.join("b.vti"), [("corner", &corner)])?;
    let text = String::from_utf8(std::fs::read(folder.join("b.vti")).unwrap()).unwrap();
    assert!(
        text.contains(r#"WholeExtent="6 8 0 1 0 0" Origin="0 0.5 0" Spacing="0.5 1 1""#),
        "{text}"
    );
    Ok(())
}

fn a_checkpoint_keeps_the_time_of_the_walls(world: &World) -> Result<()> {
    let folder = SharedFolder::new(world)?;
    let grid = Grid::builder([Axis::nodes(16, 0.0..1.0)]).build(world, &world.device()?)?;
    let fresh = || {
        grid.field()?
            .with_boundaries(Boundary::dirichlet(grid.time::<f64>()))
    };
    let (mut u, mut restored) = (fresh()?, fresh()?);
    u.set_time(0.1);
    u.assign_and_exchange(0.1)?;
    Checkpoint::builder(world)
        .field("u", &u)
        .write(folder.join("run"))?;
    Checkpoint::open(world, folder.join("run"))?.restore("u", &mut restored)?;
    restored.exchange()?;
    assert_eq!((restored.time(), restored.min()?), (0.1, 0.1));
    Ok(())
}
