//! The loads, stores and copies of the GPU kernels.

use core::arch::asm;
use core::mem::transmute_copy;

use crate::Real;
use crate::clock::Clock;
use crate::holes::{PointConstant, constant};

/// Loads a `T` by the instruction that starts with `$load`.
macro_rules! load {
    ($load:literal, $class:ident($address:expr), $($option:ident),+) => {
        if size_of::<T>() == 8 {
            let bits: u64;
            asm!(concat!($load, ".b64 {}, [{}];"), out(reg64) bits, in($class) $address, options($($option),+));
            transmute_copy(&bits)
        } else {
            let bits: u32;
            asm!(concat!($load, ".b32 {}, [{}];"), out(reg32) bits, in($class) $address, options($($option),+));
            transmute_copy(&bits)
        }
    };
}

/// Reads global memory that the launch never writes. The compiler merges repeats of it.
///
/// # Safety
///
/// `address` must point to such a value.
#[inline(always)]
pub(in crate::point) unsafe fn load_constant<T: Real>(address: *const T) -> T {
    // SAFETY: the caller's promise; any bits of the right size are a `T`.
    unsafe { load!("ld.global.nc", reg64(address), pure, readonly, nostack) }
}

/// The time and the time step of a sweep's `clock`, if the kernel is compiled to have one.
#[inline(always)]
pub(in crate::point) fn read_clock(clock: usize) -> Option<[f64; 2]> {
    if constant!(PointConstant::Clocked) == 0 {
        return None;
    }
    let clock = clock as *const Clock;
    // SAFETY: such a kernel is given a clock, which no point kernel writes.
    unsafe {
        Some([
            load_constant(&raw const (*clock).time),
            load_constant(&raw const (*clock).dt),
        ])
    }
}

/// Reads global memory that is about to be overwritten. The load stays where it is written.
///
/// # Safety
///
/// `address` must point to a value that no other thread writes.
#[inline(always)]
pub(super) unsafe fn load_last<T: Real>(address: *const T) -> T {
    // SAFETY: as above.
    unsafe { load!("ld.global.cs", reg64(address), readonly, nostack) }
}

/// Reads shared memory. The compiler merges repeats of it between two barriers.
///
/// # Safety
///
/// `address` must be that of a value in shared memory which no copy in flight writes.
#[inline(always)]
pub(super) unsafe fn load_shared<T: Real>(address: u32) -> T {
    // SAFETY: as above.
    unsafe { load!("ld.shared", reg32(address), pure, readonly, nostack) }
}

/// Writes global memory that the launch will not read again.
///
/// # Safety
///
/// `address` must point to a value that no other thread accesses.
#[inline(always)]
pub(super) unsafe fn store<T: Real>(address: *mut T, value: T) {
    // SAFETY: the caller's promise; the bits have the size of `T`.
    unsafe {
        if size_of::<T>() == 8 {
            let bits: u64 = transmute_copy(&value);
            asm!("st.global.cs.b64 [{}], {};", in(reg64) address, in(reg64) bits, options(nostack));
        } else {
            let bits: u32 = transmute_copy(&value);
            asm!("st.global.cs.b32 [{}], {};", in(reg64) address, in(reg32) bits, options(nostack));
        }
    }
}

/// The address in the shared state space of the launch's dynamic shared memory.
#[inline(always)]
pub(super) fn shared_base() -> u32 {
    let address: u64;
    // SAFETY: this only converts an address.
    unsafe {
        asm!(
            "cvta.to.shared.u64 {}, {};",
            out(reg64) address,
            in(reg64) crate::arch::dynamic_shared(),
            options(pure, nomem, nostack),
        );
    }
    address as u32
}
