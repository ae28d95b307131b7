//! Compiles a kernel crate to PTX from its build script.
//!
//! A kernel crate is an ordinary `#![no_std]` library on stable Rust. It lists this crate under
//! `[build-dependencies]`, and its `build.rs` calls [`compile_kernels`].
//!
//! | Variable | Effect |
//! |---|---|
//! | `FERROGRID_RUST_SRC` | The standard library's `library` folder, if not the `rust-src` component's. |
//! | `FERROGRID_SYSROOT_CACHE` | The absolute path of a folder in which several projects share `core` compiled for the GPU. |
//! | `FERROGRID_NVVM` | The driver program that compiles through rust-cuda instead of rustc's NVPTX back end. |
//! | `FERROGRID_NVVM_CONFIG` | A Cargo configuration file for that program's builds alone. |

#[cfg(feature = "cuda")]
mod compile;

#[cfg(not(feature = "cuda"))]
mod compile {
    pub(crate) fn to_ptx() -> Result<crate::Module, String> {
        Ok(crate::Module::empty())
    }
}

use std::path::PathBuf;
use std::{env, fs};

/// A compiled kernel crate.
struct Module {
    ptx: String,
    compiler: String,
}

impl Module {
    fn empty() -> Self {
        Self {
            ptx: String::new(),
            compiler: "none".into(),
        }
    }
}

/// Compiles the crate whose build script calls this, and writes `$OUT_DIR/kernels.ptx`.
///
/// The file is empty unless the application has Ferrogrid's `cuda` feature on, and under
/// `DOCS_RS`. The crate can read the compiler's name with `env!("FERROGRID_COMPILER")`.
///
/// The GPU build has the same dependency versions and features as the native one, but for two
/// features: `std` is left off, and `entries` is turned on if the crate declares it. Kernels behind
/// `entries` thus stay out of the PTX of crates that depend on this one.
///
/// If the crate does not compile for the GPU, the build fails with the compiler's messages.
/// Arithmetic that would give other bits there, such as `f64::exp`, is a warning.
///
/// ```no_run
/// // In build.rs:
/// ferrogrid_build::compile_kernels();
/// ```
pub fn compile_kernels() {
    if let Err(message) = compile_and_write() {
        for line in message.lines() {
            println!("cargo::error={line}");
        }
    }
}

fn compile_and_write() -> Result<(), String> {
    println!("cargo::rerun-if-env-changed=DOCS_RS");
    // The GPU build runs the same build script once more.
    let on_gpu = variable("CARGO_CFG_TARGET_ARCH")? == "nvptx64";
    let module = if on_gpu || env::var_os("DOCS_RS").is_some() {
        Module::empty()
    } else {
        compile::to_ptx()?
    };
    println!("cargo::rustc-env=FERROGRID_COMPILER={}", module.compiler);
    let path = PathBuf::from(variable("OUT_DIR")?).join("kernels.ptx");
    fs::write(&path, module.ptx).map_err(|e| format!("cannot write {}: {e}", path.display()))
}

/// One of the variables that Cargo gives to build scripts.
fn variable(name: &str) -> Result<String, String> {
    env::var(name).map_err(|e| format!("{name}: {e}. Call `compile_kernels` from a build script."))
}
