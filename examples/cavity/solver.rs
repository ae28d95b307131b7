//! Incompressible flow by projection, on a staggered grid:
//!
//! ```text
//! ∂v/∂t = −∇·(v v) + ν ∇²v − ∇p,    ∇·v = 0
//! ```

use std::array::from_fn;

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{History, Result, ScalarExpr};

/// The step, the velocity's components, and the history of the kinetic energy and of its dissipation.
pub type Flow<const N: usize> = (Step, [StepField<f64, N>; N], [History<f64>; 2]);

/// Steps the velocity `v`, which lies on the faces of the cells of `grid`, by `dt`.
pub fn flow<const N: usize>(
    grid: &Grid<N>,
    v: [Field<f64, N>; N],
    nu: f64,
    dt: f64,
) -> Result<Flow<N>> {
    let p = grid
        .field::<f64>()?
        .with_boundaries(Boundary::symmetric())?;
    let (poisson, faces) = (Elliptic::builder(&p).build()?, grid.staggered());
    let mut b = Step::builder(grid.world());
    let (v, p) = (b.fields(v), b.field(p));

    let volume = grid.constant(1.0).integral()?;
    let mut mean = |terms: [FieldExpr<'static, f64, N>; N]| {
        let parts = terms.map(|term| b.integral(term) / volume);
        b.record(parts.into_iter().sum::<ScalarExpr<f64>>())
    };
    let energy = mean(v.map(|v| 0.5 * v * v));
    let dissipation = mean(v.map(|v| -nu * v * v.laplacian(Second)));

    let rate = |a: usize| {
        let advection = (0..N).map(|along| {
            let between = faces[a].staggered()[along].location();
            (v[a].to(between) * v[along].to(between)).d_staggered(along, Second)
        });
        nu * v[a].laplacian(Second) - advection.sum::<FieldExpr<f64, N>>()
    };
    // `p` is the pressure times the length of a stage.
    let project = |b: &mut StepBuilder| {
        b.solve(&poisson, p, -divergence_staggered(v, Second));
        b.set_all(v, from_fn(|a| v[a] - p.d_staggered(a, Second)));
    };
    b.time_step(dt);
    b.integrate_then(&Scheme::ssp_rk3(), v, |_| from_fn(rate), project);
    Ok((b.build()?, v, [energy, dissipation]))
}
