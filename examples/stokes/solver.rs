//! Stokes flow, ∇·(2η ε) − ∇p = ρ ẑ and ∇·v = 0, in the unit box between free-slip walls.
//!
//! The iteration gives the fluid inertia, elasticity and compressibility, and lets the waves that
//! these carry die away. It is the accelerated pseudo-transient method of Räss and others (2022).

use std::array::from_fn;
use std::f64::consts::PI;

use ferrogrid::Result;
use ferrogrid::prelude::{Accuracy::Second, *};

type Scalar<const N: usize> = Field<f64, N>;

/// The Reynolds number of the waves, and the ratio of the bulk modulus to the shear modulus.
const REYNOLDS: f64 = 3.0 * PI;
const BULK: f64 = 0.7;

/// The unknowns and the coefficients. Vectors lie on the faces that they cross. A tensor's diagonal
/// lies on the centres, and the rest of it on the edges.
pub struct Stokes<const N: usize> {
    pub v: [Scalar<N>; N],
    p: Scalar<N>,
    tau: [[Scalar<N>; N]; N],
    force: [Scalar<N>; N],
    eta: [[Scalar<N>; N]; N],
    weight: [Scalar<N>; N],
    /// The pseudo-time step over the inertia.
    mobility: [Scalar<N>; N],
    /// The share of its way to `2η ε` that the stress goes in an iteration.
    relax: f64,
    mean_density: f64,
}

impl<const N: usize> Stokes<N> {
    pub fn iterate(&mut self) -> Result<()> {
        let (v, p, tau, force) = (&mut self.v, &mut self.p, &mut self.tau, &mut self.force);
        let (grid, eta, relax) = (p.grid().clone(), &self.eta, self.relax);
        let div = divergence_staggered(v.each_ref(), Second);
        p.update_and_exchange(|p| p - BULK * relax * &eta[0][0] * div)?;
        for a in 0..N {
            let strain = |b: usize| v[a].d_staggered(b, Second) + v[b].d_staggered(a, Second);
            grid.update_all_and_exchange(tau[a].each_mut(), |tau| {
                from_fn(|b| &tau[b] + relax * (&eta[a][b] * strain(b) - &tau[b]))
            })?;
        }
        let friction = |a: usize| divergence_staggered(tau[a].each_ref(), Second);
        let net = |a: usize| friction(a) - p.d_staggered(a, Second) - &self.weight[a];
        grid.assign_all(force.each_mut(), from_fn(net))?;
        grid.update_all_and_exchange(v.each_mut(), |v| {
            from_fn(|a| &v[a] + &self.mobility[a] * &force[a])
        })
    }

    /// The fluid at rest. The viscosity has symmetric walls.
    pub fn new(viscosity: &Scalar<N>, density: &Scalar<N>) -> Result<Self> {
        let (grid, faces) = (density.grid(), density.grid().staggered());
        let edges = faces.each_ref().map(Grid::staggered);
        let harmonic = |to: &Grid<N>| to.field_from(viscosity.to_by(Mean::Harmonic, to.location()));
        let eta: [[_; N]; N] = each(|a| each(|b| harmonic(&edges[a][b])))?;
        // How far a wave may travel in an iteration. A face's inertia follows its stiffest stress.
        let fineness: f64 = grid.spacing().iter().map(|h| h.powi(-2)).sum();
        let stride = 0.95 / fineness.sqrt();
        let stiffest = |a: usize| {
            let around = eta[a].iter().map(|eta| eta.to(faces[a].location()));
            around.fold(0.0.into_expr(), |most, eta| most.maximum(eta))
        };
        // The mean density only adds a hydrostatic pressure.
        let mean_density = density.integral()?;
        let excess = |a: usize| (density - mean_density).to(faces[a].location());
        Ok(Self {
            v: vector(grid, |_| 0.0.into_expr())?,
            p: grid.field()?,
            tau: each(|a| each(|b| edges[a][b].field()))?,
            force: vector(grid, |_| 0.0.into_expr())?,
            weight: vector(grid, |a| excess(a) * f64::from(a == N - 1))?,
            mobility: vector(grid, |a| stride / REYNOLDS / stiffest(a))?,
            eta,
            relax: 1.0 / (1.0 + (BULK + 2.0) / (REYNOLDS * stride)),
            mean_density,
        })
    }

    /// How far both equations are from holding after an iteration, as a share of the buoyancy.
    pub fn residual(&self) -> Result<f64> {
        let div = divergence_staggered(self.v.each_ref(), Second);
        let mut sum = (&self.eta[0][0] * div).abs().integral()?;
        for force in &self.force {
            sum += force.abs().integral()?;
        }
        Ok(sum / self.weight[N - 1].abs().integral()?.max(f64::MIN_POSITIVE))
    }

    /// The whole pressure, with a mean of 0.
    pub fn pressure(&self) -> Result<Scalar<N>> {
        let (grid, p) = (self.p.grid(), &self.p);
        let hydrostatic = self.mean_density * (0.5 - &grid.coords::<f64>()[N - 1]);
        grid.field_from(p - p.integral()? + hydrostatic)
    }
}

/// A vector that does not cross the walls, and slides along them.
fn vector<'a, const N: usize>(
    grid: &Grid<N>,
    component: impl Fn(usize) -> FieldExpr<'a, f64, N>,
) -> Result<[Scalar<N>; N]> {
    each(|a| {
        let mut field = grid.staggered()[a]
            .field()?
            .with_boundaries(Boundary::symmetric())?;
        field.set_boundary(a, Side::Low, Boundary::antisymmetric())?;
        field.set_boundary(a, Side::High, Boundary::antisymmetric())?;
        field.assign_and_exchange(component(a))?;
        Ok(field)
    })
}

/// An array of what `make` gives for each index, or its first error.
fn each<T, const N: usize>(make: impl FnMut(usize) -> Result<T>) -> Result<[T; N]> {
    let mut all = (0..N).map(make).collect::<Result<Vec<T>>>()?.into_iter();
    Ok(from_fn(|_| {
        all.next().expect("there is one for each index")
    }))
}
