//! Instructions that both back ends reach through `asm!`.

use core::arch::{asm, global_asm};

global_asm!(".extern .shared .align 128 .b8 ferrogrid_dynamic_shared[];");

/// The shared memory that the launch asked for: uninitialised, and aligned to 128 bytes.
#[inline(always)]
pub fn dynamic_shared() -> *mut u8 {
    let address;
    // SAFETY: this only takes the address of the array declared above.
    unsafe {
        asm!(
            "cvta.shared.u64 {}, ferrogrid_dynamic_shared;",
            out(reg64) address,
            options(pure, nomem, nostack),
        );
    }
    address
}

/// Adds `value` atomically, wrapping round, and returns what was there. It orders no other access.
///
/// # Safety
///
/// `address` must be an aligned `u64` in shared or global memory, which no other thread accesses
/// meanwhile except atomically.
#[inline(always)]
pub unsafe fn atomic_add(address: *mut u64, value: u64) -> u64 {
    let previous;
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!(
            "atom.add.u64 {}, [{}], {};",
            out(reg64) previous,
            in(reg64) address,
            in(reg64) value,
            options(nostack),
        );
    }
    previous
}
