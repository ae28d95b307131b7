//! The five reductions of each field, and of the lengths of u and A.

use ferrogrid::prelude::*;

use super::solver::{NAMES, Solver, squared};

/// The names of the reductions, in their order everywhere.
pub const KINDS: [&str; 5] = ["max", "min", "rms", "rms_exp", "sum"];

/// The eight fields, then the two vectors.
pub fn subjects() -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().chain(["u", "a"])
}

/// The reductions of each of the [`subjects`]. The sums are exact before they are rounded, so that
/// the bits depend on neither the device nor the number of ranks.
pub fn reduce<T: Real>(solver: &Solver<T>) -> ferrogrid::Result<Vec<[f64; 5]>> {
    let points = solver.grid.shape().iter().product::<usize>() as f64;
    let five =
        |values: FieldExpr<f64, 3>, squares: FieldExpr<f64, 3>, exp_squares: FieldExpr<f64, 3>| {
            let (max, min) = reduce_all((Reduction::max(&values), Reduction::min(&values)))?;
            let root_mean = |squares: FieldExpr<f64, 3>| {
                squares.sum_reproducible().map(|sum| (sum / points).sqrt())
            };
            Ok([
                max,
                min,
                root_mean(squares)?,
                root_mean(exp_squares)?,
                values.sum_reproducible()?,
            ])
        };
    let scalars = solver.fields.iter().map(|field| {
        let f = field.cast::<f64>();
        five(f.clone(), &f * &f, (2.0 * &f).exp())
    });
    let vectors = [solver.velocity(), solver.potential()]
        .into_iter()
        .map(|vector| {
            let v = vector.map(|component| component.cast::<f64>());
            let [x, y, z] = v.each_ref().map(|component| (2.0 * component).exp());
            let squares = squared(v);
            five(squares.sqrt(), squares, x + y + z)
        });
    scalars.chain(vectors).collect()
}
