//! W5 and W8: what the host spends on a small launch, and on a first one.

use std::time::Instant;

use ferrogrid::prelude::*;

use crate::harness::{Bench, Outcome, median};
use crate::host;
use crate::stencils::{check, derivative, heat_step, moved};
use crate::table::{Row, Target};

/// Must come before anything else is compiled, so the data is made on the CPU.
pub fn first_evaluation(bench: &mut Bench) -> Outcome {
    if !bench.wants("W8") || bench.device.is_cpu() {
        return Ok(());
    }
    let u = Tensor::<f64, 3>::uniform(&Device::cpu(), [514; 3], 2)?.to_device(&bench.device)?;
    let mut next = u.zeros_like()?;
    bench.device.synchronize()?;
    assert_eq!(bench.device.kernel_stats().compilations, 0);
    let start = Instant::now();
    heat_step(&mut next, &u)?;
    bench.device.synchronize()?;
    let row = Row::new(
        "W8",
        "first evaluation of W2a, with no cache",
        start.elapsed().as_secs_f64(),
    );
    check(&host::heat(), moved(next.view(), 1, 0, 0), &[u.view()])?;
    bench.report(row.target(Target::Milliseconds(60.0)))
}

pub fn small_launches(bench: &mut Bench) -> Outcome {
    const LAUNCHES: u32 = 10_000;
    if !bench.wants("W5") {
        return Ok(());
    }
    let z = Tensor::uniform(&bench.device, [68, 64], 1)?;
    let mut out = Tensor::full(&bench.device, [64, 64], f64::NAN)?;
    let mut batch = || -> ferrogrid::Result<f64> {
        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| out.assign(derivative(z.view(), 0)))?;
        bench.device.synchronize()?;
        Ok(start.elapsed().as_secs_f64() / f64::from(LAUNCHES))
    };
    batch()?;
    let seconds = median(vec![batch()?, batch()?, batch()?]);
    check(
        &host::derivative::<2>(),
        out.insert_axis(1),
        &[z.insert_axis(1)],
    )?;
    let row = Row::new("W5", "W1a on 68 × 64, built anew each time", seconds);
    bench.report(row.target(bench.on_gpu(Target::Milliseconds(0.006))))
}
