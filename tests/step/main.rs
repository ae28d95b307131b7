//! Steps, on the device that `FERROGRID_DEVICE` names and on 1 to 4 ranks.

#[path = "../common/allocator.rs"]
mod allocator;
#[macro_use]
#[path = "../common/collective.rs"]
mod collective;
#[path = "../common/errors.rs"]
mod errors;
#[path = "../common/grids.rs"]
#[allow(dead_code, reason = "this suite uses a part")]
mod support;

mod boxes;
mod checkpoints;
mod clock;
mod euler;
mod kernels;
mod lbm;
mod mistakes;
mod overlap;
mod passages;
mod plans;
mod property;
mod random;
mod replay;
mod scalars;
mod schemes;
mod vlasov;

use ferrogrid::prelude::*;

/// The bits of this rank's points and ghosts.
fn bits<T: Real, const N: usize>(field: &Field<T, N>) -> ferrogrid::Result<Vec<u64>> {
    let values = field.local_with_ghosts().cast::<f64>().to_vec()?;
    Ok(values.into_iter().map(f64::to_bits).collect())
}

fn main() {
    let modules = [
        property::CASES,
        plans::CASES,
        scalars::CASES,
        clock::CASES,
        schemes::CASES,
        kernels::CASES,
        replay::CASES,
        checkpoints::CASES,
        mistakes::CASES,
        euler::CASES,
        lbm::CASES,
        passages::CASES,
        vlasov::CASES,
        overlap::CASES,
        boxes::CASES,
    ];
    collective::run(&modules.concat());
}
