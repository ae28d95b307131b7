//! The GPU build: a generated crate around the kernel crate, compiled by one of two back ends.

mod lock;
mod nvptx;
mod nvvm;
mod project;
mod same_bits;
mod shim;
mod system;

use crate::Module;
use project::Project;

/// Compiles the calling build script's crate.
pub(crate) fn to_ptx() -> Result<Module, String> {
    let project = Project::from_env()?;
    let module = match system::setting("FERROGRID_NVVM") {
        Some(driver) => nvvm::compile(&project, driver.as_ref())?,
        None => nvptx::compile(&project)?,
    };
    match unresolved(&module.ptx)[..] {
        [] => Ok(module),
        ref symbols => Err(format!(
            "the kernels of `{}` need symbols that the GPU does not have:\n{}\n\
             Use the functions of `ferrogrid_kernels::Real`, and avoid 128-bit arithmetic and C libraries.",
            project.name,
            symbols.join("\n")
        )),
    }
}

/// The declarations that only a linker could satisfy. Dynamic shared memory is `.extern` too, but
/// comes from the launch.
fn unresolved(ptx: &str) -> Vec<&str> {
    ptx.lines()
        .map(str::trim)
        .filter(|line| line.starts_with(".extern") && !line.contains(".shared"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::unresolved;

    #[test]
    fn extern_functions_are_unresolved_but_dynamic_shared_memory_is_not() {
        let ptx = ".extern .shared .b8 tile[];\n.extern .func (.param .b64 r) fmod\n.func own()";
        assert_eq!(unresolved(ptx), [".extern .func (.param .b64 r) fmod"]);
    }
}
