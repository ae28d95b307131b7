//! Links, long names, and the drafts that killed jobs leave.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ferrogrid::prelude::*;
use ferrogrid::{Checkpoint, ErrorKind, Result};
use tempfile::tempdir;

use crate::{child, child_folder, grid, refused};

type Writer = fn(&Field<f64, 1>, &Path) -> Result<()>;

/// Every call that writes a file.
const WRITERS: [Writer; 5] = [
    |u, path| u.write_npy(path),
    |u, path| u.local().write_npy(path),
    |u, path| u.grid().write_npy_stack(path, [u]),
    |u, path| u.grid().write_vtk(path, [("u", u)]),
    |u, path| {
        Checkpoint::builder(u.grid().world())
            .field("u", u)
            .write(path)
    },
];

fn field(len: usize) -> Result<Field<f64, 1>> {
    grid([Axis::periodic(len, 0.0..1.0)])?.field()
}

fn names(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap();
    let mut names =
        Vec::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn links_to_a_file_that_is_not_there_yet_are_followed() -> Result<()> {
    for write in WRITERS {
        let folder = tempdir().unwrap();
        let [link, scratch] = ["link", "scratch"].map(|name| folder.path().join(name));
        fs::create_dir(&scratch).unwrap();
        symlink("scratch/latest", &link).unwrap();
        symlink("data", scratch.join("latest")).unwrap();
        write(&field(4)?, &link)?;
        assert!(link.is_symlink() && scratch.join("latest").is_symlink());
        assert!(link.is_file());
        assert_eq!(names(&scratch), ["data", "latest"]);
    }
    Ok(())
}

#[test]
fn a_link_that_leads_nowhere_is_an_error_and_stays() -> Result<()> {
    for (target, cause) in [("link", "loop"), ("absent/data", "os error 2")] {
        let folder = tempdir().unwrap();
        let link = folder.path().join("link");
        symlink(target, &link).unwrap();
        refused(field(4)?.write_npy(&link), ErrorKind::File, &[cause]);
        assert!(link.is_symlink());
    }
    Ok(())
}

#[test]
fn the_longest_names_can_be_written() -> Result<()> {
    for write in WRITERS {
        for name in ["n".repeat(239), "n".repeat(255), "€".repeat(85)] {
            let folder = tempdir().unwrap();
            write(&field(4)?, &folder.path().join(&name))?;
            assert_eq!(names(folder.path()), [name]);
        }
    }
    Ok(())
}

#[test]
fn a_save_clears_the_draft_of_a_killed_job_but_not_of_a_live_one() -> Result<()> {
    const NAME: &str = "drafts::a_save_clears_the_draft_of_a_killed_job_but_not_of_a_live_one";
    if let Some(folder) = child_folder() {
        let u = field(1 << 20)?;
        return (0..10_000).try_for_each(|_| u.write_npy(folder.join("u.npy")));
    }
    let (folder, u) = (tempdir().unwrap(), field(4)?);
    let drafts = || {
        names(folder.path())
            .iter()
            .filter(|name| name.ends_with(".partial"))
            .count()
    };
    let mut writer = child(NAME, folder.path()).spawn().unwrap();
    let pid = writer.id() as libc::pid_t;
    // SAFETY: the process is this test's child, which has not been waited for.
    let signal = |signal| assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
    loop {
        signal(libc::SIGSTOP);
        let mut status = 0;
        // SAFETY: the output is a local.
        unsafe { libc::waitpid(pid, &mut status, libc::WUNTRACED) };
        assert!(libc::WIFSTOPPED(status), "the writer ended by itself");
        if drafts() > 0 {
            break;
        }
        signal(libc::SIGCONT);
        std::thread::sleep(Duration::from_millis(5));
    }
    let saved_meanwhile = u.write_npy(folder.path().join("u.npy")).map(|()| drafts());
    writer.kill().and_then(|()| writer.wait()).unwrap();
    assert_eq!(saved_meanwhile?, 1);
    u.write_npy(folder.path().join("u.npy"))?;
    assert_eq!(names(folder.path()), ["u.npy"]);
    Ok(())
}

#[test]
fn drafts_of_other_hosts_are_cleared_once_idle_and_other_files_never() -> Result<()> {
    let folder = tempdir().unwrap();
    let files = [
        ("run.2.other_host-77-aB3xYz.partial", 70, true),
        // An older form of name, with a process and a time.
        ("run.77-18857a2c9be0f1d4.partial", 70, false),
        ("run.backup.partial", 70, true),
        ("run.other_host-77-aB3xYz.partial", 50, true),
        ("run.other_host-78-aB3xYz.partial", 70, false),
    ];
    for (name, minutes, _) in files {
        let changed = SystemTime::now() - Duration::from_secs(60 * minutes);
        let file = File::create(folder.path().join(name)).unwrap();
        file.set_modified(changed).unwrap();
    }
    field(4)?.write_npy(folder.path().join("run"))?;
    let kept = files.iter().filter(|file| file.2).map(|file| file.0);
    assert_eq!(names(folder.path())[1..], Vec::from_iter(kept));
    Ok(())
}
