//! The derivative of each operation, and what it is where there is none.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::model::{Model, SMOOTH, check};
use crate::support::{grid, ring};

cases!(functions: every_function_has_its_slope, ties_and_branches_follow_the_manual, complex_and_single_values_carry_gradients);

type Formula = FieldExpr<'static, f64, 1>;
type Function = fn(Formula) -> Formula;

/// The values and the derivatives of `formula` at these arguments.
fn slopes(
    world: &World,
    arguments: &[f64],
    formula: impl Fn(&mut StepBuilder, Formula) -> Formula,
) -> Result<[Vec<f64>; 2]> {
    let grid = grid(world, [ring(8 * arguments.len())], 1)?;
    let mut b = Step::builder(world);
    let [x, y] = b.fields([
        grid.field_from(grid.profile(0, &arguments.repeat(8))?)?,
        grid.field()?,
    ]);
    let values = formula(&mut b, x.expr());
    b.set(y, values);
    let mut step = b.build()?;
    let mut adjoint = step.adjoint(1).with_respect_to(x).build()?;
    let slopes = step
        .gradient(&mut adjoint, |_, seeds| {
            seeds.add_field(y, 1.0).map(|()| 0.0)
        })?
        .field(x)
        .mean_profile(0)?;
    step.advance(1)?;
    Ok([step.field(y).mean_profile(0)?, slopes].map(|all| all[..arguments.len()].to_vec()))
}

macro_rules! unary {
    ($($name:ident)*) => { [$((stringify!($name), (|x| x.$name()) as Function)),*] };
}

fn every_function_has_its_slope(world: &World) -> Result<()> {
    let others: [(_, Function); 10] = [
        ("acosh", |x| (x + 1.0).acosh()),
        ("powi", |x| x.powi(3) + x.powi(-2)),
        ("powf", |x| x.powf(x.sin())),
        ("atan2", |x| x.atan2(x.cos())),
        ("hypot", |x| x.hypot(x.cos())),
        ("mul_add", |x| x.mul_add(x.cos(), -&x)),
        ("remainder", |x| (5.0 * &x) % (&x * &x)),
        ("clamp", |x| x.clamp(0.5 * &x, &x * &x + 0.3)),
        ("negative abs", |x| (-x).abs()),
        ("complex", |x| {
            (x.with_im(x.cos()).exp() / x.with_im(1.0)).arg()
        }),
    ];
    let all = unary!(abs sqrt floor ceil round round_ties_even trunc signum exp exp2 exp10 exp_m1 ln log2 log10 ln_1p cbrt erf sin cos tan asin acos atan sinh cosh tanh asinh atanh recip);
    for (name, function) in all.into_iter().chain(others) {
        let (x, h) = (0.37, 1e-6);
        let [values, slopes] = slopes(world, &[x - h, x, x + h], |_, x| function(x))?;
        let wanted = (values[2] - values[0]) / (2.0 * h);
        assert!(
            (slopes[1] - wanted).abs() < 1e-8 * wanted.abs().max(1.0),
            "{name}: {slopes:?}, and not {wanted}"
        );
    }
    Ok(())
}

fn ties_and_branches_follow_the_manual(world: &World) -> Result<()> {
    let of = |formula: fn(&mut StepBuilder, Formula) -> Formula| {
        slopes(world, &[-4.0, 0.0, 4.0], formula).map(|[_, slopes]| slopes)
    };
    assert_eq!(of(|_, x| x.abs())?, [-1.0, 0.0, 1.0]);
    assert_eq!(of(|_, x| x.maximum(0.0))?, [0.0, 0.5, 1.0]);
    assert_eq!(of(|_, x| x.minimum(0.0))?, [1.0, 0.5, 0.0]);
    assert_eq!(of(|_, x| x.hypot(0.0))?, [-1.0, 0.0, 1.0]);
    assert_eq!(of(|_, x| &x * x.stop_gradient())?, [-4.0, 0.0, 4.0]);
    assert_eq!(
        of(|_, x| x.greater(0.0).select(&x * x.sqrt(), 0.0))?,
        [0.0, 0.0, 3.0]
    );
    let stored =
        |b: &mut StepBuilder, x: Formula| x.greater(0.0).select(b.temporary(&x * x.sqrt()), 0.0);
    assert_eq!(of(stored)?, [0.0, 0.0, 3.0]);
    // Each of the 24 results is the largest size, which 16 values share.
    assert_eq!(
        of(|b, x| 0.0 * &x + b.reduce(Reduction::norm_max(x)))?,
        [-1.5, 0.0, 1.5]
    );
    Ok(())
}

fn complex_and_single_values_carry_gradients(world: &World) -> Result<()> {
    check(world, "complex", SMOOTH, |world, device| {
        let grid = Grid::builder([Axis::cells(24, 0.0..24.0)]).build(world, device)?;
        let mut b = Step::builder(world);
        let u = b.field(grid.field_from(grid.uniform::<f64>(0))?);
        let wave = b.field(
            grid.field::<Complex<f64>>()?
                .with_boundaries(Boundary::robin(
                    Complex::new(1.0, 2.0),
                    Complex::from(1.0),
                    Complex::from(0.0),
                ))?,
        );
        let layer = b.field(grid.field_within(s![..5], Complex::new(0.5, 0.0))?);
        b.set(layer, layer * wave.shift(0, 1) + u);
        b.set(
            wave,
            wave + Complex::new(0.0, 0.1)
                * (wave.laplacian(Accuracy::Second) + wave.norm_sqr() * wave)
                + u * layer.conj(),
        );
        b.set(u, (0.3 * wave.im()).sin());
        Ok((b.build()?, Model::of(3, &[u])))
    })?;
    let [_, slopes] = slopes(world, &[1.5], |b, x| {
        b.temporary(x.cast::<f32>().powi(2)).cast::<f64>()
    })?;
    assert_eq!(slopes, [3.0]);
    Ok(())
}
