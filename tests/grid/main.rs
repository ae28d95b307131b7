//! Grids and fields, on the device that `FERROGRID_DEVICE` names and on 1 to 8 ranks.

#[macro_use]
#[path = "../common/collective.rs"]
mod collective;
#[path = "../common/errors.rs"]
mod errors;
#[path = "../common/grids.rs"]
#[allow(dead_code, reason = "this suite uses a part")]
mod support;

mod axes;
mod boundaries;
mod boxes;
mod collectives;
mod conditions;
mod coordinates;
mod derivatives;
mod disagreements;
mod exchange;
mod expressions;
mod mistakes;
mod numerics;
mod placement;
mod setup;
mod spectral;
mod staggered_writes;
mod staggering;
mod stokes;
mod stretching;
mod wall_order;

fn main() {
    let modules = [
        setup::CASES,
        coordinates::CASES,
        expressions::CASES,
        exchange::CASES,
        boundaries::CASES,
        derivatives::CASES,
        collectives::CASES,
        mistakes::CASES,
        disagreements::CASES,
        numerics::CASES,
        wall_order::CASES,
        staggering::CASES,
        staggered_writes::CASES,
        stretching::CASES,
        boxes::CASES,
        conditions::CASES,
        stokes::CASES,
        axes::CASES,
        spectral::CASES,
        placement::CASES,
    ];
    collective::run(&modules.concat());
}
