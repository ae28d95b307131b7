//! Launches a kernel of its own through `cust`, between two of Ferrogrid's.
//!
//! Ferrogrid fills a tensor, the kernel reads it and writes a buffer of cust's, and Ferrogrid reduces
//! that buffer. Nothing is copied. Run it with `cargo run --features cust --example cust_kernel`.

use std::error::Error;
use std::sync::Arc;

use collatz_kernels::{Arguments, PTX, steps};
use cust::launch;
use cust::memory::{DeviceBuffer, DeviceCopy};
use cust::stream::StreamFlags;
use ferrogrid::Stream;
use ferrogrid::prelude::*;

const LEN: usize = 1_000_000;
const THREADS: usize = 256;

/// Lets cust pass the parameter, so that the kernel crate need not depend on it.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Parameter(Arguments);

// SAFETY: it holds a length and two device addresses.
unsafe impl DeviceCopy for Parameter {}

fn main() -> Result<(), Box<dyn Error>> {
    // Both libraries use the GPU's primary context.
    let device = Device::cuda(0)?;
    let _context = cust::context::Context::new(cust::device::Device::get_device(0)?)?;
    let module = cust::module::Module::from_ptx(PTX, &[])?;
    let stream = Arc::new(cust::stream::Stream::new(StreamFlags::DEFAULT, None)?);

    let starts = Tensor::<i64, 1>::arange(&device, 1, LEN as i64 + 1, 1)?;
    let counts = DeviceBuffer::<i32>::zeroed(LEN)?;

    Stream::from_cust(&device, stream.clone())?.scope(|| -> Result<(), Box<dyn Error>> {
        // SAFETY: the slice serves one launch, which is on the shared stream and only reads it.
        let lent = unsafe { starts.view().as_cust_slice() }?;
        let parameter = Parameter(Arguments {
            starts: lent.as_device_ptr().as_ptr(),
            steps: counts.as_device_ptr().as_mut_ptr(),
            len: LEN,
        });
        let (blocks, threads) = (LEN.div_ceil(THREADS) as u32, THREADS as u32);
        // SAFETY: this is the kernel's parameter, and both arrays have `LEN` values.
        Ok(unsafe { launch!(module.collatz<<<blocks, threads, 0, stream>>>(parameter)) }?)
    })?;

    let (longest, [place], all) = View::with_cust(&device, &counts, [LEN], |counts| {
        Ok((counts.max()?, counts.argmax()?, counts.to_vec()?))
    })?;
    let start = starts.get([place])?;
    println!("of the numbers up to {LEN}, {start} takes the most Collatz steps: {longest}");

    if (start, longest) != (837_799, 524) || !all.into_iter().eq((1..=LEN as i64).map(steps)) {
        return Err("the GPU's counts differ from the host's, or from the known record".into());
    }
    Ok(())
}
