//! One file that all ranks write, and that appears only once it is whole.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::reader::{cannot, require_regular_file};
use super::spread::Spread;
use crate::comm::World;
use crate::error::{Result, err};

/// A file that all ranks write under a temporary name. It takes its real name once it is whole and
/// on the disk, and is deleted if it is dropped before. All its methods are collective.
pub(super) struct Draft {
    world: World,
    /// As the caller gave it, for messages.
    path: PathBuf,
    /// The file to replace: `path` after links, so that a link keeps pointing at the new contents.
    target: PathBuf,
    file: File,
    /// The first rank alone has it.
    temporary: Option<TempPath>,
}

impl Draft {
    #[track_caller]
    pub fn create(world: &World, path: &Path, len: u64) -> Result<Self> {
        world.require_same("the file to write", &path)?;
        let target = fs::canonicalize(path).unwrap_or_else(|_| Path::new(".").join(path));
        let created = world.is_root().then(|| create_beside(&target, len));
        let created = created.transpose();
        let temporary = world.agree(created.map_err(|cause| cannot("write", path, cause)))?;

        let name = temporary.as_deref().and_then(Path::file_name);
        let name = world.broadcast_text(&name.unwrap_or_default().to_string_lossy(), 0)?;
        let file = File::options()
            .write(true)
            .open(target.with_file_name(name));
        let file = world.agree(file.map_err(|cause| {
            let cause = format!("{cause}; its folder must be one that all ranks share");
            cannot("write", path, cause)
        }))?;
        Ok(Self {
            world: world.clone(),
            path: path.into(),
            target,
            file,
            temporary,
        })
    }

    /// Writes the first rank's `bytes` at `offset`.
    #[track_caller]
    pub fn write_once(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written = self.world.is_root().then(|| self.write_at(offset, bytes));
        self.agree(written.unwrap_or(Ok(())))
    }

    /// Writes each rank's share of the array that starts at `offset`.
    #[track_caller]
    pub fn write_share(&self, offset: u64, spread: &Spread, bytes: &[u8]) -> Result<()> {
        let point_bytes = bytes.len() / spread.own.len().max(1);
        let (run, starts) = spread.runs();
        let mut runs = starts.zip(bytes.chunks((run * point_bytes).max(1)));
        let write = |(start, run)| self.write_at(offset + start * point_bytes as u64, run);
        self.agree(runs.try_for_each(write))
    }

    #[track_caller]
    pub fn commit(mut self) -> Result<()> {
        self.agree(self.file.sync_all())?;
        let renamed = self.temporary.take().map_or(Ok(()), |temporary| {
            temporary.persist(&self.target)?;
            // This makes the new name last through a power cut, on the systems that allow it.
            drop(File::open(self.target.with_file_name("")).and_then(|folder| folder.sync_all()));
            Ok(())
        });
        self.agree(renamed)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        (&self.file).write_all(bytes)
    }

    #[track_caller]
    fn agree(&self, outcome: io::Result<()>) -> Result<()> {
        let outcome = outcome.map_err(|cause| cannot("write", &self.path, cause));
        self.world.agree(outcome)
    }
}

/// A new file of `len` bytes in the folder of `target`, with the permissions that `target` has.
fn create_beside(target: &Path, len: u64) -> io::Result<TempPath> {
    let earlier = fs::metadata(target).ok();
    earlier.as_ref().map_or(Ok(()), require_regular_file)?;
    let permissions = earlier.map(|earlier| earlier.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    // The name is cut so that the draft's, which is longer, is still one that file systems take.
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let draft = tempfile::Builder::new()
        .prefix(&format!("{}.", &name[..name.floor_char_boundary(128)]))
        .suffix(".partial")
        .make_in(target.with_file_name(""), |path| File::create_new(path))?;
    permissions.map_or(Ok(()), |same| draft.as_file().set_permissions(same))?;
    draft.as_file().set_len(len)?;
    Ok(draft.into_temp_path())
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
