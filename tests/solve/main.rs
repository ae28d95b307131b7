//! Solvers and their building blocks, on the device that `FERROGRID_DEVICE` names and on several ranks.

#[macro_use]
#[path = "../common/collective.rs"]
mod collective;
#[path = "../common/errors.rs"]
mod errors;
#[path = "../common/grids.rs"]
#[allow(dead_code, reason = "this suite uses a part")]
mod support;

mod blocks;
mod cavity;
mod dense;
mod elliptic;
mod krylov;
mod media;
mod mistakes;
mod problem;
mod steps;

use ferrogrid::prelude::*;

/// All values of a field on every rank, with the first axis fastest.
fn all<T: Real, const N: usize>(field: &Field<T, N>) -> ferrogrid::Result<Vec<f64>> {
    let (shape, world) = (field.grid().shape(), field.grid().world());
    let mut values = vec![f64::NEG_INFINITY; shape.iter().product()];
    let (start, own) = (field.grid().local_start(), field.grid().local_shape());
    for (mut rest, value) in field
        .local()
        .cast::<f64>()
        .to_vec()?
        .into_iter()
        .enumerate()
    {
        let (mut place, mut stride) = (0, 1);
        for axis in 0..N {
            place += (start[axis] + rest % own[axis]) * stride;
            (rest, stride) = (rest / own[axis], stride * shape[axis]);
        }
        values[place] = value;
    }
    world.all_reduce(&values, |a, b| if a == f64::NEG_INFINITY { b } else { a })
}

#[track_caller]
fn assert_near(found: &[f64], wanted: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    assert_eq!(found.len(), wanted.len(), "{what:?}");
    let size = wanted
        .iter()
        .fold(1e-3_f64, |most, value| most.max(value.abs()));
    for (place, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!(
            (found - wanted).abs() <= tolerance * size,
            "{found} at {place}, and not {wanted}, in {what:?}"
        );
    }
}

fn main() {
    let modules = [
        blocks::CASES,
        elliptic::CASES,
        media::CASES,
        krylov::CASES,
        steps::CASES,
        mistakes::CASES,
        cavity::CASES,
    ];
    collective::run(&modules.concat());
}
