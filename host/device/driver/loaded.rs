//! The driver, opened at run time so that a program starts on a machine that has none.

use std::sync::LazyLock;

use libloading::Library;

use super::Functions;

/// Whether this build can reach the driver.
pub const SUPPORTED: bool = true;

const LIBRARY: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};

/// The outcome of the one attempt to open the library, which is never closed.
pub(super) static FUNCTIONS: LazyLock<Result<Functions, String>> = LazyLock::new(|| {
    // SAFETY: the driver's library is made to be opened at any time, on any thread.
    let library = unsafe { Library::new(LIBRARY) }
        .map_err(|why| format!("the NVIDIA driver cannot be loaded ({why})"))?;
    Functions::find(Box::leak(Box::new(library)))
        .map_err(|why| format!("the NVIDIA driver is older than CUDA 11.3 ({why})"))
});

/// Opens the driver's library, or says why that cannot be done.
pub fn load() -> Result<(), String> {
    FUNCTIONS.as_ref().map(drop).map_err(String::clone)
}

/// Defines each constant. The `cust` feature checks it against the enum `$set` of cust's bindings.
macro_rules! constants {
    ($($set:ident { $($name:ident = $value:literal,)+ })+) => {$($(
        pub(super) const $name: u32 = $value;
        #[cfg(feature = "cust")]
        const _: () = assert!(cust_raw::$set::$name as u32 == $name);
    )+)+};
}
pub(super) use constants;

/// Defines the table `Functions`, and for each entry a function that returns a `Status`. The
/// `cust` feature checks each signature against cust's bindings.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)+) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)+
        }

        impl Functions {
            fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                Ok(Self {$(
                    // SAFETY: this is the function's signature in C, where enums are integers and
                    // handles are pointers. The library stays open.
                    $name: *unsafe { library.get(stringify!($name).as_bytes()) }?,
                )+})
            }
        }

        $(
            #[cfg(feature = "cust")]
            cust::check_signature!($name($($argument: $type),*));

            #[inline]
            pub(super) unsafe fn $name($($argument: $type),*) -> Status {
                let code = match &*form::FUNCTIONS {
                    // SAFETY: the caller keeps the function's own contract.
                    Ok(functions) => unsafe { (functions.$name)($($argument),*) },
                    Err(_) => CUDA_ERROR_NO_DEVICE,
                };
                Failure::check(stringify!($name), code)
            }
        )+
    };
}
pub(super) use functions;
