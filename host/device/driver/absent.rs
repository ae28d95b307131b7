//! The driver's place in a build without the `cuda` feature: a machine with no GPU.

/// Whether this build can reach the driver.
pub const SUPPORTED: bool = false;

/// There is no library to open.
pub fn load() -> Result<(), String> {
    Ok(())
}

/// Defines each constant.
macro_rules! constants {
    ($($set:ident { $($name:ident = $value:literal,)+ })+) => {$($(
        pub(super) const $name: u32 = $value;
    )+)+};
}
pub(super) use constants;

/// Defines each function as one that finds no device.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)+) => {$(
        pub(super) unsafe fn $name($(_: $type),*) -> Status {
            Err(Failure { call: stringify!($name), code: CUDA_ERROR_NO_DEVICE })
        }
    )+};
}
pub(super) use functions;
