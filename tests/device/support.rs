//! Devices, and the few kernels that these tests write by hand.

use std::sync::LazyLock;

use ferrogrid::prelude::*;
use ferrogrid::{Kernel, Module, Result};

pub use crate::errors::refused;
pub use crate::isolation::isolated;

pub const KINDS: [MemoryKind; 3] = [MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned];

pub fn device() -> Device {
    Device::auto().unwrap()
}

pub fn gpu() -> Device {
    Device::cuda(0).unwrap()
}

/// A module with one entry, `name`, whose `parameters` are all 64 bits wide. The body finds them
/// in `%a0`, `%a1` and so on, and may use `%p`, `%r0` to `%r7` and `%d0` to `%d7`.
pub fn ptx(name: &str, parameters: usize, body: &str) -> String {
    let declared: Vec<_> = (0..parameters)
        .map(|k| format!(".param .b64 a{k}"))
        .collect();
    let loads: String = (0..parameters)
        .map(|k| format!("ld.param.b64 %a{k}, [a{k}];\n"))
        .collect();
    format!(
        ".version 6.0\n.target sm_70\n.address_size 64\n.extern .shared .align 8 .b8 tile[];\n\
         .visible .entry {name}({}) {{\n.reg .pred %p;\n.reg .b32 %r<8>;\n.reg .b64 %a<8>, %d<8>;\n\
         {loads}{body}\nret;\n}}\n",
        declared.join(", ")
    )
}

pub fn kernel(device: &Device, parameters: usize, body: &str) -> Kernel {
    let text = ptx("test", parameters, body);
    Module::load(device, text.as_bytes())
        .unwrap()
        .kernel("test")
        .unwrap()
}

/// Spins for `%a0` nanoseconds.
pub const SPIN: &str = "mov.u64 %d0, %globaltimer; add.u64 %d0, %d0, %a0;
    spin: mov.u64 %d1, %globaltimer; setp.lt.u64 %p, %d1, %d0; @%p bra spin;";

/// Holds up the current stream of a GPU for 30 ms, so that what is queued next is still in flight
/// when the host moves on. The CPU has no work in flight.
pub fn stall(device: &Device) {
    static KERNEL: LazyLock<Kernel> = LazyLock::new(|| kernel(&self::device(), 1, SPIN));
    if !device.is_cpu() {
        assert_eq!(KERNEL.device(), device);
        // SAFETY: the kernel takes one 64-bit parameter and touches no memory.
        unsafe { KERNEL.launch([1; 3], [1; 3]).run(&[&30_000_000_u64]) }.unwrap();
    }
}

/// Runs `test` several times. Compiling a kernel waits for the device, which would hide a race in
/// the first round.
pub fn repeated(mut test: impl FnMut(&Device) -> Result<()>) -> Result<()> {
    (0..3).try_for_each(|_| test(&device()))
}

pub fn filled(device: &Device, len: usize, value: i64) -> Result<Tensor<i64, 1>> {
    Tensor::from_expr(device, Expr::full([len], value))
}
