//! Acoustic and elastic waves, as velocities and stresses on a staggered grid. The last axis points down.

use ferrogrid::prelude::*;
use ferrogrid::{Points, Result};

use super::layers::{Formula, Layers, Unknown};

/// p_tt / v² − ∇²p = w δ, as q_t = ∇p and p_t = v² (∇·q + s δ), where s is the integral of w. Gives p.
pub fn acoustic<T: Real, const N: usize>(
    layers: &mut Layers<'_, T, N>,
    v: StepField<T, N>,
    source: &Source<T, N>,
) -> Result<Formula<T, N>> {
    let p = layers.unknown(&[], |_| Boundary::antisymmetric())?;
    let q = velocities(layers)?;
    let push = layers
        .b
        .spread_density(&source.points, p.field, source.strength);
    layers.update(&q, |a, d| d.along(&p, a))?;
    layers.update(&[p], |_, d| Ok(v * v * (d.divergence(|a| &q[a])? + &push)))?;
    Ok(p.field.expr())
}

/// ρ u_t = ∇·τ and τ_t = λ (∇·u) I + μ (∇u + ∇uᵀ) + v² s δ I, for a P velocity v. Gives the mean normal stress, which is the p of
/// [`acoustic`] if μ is 0 and ρ is 1.
pub fn elastic<T: Real, const N: usize>(
    layers: &mut Layers<'_, T, N>,
    v: StepField<T, N>,
    rock: Rock<T, N>,
    source: &Source<T, N>,
) -> Result<Formula<T, N>> {
    let Rock {
        density,
        mu,
        surface,
    } = rock;
    let (u, mut tau, mut pushes) = (velocities(layers)?, Vec::new(), Vec::new());
    let pairs = Vec::from_iter(
        (0..N)
            .map(|a| [a, a])
            .chain((0..N).flat_map(|b| (0..b).map(move |a| [a, b]))),
    );
    for &[a, b] in &pairs {
        // No stress acts on a wall. Points near one take the others to go on in a straight line.
        let straight = || Boundary::rule(|ghost| ghost.inside(0).scale(2.0) - ghost.image());
        let wall = |axis: usize| {
            if axis == a || axis == b {
                Boundary::antisymmetric()
            } else {
                straight()
            }
        };
        tau.push(layers.unknown(&[a, b][..if a == b { 0 } else { 2 }], wall)?);
        pushes.extend((a == b).then(|| {
            v * v
                * layers
                    .b
                    .spread_density(&source.points, tau[a].field, source.strength)
        }));
    }
    let stress = |a: usize, b: usize| {
        &tau[pairs
            .iter()
            .position(|&pair| pair == [a.min(b), a.max(b)])
            .expect("all pairs are there")]
    };
    let in_bulk = density * v * v - mu.scale(2.0);
    // A free surface gives way, which leaves it less stiff.
    let lambda = surface.select(&in_bulk * mu.scale(2.0) / (density * v * v), &in_bulk);

    layers.update(&u, |a, d| {
        Ok(d.divergence(|b| stress(a, b))? / density.to(u[a].location))
    })?;
    layers.update(&tau, |k, d| {
        Ok(match pairs[k] {
            [a, b] if a == b => {
                &lambda * d.divergence(|c| &u[c])? + mu.scale(2.0) * d.along(&u[a], a)? + &pushes[a]
            }
            [a, b] => {
                mu.to_by(Mean::Harmonic, tau[k].location)
                    * (d.along(&u[a], b)? + d.along(&u[b], a)?)
            }
        })
    })?;
    Ok(tau[..N]
        .iter()
        .map(|normal| normal.field.expr())
        .sum::<Formula<T, N>>()
        .scale(1.0 / N as f64))
}

fn velocities<T: Real, const N: usize>(
    layers: &mut Layers<'_, T, N>,
) -> Result<Vec<Unknown<T, N>>> {
    (0..N)
        .map(|a| layers.unknown(&[a], |_| Boundary::symmetric()))
        .collect()
}

pub struct Source<T, const N: usize> {
    pub points: Points<N>,
    /// The integral of the wavelet, up to the middle of the step.
    pub strength: StepScalar<T>,
}

pub struct Rock<T, const N: usize> {
    pub density: StepField<T, N>,
    pub mu: StepField<T, N>,
    /// Where a point lies on a free surface.
    pub surface: FieldExpr<'static, bool, N>,
}
