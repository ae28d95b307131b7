//! A kernel that faults. It leaves its process unable to use the GPU, so it runs in a child.

use ferrogrid::prelude::*;
use ferrogrid::{ErrorKind, Module, Stream};

use crate::support::{filled, gpu, isolated, kernel, refused};

#[test]
#[ignore = "needs a GPU"]
fn a_fault_is_reported_by_the_next_wait_and_by_every_later_call() {
    isolated(&[], || {
        let gpu = gpu();
        let (mut a, stream) = (filled(&gpu, 100, 1)?, Stream::new(&gpu)?);
        let (trap, event) = (kernel(&gpu, 0, "trap;"), stream.record()?);
        // SAFETY: the kernel has no parameters and touches no memory.
        stream.scope(|| unsafe { trap.launch([1; 3], [1; 3]).run(&[]) })?;

        let fault = refused(
            stream.synchronize(),
            ErrorKind::Fault,
            &["cuda:0", "CUDA_ERROR_"],
        );
        let later = [
            a.assign(2),
            a.sum().map(drop),
            a.to_vec().map(drop),
            Tensor::<f32, 1>::zeros(&gpu, [1]).map(drop),
            Module::load(&gpu, b"").map(drop),
            Stream::new(&gpu).map(drop),
            event.synchronize(),
            gpu.synchronize(),
        ];
        for result in later {
            refused(result, ErrorKind::Fault, &[&fault.to_string()]);
        }
        drop((a, stream, trap, event));
        assert_eq!(filled(&Device::cpu(), 100, 1)?.sum()?, 100);
        Ok(())
    });
}
