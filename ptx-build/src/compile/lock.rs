//! Keeps two builds out of one folder, on whatever file system that lies.

use std::fs::{self, File};
use std::path::Path;
use std::{env, io};

use super::system::{failed, keyed};

/// Creates `folder`, and keeps other builds out of it until the result is dropped.
///
/// On NFS a lock can block for ever, and some other cluster file systems have none. Cargo goes on
/// without one there, but it runs the build scripts of several kernel crates at once. A lock in the
/// temporary folder then keeps at least this machine's builds apart.
pub(super) fn lock(folder: &Path) -> Result<Option<File>, String> {
    fs::create_dir_all(folder).map_err(failed("create", folder))?;
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    Ok(lock_among(&String::from_utf8_lossy(&mounts), folder))
}

fn lock_among(mounts: &str, folder: &Path) -> Option<File> {
    let take = |folder: &Path, name: &str| {
        let folder = folder.canonicalize()?;
        if is_on_nfs(mounts, &folder) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let file = (File::options().append(true).create(true)).open(folder.join(name))?;
        file.lock().map(|()| file)
    };
    let stand_in = keyed("ferrogrid-lock", (folder, env::var_os("USER")));
    (take(folder, "lock").or_else(|_| take(&env::temp_dir(), &stand_in))).ok()
}

/// Whether the innermost of Linux's `mounts` that holds `path` is NFS. Of two at one place, the
/// later hides the earlier, as when an automounter has done its work.
fn is_on_nfs(mounts: &str, path: &Path) -> bool {
    let holders = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let (place, kind) = (fields.next()?.replace("\\040", " "), fields.next()?);
        path.starts_with(&place).then_some((place.len(), kind))
    });
    let innermost = holders.max_by_key(|&(depth, _)| depth);
    matches!(innermost, Some((_, "nfs" | "nfs4")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_and_latest_mount_decides() {
        let mounts = "/dev/sda1 / ext4 rw 0 0\n\
                      auto.home /home autofs rw 0 0\n\
                      files:/home /home nfs4 rw 0 0\n\
                      tmpfs /home/ann/fast tmpfs rw 0 0\n\
                      files:/old /old\\040work nfs rw 0 0\n";
        for (path, expected) in [
            ("/home/ann/target", true),
            ("/home/ann/fast/target", false),
            ("/homework", false),
            ("/old work/target", true),
        ] {
            assert_eq!(is_on_nfs(mounts, path.as_ref()), expected, "{path}");
        }
    }

    #[test]
    fn a_folder_on_nfs_is_locked_from_the_temporary_folder() {
        let folder = env::temp_dir().join(keyed("ferrogrid-nfs", std::process::id()));
        fs::create_dir(&folder).unwrap();
        let mounts = format!("files:/ {} nfs", folder.canonicalize().unwrap().display());
        let held = lock_among(&mounts, &folder).expect("the temporary folder has locks");
        std::thread::scope(|scope| {
            let second = scope.spawn(|| lock_among(&mounts, &folder));
            std::thread::sleep(std::time::Duration::from_millis(100));
            assert!(!second.is_finished(), "the second build must wait");
            drop(held);
        });
        fs::remove_dir(&folder).expect("no lock file was made on NFS");
    }
}
