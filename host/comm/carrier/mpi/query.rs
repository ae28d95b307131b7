//! What the MPI library says about itself.

use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;

/// `MPIX_GPU_SUPPORT_CUDA` in MPICH and its descendants.
const CUDA: c_int = 0;

/// The variables that switch device pointers on in Cray MPICH, MVAPICH and Intel MPI, whose older
/// releases have no query.
const SWITCHES: [&str; 5] = [
    "MPICH_GPU_SUPPORT_ENABLED",
    "MV2_USE_CUDA",
    "MVP_USE_CUDA",
    "MVP_ENABLE_GPU",
    "I_MPI_OFFLOAD",
];

/// The library's name and version.
pub(in crate::comm) fn library() -> Option<String> {
    let text = mpi::environment::library_version().ok()?;
    let name = text.trim().split([',', '\n', '\0']).next()?;
    Some(name.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Whether the library says that it takes device pointers, if it says. A yes is no proof.
pub(in crate::comm) fn claims_device_pointers() -> Option<bool> {
    super::raw::check_thread().ok()?;
    if let Some(value) = SWITCHES.iter().find_map(std::env::var_os) {
        // The answer to the query does not always heed these.
        if value == "0" {
            return Some(false);
        }
        return query().or(Some(true));
    }
    query()
}

fn query() -> Option<bool> {
    // The shorter query can abort in MPICH before 4.0, so the longer one comes first.
    if let Some(function) = look_up(c"MPIX_GPU_query_support") {
        type Query = unsafe extern "C" fn(c_int, *mut c_int) -> c_int;
        let mut supported = 0;
        // SAFETY: this is the function's signature in every library that has it.
        let code = unsafe { transmute::<*mut c_void, Query>(function)(CUDA, &mut supported) };
        return (code == 0).then_some(supported != 0);
    }
    let function = look_up(c"MPIX_Query_cuda_support")?;
    // SAFETY: as above.
    Some(unsafe { transmute::<*mut c_void, unsafe extern "C" fn() -> c_int>(function)() } != 0)
}

fn look_up(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: `name` is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address)
}
