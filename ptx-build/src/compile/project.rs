//! What the outer build knows about the kernel crate and the workspace that is being built.

use std::env;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::system::{read, setting, watch};
use crate::variable;

/// The kernel crate, as the outer build sees it.
pub(super) struct Project {
    pub(super) name: String,
    pub(super) folder: PathBuf,
    /// The features of the GPU build.
    pub(super) features: Vec<String>,
    /// The folder of the workspace whose lock file and patches apply.
    pub(super) workspace: Option<PathBuf>,
    /// Where GPU builds are kept. All profiles and kernel crates of a target folder share it.
    pub(super) cache: PathBuf,
    /// Where `core` for the GPU is kept, which several projects may share.
    pub(super) sysroots: PathBuf,
}

impl Project {
    pub(super) fn from_env() -> Result<Self, String> {
        let name = variable("CARGO_PKG_NAME")?;
        let folder = PathBuf::from(variable("CARGO_MANIFEST_DIR")?);
        let out_dir = PathBuf::from(variable("OUT_DIR")?);
        let manifest = read_table(&folder.join("Cargo.toml"))?;
        let features = gpu_features(&variable("CARGO_CFG_FEATURE")?, &manifest);

        // Cargo does not tell build scripts which workspace it is building. The shell's folder
        // nearly always lies in it, and so does the target folder unless it has been moved.
        let shell = env::var_os("PWD").map(PathBuf::from);
        let workspace = (shell.iter().chain([&out_dir, &folder]))
            .flat_map(|start| start.ancestors())
            .find(|candidate| locks_package(candidate, &name))
            .map(Path::to_owned);

        let target = (out_dir.ancestors())
            .find(|folder| folder.join(".rustc_info.json").exists())
            .unwrap_or(&out_dir);
        let cache = target.join("ferrogrid-ptx");
        let sysroots = setting("FERROGRID_SYSROOT_CACHE").map_or(cache.clone(), PathBuf::from);
        // A build script runs in its crate's folder, which is not the one that the user means.
        if sysroots.is_relative() {
            return Err(format!(
                "FERROGRID_SYSROOT_CACHE is {}; set it to an absolute path",
                sysroots.display()
            ));
        }
        Ok(Self {
            name,
            folder,
            features,
            workspace,
            sysroots,
            cache,
        })
    }

    /// The outer lock file, or an empty one.
    pub(super) fn lock_file(&self) -> Result<String, String> {
        let Some(workspace) = &self.workspace else {
            return Ok(String::new());
        };
        let path = workspace.join("Cargo.lock");
        watch(&path);
        read(&path)
    }

    /// The outer `[patch]` table.
    pub(super) fn patches(&self) -> Result<Table, String> {
        match &self.workspace {
            Some(root) => Ok(patches_of(read_table(&root.join("Cargo.toml"))?, root)),
            None => Ok(Table::new()),
        }
    }
}

fn read_table(path: &Path) -> Result<Table, String> {
    watch(path);
    (read(path)?.parse()).map_err(|error| format!("cannot parse {}: {error}", path.display()))
}

fn locks_package(folder: &Path, name: &str) -> bool {
    let line = format!("name = \"{name}\"");
    read(&folder.join("Cargo.lock")).is_ok_and(|lock| lock.lines().any(|found| found == line))
}

/// `enabled` lists everything that `default` turns on, so `default`, which may imply `std`, can go.
fn gpu_features(enabled: &str, manifest: &Table) -> Vec<String> {
    let entries = (manifest.get("features")).and_then(|features| features.get("entries"));
    (enabled.split(','))
        .filter(|name| !["", "default", "std", "cuda", "entries"].contains(name))
        .chain(entries.map(|_| "entries"))
        .map(String::from)
        .collect()
}

/// The manifest's `[patch]` table, with its paths made absolute.
fn patches_of(mut manifest: Table, root: &Path) -> Table {
    let Some(Value::Table(mut sources)) = manifest.remove("patch") else {
        return Table::new();
    };
    let crates = (sources.iter_mut()).filter_map(|(_, source)| source.as_table_mut());
    for (_, patch) in crates.flat_map(Table::iter_mut) {
        if let Some(Value::String(path)) = patch.get_mut("path") {
            *path = root.join(&*path).display().to_string();
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;
    use toml::toml;

    #[test]
    fn features_follow_the_outer_build_without_std() {
        let plain = toml! { [features] viscous = [] };
        assert_eq!(gpu_features("default,std,viscous", &plain), ["viscous"]);
        assert!(gpu_features("", &plain).is_empty());
    }

    #[test]
    fn entries_are_on_once_where_declared() {
        let manifest = toml! { [features] entries = [] };
        assert_eq!(gpu_features("cuda", &manifest), ["entries"]);
        assert_eq!(gpu_features("cuda,entries", &manifest), ["entries"]);
    }

    #[test]
    fn patch_paths_become_absolute() {
        let manifest = toml! {
            [patch.crates-io]
            near = { path = "vendor/near" }
            far = { path = "/src/far" }
            remote = { git = "file:///src/remote" }
        };
        let expected = toml! {
            [crates-io]
            near = { path = "/app/vendor/near" }
            far = { path = "/src/far" }
            remote = { git = "file:///src/remote" }
        };
        assert_eq!(patches_of(manifest, Path::new("/app")), expected);
    }
}
