//! Compiles this crate to PTX.

fn main() {
    ferrogrid_build::compile_kernels();
}
