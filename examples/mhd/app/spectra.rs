//! The energy in each shell of wavenumbers.

use std::f64::consts::TAU;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use super::solver::Solver;

/// A row for each shell. The columns add up to the means of ½ u² and of B² / (2 μ₀). Collective.
pub fn table<T: Real>(solver: &Solver<T>) -> Result<String> {
    let fourier = solver.grid.fourier::<T>(&[2, 1, 0])?;
    let longest = solver
        .grid
        .axes()
        .map(|axis| axis.extent().end - axis.extent().start);
    let width = TAU / longest.into_iter().fold(0.0, f64::max);
    let energy = |vector: [FieldExpr<'_, T, 3>; 3], factor: f64| -> Result<Vec<f64>> {
        let [x, y, z] = vector.map(|part| fourier.power_spectrum(part, width));
        Ok((x?.iter().zip(y?).zip(z?))
            .map(|((x, y), z)| factor * (x + y + z))
            .collect())
    };
    let (kinetic, magnetic) = (
        energy(solver.velocity(), 0.5)?,
        energy(solver.magnetic_field(), 0.5 / solver.config.mu0)?,
    );
    let rows = kinetic.iter().zip(magnetic).enumerate();
    let rows = rows.map(|(shell, (kinetic, magnetic))| {
        format!("{},{kinetic:e},{magnetic:e}\n", shell as f64 * width)
    });
    Ok(format!("k,kinetic,magnetic\n{}", String::from_iter(rows)))
}
