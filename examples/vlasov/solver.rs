//! The Vlasov–Poisson equations for electrons on a background of ions:
//! ∂f/∂t + v · ∇ₓf − E · ∇ᵥf = 0, with ∇·E = 1 − ∫ f dv.

use std::array::from_fn;
use std::f64::consts::TAU;

use ferrogrid::prelude::{Accuracy::Sixth, *};
use ferrogrid::{Drops, History, Rank, Result};

/// The step for a distribution over `D` axes of space and then `D` of velocity. Its history has the energy
/// of the electric field, ½ ∫ |E|² dx, at the start of each step.
pub fn step<const D: usize, const N: usize>(
    start: Field<f64, N>,
    dt: f64,
) -> Result<(Step, StepField<f64, N>, History<f64>)>
where
    Rank<N>: Drops<D, D>,
{
    let (grid, velocities): (_, [usize; D]) = (start.grid().clone(), from_fn(|a| D + a));
    let fourier = grid
        .without(velocities)?
        .fourier::<f64>(&Vec::from_iter((0..D).rev()))?;
    let (coords, k) = (grid.coords::<f64>(), fourier.spectral().coords::<f64>());
    let k_squared: FieldExpr<f64, D> = k.iter().map(|k| k * k).sum();

    let mut b = Step::builder(grid.world());
    let f = b.field(start);
    let electric_field = |b: &mut StepBuilder| -> [_; D] {
        let density = b.integral_axes(f, velocities);
        let potential = b.forward(&fourier, 1.0 - density)
            * k_squared.equal(0.0).select(0.0, k_squared.recip());
        from_fn(|a| b.inverse(&fourier, &potential * &k[a] * -Complex::i()))
    };
    let squares: FieldExpr<f64, D> = electric_field(&mut b).iter().map(|e| e * e).sum();
    let energy = b.integral(0.5 * squares);
    let energies = b.record(energy);
    b.time_step(dt);
    b.integrate(&Scheme::rk4(), [f], |b| {
        let e = electric_field(b);
        let along =
            |a: usize| grid.broadcast(&e[a]) * f.d1(D + a, Sixth) - &coords[D + a] * f.d1(a, Sixth);
        [(0..D).map(along).sum::<FieldExpr<f64, N>>()]
    });
    Ok((b.build()?, f, energies))
}

/// The fastest electron, in thermal speeds.
const FASTEST: f64 = 6.0;
/// The points in a wavelength.
const POINTS: usize = 16;
/// The share by which the density varies, which is small enough for the linear theory.
const RIPPLE: f64 = 1e-3;

/// A run of Landau's problem: a Maxwellian whose density ripples along each axis.
#[derive(Clone, Copy)]
pub struct Landau {
    /// The wavenumber, in inverse Debye lengths.
    pub k: f64,
    /// How long it lasts, in inverse plasma frequencies.
    pub time: f64,
}

impl Landau {
    /// Those along each velocity. A grid brings the ripple back at the time 2π / (k Δv), which must lie well after the end.
    pub fn cells(self) -> usize {
        ((1.5 * self.time * self.k * 2.0 * FASTEST / TAU).ceil() as usize).max(40)
    }

    /// Enough to be stable with so many axes of space, and at least 20 for each unit of time.
    pub fn steps(self, axes: usize) -> usize {
        let crossings = axes as f64 * FASTEST * POINTS as f64 * self.k / TAU;
        (self.time * crossings.max(20.0)).ceil() as usize
    }

    pub fn axes<const N: usize>(self) -> [Axis; N] {
        from_fn(|axis| match 2 * axis < N {
            true => Axis::periodic(POINTS, 0.0..TAU / self.k),
            false => Axis::cells(self.cells(), -FASTEST..FASTEST),
        })
    }

    /// The distribution at the start, on a grid of its axes.
    pub fn start<const N: usize>(self, grid: &Grid<N>) -> Result<Field<f64, N>> {
        let coords = grid.coords::<f64>();
        let (x, v) = coords.split_at(N / 2);
        let ripple: FieldExpr<f64, N> = x.iter().map(|x| RIPPLE * (self.k * x).cos()).sum();
        let maxwellian = v.iter().fold(grid.constant(1.0), |all, v| {
            all * (-0.5 * v * v).exp() / TAU.sqrt()
        });
        grid.field_from((1.0 + ripple) * maxwellian)?
            .with_boundaries(Boundary::dirichlet(0.0))
    }
}
