//! rustc's own NVPTX back end, which needs only the standard library's source.
//!
//! The target is unstable, so the child processes, and they alone, get `RUSTC_BOOTSTRAP`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::SystemTime;

use super::lock::lock;
use super::project::Project;
use super::same_bits;
use super::shim::{PROFILE, Shim, TARGET};
use super::system::{failed, keyed, read, run, run_for_log, setting, warn, write};
use crate::{Module, variable};

/// For every crate, `core` included. A panic becomes a bare `trap`, with no message to format.
const FLAGS: [&str; 3] = [
    "-Ctarget-cpu=sm_70",
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
];

/// Given on the command line, so that kernel crates need no attribute that stable Rust refuses.
const FEATURES: &str = "-Zcrate-attr=feature(abi_ptx,asm_experimental_arch,stdarch_nvptx)";

const SHIM: &str = "#![no_std]
extern crate kernels;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { core::arch::nvptx::trap() }
}
";

/// rustc insists on this crate. The GPU has instructions for what the real one provides.
/// Every crate links it, so it also carries the declarations of `same_bits`.
const BUILTINS: &str = r#"#![feature(compiler_builtins, rustc_attrs, staged_api)]
#![unstable(feature = "compiler_builtins_lib", issue = "none")]
#![compiler_builtins]
#![no_std]
"#;

pub(super) fn compile(project: &Project) -> Result<Module, String> {
    let version = run(rustc()?.arg("--version"), "rustc gives no version")?;
    let sysroot = sysroot(project, &version)?;
    let shim = Shim::write(project, &version, SHIM)?;
    let target = project.cache.join(keyed("target", &version));
    let _lock = lock(&target)?;
    let ptx = shim.folder.join("kernels.ptx");
    let sysroot = format!("--sysroot={}", sysroot.display());
    // Flags have the last word, even over a profile's overrides for single packages.
    let profile = PROFILE.map(|(_, name, value)| format!("-C{name}={value}"));
    let flags = [
        &FLAGS[..],
        &profile.each_ref().map(String::as_str),
        &["-Awarnings", "-Aduplicate_features", same_bits::LINT],
        &[FEATURES, &sysroot],
    ]
    .concat()
    .join("\x1f");
    let mut cargo = shim.command(variable("CARGO")?, &target);
    cargo
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        // Link-time optimisation makes one self-contained module, with no PTX linker.
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .args(["rustc", "--offline", "--release", "--target", TARGET])
        .args(["--crate-type", "staticlib", "--manifest-path"])
        .arg(shim.folder.join("Cargo.toml"))
        .args(["--", &format!("--emit=asm={}", ptx.display())]);
    let log = build(&shim, &mut cargo)?;
    shim.watch_sources(&target, &format!("lib{}", shim.name))?;
    let ptx = read(&ptx)?;
    for warning in same_bits::warnings(&log, &ptx) {
        warn(&warning);
    }
    Ok(Module {
        ptx,
        compiler: format!("{version}, NVPTX"),
    })
}

/// Runs the offline build, and returns the compiler's warnings.
///
/// Without `--locked`, `cargo install` ignores the lock file and downloads the newest versions, so
/// the locked ones may be missing. Unpinned, an offline build takes the newest that are there.
fn build(shim: &Shim<'_>, cargo: &mut Command) -> Result<String, String> {
    match run_for_log(cargo, &shim.failure()) {
        Err(log) if log.contains("--offline") && shim.unpin()? => {
            warn(
                "the versions in Cargo.lock have not all been downloaded, so the GPU build takes \
                 the newest that have. To build both sides with the locked ones, give \
                 `cargo install` the option `--locked`, or run `cargo fetch`",
            );
            run_for_log(cargo, &shim.failure())
        }
        outcome => outcome,
    }
}

fn rustc() -> Result<Command, String> {
    let mut command = Command::new(variable("RUSTC")?);
    command.env("RUSTC_BOOTSTRAP", "1");
    Ok(command)
}

/// A private sysroot with `core` for the GPU, built on first use.
fn sysroot(project: &Project, version: &str) -> Result<PathBuf, String> {
    let source = core_source()?;
    let builtins = BUILTINS.to_owned() + &same_bits::declarations();
    let home = (project.sysroots).join(keyed("sysroot", (version, FLAGS, &builtins)));
    let _lock = lock(&home)?;
    let sysroot = home.join("finished");
    if sysroot.exists() {
        return Ok(sysroot);
    }
    // The lock may not reach other machines that share the folder, so the sysroot appears whole.
    let draft = home.join(keyed("draft", (process::id(), SystemTime::now())));
    fs::create_dir(&draft).map_err(failed("create", &draft))?;
    let outcome = write(&draft.join("builtins.rs"), &builtins)
        .and_then(|()| compile_into(&draft, "core", &source))
        .and_then(|()| compile_into(&draft, "compiler_builtins", &draft.join("builtins.rs")))
        .and_then(|()| fs::rename(&draft, &sysroot).map_err(failed("create", &sysroot)));
    if outcome.is_err() {
        // A draft that stays only takes up room.
        let _ = fs::remove_dir_all(&draft);
    }
    match outcome {
        Err(error) if !sysroot.exists() => Err(error),
        _ => Ok(sysroot),
    }
}

fn compile_into(sysroot: &Path, name: &str, source: &Path) -> Result<(), String> {
    let mut rustc = rustc()?;
    rustc
        .args([
            "--edition=2024",
            "--crate-type=rlib",
            "--cap-lints=allow",
            "-O",
        ])
        .args(["--crate-name", name, "--target", TARGET])
        .args(FLAGS)
        .args(["-Zforce-unstable-if-unmarked", "--sysroot"])
        .arg(sysroot)
        .arg("--out-dir")
        .arg(sysroot.join(format!("lib/rustlib/{TARGET}/lib")))
        .arg(source);
    let failure = format!(
        "{} does not compile for the GPU. It must be of the same version as rustc",
        source.display()
    );
    run(&mut rustc, &failure).map(drop)
}

fn core_source() -> Result<PathBuf, String> {
    let library = match setting("FERROGRID_RUST_SRC") {
        Some(library) => PathBuf::from(library),
        None => {
            let sysroot = run(rustc()?.arg("--print=sysroot"), "rustc has no sysroot")?;
            Path::new(&sysroot).join("lib/rustlib/src/rust/library")
        }
    };
    let source = library.join("core/src/lib.rs");
    if !source.exists() {
        return Err(format!(
            "the `cuda` feature needs the standard library's source, which is not in {}. \
             Run `rustup component add rust-src`, or set FERROGRID_RUST_SRC to the absolute path \
             of the `library` folder of this Rust version's source.",
            library.display()
        ));
    }
    Ok(source)
}
