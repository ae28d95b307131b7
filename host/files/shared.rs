//! One file that all ranks read or write, and errors that reach all of them.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

use super::part::Part;
use crate::comm::World;
use crate::error::{Error, Result, err};

/// A file that every rank has open for reading.
pub(super) struct Input {
    path: PathBuf,
    file: Mutex<File>,
    len: u64,
}

impl Input {
    /// Collective.
    pub fn open(world: &World, path: &Path) -> Result<Self> {
        world.require_same("the file to read", &path)?;
        let open = || {
            // Asked first, since opening a pipe would wait for a writer.
            require_plain_file(&fs::metadata(path)?)?;
            let file = File::open(path)?;
            io::Result::Ok((file.metadata()?.len(), file))
        };
        let (len, file) = world.agree(open().map_err(|cause| cannot("read", path, cause)))?;
        Ok(Self {
            path: path.into(),
            file: Mutex::new(file),
            len,
        })
    }

    pub fn error(&self, cause: impl Display) -> Error {
        cannot("read", &self.path, cause)
    }

    /// Fails unless the file is just as long as its header says.
    pub fn require_len(&self, expected: u64) -> Result<()> {
        if self.len > expected {
            return Err(self.error(format_args!(
                "it is damaged: it has {} bytes, but its header describes only {expected}",
                self.len
            )));
        }
        self.require_at_least(expected)
    }

    pub fn require_at_least(&self, expected: u64) -> Result<()> {
        let len = self.len;
        if len < expected {
            return Err(self.error(format_args!(
                "it is cut short: it has {len} bytes, but its header describes {expected}"
            )));
        }
        Ok(())
    }

    /// What `read` takes from the start of the file.
    pub fn read_start(&self, read: fn(&mut dyn Read) -> io::Result<Vec<u8>>) -> Result<Vec<u8>> {
        let file = &mut *self.file.lock();
        file.rewind()
            .and_then(|()| read(file))
            .map_err(|cause| self.error(cause))
    }

    /// The `len` bytes at `offset`, or those that there are.
    pub fn read_at(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let file = &mut *self.file.lock();
        let read = file
            .seek(SeekFrom::Start(offset))
            .and_then(|_| file.take(len).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|cause| self.error(cause))
    }

    /// A part of the array that starts at `offset`.
    pub fn read_part(&self, offset: u64, part: &Part, element_bytes: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; part.len() * element_bytes];
        let ((run, starts), mut file) = (part.runs(), self.file.lock());
        for (start, run) in starts.zip(bytes.chunks_mut(run * element_bytes)) {
            let position = SeekFrom::Start(offset + start * element_bytes as u64);
            file.seek(position)
                .and_then(|_| file.read_exact(run))
                .map_err(|cause| self.error(cause))?;
        }
        Ok(bytes)
    }
}

/// A file that all ranks write under a temporary name. It takes its real name once it is whole and
/// on the disk, and is deleted if it is dropped before. All its methods are collective.
pub(super) struct Output {
    world: World,
    path: PathBuf,
    file: File,
    draft: Draft,
}

/// The temporary name and the final one. Empty on all ranks but the first.
#[derive(Default)]
struct Draft(Option<[PathBuf; 2]>);

impl Output {
    pub fn create(world: &World, path: &Path, len: u64) -> Result<Self> {
        world.require_same("the file to write", &path)?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let suffix = world.broadcast_text(&format!("{}-{now:x}.partial", std::process::id()), 0)?;
        // A link keeps pointing at the new contents.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let temporary = target.with_added_extension(suffix);

        let mut draft = Draft::default();
        let mut create = || {
            let existing = fs::metadata(&target).ok();
            existing.as_ref().map_or(Ok(()), require_plain_file)?;
            if existing
                .as_ref()
                .is_some_and(|old| old.permissions().readonly())
            {
                return Err(io::Error::other("it is read-only"));
            }
            let file = File::create_new(&temporary)?;
            draft.0 = Some([temporary.clone(), target.clone()]);
            existing.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            file.set_len(len)
        };
        let created = if world.is_root() { create() } else { Ok(()) };
        world.agree(created.map_err(|cause| cannot("write", path, cause)))?;

        let file = File::options()
            .write(true)
            .open(&temporary)
            .map_err(|cause| {
                cannot(
                    "write",
                    path,
                    format_args!("{cause}; its folder must be one that all ranks share"),
                )
            });
        Ok(Self {
            file: world.agree(file)?,
            world: world.clone(),
            path: path.into(),
            draft,
        })
    }

    /// Writes the first rank's `bytes` at `offset`.
    pub fn write_once(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let outcome = if self.world.is_root() {
            self.write_at(offset, bytes)
        } else {
            Ok(())
        };
        self.agree(outcome)
    }

    /// Writes each rank's part of the array that starts at `offset`.
    pub fn write_part(&mut self, offset: u64, part: &Part, bytes: &[u8]) -> Result<()> {
        let element_bytes = bytes.len() / part.len().max(1);
        let (run, starts) = part.runs();
        let mut runs = starts.zip(bytes.chunks((run * element_bytes).max(1)));
        let outcome = runs
            .try_for_each(|(start, run)| self.write_at(offset + start * element_bytes as u64, run));
        self.agree(outcome)
    }

    pub fn commit(mut self) -> Result<()> {
        self.agree(self.file.sync_all())?;
        let renamed = self.draft.publish();
        self.agree(renamed)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(bytes)
    }

    fn agree(&self, outcome: io::Result<()>) -> Result<()> {
        self.world
            .agree(outcome.map_err(|cause| cannot("write", &self.path, cause)))
    }
}

impl Draft {
    fn publish(&mut self) -> io::Result<()> {
        let Some([temporary, target]) = &self.0 else {
            return Ok(());
        };
        fs::rename(temporary, target)?;
        // This makes the new name last through a power cut, on the systems that allow it.
        let folder = Path::new(".").join(target).with_file_name("");
        drop(File::open(folder).and_then(|folder| folder.sync_all()));
        self.0 = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some([temporary, _]) = &self.0 {
            // The error that led here is the one to report.
            drop(fs::remove_file(temporary));
        }
    }
}

fn require_plain_file(metadata: &fs::Metadata) -> io::Result<()> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other(
            "it is a pipe or a device, and ranks need a plain file",
        )),
    }
}

pub(super) fn cannot(verb: &str, path: &Path, cause: impl Display) -> Error {
    err!(File, "cannot {verb} {}: {cause}", path.display())
}

/// Fails unless `names` are distinct, and none is empty.
pub(super) fn require_distinct<'a>(
    path: &Path,
    names: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let (path, mut seen) = (path.display(), rustc_hash::FxHashSet::default());
    for name in names {
        if name.is_empty() || !seen.insert(name) {
            return Err(err!(
                InvalidArgument,
                "cannot write {path}: the name {name:?} is empty or is given twice; give each \
                 field a name of its own"
            ));
        }
    }
    Ok(())
}
