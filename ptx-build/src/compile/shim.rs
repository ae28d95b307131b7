//! A generated workspace of one crate, which links the kernel crate and owns the GPU build's
//! profile, so that neither needs a place in the user's manifest.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use toml::{Value, toml};

use super::lock::lock;
use super::project::Project;
use super::system::{keyed, read, watch, write};

/// The target of both back ends.
pub(super) const TARGET: &str = "nvptx64-nvidia-cuda";

/// The GPU build's profile: each setting's name in Cargo's variables and in rustc, and its value.
/// A manifest cannot hold them, since a profile in `.cargo/config.toml` would override it. With
/// debug information, for one, the PTX names a target that the driver refuses to load.
pub(super) const PROFILE: [(&str, &str, &str); 5] = [
    ("OPT_LEVEL", "opt-level", "3"),
    ("DEBUG", "debuginfo", "0"),
    ("DEBUG_ASSERTIONS", "debug-assertions", "false"),
    ("OVERFLOW_CHECKS", "overflow-checks", "false"),
    ("CODEGEN_UNITS", "codegen-units", "1"),
];

/// The generated crate. No other build touches its folder while this lives.
pub(super) struct Shim<'a> {
    project: &'a Project,
    /// The package's name and its folder's.
    pub(super) name: String,
    pub(super) folder: PathBuf,
    _lock: Option<File>,
}

impl<'a> Shim<'a> {
    /// Writes the crate, with `source` as its `lib.rs`. In it, the kernel crate is `kernels`.
    pub(super) fn write(
        project: &'a Project,
        compiler: &str,
        source: &str,
    ) -> Result<Self, String> {
        let key = (
            &project.folder,
            &project.features,
            &project.workspace,
            compiler,
        );
        let name = keyed(&project.name, key).replace('-', "_");
        let folder = project.cache.join(&name);
        let _lock = lock(&folder)?;

        let (shim, package) = (name.as_str(), project.name.as_str());
        let path = project.folder.display().to_string();
        let features = project.features.clone();
        let mut manifest = toml! {
            [workspace]

            [package]
            name = shim
            edition = "2024"

            [lib]
            path = "lib.rs"
            crate-type = ["cdylib"]

            [dependencies.kernels]
            package = package
            path = path
            features = features
            default-features = false
        };
        manifest.insert("patch".into(), Value::Table(project.patches()?));
        write(&folder.join("Cargo.toml"), &manifest.to_string())?;
        // Cargo drops the packages that are not needed, and keeps the versions of the others.
        write(&folder.join("Cargo.lock"), &project.lock_file()?)?;
        write(&folder.join("lib.rs"), source)?;
        Ok(Self {
            project,
            name,
            folder,
            _lock,
        })
    }

    /// A command that builds into `target`, free of the outer build's flags and lint wrappers.
    pub(super) fn command(&self, program: impl AsRef<Path>, target: &Path) -> Command {
        let mut command = Command::new(program.as_ref());
        // The outer workspace's `.cargo/config.toml` may say where its dependencies are vendored.
        command.current_dir(self.project.workspace.as_ref().unwrap_or(&self.folder));
        let inherited = ["CARGO_FEATURE_", "CARGO_CFG_", "CARGO_PROFILE_"];
        for (name, _) in std::env::vars_os() {
            if (inherited.iter()).any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        for (name, _, value) in PROFILE {
            command.env(format!("CARGO_PROFILE_RELEASE_{name}"), value);
        }
        command
            .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
            .env_remove("CARGO_ENCODED_RUSTFLAGS")
            .env_remove("RUSTFLAGS")
            .env("RUSTC_WORKSPACE_WRAPPER", "")
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TERM_QUIET", "true")
            .env("CARGO_TERM_COLOR", "never")
            .env("CARGO_TARGET_DIR", target)
            .env("CARGO_BUILD_BUILD_DIR", target);
        command
    }

    /// Forgets the outer lock file's versions, and returns whether there were any.
    pub(super) fn unpin(&self) -> Result<bool, String> {
        write(&self.folder.join("Cargo.lock"), "")?;
        Ok(self.project.workspace.is_some())
    }

    /// The start of the message for a failed build.
    pub(super) fn failure(&self) -> String {
        format!("`{}` does not compile for the GPU", self.project.name)
    }

    /// Makes the outer build rerun when a source file of the finished build in `target` changes.
    pub(super) fn watch_sources(&self, target: &Path, artifact: &str) -> Result<(), String> {
        let rule = read(&target.join(format!("{TARGET}/release/{artifact}.d")))?;
        prerequisites(&rule)
            .filter(|source| !source.starts_with(target) && !source.starts_with(&self.folder))
            .for_each(|source| watch(&source));
        Ok(())
    }
}

/// The files after the colon of a make rule.
fn prerequisites(rule: &str) -> impl Iterator<Item = PathBuf> {
    let (_, files) = rule.split_once(": ").unwrap_or_default();
    let files: Vec<_> = (files.replace("\\ ", "\0").split_whitespace())
        .map(|file| file.replace('\0', " ").into())
        .collect();
    files.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_keep_escaped_spaces() {
        let found: Vec<_> = prerequisites("/t/lib.a: /my\\ crate/lib.rs /b.rs\n").collect();
        assert_eq!(found, [Path::new("/my crate/lib.rs"), Path::new("/b.rs")]);
    }
}
