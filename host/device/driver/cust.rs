//! Checks our declarations of the driver's functions against cust's, at compile time. Those were
//! generated from NVIDIA's header, and a mistake in ours would otherwise show only on a GPU.

use std::ffi::c_void;

use cust_raw::*;

/// A type of ours that may stand for an argument which the header declares as `C`. A pointer
/// stands only for a pointer or a device address, and an integer for itself or an enum.
pub(super) trait StandsFor<C> {
    /// Whether the driver reads or writes through it as many bytes as we expect.
    const TARGET_FITS: bool = true;
}

/// The header's `void` stands for any target.
const fn target_fits<Ours, C>() -> bool {
    size_of::<Ours>() == size_of::<C>() || size_of::<C>() == size_of::<c_void>()
}

macro_rules! pointers {
    ($($ours:tt $theirs:tt),+) => {$(
        impl<Ours, C> StandsFor<*$theirs C> for *$ours Ours {
            const TARGET_FITS: bool = target_fits::<Ours, C>();
        }
    )+};
}
// The header omits `const` from some pointers that the driver only reads.
pointers!(mut mut, const const, const mut);

macro_rules! values {
    ($($ours:ty: $($theirs:ty),+;)+) => {$($(impl StandsFor<$theirs> for $ours {})+)+};
}
values! {
    *mut u8: CUdeviceptr;
    *const u8: CUdeviceptr;
    u8: u8;
    i32: i32;
    u64: u64;
    usize: usize;
    u32: u32, CUresult, CUmem_advise, CUstreamCaptureMode, CUkernelNodeAttrID;
    u32: CUdevice_attribute, CUfunction_attribute, CUmemPool_attribute, CUpointer_attribute;
}

/// Fails to compile unless cust has this function, with as many arguments, each of the same size
/// and kind.
macro_rules! check_signature {
    ($name:ident($($argument:ident: $type:ty),*)) => {
        const _: () = {
            // Each argument's name serves as the name of its type in the header.
            #[allow(non_camel_case_types)]
            const fn check<$($argument),*>(_: unsafe extern "C" fn($($argument),*) -> cust_raw::CUresult)
            where
                $($type: cust::StandsFor<$argument>,)*
            {
                $(assert!(
                    size_of::<$type>() == size_of::<$argument>()
                        && <$type as cust::StandsFor<$argument>>::TARGET_FITS,
                    concat!(stringify!($name), " has another size for `", stringify!($argument), "`")
                );)*
            }
            check(cust_raw::$name);
        };
    };
}
pub(super) use check_signature;
