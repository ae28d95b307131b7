//! Loading and launching a user's own kernels.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Module, Result, Stream};

use crate::support::{SPIN, device, filled, gpu, kernel, ptx, refused};

/// `a1[t * a2] = a0[t] + a3` for each thread `t` of one block; `a2` is a stride in bytes.
const ADD: &str = "mov.u32 %r0, %tid.x; cvt.u64.u32 %d0, %r0;
    mad.lo.s64 %d1, %d0, 8, %a0; ld.u64 %d2, [%d1]; add.s64 %d2, %d2, %a3;
    mad.lo.s64 %d1, %d0, %a2, %a1; st.u64 [%d1], %d2;";

#[test]
fn the_cpu_refuses_gpu_code_and_says_what_runs_there() {
    let loaded = Module::load(&Device::cpu(), ptx("add", 4, ADD).as_bytes());
    refused(loaded, ErrorKind::Unsupported, &["CPU", "point kernel"]);
}

#[test]
fn a_missing_file_and_an_image_that_is_cut_short_are_errors() {
    let device = device();
    refused(
        Module::load_file(&device, "no/such.ptx"),
        ErrorKind::File,
        &["no/such.ptx"],
    );

    // An ELF header that promises 3 sections of 64 bytes at offset 64, and nothing after it.
    let mut header = [0_u8; 64];
    header[..4].copy_from_slice(b"\x7fELF");
    (header[0x28], header[0x3a], header[0x3c]) = (64, 64, 3);
    for image in [&header[..], &header[..10], &[0x50, 0xed, 0x55, 0xba, 1, 0]] {
        refused(
            Module::load(&device, image),
            ErrorKind::Compile,
            &["cut short"],
        );
    }
    refused(
        Module::load(&device, &[0xff, 0xfe, 0]),
        ErrorKind::Compile,
        &["neither"],
    );
}

#[test]
#[ignore = "needs a GPU"]
fn bad_ptx_gives_the_compilers_log_and_leaves_the_device_working() -> Result<()> {
    let gpu = gpu();
    let load = |text: String| Module::load(&gpu, text.as_bytes());
    refused(
        load(ptx("bad", 1, "frobnicate.u64 %d0;")),
        ErrorKind::Compile,
        &["frobnicate", "line"],
    );
    let too_new = ptx("new", 1, "").replace(".version 6.0", ".version 99.9");
    refused(load(too_new), ErrorKind::Compile, &["99.9", "CUDA_ERROR_"]);
    refused(load(String::new()), ErrorKind::Compile, &["CUDA_ERROR_"]);
    let module = load(ptx("add", 4, ADD))?;
    for name in ["sub", "a\0dd"] {
        refused(
            module.kernel(name),
            ErrorKind::InvalidArgument,
            &[&format!("{name:?}")],
        );
    }
    assert_eq!(filled(&gpu, 10, 1)?.sum()?, 10);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_from_a_file_runs_on_strided_views_after_its_module_is_dropped() -> Result<()> {
    let gpu = gpu();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ptx("add", 4, ADD)).unwrap();
    let add = Module::load_file(&gpu, &file)?.kernel("add")?;
    assert_eq!((add.name(), add.device()), ("add", &gpu));

    let (x, mut y) = (
        Tensor::from_vec(&gpu, [4], vec![1_i64, 2, 3, 4])?,
        filled(&gpu, 6, 0)?,
    );
    let backwards = y.slice_mut(s![..;-2]);
    let stride = 8 * backwards.strides()[0];
    let mut launch = add.launch([1; 3], [3, 1, 1]);
    let (from, to) = (launch.read(x.slice(s![1..])), launch.write(backwards));
    // SAFETY: each of the 3 threads reads and writes its own element of the views.
    unsafe { launch.run(&[&from, &to, &stride, &100_i64]) }?;
    assert_eq!(y.to_vec()?, [0, 104, 0, 103, 0, 102]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_3d_grid_has_all_the_dynamic_shared_memory_that_the_gpu_allows() -> Result<()> {
    // Each block passes its index through the shared word at offset `a1` to `a0[x, y, z]`.
    let body = "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ctaid.y; mov.u32 %r2, %ctaid.z;
        mad.lo.u32 %r3, %r0, 10, %r1; mad.lo.u32 %r3, %r3, 10, %r2;
        mov.u64 %d0, tile; add.u64 %d0, %d0, %a1;
        st.volatile.shared.u32 [%d0], %r3; ld.volatile.shared.u32 %r4, [%d0];
        mad.lo.u32 %r5, %r2, 3, %r1; mad.lo.u32 %r5, %r5, 2, %r0;
        mad.wide.u32 %d1, %r5, 4, %a0; st.u32 [%d1], %r4;";
    let gpu = gpu();
    let (kernel, mut out) = (
        kernel(&gpu, 2, body),
        Tensor::<i32, 3>::zeros(&gpu, [2, 3, 2])?,
    );
    let most = gpu.info()?.gpu.unwrap().shared_memory_per_block as u32;
    let mut run = |bytes: u32| {
        let mut launch = kernel.launch([2, 3, 2], [1; 3]).shared_memory(bytes);
        let to = launch.write(&mut out);
        // SAFETY: each block writes its own element, and the last word of its shared memory.
        unsafe { launch.run(&[&to, &u64::from(bytes - 4)]) }
    };
    refused(run(most + 4), ErrorKind::Driver, &[&most.to_string()]);
    run(most)?;
    assert_eq!(
        out.to_vec()?,
        [0, 100, 10, 110, 20, 120, 1, 101, 11, 111, 21, 121]
    );
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_in_flight_outlives_its_kernel_its_input_and_its_stream() -> Result<()> {
    let gpu = gpu();
    let slow_copy = kernel(
        &gpu,
        3,
        &format!("{SPIN} ld.u64 %d2, [%a1]; st.u64 [%a2], %d2;"),
    );
    let (x, mut y) = (filled(&gpu, 1, 7)?, filled(&gpu, 1, 0)?);
    let mut launch = slow_copy.launch([1; 3], [1; 3]);
    let (from, to) = (launch.read(&x), launch.write(&mut y));
    // SAFETY: the one thread reads and writes the one element of each.
    Stream::new(&gpu)?.scope(|| unsafe { launch.run(&[&30_000_000_u64, &from, &to]) })?;
    drop(x);
    let _reused = filled(&gpu, 1, 9)?;
    drop(slow_copy);
    assert_eq!(y.to_vec()?, [7]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_bad_launch_is_refused_and_an_empty_one_does_nothing() -> Result<()> {
    let gpu = gpu();
    let store = kernel(&gpu, 1, "st.u64 [%a0], 1;");
    let run = |tensor: &mut Tensor<i64, 1>, grid, block| {
        let mut launch = store.launch(grid, block);
        let to = launch.write(tensor);
        // SAFETY: no launch below runs more than one thread, which writes the first element.
        unsafe { launch.run(&[&to]) }
    };
    let (mut a, mut on_cpu) = (filled(&gpu, 1, 0)?, filled(&Device::cpu(), 1, 0)?);
    refused(
        run(&mut on_cpu, [1; 3], [1; 3]),
        ErrorKind::DeviceMismatch,
        &["cpu", "cuda:0"],
    );
    refused(
        run(&mut a, [1; 3], [2048, 1, 1]),
        ErrorKind::Driver,
        &["[2048, 1, 1]", "1024 threads"],
    );
    refused(
        run(&mut a, [1, 70_000, 1], [1; 3]),
        ErrorKind::Driver,
        &["[1, 70000, 1]"],
    );
    run(&mut a, [5, 0, 1], [1; 3])?;
    assert_eq!(a.to_vec()?, [0]);
    run(&mut a, [1; 3], [1; 3])?;
    assert_eq!(a.to_vec()?, [1]);
    Ok(())
}
