//! The memory limits of Linux's control groups, by which Slurm and containers confine a job.
//!
//! A limit may stand on any ancestor of the process's own group, and then counts what all groups
//! below it use. Slurm puts it on the job or the step, and gives each rank a group of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Memory in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HostMemory {
    pub total: usize,
    pub free: usize,
}

/// What a version of the interface calls things.
struct Version {
    limit_file: &'static str,
    /// The rows of `memory.stat` that the kernel cannot drop. The group's own total of its use is no
    /// guide, since it counts the page cache.
    held_rows: [&'static str; 2],
}

const V1: Version = Version {
    limit_file: "memory.limit_in_bytes",
    held_rows: ["total_rss", "total_shmem"],
};
const V2: Version = Version {
    limit_file: "memory.max",
    held_rows: ["anon", "shmem"],
};

/// The folders of a process's group and of its ancestors.
struct ControlGroups {
    version: &'static Version,
    folders: Vec<PathBuf>,
}

/// What this process's groups leave it of the `machine`'s memory.
pub(super) fn confine(machine: HostMemory) -> HostMemory {
    static OWN: LazyLock<Option<ControlGroups>> = LazyLock::new(|| {
        let read = |path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
        ControlGroups::find(&read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
    });
    OWN.as_ref().map_or(machine, |own| own.confine(machine))
}

impl ControlGroups {
    /// From the texts of `/proc/self/cgroup` and `/proc/self/mountinfo`. Where both versions are
    /// mounted, memory is under the first if that lists it.
    fn find(memberships: &str, mounts: &str) -> Option<Self> {
        let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
        let groups =
            || (memberships.lines()).filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let in_v1 = groups().find(|(controllers, _)| has_memory(controllers));
        let (_, group) =
            in_v1.or_else(|| groups().find(|(controllers, _)| controllers.is_empty()))?;
        mounts.lines().find_map(|line| {
            let (mount, source) = line.split_once(" - ")?;
            let version = match Vec::from_iter(source.split(' '))[..] {
                ["cgroup", _, options] if in_v1.is_some() && has_memory(options) => &V1,
                ["cgroup2", ..] if in_v1.is_none() => &V2,
                _ => return None,
            };
            // A container's mount shows only the groups below `top`.
            let [_, _, _, top, place, ..] = Vec::from_iter(mount.split(' '))[..] else {
                return None;
            };
            let below = Path::new(group).strip_prefix(top).ok()?.ancestors();
            let folders = below.map(|group| Path::new(place).join(group)).collect();
            Some(Self { version, folders })
        })
    }

    fn confine(&self, machine: HostMemory) -> HostMemory {
        let mut memory = machine;
        for folder in &self.folders {
            let read = |name| fs::read_to_string(folder.join(name)).unwrap_or_default();
            let limit = read(self.version.limit_file).trim().parse::<usize>();
            let Some(limit) = limit.ok().filter(|&limit| limit < machine.total) else {
                continue;
            };
            let held: usize = (read("memory.stat").lines())
                .filter_map(|row| row.split_once(' '))
                .filter(|(name, _)| self.version.held_rows.contains(name))
                .filter_map(|(_, bytes)| bytes.parse::<usize>().ok())
                .sum();
            memory.total = memory.total.min(limit);
            memory.free = memory.free.min(limit.saturating_sub(held));
        }
        memory
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The total and free memory under these `files`, on a machine with 900 of 1,000 bytes free. In
    /// `mounts`, `@` stands for the folder of the files.
    fn confined(memberships: &str, mounts: &str, files: &[(&str, &str)]) -> (usize, usize) {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let mounts = mounts.replace('@', root.path().to_str().unwrap());
        let groups = ControlGroups::find(memberships, &mounts).unwrap();
        let memory = groups.confine(HostMemory {
            total: 1000,
            free: 900,
        });
        (memory.total, memory.free)
    }

    #[test]
    fn a_job_s_limit_counts_the_other_ranks_and_not_the_page_cache() {
        let files = [
            ("job_7/memory.max", "400\n"),
            (
                "job_7/memory.stat",
                "anon 250\nfile 140\nshmem 30\nanon_thp 99\n",
            ),
            ("job_7/step_0/task_1/memory.max", "max\n"),
            ("job_7/step_0/task_1/memory.stat", "anon 10\n"),
        ];
        let mounts = "30 24 0:26 / @ rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
        assert_eq!(
            confined("0::/job_7/step_0/task_1\n", mounts, &files),
            (400, 120)
        );
        assert_eq!(confined("0::/login\n", mounts, &files), (1000, 900));
    }

    #[test]
    fn version_1_is_read_beside_version_2_and_inside_a_container() {
        let files = [
            ("memory/memory.limit_in_bytes", "600\n"),
            (
                "memory/memory.stat",
                "rss 1\ntotal_rss 100\ntotal_cache 400\n",
            ),
            (
                "memory/solver/memory.limit_in_bytes",
                "9223372036854771712\n",
            ),
        ];
        let mounts = "31 24 0:27 / @/unified rw - cgroup2 cgroup2 rw\n\
                      32 24 0:28 /docker/ab @/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
                      33 24 0:29 /docker/ab @/memory rw - cgroup cgroup rw,memory\n";
        let memberships = "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab/solver\n0::/\n";
        assert_eq!(confined(memberships, mounts, &files), (600, 500));
    }
}
