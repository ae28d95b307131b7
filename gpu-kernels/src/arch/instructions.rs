//! Instructions that both back ends reach through `asm!`.

use core::arch::{asm, global_asm};

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($lane:ident) = $mode:literal;)+) => {$(
        $(#[$doc])*
        ///
        /// All running lanes of the warp must make the call.
        #[inline(always)]
        pub fn $name(value: u64, $lane: u32) -> u64 {
            let result;
            // SAFETY: only registers are read and written.
            unsafe {
                asm!(
                    "{{ .reg .b32 low, high;",
                    "mov.b64 {{low, high}}, {value};",
                    concat!("shfl.sync.", $mode, ".b32 low, low, {lane}, 31, -1;"),
                    concat!("shfl.sync.", $mode, ".b32 high, high, {lane}, 31, -1;"),
                    "mov.b64 {result}, {{low, high}}; }}",
                    value = in(reg64) value,
                    lane = in(reg32) $lane,
                    result = out(reg64) result,
                    options(nostack),
                );
            }
            result
        }
    )+};
}

shuffles! {
    /// The `value` of the lane `delta` above this one, or this lane's own past the warp's end.
    shuffle_down(delta) = "down";
    /// The `value` of the lane whose index is this lane's, exclusive-or `mask`.
    shuffle_xor(mask) = "bfly";
}

/// Declares an uninitialised array in the block's shared memory, aligned to 16 bytes, and gives a
/// pointer to its first element: `shared!(PARTIAL: [u64; 64])` is a `*mut u64`.
///
/// Like a `static`, it is one array however often the code runs, and its type cannot be generic.
#[doc(hidden)]
#[macro_export]
macro_rules! __shared {
    ($name:ident: [$T:ty; $len:expr]) => {
        $crate::__shared!(concat!("shared_", stringify!($name), "_", line!()), $T, $len)
    };
    ($symbol:expr, $T:ty, $len:expr) => {{
        // At module level, since the compiler may copy an `asm!`, and each copy would be an array.
        mod declaration {
            use super::*;
            ::core::arch::global_asm!(
                concat!(".shared .align 16 .b8 ", $symbol, "[{}];"),
                const ::core::mem::size_of::<[$T; $len]>(),
            );
        }
        let address: *mut $T;
        // SAFETY: this only takes the address of the array declared above.
        unsafe {
            ::core::arch::asm!(
                concat!("cvta.shared.u64 {}, ", $symbol, ";"),
                out(reg64) address,
                options(pure, nomem, nostack),
            );
        }
        address
    }};
}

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

/// Ends the launch with a fault, which the host reports at its next wait.
#[inline(always)]
pub fn trap() -> ! {
    // SAFETY: nothing runs after it.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}
