//! Records the compiler that builds this program, since that one must build the kernels too.

use std::env;
use std::error::Error;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let rustc = env::var("RUSTC")?;
    let version = String::from_utf8(Command::new(&rustc).arg("--version").output()?.stdout)?;
    println!("cargo::rustc-env=DRIVER_RUSTC={rustc}");
    println!("cargo::rustc-env=DRIVER_RUSTC_VERSION={}", version.trim());
    Ok(())
}
