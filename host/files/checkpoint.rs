//! Saving a run, and taking it up again.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use super::checkpoint_format::{
    CHECKSUM_BYTES, FieldRecord, Index, MAX_INDEX_BYTES, field_checksum, header, number,
};
use super::draft::{Draft, require_distinct};
use super::encoding::{Encoding, to_bytes};
use super::reader::{Reader, cannot};
use super::spread::Spread;
use crate::comm::World;
use crate::error::{Result, err};
use crate::grid::Field;
use crate::tensor::{Element, Order};

/// Named fields and values in one file, from which a run restarts with the same bits on any number
/// of ranks and any device.
///
/// The file appears only once it is whole and on the disk, so a job that is killed while it writes
/// leaves the earlier checkpoint as it was. Checksums cover all of it. It holds the fields'
/// interiors, and neither their ghosts nor their boundary conditions.
///
/// ```
/// # use ferrogrid::prelude::*;
/// use ferrogrid::Checkpoint;
///
/// # let (world, folder) = (World::single(), tempfile::tempdir().unwrap());
/// # let path = folder.path().join("run.checkpoint");
/// # let grid = Grid::builder([Axis::periodic(8, 0.0..1.0); 2]).build(&world, &world.device()?)?;
/// # let mut u = grid.field_from(grid.uniform::<f64>(1))?;
/// Checkpoint::builder(&world).value("step", 700).value("time", 0.35).field("u", &u).write(&path)?;
///
/// let saved = Checkpoint::open(&world, &path)?;
/// let (step, time): (u64, f64) = (saved.value("step")?, saved.value("time")?);
/// saved.restore("u", &mut u)?;
/// u.exchange()?;
/// assert_eq!((step, time), (700, 0.35));
/// # Ok::<(), ferrogrid::Error>(())
/// ```
pub struct Checkpoint {
    reader: Reader,
    index: Index,
    offsets: Vec<u64>,
}

/// The contents of a new [`Checkpoint`].
#[must_use = "nothing is saved until `write`"]
pub struct CheckpointBuilder<'a> {
    world: World,
    index: Index,
    fields: Vec<FieldToSave<'a>>,
}

struct FieldToSave<'a> {
    spread: Spread,
    encoding: Encoding,
    bytes: Box<dyn Fn() -> Result<Vec<u8>> + 'a>,
}

impl Checkpoint {
    /// Starts a checkpoint of fields that are spread over `world`.
    pub fn builder<'a>(world: &World) -> CheckpointBuilder<'a> {
        CheckpointBuilder {
            world: world.clone(),
            index: Index::default(),
            fields: Vec::new(),
        }
    }

    /// Opens a checkpoint, and reads what it holds. Collective.
    ///
    /// # Errors
    /// On every rank, if the file is missing, cut short, of a later format, or no checkpoint.
    #[track_caller]
    pub fn open(world: &World, path: impl AsRef<Path>) -> Result<Self> {
        let reader = Reader::open(world, path.as_ref())?;
        let (index, offsets) = world.agree(Index::read(&reader))?;
        Ok(Self {
            reader,
            index,
            offsets,
        })
    }

    /// The value saved under `name`. Floats come back exactly.
    ///
    /// # Errors
    /// If there is none of that name, or its text is no `V`.
    pub fn value<V: FromStr<Err: Display>>(&self, name: &str) -> Result<V> {
        let Some(text) = self.index.values.get(name) else {
            let names = self.index.values.keys();
            return Err(self
                .reader
                .error(format_args!("it has no value {name:?}, only {names:?}")));
        };
        text.parse().map_err(|cause| {
            let wanted = std::any::type_name::<V>();
            self.reader.error(format_args!(
                "its value {name:?} is {text:?}, which is no {wanted}: {cause}"
            ))
        })
    }

    /// The names and global shapes of the fields, in the order in which they were saved.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.index
            .fields
            .iter()
            .map(|record| (&record.name[..], &record.shape[..]))
    }

    /// Fills `field` with the one saved under `name`. Its ghosts become stale. Collective.
    ///
    /// # Errors
    /// On every rank, if there is no such field, if it has another shape or element type, or if
    /// its checksum is wrong. `field` is then unchanged.
    #[track_caller]
    pub fn restore<T: Element, const N: usize>(
        &self,
        name: &str,
        field: &mut Field<T, N>,
    ) -> Result<()> {
        let (spread, encoding) = (Spread::of(field.lattice()), Encoding::of::<T>());
        let bytes = self.read(name, &spread, encoding)?;
        let elements = bytes.chunks(encoding.bytes());
        let stored = field.edit_local(|view| encoding.store(view, Order::ColumnMajor, elements));
        spread.world.agree(stored)
    }

    #[track_caller]
    fn read(&self, name: &str, spread: &Spread, encoding: Encoding) -> Result<Vec<u8>> {
        let world = &spread.world;
        world.require_same("the field to restore", &(name, encoding.code()))?;
        let reader = &self.reader;
        let Some(place) = self
            .index
            .fields
            .iter()
            .position(|record| record.name == name)
        else {
            let names = Vec::from_iter(self.fields().map(|(name, _)| name));
            return Err(reader.error(format_args!("it has no field {name:?}, only {names:?}")));
        };
        let (FieldRecord { code, shape, .. }, wanted) = (&self.index.fields[place], &spread.shape);
        if let Some(saved) =
            Encoding::from_code(code).filter(|&saved| saved != encoding || shape != wanted)
        {
            return Err(reader.error(format_args!(
                "its field {name:?} is {shape:?} of {saved}, but the one to restore is {wanted:?} \
                 of {encoding}; restart with the same grid shape and element type"
            )));
        }

        let bytes = world.agree(reader.share(self.offsets[place], spread, encoding.bytes()))?;
        let found = field_checksum(spread, encoding, &bytes)?;
        let stored = reader.bytes_at(self.offsets[place + 1] - CHECKSUM_BYTES, size_of::<u64>());
        world.agree(stored.and_then(|stored| {
            (number(&stored) == found).then_some(bytes).ok_or_else(|| {
                reader.error(format_args!(
                    "its field {name:?} is damaged, as its checksum shows; restart from another \
                     checkpoint"
                ))
            })
        }))
    }
}

impl<'a> CheckpointBuilder<'a> {
    /// Saves a value, such as the step or the time, as the text that it displays. The first rank's
    /// is the one that counts. A later value of the same name replaces it.
    pub fn value(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.index.values.insert(name.into(), value.to_string());
        self
    }

    /// Saves a field. The fields of a checkpoint may differ in element type and in grid.
    pub fn field<T: Element, const N: usize>(
        mut self,
        name: impl Into<String>,
        field: &'a Field<T, N>,
    ) -> Self {
        let (spread, encoding) = (Spread::of(field.lattice()), Encoding::of::<T>());
        self.index.fields.push(FieldRecord {
            name: name.into(),
            code: encoding.code(),
            shape: spread.shape.clone(),
        });
        self.fields.push(FieldToSave {
            spread,
            encoding,
            bytes: Box::new(|| to_bytes(field.local())),
        });
        self
    }

    /// Writes the file, each rank its own parts, and then puts it in the place of any earlier one.
    /// Collective.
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
        world.require_same("the fields to save", fields)?;
        require_distinct(path, fields.iter().map(|record| &record.name[..]))?;
        let text = self.index.to_text();
        world.agree(self.check(path, &text))?;
        let header = header(&world.broadcast_text(&text, 0)?);
        let offsets = self.index.offsets(header.len() as u64);
        let offsets = offsets.ok_or_else(|| cannot("write", path, "it would be too large"))?;

        let draft = Draft::create(world, path, offsets[fields.len()])?;
        draft.write_once(0, &header)?;
        for (field, span) in self.fields.iter().zip(offsets.windows(2)) {
            let bytes = world.agree((field.bytes)())?;
            draft.write_share(span[0], &field.spread, &bytes)?;
            let checksum = field_checksum(&field.spread, field.encoding, &bytes)?;
            draft.write_once(span[1] - CHECKSUM_BYTES, &checksum.to_le_bytes())?;
        }
        draft.commit()
    }

    fn check(&self, path: &Path, text: &str) -> Result<()> {
        let (path, size) = (path.display(), self.world.size());
        if let Some(place) = self
            .fields
            .iter()
            .position(|field| field.spread.world.size() != size)
        {
            return Err(err!(
                InvalidArgument,
                "cannot write {path}: the field {:?} is spread over {} ranks, but the checkpoint's \
                 world has {size}; use the world of its grid",
                self.index.fields[place].name,
                self.fields[place].spread.world.size()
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

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpoint").field(&self.index).finish()
    }
}

impl fmt::Debug for CheckpointBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CheckpointBuilder")
            .field(&self.index)
            .finish()
    }
}
