//! The driver, reached through `cust::sys`.

/// Whether this build can reach the driver.
pub const LINKED: bool = true;

const _: () = assert!(size_of::<*mut u8>() == size_of::<cust::sys::CUdeviceptr>());
const _: () = assert!(size_of::<super::PoolProperties>() == size_of::<cust::sys::CUmemPoolProps>());

/// Defines each constant, and checks it against cust's enum at compile time.
macro_rules! constants {
    ($($set:ident { $($name:ident = $value:literal,)+ })+) => {$($(
        pub(super) const $name: u32 = $value;
        const _: () = assert!(cust::sys::$set::$name as u32 == $name);
    )+)+};
}
pub(super) use constants;

/// Wraps each function of `cust::sys` so that it returns a `Status`.
macro_rules! functions {
    (@infer $type:ty) => { _ };
    ($($name:ident($($argument:ident: $type:ty),*);)+) => {$(
        #[inline]
        pub(super) unsafe fn $name($($argument: $type),*) -> Status {
            type Integers = unsafe extern "C" fn($($type),*) -> u32;
            let declared: unsafe extern "C" fn($(functions!(@infer $type)),*) -> _ =
                cust::sys::$name;
            // SAFETY: the function is written in C, where these enums are integers and these
            // handles are pointers. The caller keeps the function's own contract.
            let code = unsafe {
                std::mem::transmute::<*const (), Integers>(declared as *const ())($($argument),*)
            };
            match code {
                0 => Ok(()),
                code => Err(Failure { call: stringify!($name), code }),
            }
        }
    )+};
}
pub(super) use functions;
