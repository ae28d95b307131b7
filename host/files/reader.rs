//! One file that all ranks read.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::encoding::with_room;
use crate::comm::World;
use crate::error::{Error, Result, err};

/// A file that every rank has open for reading.
pub(super) struct Reader {
    pub path: PathBuf,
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

    /// The `len` bytes at `offset`.
    pub fn bytes_at(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = with_room(len)?;
        bytes.resize(len, 0);
        let mut file = self.file.lock();
        let read = file
            .seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(|cause| self.error(cause))
    }

    /// The first `len` bytes, or those that there are.
    pub fn start(&self, len: usize) -> Result<Vec<u8>> {
        self.bytes_at(0, self.len.min(len as u64) as usize)
    }
}

/// The first bytes of files that get taken for one another, what each is, and how to get at the
/// arrays in it.
const FORMATS: [(&[u8], &str, &str); 12] = [
    (b"\x93NUMPY", "a .npy file", "read it with `read_npy`"),
    (
        b"FERROGRD",
        "a Ferrogrid checkpoint",
        "open it with `Checkpoint::open`",
    ),
    (
        b"PK\x03\x04",
        "a zip archive, such as .npz",
        "unzip it, which for .npz gives a .npy file for each array",
    ),
    (
        b"\x1f\x8b",
        "compressed with gzip",
        "unpack it with `gunzip`",
    ),
    (b"BZh", "compressed with bzip2", "unpack it with `bunzip2`"),
    (b"\xfd7zXZ", "compressed with xz", "unpack it with `unxz`"),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed with zstd",
        "unpack it with `unzstd`",
    ),
    (
        b"\x89HDF",
        "an HDF5 or NetCDF-4 file",
        "load the array with h5py, and save it with `numpy.save`",
    ),
    (
        b"CDF",
        "a NetCDF file",
        "load the array with netCDF4, and save it with `numpy.save`",
    ),
    (
        b"MATLAB",
        "a MATLAB file",
        "load the array with SciPy or h5py, and save it with `numpy.save`",
    ),
    (
        b"<?xml",
        "an XML file, such as .vti",
        "load the array with its own reader, and save it with `numpy.save`",
    ),
    (
        b"version https://git-lfs",
        "a pointer of Git LFS",
        "fetch its contents with `git lfs pull`",
    ),
];

/// `complaint`, and then what a file with this `start` is instead, if that is known.
pub(super) fn wrong_format(complaint: &str, start: &[u8]) -> String {
    match FORMATS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some((_, what, cure)) => format!("{complaint}: it is {what}; {cure}"),
        None => complaint.into(),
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
