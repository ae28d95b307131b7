//! Living beside another user of the CUDA driver, which these tests play by calling it directly.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Module, Priority, Result, Stream};
use libloading::Library;

use crate::support::{filled, gpu, isolated, ptx, refused, stall};

type Handle = *mut c_void;

// SAFETY: the driver's library is made to be opened at any time.
static DRIVER: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());

/// Looks each function up when it is called, so that the other tests start without a driver.
macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),+ $(,)?) -> u32;)+) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        unsafe fn $name($($argument: $type),+) -> u32 {
            type Function = unsafe extern "C" fn($($type),+) -> u32;
            // SAFETY: this is the function's signature, and the caller keeps its contract.
            unsafe { DRIVER.get::<Function>(stringify!($name).as_bytes()).unwrap()($($argument),+) }
        }
    )+};
}

functions! {
    fn cuDeviceGetCount(count: &mut i32) -> u32;
    fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: i32) -> u32;
    fn cuCtxCreate_v2(context: &mut Handle, flags: u32, device: i32) -> u32;
    fn cuCtxGetCurrent(context: &mut Handle) -> u32;
    fn cuCtxSetCurrent(context: Handle) -> u32;
    fn cuStreamCreate(stream: &mut Handle, flags: u32) -> u32;
    fn cuStreamGetPriority(stream: Handle, priority: &mut i32) -> u32;
    fn cuStreamDestroy_v2(stream: Handle) -> u32;
    fn cuMemsetD8Async(to: *mut u8, byte: u8, bytes: usize, stream: Handle) -> u32;
    fn cuLinkCreate_v2(count: u32, options: Handle, values: Handle, link: &mut Handle) -> u32;
    fn cuLinkAddData_v2(
        link: Handle,
        kind: u32,
        data: *const u8,
        len: usize,
        name: Handle,
        count: u32,
        options: Handle,
        values: Handle,
    ) -> u32;
    fn cuLinkComplete(link: Handle, cubin: &mut *const u8, len: &mut usize) -> u32;
}

/// Makes a call that must succeed.
macro_rules! driver {
    ($call:expr) => {{
        // SAFETY: each test passes live handles, and locals for the outputs.
        let code = unsafe { $call };
        assert_eq!(code, 0);
    }};
}

fn enter_primary_context() {
    let mut primary = null_mut();
    driver!(cuDevicePrimaryCtxRetain(&mut primary, 0));
    driver!(cuCtxSetCurrent(primary));
}

#[test]
#[ignore = "needs a GPU"]
fn the_driver_is_left_alone_until_needed_and_the_callers_context_is_kept() {
    isolated(&[], || {
        const NOT_INITIALIZED: u32 = 3;
        assert_eq!(filled(&"cpu".parse()?, 10, 1)?.sum()?, 10);
        // SAFETY: the output is a local.
        assert_eq!(unsafe { cuDeviceGetCount(&mut 0) }, NOT_INITIALIZED);

        Device::list()?;
        let [mut own, mut current, mut stream] = [null_mut(); 3];
        driver!(cuCtxCreate_v2(&mut own, 0, 0));
        let gpu = gpu();
        assert_eq!(filled(&gpu, 10, 2)?.sum()?, 20);
        driver!(cuCtxGetCurrent(&mut current));
        assert_eq!(current, own);

        driver!(cuStreamCreate(&mut stream, 0));
        // SAFETY: the stream is never destroyed.
        refused(
            unsafe { Stream::from_raw(&gpu, stream) },
            ErrorKind::DeviceMismatch,
            &["primary"],
        );
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn work_on_the_callers_stream_is_in_order_and_may_outlive_it() -> Result<()> {
    let (gpu, mut raw) = (gpu(), null_mut());
    enter_primary_context();
    for _ in 0..2 {
        driver!(cuStreamCreate(&mut raw, 1));
        // SAFETY: the stream is destroyed after this value is dropped.
        let stream = unsafe { Stream::from_raw(&gpu, raw) }?;
        let doubled = stream.scope(|| {
            let mut bytes = Tensor::<u8, 1>::zeros(&gpu, [1000])?;
            stall(&gpu);
            driver!(cuMemsetD8Async(bytes.as_mut_ptr()?, 21, 1000, raw));
            (&bytes + &bytes).to_tensor()
        })?;
        drop(stream);
        driver!(cuStreamDestroy_v2(raw));
        assert_eq!(doubled.to_vec()?, [42; 1000]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn priorities_reach_the_driver() -> Result<()> {
    let mut levels = Vec::new();
    for priority in [Priority::Highest, Priority::High, Priority::Normal] {
        let (stream, mut level) = (Stream::with_priority(&gpu(), priority)?, 0);
        driver!(cuStreamGetPriority(stream.as_raw(), &mut level));
        levels.push(level);
    }
    assert!(levels.is_sorted() && levels[1] < levels[2], "{levels:?}");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_cubin_loads_and_runs_unless_it_is_cut_short() -> Result<()> {
    const INPUT_PTX: u32 = 1;
    let (gpu, text) = (gpu(), ptx("store", 1, "st.u64 [%a0], 42;") + "\0");
    let (mut link, mut cubin, mut len, none) = (null_mut(), std::ptr::null(), 0, null_mut());
    enter_primary_context();
    driver!(cuLinkCreate_v2(0, none, none, &mut link));
    driver!(cuLinkAddData_v2(
        link,
        INPUT_PTX,
        text.as_ptr(),
        text.len(),
        none,
        0,
        none,
        none
    ));
    driver!(cuLinkComplete(link, &mut cubin, &mut len));
    // SAFETY: the linker, which is never destroyed, owns these bytes.
    let cubin = unsafe { std::slice::from_raw_parts(cubin, len) };

    refused(
        Module::load(&gpu, &cubin[..len / 2]),
        ErrorKind::Compile,
        &["cut short"],
    );
    let (store, mut out) = (
        Module::load(&gpu, cubin)?.kernel("store")?,
        filled(&gpu, 1, 0)?,
    );
    let mut launch = store.launch([1; 3], [1; 3]);
    let to = launch.write(&mut out);
    // SAFETY: the one thread writes the one element.
    unsafe { launch.run(&[&to]) }?;
    assert_eq!(out.to_vec()?, [42]);
    Ok(())
}
