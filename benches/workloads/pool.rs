//! What a temporary in a time loop costs, beyond the kernel that fills it.

use std::time::Instant;

use ferrogrid::prelude::*;

use crate::harness::{Bench, Outcome, median};
use crate::table::{Row, Target};

/// Few enough calls that the driver's queue never fills, which would make the host wait.
const BATCH: u32 = 100;

/// The median seconds that the host spends in one call of `work`.
fn host_time(bench: &Bench, mut work: impl FnMut() -> ferrogrid::Result<()>) -> Outcome<f64> {
    bench.warm_up(&mut work)?;
    let batch = |_| {
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| work())?;
        let each = start.elapsed() / BATCH;
        bench.device.synchronize().map(|()| each.as_secs_f64())
    };
    Ok(median((0..31).map(batch).collect::<Result<_, _>>()?))
}

pub fn run(bench: &mut Bench) -> Outcome {
    let sizes = [("pool/small", 32), ("pool/large", 128 << 10)];
    for (id, kib) in sizes.into_iter().take(bench.pick(2, 1)) {
        if !bench.wants(id) {
            continue;
        }
        let x = Tensor::<f64, 1>::uniform(&bench.device, [kib * 128], 1)?;
        let (mut reused, mut fresh) = (x.zeros_like()?, x.zeros_like()?);
        let without = host_time(bench, || reused.assign(&x * 2.0))?;
        let with = host_time(bench, || (&x * 2.0).to_tensor().map(|new| fresh = new))?;
        if (&fresh - &x - &x).norm_max()? != 0.0 {
            return Err(format!("{id} gave a wrong result").into());
        }
        let what = format!("allocating and freeing {kib} KiB: host time");
        let calls = format!(
            "to_tensor {:.2} µs less assign {:.2} µs",
            with * 1e6,
            without * 1e6
        );
        bench.report(
            Row::new(id, what, with - without)
                .target(Target::Milliseconds(0.005))
                .note(calls),
        )?;
    }
    Ok(())
}
