//! rust-cuda's back end, reached through a driver program so that the application needs no nightly.

use std::path::Path;
use std::process::Command;

use super::lock::lock;
use super::project::Project;
use super::shim::Shim;
use super::system::{keyed, read, run, setting, watch};
use crate::Module;

/// `cuda_builder` supplies `no_std`, and `cuda_std` the panic handler.
const SHIM: &str = "extern crate kernels;\n";

/// `cuda_builder` takes `RUSTFLAGS` for itself, so the profile has to allow `asm!`.
const ALLOW_ASM: [&str; 5] = [
    "-Zprofile-rustflags",
    "--config",
    r#"profile.release.rustflags = ["-Zcrate-attr=feature(asm_experimental_arch)", "-Aduplicate_features"]"#,
    "--config",
    "profile.release.build-override.rustflags = []",
];

pub(super) fn compile(project: &Project, driver: &Path) -> Result<Module, String> {
    watch(driver);
    let version = run(
        Command::new(driver).arg("--version"),
        "FERROGRID_NVVM must be the absolute path of a working `ferrogrid-nvvm` program",
    )?;
    let compiler = format!("rust-cuda on {version}");
    let shim = Shim::write(project, &compiler, SHIM)?;
    // `cuda_builder` builds `core` along with the crate.
    let target = project.sysroots.join(keyed("target", &compiler));
    let _lock = lock(&target)?;
    let ptx = shim.folder.join("kernels.ptx");
    let mut command = shim.command(driver, &target);
    command.arg(&shim.folder).arg(&ptx).args(ALLOW_ASM);
    // The native build shows the warnings that matter. Here they would bury an error.
    command.args(["-Zwarnings", "--config", r#"build.warnings = "allow""#]);
    if let Some(config) = setting("FERROGRID_NVVM_CONFIG") {
        watch(config.as_ref());
        command.arg("--config").arg(config);
    }
    run(&mut command, &shim.failure())?;
    shim.watch_sources(&target, &shim.name)?;
    Ok(Module {
        ptx: read(&ptx)?,
        compiler,
    })
}
