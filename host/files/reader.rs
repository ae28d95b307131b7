//! One file that all ranks read.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::encoding::with_room;
use super::spread::Spread;
use crate::comm::World;
use crate::error::{Error, Result, err};

/// A file that every rank has open for reading.
pub(super) struct Reader {
    path: PathBuf,
    file: Mutex<File>,
    pub len: u64,
}

impl Reader {
    /// Collective.
    #[track_caller]
    pub fn open(world: &World, path: &Path) -> Result<Self> {
        world.require_same("the file to read", &path)?;
        let open = || {
            // Asked first, since opening a pipe would wait for a writer.
            require_regular_file(&fs::metadata(path)?)?;
            let file = File::open(path)?;
            io::Result::Ok(Self {
                path: path.into(),
                len: file.metadata()?.len(),
                file: Mutex::new(file),
            })
        };
        world.agree(open().map_err(|cause| cannot("read", path, cause)))
    }

    pub fn error(&self, cause: impl Display) -> Error {
        cannot("read", &self.path, cause)
    }

    /// The `len` bytes at `offset`, or those that there are.
    pub fn bytes_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let len = self.len.saturating_sub(offset).min(len as u64) as usize;
        let mut bytes = with_room(len)?;
        self.append(offset, len, &mut bytes).map(|()| bytes)
    }

    /// This rank's share of the array that starts at `offset`.
    pub fn share(&self, offset: u64, spread: &Spread, point_bytes: usize) -> Result<Vec<u8>> {
        let mut bytes = with_room(spread.own.len() * point_bytes)?;
        let (run, starts) = spread.runs();
        for start in starts {
            let offset = offset + start * point_bytes as u64;
            self.append(offset, run * point_bytes, &mut bytes)?;
        }
        Ok(bytes)
    }

    fn append(&self, offset: u64, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let (start, mut file) = (bytes.len(), self.file.lock());
        bytes.resize(start + len, 0);
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut bytes[start..]))
            .map_err(|cause| self.error(cause))
    }
}

pub(super) fn require_regular_file(metadata: &fs::Metadata) -> io::Result<()> {
    let what = match metadata.file_type() {
        kind if kind.is_file() => return Ok(()),
        kind if kind.is_dir() => "a folder",
        _ => "a pipe or a device",
    };
    let reason = format!("it is {what}, not a regular file");
    Err(io::Error::other(reason))
}

pub(super) fn cannot(verb: &str, path: &Path, cause: impl Display) -> Error {
    err!(File, "cannot {verb} {}: {cause}", path.display())
}
