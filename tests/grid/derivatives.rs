//! Finite differences against the derivatives of known functions.

use std::f64::consts::TAU;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::*;

const ORDERS: [(Accuracy, f64); 4] = [
    (Accuracy::Second, 2.0),
    (Accuracy::Fourth, 4.0),
    (Accuracy::Sixth, 6.0),
    (Accuracy::Eighth, 8.0),
];

/// The wave numbers of a plane wave.
const K: [f64; 3] = [1.0, 2.0, 0.5];

/// The largest error of each operator, with `n` points to a wavelength along each axis.
fn errors(world: &World, n: usize, accuracy: Accuracy) -> Result<Vec<(&'static str, f64)>> {
    let axis = |k: f64, waves: usize| Axis::periodic(waves * n, 0.0..waves as f64 * TAU / k);
    let grid = grid(
        world,
        [axis(K[0], 1), axis(K[1], 1), axis(K[2], 2)],
        accuracy.radius(),
    )?;
    let [x, y, z] = grid.coords::<f64>();
    let phase = K[0] * x + K[1] * y + K[2] * z + 0.3;
    let (u, cos) = (grid.field_from(phase.sin())?, grid.field_from(phase.cos())?);
    let vector = [2.0, -3.0, 5.0].map(|amplitude| amplitude * &u);
    let [_, dy, dz] = u.gradient(accuracy);
    let [curl_x, curl_y, curl_z] = curl(vector.each_ref(), accuracy);
    let differences = [
        ("d1", u.d1(0, accuracy) - K[0] * &cos),
        ("gradient y", dy - K[1] * &cos),
        ("gradient z", dz - K[2] * &cos),
        ("d2", u.d2(1, accuracy) + K[1] * K[1] * &u),
        ("mixed", u.d_mixed(2, 1, accuracy) + K[1] * K[2] * &u),
        (
            "mixed on one axis",
            u.d_mixed(2, 2, accuracy) + K[2] * K[2] * &u,
        ),
        (
            "d1 of d1",
            u.d1(0, accuracy).d1(1, accuracy) + K[0] * K[1] * &u,
        ),
        ("laplacian", u.laplacian(accuracy) + 5.25 * &u),
        (
            "divergence",
            divergence(vector.each_ref(), accuracy) + 1.5 * &cos,
        ),
        ("curl x", curl_x - 11.5 * &cos),
        ("curl y", curl_y + 4.0 * &cos),
        ("curl z", curl_z + 7.0 * &cos),
    ];
    differences
        .into_iter()
        .map(|(name, difference)| Ok((name, difference.abs().max()?)))
        .collect()
}

fn every_operator_converges_at_its_order(world: &World) -> Result<()> {
    for (accuracy, order) in ORDERS {
        let (coarse, fine) = (errors(world, 16, accuracy)?, errors(world, 32, accuracy)?);
        for ((name, coarse), (_, fine)) in coarse.into_iter().zip(fine) {
            let seen = (coarse / fine).log2();
            assert!(
                (seen - order).abs() < 0.3,
                "{name} at {accuracy:?} has order {seen}"
            );
        }
    }
    Ok(())
}

fn polynomials_up_to_the_order_are_exact(world: &World) -> Result<()> {
    // Two axes share a spacing, so the Laplacian treats them together.
    let axes = [
        Axis::cells(12, 0.0..1.5),
        Axis::cells(28, -1.25..0.5),
        Axis::nodes(13, -0.5..1.0),
    ];
    let grid = grid(world, axes, 4)?;
    let [x, y, z] = grid.coords::<f64>();
    for (accuracy, order) in ORDERS {
        let (line, n) = (0.5 * &x + &y - 0.25 * &z, order as i32);
        let (u, curvature) = (line.powi(n), order * (order - 1.0) * line.powi(n - 2));
        for difference in [
            u.d1(1, accuracy) - order * line.powi(n - 1),
            u.d_mixed(0, 2, accuracy) + 0.125 * &curvature,
            u.laplacian(accuracy) - 1.3125 * &curvature,
        ] {
            let error = difference.abs().max()?;
            assert!(error < 1e-11, "{accuracy:?} is off by {error}");
        }
    }
    Ok(())
}

fn single_precision_and_complex_fields_have_derivatives(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::periodic(64, 0.0..TAU)], 2)?;
    let [x] = grid.coords::<f32>();
    let u = grid.field_from(x.sin())?;
    assert!((u.d1(0, Accuracy::Fourth) - x.cos()).abs().max()? < 2e-5);

    let ([x], i) = (grid.coords::<f64>(), Complex::new(0.0, 1.0));
    let wave = grid.field_from(x.sin() * i + x.cos())?;
    assert!((wave.d1(0, Accuracy::Fourth) - &wave * i).abs().max()? < 1e-5);
    Ok(())
}

fn constants_vanish<T: Real>(world: &World) -> Result<()> {
    // The Laplacian treats axes of equal spacing together.
    for lengths in [[1.0, 1.0, 1.0], [0.7, 1e-3, 0.7], [0.3, 1.1, 5.0]] {
        let grid = grid(
            world,
            lengths.map(|length| Axis::periodic(16, 0.0..length)),
            4,
        )?;
        for constant in [0.1, 1.0 / 3.0, 300.7, -1.9e30, 7e-41] {
            let u = grid.field_from(T::from_f64(constant))?;
            for (accuracy, _) in ORDERS {
                let derivatives = [
                    u.d1(0, accuracy),
                    u.d2(1, accuracy),
                    u.d_mixed(0, 2, accuracy),
                    u.laplacian(accuracy),
                ];
                let largest =
                    reduce_all(derivatives.map(|d| Reduction::max(d.cast::<f64>().abs())))?;
                assert_eq!(
                    largest, [0.0; 4],
                    "{constant} at {accuracy:?} on {lengths:?}"
                );
            }
        }
    }
    Ok(())
}

fn every_derivative_of_a_constant_is_zero(world: &World) -> Result<()> {
    constants_vanish::<f32>(world)?;
    constants_vanish::<f64>(world)
}

fn diffusion_conserves_the_mean(world: &World) -> Result<()> {
    let grid = grid(world, [Axis::periodic(64, 0.0..TAU)], 4)?;
    let ([x], [h]) = (grid.coords::<f32>(), grid.spacing());
    for accuracy in [Accuracy::Second, Accuracy::Sixth] {
        let (mut u, mut next) = (grid.field_from(300.0 + 10.0 * x.sin())?, grid.field()?);
        let before = u.cast::<f64>().mean()?;
        for _ in 0..2000 {
            next.assign_and_exchange(&u + u.laplacian(accuracy).scale(0.3 * h * h))?;
            std::mem::swap(&mut u, &mut next);
        }
        let drift = u.cast::<f64>().mean()? - before;
        assert!(drift.abs() < 1e-5, "{accuracy:?} drifts by {drift:e}");
    }
    Ok(())
}

fn a_thin_axis_does_not_swamp_the_others(world: &World) -> Result<()> {
    let axes = [Axis::periodic(1, 0.0..1e-3), Axis::periodic(40, 0.0..TAU)];
    let grid = grid(world, axes, 4)?;
    let [_, y] = grid.coords::<f32>();
    let u = grid.field_from(1.0 + y.sin())?;
    for (accuracy, _) in ORDERS {
        // At second order, the formula's own error is h² / 12, or 0.00206.
        let error = (u.laplacian(accuracy) + y.sin()).abs().max()?;
        assert!(error < 0.0021, "{accuracy:?} is off by {error}");
        assert!(u.laplacian(accuracy).equal(u.d2(1, accuracy)).all()?);
    }
    Ok(())
}

cases!(derivatives:
    every_derivative_of_a_constant_is_zero,
    diffusion_conserves_the_mean,
    a_thin_axis_does_not_swamp_the_others,
    every_operator_converges_at_its_order,
    polynomials_up_to_the_order_are_exact,
    single_precision_and_complex_fields_have_derivatives,
);
