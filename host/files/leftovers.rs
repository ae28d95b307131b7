//! The names of drafts, and the clearing of those that killed jobs have left behind.
//!
//! A draft is called `NAME.HOST-PID-RANDOM.partial`, so its name tells whose it is. A lock would
//! tell more surely whether its writer lives, but locks can hang on NFS, and on Lustre they may
//! hold for one node only.

use std::fs;
use std::path::Path;
use std::time::Duration;

pub(super) const SUFFIX: &str = ".partial";
pub(super) const RANDOM_CHARACTERS: usize = 6;

/// A draft that nothing has written to for this long is dead, whichever host made it.
const IDLE: Duration = Duration::from_secs(3600);

/// Deletes the dead drafts of `target`, and returns the start of the name for a new one.
pub(super) fn make_way(target: &Path) -> String {
    // Both are cut, so that a draft's name fits in the 255 bytes that file systems allow.
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let stem = format!("{}.", &name[..name.floor_char_boundary(128)]);
    let host = sysinfo::System::host_name().unwrap_or_default();
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let host = String::from_iter(host.chars().take(64).map(plain));

    // A draft that cannot be seen or deleted, such as another user's, does not hinder the new one.
    for file in fs::read_dir(target.with_file_name(""))
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = file.file_name();
        let tag = name
            .to_str()
            .and_then(|name| name.strip_prefix(&stem)?.strip_suffix(SUFFIX));
        let Some((its_host, pid)) = tag.and_then(writer) else {
            continue;
        };
        let age = file
            .metadata()
            .ok()
            .and_then(|file| file.modified().ok()?.elapsed().ok());
        let is_local = !host.is_empty() && its_host == host;
        if (is_local && has_ended(pid)) || age.is_some_and(|age| age > IDLE) {
            drop(fs::remove_file(file.path()));
        }
    }
    format!("{stem}{host}-{}-", std::process::id())
}

/// The host and the process that `tag` names, if it is the middle of a draft's name.
fn writer(tag: &str) -> Option<(&str, u32)> {
    let is_time = |text: &str| text.len() == 16 && u64::from_str_radix(text, 16).is_ok();
    match Vec::from_iter(tag.split('-'))[..] {
        // This is a draft of a file with a longer name.
        _ if tag.contains('.') => None,
        [host, pid, random] if random.len() == RANDOM_CHARACTERS => Some((host, pid.parse().ok()?)),
        // An older form of name has no host.
        [pid, time] if is_time(time) => Some(("", pid.parse().ok()?)),
        _ => None,
    }
}

#[cfg(unix)]
fn has_ended(pid: u32) -> bool {
    let Ok(pid @ 1..) = libc::pid_t::try_from(pid) else {
        return false;
    };
    // SAFETY: signal 0 is not sent. The call only asks whether the process exists.
    let is_gone = unsafe { libc::kill(pid, 0) } != 0
        && std::io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH);
    // A process that no parent has waited for still exists, as a zombie.
    let status = || fs::read_to_string(format!("/proc/{pid}/status"));
    is_gone || status().is_ok_and(|status| status.contains("State:\tZ"))
}

#[cfg(not(unix))]
fn has_ended(_pid: u32) -> bool {
    false
}
