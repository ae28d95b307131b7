//! Compiles a kernel crate to PTX through rust-cuda.
//!
//! `ferrogrid-build` runs this program when `FERROGRID_NVVM` names it. See `docs/toolchains.md`.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use cuda_builder::{CudaBuilder, NvvmArch};

const USAGE: &str = "usage: ferrogrid-nvvm --version | CRATE_FOLDER OUTPUT.ptx [CARGO_ARGUMENT]...";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [flag] if flag == "--version" => {
            println!("{}", env!("DRIVER_RUSTC_VERSION"));
            Ok(())
        }
        [folder, output, cargo_arguments @ ..] => compile(folder, output, cargo_arguments),
        _ => Err(USAGE.into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn compile(folder: &str, output: &str, cargo_arguments: &[String]) -> Result<(), Box<dyn Error>> {
    select_own_toolchain()?;
    CudaBuilder::new(folder)
        .arch(NvvmArch::Compute75)
        // Either would change results, which must match the CPU's bit for bit.
        .fma_contraction(false)
        .override_libm(false)
        .generate_line_info(false)
        .build_args(cargo_arguments)
        .copy_to(output)
        .build()
        .map_err(|error| error.to_string())?;
    Ok(())
}

/// `cuda_builder` runs whichever `cargo` the environment names, and in a build script that is the
/// application's. The back end loads only into the compiler that it was built with.
fn select_own_toolchain() -> Result<(), Box<dyn Error>> {
    let tools = Path::new(env!("CARGO")).parent().map(Path::to_owned);
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(tools.into_iter().chain(env::split_paths(&inherited)))?;
    // SAFETY: this program has started no other thread.
    unsafe {
        env::set_var("PATH", path);
        env::set_var("CARGO", env!("CARGO"));
        env::set_var("RUSTC", env!("DRIVER_RUSTC"));
        env::set_var("RUSTC_BOOTSTRAP", "1");
        // With it, `cuda_builder` would pick a target folder of its own.
        env::remove_var("OUT_DIR");
    }
    Ok(())
}
