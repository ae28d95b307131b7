//! VTK image data, for ParaView and VisIt.

use std::fmt::Display;
use std::panic::Location;
use std::path::Path;

use super::draft::{Draft, require_distinct};
use super::encoding::Encoding;
use super::spread::Spread;
use crate::error::{Result, err};
use crate::expr::Operand;
use crate::grid::{Axis, Grid, OnGrid};
use crate::tensor::{Element, Order, Type};

const FOOTER: &str = "\n  </AppendedData>\n</VTKFile>\n";

impl<const N: usize> Grid<N> {
    /// Writes named fields or field expressions as the point data of one VTK image, whose name
    /// should end in `.vti`. Its points are the grid's coordinates. A complex field has two
    /// components. An earlier file stays until the new one is whole. Collective.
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
    /// On every rank, if the file cannot be written, the values are not those of the whole of this
    /// grid or cannot be evaluated, or a name is empty, is repeated or holds a character that XML
    /// has no way to write.
    #[track_caller]
    pub fn write_vtk<'a, T: Element>(
        &self,
        path: impl AsRef<Path>,
        fields: impl IntoIterator<Item = (impl AsRef<str>, impl Operand<'a, N, OnGrid, Element = T>)>,
    ) -> Result<()> {
        let at = Location::caller();
        let named = fields.into_iter().map(|(name, values)| {
            (
                name.as_ref().to_owned(),
                self.local_values(values.into_expr(), at),
            )
        });
        let (names, fields): (Vec<_>, Vec<_>) = named.unzip();
        let (world, path) = (self.world(), path.as_ref());
        let fields: Vec<_> = world.agree(fields.into_iter().collect())?;
        world.require_same("the fields to write", &(&names, Encoding::of::<T>().code()))?;
        require_distinct(path, names.iter().map(String::as_str))?;

        // Each array follows its own length in bytes.
        let spread = Spread::of(self.lattice(), Order::ColumnMajor, size_of::<T>());
        let len = spread.len() * size_of::<T>() as u64;
        let stride = size_of_val(&len) as u64 + len;
        let image = Image {
            axes: &self.axes(),
            names: &names,
            part: T::TYPE,
            components: T::PARTS,
        };
        let header = image.header(path, stride)?;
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

struct Image<'a> {
    axes: &'a [Axis],
    names: &'a [String],
    part: Type,
    components: usize,
}

impl Image<'_> {
    fn header(&self, path: &Path, stride: u64) -> Result<String> {
        if let Some(axis) = self
            .axes
            .iter()
            .find(|axis| i32::try_from(axis.len()).is_err())
        {
            return Err(err!(
                Limit,
                "cannot write {}: an axis has {} points, and VTK takes fewer than 2³¹; use .npy",
                path.display(),
                axis.len()
            ));
        }
        let extent = self.triple("0 0", |axis| format!("0 {}", axis.len() - 1));
        let origin = self.triple("0", |axis| axis.coordinate(0));
        let spacing = self.triple("1", Axis::spacing);
        let kind = match self.part {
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
<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64">
  <ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}">
    <Piece Extent="{extent}">
      <PointData{scalars}>
{arrays}      </PointData>
    </Piece>
  </ImageData>
  <AppendedData encoding="raw">
   _"#
        ))
    }

    /// A value for each of VTK's three axes.
    fn triple<D: Display>(&self, absent: &str, value: impl Fn(&Axis) -> D) -> String {
        let text = |axis: usize| {
            self.axes
                .get(axis)
                .map_or(absent.into(), |axis| value(axis).to_string())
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
