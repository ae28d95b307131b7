//! Compiles this crate a second time, to PTX.

fn main() {
    ferrogrid_build::compile_kernels();
}
