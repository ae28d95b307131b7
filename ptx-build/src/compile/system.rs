//! Files and child processes, with errors that say what failed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, io};

/// A setting from the environment. The build reruns when it changes; empty means unset.
pub(super) fn setting(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Makes the build rerun when `path` changes.
pub(super) fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// A folder name that differs whenever `key` does.
pub(super) fn keyed(prefix: &str, key: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    format!("{prefix}-{:016x}", hasher.finish())
}

fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot {action} {}: {error}", path.display())
}

pub(super) fn read(path: &Path) -> Result<String, String> {
    fs::read_to_string(path).map_err(failed("read", path))
}

/// Writes `text`, unless the file holds it already: Cargo rebuilds whatever has been touched.
pub(super) fn write(path: &Path, text: &str) -> Result<(), String> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::write(path, text).map_err(failed("write", path))
}

/// Creates `folder`, and keeps other builds out of it until the result is dropped.
pub(super) fn lock(folder: &Path) -> Result<File, String> {
    fs::create_dir_all(folder).map_err(failed("create", folder))?;
    let path = folder.join("lock");
    let file = File::create(&path).map_err(failed("create", &path))?;
    match file.lock() {
        // Some cluster file systems have no locks. Cargo goes on without them too.
        Err(error) if error.kind() != io::ErrorKind::Unsupported => {
            Err(failed("lock", &path)(error))
        }
        _ => Ok(file),
    }
}

/// Runs `command` and returns what it printed. An error starts with `failure`.
pub(super) fn run(command: &mut Command, failure: &str) -> Result<String, String> {
    let output = command.output().map_err(|error| {
        let program = command.get_program().display();
        format!("{failure}: cannot start {program}: {error}")
    })?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{failure} ({}):\n{log}", output.status));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
