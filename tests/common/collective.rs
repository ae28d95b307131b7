//! A runner for tests that all ranks make together, in a binary with `harness = false`.
//!
//! The standard harness runs tests on threads in no fixed order, which ranks cannot do. This one
//! runs them in turn on the main thread, and takes the same filters and flags. The first failure
//! ends the run, since the ranks may no longer be in step.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::path::PathBuf;
use std::process::{Command, Output};

use clap::Parser;
use ferrogrid::{Result, World};

/// A test's name and body. The prefix of the name says when it runs:
///
/// | Prefix | Runs |
/// |---|---|
/// | `gpu_`, `large_` | only with `--ignored` or `--include-ignored` |
/// | `launch_` | only outside a launcher and with MPI, for it calls [`relaunch`] |
/// | `child_` | only through [`relaunch`] |
pub type Case = (&'static str, fn(&World) -> Result<()>);

/// Names the case that a relaunched binary runs.
pub const CHILD: &str = "FERROGRID_TEST_CHILD";

#[derive(Parser)]
struct Flags {
    filters: Vec<String>,
    #[arg(long)]
    skip: Vec<String>,
    #[arg(long)]
    exact: bool,
    #[arg(long)]
    list: bool,
    #[arg(long)]
    ignored: bool,
    #[arg(long)]
    include_ignored: bool,
    // The rest are accepted for the sake of `cargo test`, and change nothing.
    #[arg(
        long,
        alias = "no-capture",
        alias = "show-output",
        overrides_with = "nocapture"
    )]
    nocapture: bool,
    #[arg(long, short)]
    quiet: bool,
    #[arg(long)]
    test_threads: Option<usize>,
    #[arg(long)]
    color: Option<String>,
    #[arg(long)]
    format: Option<String>,
}

impl Flags {
    fn selects(&self, name: &str) -> bool {
        let matches = |text: &String| {
            if self.exact {
                name == text
            } else {
                name.contains(text)
            }
        };
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skip.iter().any(matches)
            && !has_prefix(name, "child_")
            && (!self.ignored || is_costly(name))
    }
}

fn has_prefix(name: &str, prefix: &str) -> bool {
    name.rsplit("::")
        .next()
        .is_some_and(|last| last.starts_with(prefix))
}

fn is_costly(name: &str) -> bool {
    has_prefix(name, "gpu_") || has_prefix(name, "large_")
}

/// The case that [`relaunch`] started this process for, if it did.
pub fn child() -> Option<String> {
    std::env::var(CHILD).ok()
}

/// Runs the cases that the command line selects, and exits with a failure if one fails.
pub fn run(cases: &[Case]) {
    if let Some(name) = child() {
        let case = cases
            .iter()
            .find(|case| case.0 == name)
            .expect("the case is listed");
        return check(case, World::init());
    }
    let flags = Flags::parse();
    let selected = cases.iter().filter(|case| flags.selects(case.0));
    if flags.list {
        return selected.for_each(|case| println!("{}: test", case.0));
    }

    let launched = ["OMPI_COMM_WORLD_SIZE", "PMI_RANK", "PMIX_RANK"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    // A process that has started MPI cannot start a launcher, and one rank needs no MPI.
    let world = if launched {
        World::init().unwrap()
    } else {
        World::single()
    };
    let report = |line: String| {
        if world.is_root() {
            println!("{line}");
        }
    };
    report(format!(
        "\nrunning {} tests on {} ranks",
        selected.clone().count(),
        world.size()
    ));
    let (mut passed, mut ignored) = (0, 0);
    for case @ (name, _) in selected {
        let verdict = if is_costly(name) && !flags.ignored && !flags.include_ignored {
            ignored += 1;
            "ignored, needs a GPU or much memory"
        } else if has_prefix(name, "launch_") && (launched || !cfg!(feature = "mpi")) {
            ignored += 1;
            "ignored, starts its own MPI ranks"
        } else {
            check(case, Ok(world.clone()));
            world.barrier().unwrap();
            passed += 1;
            "ok"
        };
        report(format!("test {name} ... {verdict}"));
    }
    report(format!(
        "\ntest result: ok. {passed} passed; 0 failed; {ignored} ignored\n"
    ));
}

fn check((name, body): &Case, world: Result<World>) {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(&world?)));
    match outcome {
        Ok(Ok(())) => return,
        Ok(Err(error)) => eprintln!("test {name} ... FAILED: {error:?}"),
        Err(_) => eprintln!("test {name} ... FAILED"),
    }
    std::process::exit(101);
}

/// The command that runs the case `name` of this binary on `ranks` ranks, for two minutes at most.
/// The launcher is `$MPIRUN`, which may hold flags too, or else `mpirun`.
pub fn launcher(ranks: usize, name: &str) -> Command {
    let mpirun = std::env::var("MPIRUN").unwrap_or_else(|_| "mpirun".into());
    let mut words = mpirun.split_whitespace();
    let mut command = Command::new(words.next().expect("MPIRUN names a program"));
    command.args(words).args(["-n", &ranks.to_string()]);
    command
        .arg(std::env::current_exe().unwrap())
        .env(CHILD, name);
    // Open MPI would otherwise refuse to run as root, or on more ranks than cores.
    command.envs([
        ("MPIEXEC_TIMEOUT", "120"),
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ]);
    command
}

/// Runs the case `name` of this binary on `ranks` ranks, and returns what came of it.
pub fn relaunch(ranks: usize, name: &str) -> Output {
    launcher(ranks, name)
        .output()
        .expect("the MPI launcher starts")
}

/// Asserts that a relaunched case passed.
#[track_caller]
pub fn assert_passed(output: &Output) {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// A temporary folder that all ranks share.
pub struct SharedFolder {
    world: World,
    path: PathBuf,
    _owner: Option<tempfile::TempDir>,
}

impl SharedFolder {
    /// Collective, and so is dropping it.
    pub fn new(world: &World) -> Result<Self> {
        let owner = world.is_root().then(|| tempfile::tempdir().unwrap());
        let path = owner.as_ref().map(|folder| folder.path().to_str().unwrap());
        let mut bytes = path.unwrap_or_default().as_bytes().to_vec();
        world.broadcast(&mut bytes, 0)?;
        let path = String::from_utf8(bytes).unwrap().into();
        Ok(Self {
            world: world.clone(),
            path,
            _owner: owner,
        })
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

impl Drop for SharedFolder {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.world.barrier().unwrap();
        }
    }
}
