//! Stokes flow, ∇·(2η ε) − ∇p = ρ ẑ and ∇·v = 0, in the unit box between free-slip walls.
//!
//! The iteration gives the fluid inertia, elasticity and compressibility, and lets the waves that
//! these carry die away. It is the accelerated pseudo-transient method of Räss and others (2022).

use std::array::from_fn;
use std::f64::consts::PI;

use ferrogrid::prelude::{Accuracy::Second, *};
use ferrogrid::{OnGrid, Result};

type Scalar<const N: usize> = Field<f64, N>;
type Handle<const N: usize> = StepField<f64, N>;

/// The Reynolds number of the waves, and the ratio of the bulk modulus to the shear modulus.
const REYNOLDS: f64 = 3.0 * PI;
const BULK: f64 = 0.7;

/// The iteration and its fields. Vectors lie on the faces that they cross. A tensor's diagonal lies on
/// the centres, and the rest of it on the edges.
pub struct Stokes<const N: usize> {
    pub step: Step,
    pub v: [Handle<N>; N],
    p: Handle<N>,
    tau: [[Handle<N>; N]; N],
    eta: Handle<N>,
    weight: Handle<N>,
    mean_density: f64,
}

/// The net force along the axis `a`, from that row of the stress.
fn force<'a, const N: usize>(
    a: usize,
    [p, weight]: [FieldExpr<'a, f64, N>; 2],
    tau: [FieldExpr<'a, f64, N>; N],
) -> FieldExpr<'a, f64, N> {
    let push = divergence_staggered(tau, Second) - p.d_staggered(a, Second);
    if a == N - 1 { push - weight } else { push }
}

impl<const N: usize> Stokes<N> {
    /// The fluid at rest. The viscosity has symmetric walls.
    pub fn new(viscosity: &Scalar<N>, density: &Scalar<N>) -> Result<Self> {
        let (grid, faces) = (density.grid(), density.grid().staggered());
        let edges = faces.each_ref().map(Grid::staggered);
        let harmonic = |to: &Grid<N>| to.field_from(viscosity.to_by(Mean::Harmonic, to.location()));
        let eta: [[_; N]; N] = each(|a| each(|b| harmonic(&edges[a][b])))?;
        // How far a wave may travel in an iteration. A face's inertia follows its stiffest stress.
        let stride = 0.95
            / grid
                .spacing()
                .iter()
                .map(|h| h.powi(-2))
                .sum::<f64>()
                .sqrt();
        let stiffest = |a: usize| {
            let around = eta[a].iter().map(|eta| eta.to(faces[a].location()));
            around.fold(0.0.into_expr(), |most, eta| most.maximum(eta))
        };
        // The share of its way to 2η ε that the stress goes in an iteration.
        let relax = 1.0 / (1.0 + (BULK + 2.0) / (REYNOLDS * stride));
        // The mean density only adds a hydrostatic pressure.
        let mean_density = density.integral()?;
        let excess = (density - mean_density).to(faces[N - 1].location());

        let mut s = Step::builder(grid.world());
        let v = s.fields(each(|a| component(grid, a, 0.0))?);
        let [p, weight] = s.fields([grid.field()?, component(grid, N - 1, excess)?]);
        let tau: [[_; N]; N] = each(|a| Ok(s.fields(each(|b| edges[a][b].field())?)))?;
        let mobility: [_; N] = s.fields(each(|a| {
            component(grid, a, stride / REYNOLDS / stiffest(a))
        })?);
        let eta = eta.map(|row| s.fields(row));

        s.set(
            p,
            p - BULK * relax * eta[0][0] * divergence_staggered(v, Second),
        );
        for a in 0..N {
            let strain = |b: usize| v[a].d_staggered(b, Second) + v[b].d_staggered(a, Second);
            s.set_all(
                tau[a],
                from_fn(|b| tau[a][b] + relax * (eta[a][b] * strain(b) - tau[a][b])),
            );
        }
        let net = |a: usize| force(a, [p.expr(), weight.expr()], tau[a].map(|tau| tau.expr()));
        s.set_all(v, from_fn(|a| v[a] + mobility[a] * net(a)));
        Ok(Self {
            step: s.build()?,
            v,
            p,
            tau,
            eta: eta[0][0],
            weight,
            mean_density,
        })
    }

    /// How far both equations are from holding, as a share of the buoyancy.
    pub fn residual(&self) -> Result<f64> {
        let (now, grid) = (
            |field| self.step.field(field).expr(),
            self.step.field(self.p).grid(),
        );
        let mut sum = (now(self.eta) * divergence_staggered(self.v.map(now), Second))
            .abs()
            .integral()?;
        for a in 0..N {
            let net = force(a, [self.p, self.weight].map(now), self.tau[a].map(now));
            sum += component(grid, a, net)?.abs().integral()?;
        }
        Ok(sum / now(self.weight).abs().integral()?.max(f64::MIN_POSITIVE))
    }

    /// The whole pressure, with a mean of 0.
    pub fn pressure(&self) -> Result<Scalar<N>> {
        let (grid, p) = (self.step.field(self.p).grid(), self.step.field(self.p));
        let hydrostatic = self.mean_density * (0.5 - &grid.coords::<f64>()[N - 1]);
        grid.field_from(p - p.integral()? + hydrostatic)
    }
}

/// The part along the axis `a` of a vector that does not cross the walls, and slides along them.
fn component<'a, const N: usize>(
    grid: &Grid<N>,
    a: usize,
    values: impl Operand<'a, N, OnGrid, Element = f64>,
) -> Result<Scalar<N>> {
    let mut field = grid.staggered()[a]
        .field()?
        .with_boundaries(Boundary::symmetric())?;
    field.set_boundary(a, Side::Low, Boundary::antisymmetric())?;
    field.set_boundary(a, Side::High, Boundary::antisymmetric())?;
    field.assign_and_exchange(values)?;
    Ok(field)
}

/// An array of what `make` gives for each index, or its first error.
fn each<T, const N: usize>(make: impl FnMut(usize) -> Result<T>) -> Result<[T; N]> {
    let mut all = (0..N).map(make).collect::<Result<Vec<T>>>()?.into_iter();
    Ok(from_fn(|_| {
        all.next().expect("there is one for each index")
    }))
}
