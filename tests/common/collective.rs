//! A runner for tests that all ranks make together, in a binary with `harness = false`.
//!
//! The standard harness runs tests side by side in no fixed order, which ranks cannot do. Here they
//! run in turn. Under `mpirun` each runs on the launcher's ranks, and the first failure ends the
//! job, since they may no longer be in step. Otherwise each runs alone, and then on threads, once
//! for each number of ranks in `FERROGRID_TEST_RANKS` (by default, 3 and 4).

#![allow(dead_code, reason = "each test binary uses a part")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use ferrogrid::{Result, World};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// A test's name and body. The prefix of the name says when it runs:
///
/// | Prefix | Runs |
/// |---|---|
/// | `gpu_`, `large_` | only with `--ignored` or `--include-ignored` |
/// | `launch_` | only outside a launcher and with MPI, for it calls [`relaunch`] |
/// | `spawn_` | only outside a launcher, and once, for it starts its own threads or processes |
/// | `alone_` | likewise, on one rank, for it is slow or concerns the whole process |
/// | `child_` | only through [`relaunch`] |
pub type Case = (&'static str, fn(&World) -> Result<()>);

/// Lists the cases of a module.
macro_rules! cases {
    ($module:ident: $($case:ident),* $(,)?) => {
        pub const CASES: &[crate::collective::Case] =
            &[$((concat!(stringify!($module), "::", stringify!($case)), $case)),*];
    };
}

/// Names the case that a relaunched binary runs.
pub const CHILD: &str = "FERROGRID_TEST_CHILD";

fn has_prefix(name: &str, prefix: &str) -> bool {
    name.rsplit("::")
        .next()
        .is_some_and(|last| last.starts_with(prefix))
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
    let launched = ["OMPI_COMM_WORLD_SIZE", "PMI_RANK", "PMIX_RANK"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    // A process that has started MPI cannot start a launcher, so MPI starts only under one.
    let world = launched.then(|| World::init().unwrap());
    let mut arguments = Arguments::from_args();
    arguments.test_threads = Some(1);
    if world.as_ref().is_some_and(|world| !world.is_root()) {
        arguments.logfile = Some("/dev/null".into());
    }
    let trials = cases.iter().flat_map(|&case| trials(case, world.clone()));
    libtest_mimic::run(&arguments, trials.collect()).exit_if_failed();
}

/// The runs of one case, on the launcher's `world` if there is one.
fn trials(case @ (name, body): Case, world: Option<World>) -> Vec<Trial> {
    let is = |prefix| has_prefix(name, prefix);
    let runs_once = is("launch_") || is("spawn_") || is("alone_");
    let cannot_run = (runs_once && world.is_some()) || (is("launch_") && !cfg!(feature = "mpi"));
    let runs = match world {
        _ if is("child_") => vec![],
        _ if cannot_run => vec![Trial::ignorable_test(name, || {
            Ok(Completion::ignored_with("runs only outside a launcher"))
        })],
        Some(world) => vec![Trial::test(name, move || {
            check(&case, Ok(world.clone()));
            Ok(world.barrier()?)
        })],
        None => {
            let alone = Trial::test(name, move || Ok(body(&World::single())?));
            let counts = std::env::var("FERROGRID_TEST_RANKS").unwrap_or_else(|_| "3 4".into());
            let counts = counts.split_whitespace().filter(|_| !runs_once);
            let split = counts.map(|count| {
                let ranks = count.parse().expect("FERROGRID_TEST_RANKS holds numbers");
                let run = move || World::spawn(ranks, body).map(drop).map_err(Failed::from);
                Trial::test(format!("{name}::on_{ranks}_threads"), run)
            });
            [alone].into_iter().chain(split).collect()
        }
    };
    let is_costly = is("gpu_") || is("large_");
    Vec::from_iter(runs.into_iter().map(|run| run.with_ignored_flag(is_costly)))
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

/// Asserts that the program, on three ranks, ends with a failure, and that the library was the one to end it: the
/// launcher's time limit prints something else.
#[track_caller]
pub fn assert_ends_the_job(program: &str, cause: &str) -> Result<()> {
    let output = relaunch(3, program);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success(), "{errors}");
    assert!(
        errors.contains(cause) && errors.contains("ending the job"),
        "{errors}"
    );
    Ok(())
}

/// Every way to lay out `ranks` along `N` axes.
pub fn process_grids<const N: usize>(ranks: usize) -> impl Iterator<Item = [usize; N]> {
    let parts = move |code: usize| std::array::from_fn(|a| 1 + code / ranks.pow(a as u32) % ranks);
    (0..ranks.pow(N as u32))
        .map(parts)
        .filter(move |parts| parts.iter().product::<usize>() == ranks)
}

/// The seeds of a random test. A GPU compiles several kernels for each, and so takes fewer.
/// `FERROGRID_TEST_SEEDS` names others, as `END` or `FIRST..END`.
pub fn seeds(world: &World, on_cpu: u64, on_gpu: u64) -> Result<std::ops::Range<u64>> {
    let Ok(text) = std::env::var("FERROGRID_TEST_SEEDS") else {
        return Ok(0..if world.device()?.is_cpu() {
            on_cpu
        } else {
            on_gpu
        });
    };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    Ok(first.parse().unwrap()..end.parse().unwrap())
}

/// Has the first rank write a file, once all are done with the old one.
pub fn put(world: &World, path: &Path, bytes: &[u8]) -> Result<()> {
    world.barrier()?;
    if world.is_root() {
        std::fs::write(path, bytes).unwrap();
    }
    world.barrier()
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
