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

/// As [`barrier`](super::barrier), but each warp may wait at another call of it.
#[inline(always)]
pub fn barrier_of_warps() {
    // SAFETY: a barrier touches no memory.
    unsafe { asm!("barrier.sync 0;", options(nostack)) }
}

/// Whether `condition` holds for every thread of the warp. All 32 must call it together.
#[inline(always)]
pub fn in_whole_warp(condition: bool) -> bool {
    let all: u32;
    // SAFETY: a vote touches no memory.
    unsafe {
        asm!(
            "{{ .reg .pred fg_holds; setp.ne.u32 fg_holds, {}, 0;",
            "vote.sync.all.pred fg_holds, fg_holds, 0xffffffff; selp.u32 {}, 1, 0, fg_holds; }}",
            in(reg32) u32::from(condition),
            out(reg32) all,
            options(nostack),
        );
    }
    all != 0
}

/// Reads word number `index` of [`dynamic_shared`], in fewer instructions than a pointer takes.
///
/// # Safety
///
/// The word must exist, and a barrier must lie between this read and any other thread's write.
#[inline(always)]
pub unsafe fn shared_word(index: u32) -> u64 {
    let value;
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "{{ .reg .u32 fg_at; mov.u32 fg_at, ferrogrid_dynamic_shared;",
            "mad.lo.u32 fg_at, {}, 8, fg_at; ld.shared.b64 {}, [fg_at]; }}",
            in(reg32) index,
            out(reg64) value,
            options(nostack),
        );
    }
    value
}

/// Writes word number `index` of [`dynamic_shared`].
///
/// # Safety
///
/// The word must exist, and a barrier must lie between this write and any other thread's access.
#[inline(always)]
pub unsafe fn set_shared_word(index: u32, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "{{ .reg .u32 fg_at; mov.u32 fg_at, ferrogrid_dynamic_shared;",
            "mad.lo.u32 fg_at, {}, 8, fg_at; st.shared.b64 [fg_at], {}; }}",
            in(reg32) index,
            in(reg64) value,
            options(nostack),
        );
    }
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
