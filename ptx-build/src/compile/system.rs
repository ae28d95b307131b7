//! Files and child processes, with errors that say what failed.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs, io};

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

pub(super) fn failed(action: &str, path: &Path) -> impl FnOnce(io::Error) -> String {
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

/// Shows `message` to whoever builds the crate from a path.
pub(super) fn warn(message: &str) {
    println!("cargo::warning={message}");
}

/// Runs `command` and returns what it printed. An error starts with `failure`.
pub(super) fn run(command: &mut Command, failure: &str) -> Result<String, String> {
    let output = finish(command, failure)?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// As `run`, but returns what went to standard error.
pub(super) fn run_for_log(command: &mut Command, failure: &str) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&finish(command, failure)?.stderr).into())
}

fn finish(command: &mut Command, failure: &str) -> Result<Output, String> {
    let output = command.output().map_err(|error| {
        let program = command.get_program().display();
        format!("{failure}: cannot start {program}: {error}")
    })?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{failure} ({}):\n{log}", output.status));
    }
    Ok(output)
}
