//! Saving a run.

use std::fmt::{self, Display};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::checkpoint_format::{
    CHECKSUM_BYTES, FieldChecksum, FieldRecord, GridRecord, Index, MAX_INDEX_BYTES, header,
};
use super::draft::{Draft, require_distinct};
use super::encoding::Encoding;
use super::reader::cannot;
use super::spread::Spread;
use crate::comm::World;
use crate::error::{Result, err};
use crate::expr::AsExpr;
use crate::grid::Field;
use crate::tensor::{Element, Order};

/// The contents of a new [`Checkpoint`](crate::Checkpoint).
#[must_use = "nothing is saved until `write`"]
pub struct CheckpointBuilder<'a> {
    world: World,
    index: Index,
    /// The place of each grid in the index, by its text.
    grids: FxHashMap<String, usize>,
    fields: Vec<Held<'a>>,
}

enum Held<'a> {
    Borrowed(&'a dyn FieldToSave),
    Owned(Box<dyn FieldToSave>),
}

impl Held<'_> {
    fn get(&self) -> &dyn FieldToSave {
        match self {
            Self::Borrowed(field) => *field,
            Self::Owned(field) => &**field,
        }
    }
}

/// A field, without its element type and its number of axes.
trait FieldToSave {
    fn ranks(&self) -> usize;

    /// Writes the elements from `offset` on, and returns their checksum. Collective.
    #[track_caller]
    fn save(&self, draft: &Draft, offset: u64) -> Result<u64>;
}

impl<T: Element, const N: usize> FieldToSave for Field<T, N> {
    fn ranks(&self) -> usize {
        self.grid().world().size()
    }

    fn save(&self, draft: &Draft, offset: u64) -> Result<u64> {
        let spread = Spread::of(
            self.lattice(),
            self.points(),
            Order::ColumnMajor,
            size_of::<T>(),
        );
        let mut checksum = FieldChecksum::new(Encoding::of::<T>());
        spread.drain(&self.local().expr(), &mut |before, bytes| {
            checksum.add(before, bytes);
            draft.write_at(offset + before * size_of::<T>() as u64, bytes)
        })?;
        checksum.total(&spread.world)
    }
}

impl<'a> CheckpointBuilder<'a> {
    pub(super) fn new(world: &World) -> Self {
        Self {
            world: world.clone(),
            index: Index::default(),
            grids: FxHashMap::default(),
            fields: Vec::new(),
        }
    }

    /// Saves a value, such as the step or the time, as the text that it displays. The first rank's
    /// is the one that counts. A later value of the same name replaces it.
    pub fn value(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.index.values.insert(name.into(), value.to_string());
        self
    }

    /// Saves a field, with its axes, its box and its time. The fields of a checkpoint may differ in
    /// element type and in grid.
    pub fn field<T: Element, const N: usize>(
        mut self,
        name: impl Into<String>,
        field: &'a Field<T, N>,
    ) -> Self {
        self.list(name.into(), field);
        self.fields.push(Held::Borrowed(field));
        self
    }

    /// As [`field`](Self::field), for one that was made only to be saved.
    pub(crate) fn own_field<T: Element, const N: usize>(
        mut self,
        name: String,
        field: Field<T, N>,
    ) -> Self {
        self.list(name, &field);
        self.fields.push(Held::Owned(Box::new(field)));
        self
    }

    fn list<T: Element, const N: usize>(&mut self, name: String, field: &Field<T, N>) {
        let grid = GridRecord::of(field.lattice());
        let grid = self.grids.entry(grid.to_string()).or_insert_with(|| {
            self.index.grids.push(grid);
            self.index.grids.len() - 1
        });
        self.index.fields.push(FieldRecord {
            name,
            code: Encoding::of::<T>().code(),
            shape: field.points().shape[..N].to_vec(),
            start: FieldRecord::start_of(field),
            time: Some(field.time()).filter(|&time| time != 0.0),
            grid: Some(*grid),
        });
    }

    /// Writes the file, and then puts it in the place of any earlier one. Collective.
    ///
    /// # Errors
    /// On every rank, if the file cannot be written, if a field's name is empty or repeated, or if
    /// names and values take more than 16 MiB. An earlier file is then unchanged.
    #[track_caller]
    pub fn write(self, path: impl AsRef<Path>) -> Result<()> {
        self.write_to(path.as_ref())
    }

    #[track_caller]
    fn write_to(&self, path: &Path) -> Result<()> {
        let (world, fields) = (&self.world, &self.index.fields);
        world.require_same("the fields of the checkpoint", fields)?;
        require_distinct(path, fields.iter().map(|record| &record.name[..]))?;
        let text = self.index.to_text();
        world.agree(self.check(path, &text))?;
        let header = header(&world.broadcast_text(&text, 0)?);
        let offsets = self.index.offsets(header.len() as u64);
        let offsets = offsets.ok_or_else(|| cannot("write", path, "it would be too large"))?;

        let draft = Draft::create(world, path, offsets[fields.len()])?;
        draft.write_once(0, &header)?;
        for (field, span) in self.fields.iter().zip(offsets.windows(2)) {
            let checksum = field.get().save(&draft, span[0])?;
            draft.write_once(span[1] - CHECKSUM_BYTES, &checksum.to_le_bytes())?;
        }
        draft.commit()
    }

    fn check(&self, path: &Path, text: &str) -> Result<()> {
        let (path, size) = (path.display(), self.world.size());
        if let Some(place) = self
            .fields
            .iter()
            .position(|field| field.get().ranks() != size)
        {
            return Err(err!(
                InvalidArgument,
                "cannot write {path}: the field {:?} is spread over {} ranks, but the checkpoint's \
                 world has {size}; use the world of its grid",
                self.index.fields[place].name,
                self.fields[place].get().ranks()
            ));
        }
        if text.len() > MAX_INDEX_BYTES {
            return Err(err!(
                Limit,
                "cannot write {path}: its names and values take {} bytes, and the limit is \
                 {MAX_INDEX_BYTES}; save large data as fields",
                text.len()
            ));
        }
        Ok(())
    }
}

impl fmt::Debug for CheckpointBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CheckpointBuilder")
            .field(&self.index)
            .finish()
    }
}
