//! rustc's own NVPTX back end, which needs only the standard library's source.
//!
//! The target is unstable, so the child processes, and they alone, get `RUSTC_BOOTSTRAP`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::project::Project;
use super::shim::{Shim, TARGET};
use super::system::{keyed, lock, read, run, setting, write};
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
const BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

pub(super) fn compile(project: &Project) -> Result<Module, String> {
    let version = run(rustc()?.arg("--version"), "rustc gives no version")?;
    let sysroot = sysroot(project, &version)?;
    let shim = Shim::write(project, &version, SHIM)?;
    let target = project.cache.join(keyed("target", &version));
    let ptx = shim.folder.join("kernels.ptx");
    let sysroot = format!("--sysroot={}", sysroot.display());
    let flags = [
        &FLAGS[..],
        &[FEATURES, "-Awarnings", "-Aduplicate_features", &sysroot],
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
    run(&mut cargo, &shim.failure())?;
    shim.watch_sources(&target, &format!("lib{}", shim.name))?;
    Ok(Module {
        ptx: read(&ptx)?,
        compiler: format!("{version}, NVPTX"),
    })
}

fn rustc() -> Result<Command, String> {
    let mut command = Command::new(variable("RUSTC")?);
    command.env("RUSTC_BOOTSTRAP", "1");
    Ok(command)
}

/// A private sysroot with `core` for the GPU, built on first use.
fn sysroot(project: &Project, version: &str) -> Result<PathBuf, String> {
    let source = core_source()?;
    let sysroot = project.sysroots.join(keyed("sysroot", (version, FLAGS)));
    let _lock = lock(&sysroot)?;
    let finished = sysroot.join("finished");
    if !finished.exists() {
        let builtins = sysroot.join("builtins.rs");
        write(&builtins, BUILTINS)?;
        compile_into(&sysroot, "core", &source)?;
        compile_into(&sysroot, "compiler_builtins", &builtins)?;
        write(&finished, version)?;
    }
    Ok(sysroot)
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
