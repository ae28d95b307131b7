//! Points and gradients, on the device that `FERROGRID_DEVICE` names and on several ranks.

#[macro_use]
#[path = "../common/collective.rs"]
mod collective;
#[path = "../common/errors.rs"]
mod errors;
#[path = "../common/grids.rs"]
#[allow(dead_code, reason = "this suite uses a part")]
mod support;

mod functions;
mod mistakes;
mod model;
mod points;
mod random;
mod statements;
mod usage;

fn main() {
    let modules = [
        points::CASES,
        functions::CASES,
        random::CASES,
        statements::CASES,
        usage::CASES,
        mistakes::CASES,
    ];
    collective::run(&modules.concat());
}
