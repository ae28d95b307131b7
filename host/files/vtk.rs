//! VTK images and rectilinear grids, for ParaView and VisIt.

use std::fmt::Display;
use std::panic::Location;
use std::path::Path;

use super::draft::{Draft, require_distinct};
use super::encoding::Encoding;
use super::spread::Spread;
use crate::error::{Result, err};
use crate::expr::Operand;
use crate::grid::{Grid, Lattice, OnGrid};
use crate::tensor::{Block, Element, Order, Type};

const FOOTER: &str = "\n  </AppendedData>\n</VTKFile>\n";

impl<const N: usize> Grid<N> {
    /// Writes named fields or field expressions as the point data of one VTK file: a rectilinear grid
    /// if its name ends in `.vtr`, as it must if an axis is stretched, and else an image, `.vti`. Its
    /// points are the coordinates of the values' location. A complex field has two components. An
    /// earlier file stays until the new one is whole. Collective.
    ///
    /// ```
    /// # use ferrogrid::prelude::*;
    /// # let (world, folder) = (World::single(), tempfile::tempdir().unwrap());
    /// let grid = Grid::builder([Axis::cells(8, 0.0..1.0); 2]).build(&world, &world.device()?)?;
    /// let [x, y] = grid.coords::<f32>();
    /// let (u, v) = (grid.field_from(-y)?, grid.field_from(x)?);
    /// grid.write_vtk(folder.path().join("flow.vti"), [("u", &u), ("v", &v)])?;
    /// grid.write_vtk(folder.path().join("speed.vti"), [("u", u.expr()), ("speed", u.hypot(&v))])?;
    /// # Ok::<(), ferrogrid::Error>(())
    /// ```
    ///
    /// # Errors
    /// On every rank, if the file cannot be written, the values are of another grid, have a region,
    /// differ in location or cannot be evaluated, or a name is empty, is repeated or holds a
    /// character that XML has no way to write. VTK has no `f16`, and at most 3 axes.
    #[track_caller]
    pub fn write_vtk<'a, T: Element>(
        &self,
        path: impl AsRef<Path>,
        fields: impl IntoIterator<Item = (impl AsRef<str>, impl Operand<'a, N, OnGrid, Element = T>)>,
    ) -> Result<()> {
        let at = Location::caller();
        let named = fields
            .into_iter()
            .map(|(name, values)| (name.as_ref().to_owned(), values.into_expr()));
        let (names, fields): (Vec<_>, Vec<_>) = named.unzip();
        let (world, path) = (self.world(), path.as_ref());
        let (lattice, points, fields) = world.agree(self.local_values(fields, at))?;
        world.require_same(
            "the fields to write",
            &(
                &names,
                lattice.ranges(points),
                lattice.locations(),
                Encoding::of::<T>().code(),
            ),
        )?;
        require_distinct(path, names.iter().map(String::as_str))?;

        // Each array follows its own length in bytes.
        let spread = Spread::of(&lattice, points, Order::ColumnMajor, size_of::<T>());
        let len = spread.len() * size_of::<T>() as u64;
        let stride = size_of_val(&len) as u64 + len;
        let contents = Contents {
            lattice: &lattice,
            points,
            names: &names,
            part: T::TYPE,
            components: T::PARTS,
        };
        let header = contents.header(path, stride)?;
        let offset = |index: usize| header.len() as u64 + index as u64 * stride;

        let end = offset(fields.len());
        let draft = Draft::create(world, path, end + FOOTER.len() as u64)?;
        draft.write_once(0, header.as_bytes())?;
        for (index, values) in fields.iter().enumerate() {
            draft.write_once(offset(index), &len.to_le_bytes())?;
            let start = offset(index + 1) - len;
            spread.drain(values, &mut |before, bytes| {
                draft.write_at(start + before * size_of::<T>() as u64, bytes)
            })?;
        }
        draft.write_once(end, FOOTER.as_bytes())?;
        draft.commit()
    }
}

struct Contents<'a> {
    lattice: &'a Lattice,
    points: Block,
    names: &'a [String],
    part: Type,
    components: usize,
}

impl Contents<'_> {
    fn header(&self, path: &Path, stride: u64) -> Result<String> {
        let Self {
            lattice, points, ..
        } = *self;
        if lattice.axes().len() > 3 {
            return Err(err!(
                Unsupported,
                "cannot write {}: the grid has {} axes, and VTK takes 3; use .npy, or drop some with `sum_axes`",
                path.display(),
                lattice.axes().len()
            ));
        }
        if let Some(len) = lattice
            .shape()
            .into_iter()
            .find(|&len| i32::try_from(len).is_err())
        {
            return Err(err!(
                Limit,
                "cannot write {}: an axis has {len} points, and VTK takes fewer than 2³¹; use .npy",
                path.display()
            ));
        }
        let range =
            |axis: usize| format!("{} {}", points.start[axis], points.end(axis) as isize - 1);
        let extent = self.triple("0 0", range);
        let (dataset, geometry, coordinates) = self.geometry(path)?;
        let kind = match self.part {
            Type::F16 => {
                return Err(err!(
                    Unsupported,
                    "cannot write {}: VTK has no `f16`; write `.cast::<f32>()` of the field",
                    path.display()
                ));
            }
            Type::F32 => "Float32",
            Type::F64 => "Float64",
            Type::I32 => "Int32",
            Type::I64 => "Int64",
            Type::U8 => "UInt8",
        };
        let (mut arrays, components) = (String::new(), self.components);
        for (name, index) in self.names.iter().zip(0..) {
            let (name, offset) = (escape(path, name)?, index * stride);
            arrays += &format!(
                r#"        <DataArray type="{kind}" Name="{name}" NumberOfComponents="{components}" format="appended" offset="{offset}"/>
"#
            );
        }
        let first = self
            .names
            .first()
            .map(|name| escape(path, name))
            .transpose()?;
        let scalars = first
            .map(|name| format!(r#" Scalars="{name}""#))
            .unwrap_or_default();
        Ok(format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<VTKFile type="{dataset}" version="1.0" byte_order="LittleEndian" header_type="UInt64">
  <{dataset} WholeExtent="{extent}"{geometry}>
    <Piece Extent="{extent}">
      <PointData{scalars}>
{arrays}      </PointData>
{coordinates}    </Piece>
  </{dataset}>
  <AppendedData encoding="raw">
   _"#
        ))
    }

    /// The type of the dataset, its further attributes, and the further elements of its piece.
    fn geometry(&self, path: &Path) -> Result<(&'static str, String, String)> {
        let lattice = self.lattice;
        if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("vtr"))
        {
            let array = |axis: usize| {
                let position = |index| match lattice.axes().contains(&axis) {
                    true => lattice.position(axis, index),
                    false => 0.0,
                };
                let values = Vec::from_iter(
                    self.points
                        .range(axis)
                        .map(|i| format!("{:?}", position(i))),
                );
                format!(
                    "        <DataArray type=\"Float64\" format=\"ascii\">{}</DataArray>\n",
                    values.join(" ")
                )
            };
            let arrays = [0, 1, 2].map(array).concat();
            return Ok((
                "RectilinearGrid",
                String::new(),
                format!("      <Coordinates>\n{arrays}      </Coordinates>\n"),
            ));
        }
        if let Some(axis) = lattice.axes().find(|&axis| lattice.is_stretched(axis)) {
            return Err(err!(
                InvalidArgument,
                "cannot write {}: axis {axis} is stretched, and a VTK image has even points; end the \
                 name in .vtr, for a rectilinear grid",
                path.display()
            ));
        }
        let origin = self.triple("0", |axis| lattice.axis(axis).coordinate(0));
        let spacing = self.triple("1", |axis| lattice.axis(axis).spacing());
        Ok((
            "ImageData",
            format!(r#" Origin="{origin}" Spacing="{spacing}""#),
            String::new(),
        ))
    }

    /// A value for each of VTK's three axes.
    fn triple<D: Display>(&self, absent: &str, value: impl Fn(usize) -> D) -> String {
        let text = |axis: usize| match self.lattice.axes().contains(&axis) {
            true => value(axis).to_string(),
            false => absent.into(),
        };
        [0, 1, 2].map(text).join(" ")
    }
}

/// `name` as the value of an XML attribute.
fn escape(path: &Path, name: &str) -> Result<String> {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\'' | '\t' | '\n' | '\r' => Ok(format!("&#{};", u32::from(c))),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => Err(err!(
            InvalidArgument,
            "cannot write {}: XML has no way to write the character {c:?} of the name {name:?}",
            path.display()
        )),
        _ => Ok(c.into()),
    };
    name.chars().map(escape).collect()
}
