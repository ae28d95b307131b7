//! Instructions that both back ends reach through `asm!`.

use core::arch::{asm, global_asm};
use core::mem::transmute_copy;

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

/// The place in the window of shared memory of this byte of [`dynamic_shared`].
#[inline(always)]
fn in_window(byte: u32) -> u32 {
    let first: u32;
    // SAFETY: this only takes the address of the array declared above.
    unsafe {
        asm!("mov.u32 {}, ferrogrid_dynamic_shared;", out(reg32) first, options(pure, nomem, nostack))
    };
    first + byte
}

/// Reads a value of 4, 8 or 16 bytes from this `byte` of [`dynamic_shared`] on, in fewer instructions than a
/// pointer takes.
///
/// # Safety
///
/// The value must exist and be aligned to its size, and a barrier must lie between this read and any other
/// thread's write.
#[inline(always)]
pub unsafe fn shared_value<T: Copy>(byte: u32) -> T {
    let (at, mut narrow, mut words) = (in_window(byte), 0_u32, [0_u64; 2]);
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<T>() {
            4 => asm!("ld.shared.b32 {}, [{}];", out(reg32) narrow, in(reg32) at, options(nostack)),
            8 => {
                asm!("ld.shared.b64 {}, [{}];", out(reg64) words[0], in(reg32) at, options(nostack))
            }
            _ => {
                asm!("ld.shared.v2.b64 {{{}, {}}}, [{}];", out(reg64) words[0], out(reg64) words[1], in(reg32) at, options(nostack))
            }
        }
        if size_of::<T>() == 4 {
            transmute_copy(&narrow)
        } else {
            transmute_copy(&words)
        }
    }
}

/// Writes such a value, which has no padding.
///
/// # Safety
///
/// As for [`shared_value`], and a barrier must lie between this write and any other thread's access.
#[inline(always)]
pub unsafe fn set_shared_value<T: Copy>(byte: u32, value: T) {
    let at = in_window(byte);
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<T>() {
            4 => {
                asm!("st.shared.b32 [{}], {};", in(reg32) at, in(reg32) transmute_copy::<T, u32>(&value), options(nostack))
            }
            8 => {
                asm!("st.shared.b64 [{}], {};", in(reg32) at, in(reg64) transmute_copy::<T, u64>(&value), options(nostack))
            }
            _ => {
                let [low, high]: [u64; 2] = transmute_copy(&value);
                asm!("st.shared.v2.b64 [{}], {{{}, {}}};", in(reg32) at, in(reg64) low, in(reg64) high, options(nostack));
            }
        }
    }
}

/// [`shared_value`] for word number `index`.
///
/// # Safety
///
/// As for that.
#[inline(always)]
pub unsafe fn shared_word(index: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { shared_value(8 * index) }
}

/// [`set_shared_value`] for word number `index`.
///
/// # Safety
///
/// As for that.
#[inline(always)]
pub unsafe fn set_shared_word(index: u32, value: u64) {
    // SAFETY: the caller's promise.
    unsafe { set_shared_value(8 * index, value) }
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
