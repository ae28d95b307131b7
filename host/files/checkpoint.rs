//! Saving a run, and taking it up again.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use super::checkpoint_format::{
    CHECKSUM_BYTES, Entry, Index, MAX_INDEX_BYTES, field_checksum, header, number,
};
use super::encoding::Encoding;
use super::part::Part;
use super::shared::{Input, Output, cannot, require_distinct};
use crate::comm::World;
use crate::error::{Result, err};
use crate::grid::Field;
use crate::tensor::Element;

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
    input: Input,
    index: Index,
    offsets: Vec<u64>,
}

/// The contents of a new [`Checkpoint`].
#[must_use = "nothing is saved until `write`"]
pub struct CheckpointBuilder<'a> {
    world: World,
    index: Index,
    sources: Vec<Source<'a>>,
}

struct Source<'a> {
    ranks: usize,
    part: Part,
    encoding: Encoding,
    bytes: Box<dyn Fn() -> Result<Vec<u8>> + 'a>,
}

impl Checkpoint {
    /// Starts a checkpoint of fields that are spread over `world`.
    pub fn builder<'a>(world: &World) -> CheckpointBuilder<'a> {
        CheckpointBuilder {
            world: world.clone(),
            index: Index::default(),
            sources: Vec::new(),
        }
    }

    /// Opens a checkpoint, and reads what it holds. Collective.
    ///
    /// # Errors
    /// On every rank, if the file is missing, cut short, of a later format, or no checkpoint.
    pub fn open(world: &World, path: impl AsRef<Path>) -> Result<Self> {
        let input = Input::open(world, path.as_ref())?;
        let (index, offsets) = world.agree(Index::read(&input))?;
        Ok(Self {
            input,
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
                .input
                .error(format_args!("it has no value {name:?}, only {names:?}")));
        };
        text.parse().map_err(|cause| {
            let wanted = std::any::type_name::<V>();
            self.input.error(format_args!(
                "its value {name:?} is {text:?}, which is no {wanted}: {cause}"
            ))
        })
    }

    /// The names and global shapes of the fields, in the order in which they were saved.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.index
            .fields
            .iter()
            .map(|entry| (&entry.name[..], &entry.shape[..]))
    }

    /// Fills `field` with the one saved under `name`. Its ghosts become stale. Collective.
    ///
    /// # Errors
    /// On every rank, if there is no such field, if it has another shape or element type, or if
    /// its checksum is wrong. `field` is then unchanged.
    pub fn restore<T: Element, const N: usize>(
        &self,
        name: &str,
        field: &mut Field<T, N>,
    ) -> Result<()> {
        let (grid, encoding) = (field.grid(), Encoding::of::<T>());
        let bytes = self.read(name, grid.world(), &Part::of(field.lattice()), encoding)?;
        field.fill_with(encoding.decode(&bytes))
    }

    fn read(&self, name: &str, world: &World, part: &Part, encoding: Encoding) -> Result<Vec<u8>> {
        world.require_same("the field to restore", &(name, encoding.code()))?;
        let input = &self.input;
        let Some(place) = self
            .index
            .fields
            .iter()
            .position(|entry| entry.name == name)
        else {
            let names = Vec::from_iter(self.fields().map(|(name, _)| name));
            return Err(input.error(format_args!("it has no field {name:?}, only {names:?}")));
        };
        let (Entry { code, shape, .. }, wanted) = (&self.index.fields[place], part.whole_shape());
        if let Some(saved) =
            Encoding::from_code(code).filter(|&saved| saved != encoding || *shape != wanted)
        {
            return Err(input.error(format_args!(
                "its field {name:?} is {shape:?} of {saved}, but the one to restore is {wanted:?} \
                 of {encoding}; restart with the same grid shape and element type"
            )));
        }

        let bytes = world.agree(input.read_part(self.offsets[place], part, encoding.bytes()))?;
        let found = field_checksum(world, part, encoding, &bytes)?;
        let stored = input.read_at(self.offsets[place + 1] - CHECKSUM_BYTES, CHECKSUM_BYTES);
        world.agree(stored.and_then(|stored| {
            (number(&stored) == found).then_some(bytes).ok_or_else(|| {
                input.error(format_args!(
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
        let (part, encoding) = (Part::of(field.lattice()), Encoding::of::<T>());
        self.index.fields.push(Entry {
            name: name.into(),
            code: encoding.code(),
            shape: part.whole_shape(),
        });
        let ranks = field.grid().world().size();
        self.sources.push(Source {
            ranks,
            part,
            encoding,
            bytes: Box::new(|| field.to_bytes()),
        });
        self
    }

    /// Writes the file, each rank its own parts, and then puts it in the place of any earlier one.
    /// Collective.
    ///
    /// # Errors
    /// On every rank, if the file cannot be written, if a field's name is empty or repeated, or if
    /// names and values take more than 16 MiB. An earlier file is then unchanged.
    pub fn write(self, path: impl AsRef<Path>) -> Result<()> {
        self.write_to(path.as_ref())
    }

    fn write_to(&self, path: &Path) -> Result<()> {
        let (world, fields) = (&self.world, &self.index.fields);
        world.require_same("the fields to save", fields)?;
        require_distinct(path, fields.iter().map(|entry| &entry.name[..]))?;
        let text = self.index.to_text();
        world.agree(self.check(path, &text))?;
        let header = header(&world.broadcast_text(&text, 0)?);
        let offsets = self.index.offsets(header.len() as u64);
        let offsets = offsets.ok_or_else(|| cannot("write", path, "it would be too large"))?;

        let mut output = Output::create(world, path, offsets[fields.len()])?;
        output.write_once(0, &header)?;
        for (source, span) in self.sources.iter().zip(offsets.windows(2)) {
            let bytes = world.agree((source.bytes)())?;
            output.write_part(span[0], &source.part, &bytes)?;
            let checksum = field_checksum(world, &source.part, source.encoding, &bytes)?;
            output.write_once(span[1] - CHECKSUM_BYTES, &checksum.to_le_bytes())?;
        }
        output.commit()
    }

    fn check(&self, path: &Path, text: &str) -> Result<()> {
        let (path, size) = (path.display(), self.world.size());
        if let Some(place) = self.sources.iter().position(|source| source.ranks != size) {
            return Err(err!(
                InvalidArgument,
                "cannot write {path}: the field {:?} is spread over {} ranks, but the checkpoint's \
                 world has {size}; use the world of its grid",
                self.index.fields[place].name,
                self.sources[place].ranks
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
