//! The `cavity` example's flows.

#[path = "../../examples/cavity/cases.rs"]
mod cases;
#[path = "../../examples/cavity/solver.rs"]
mod solver;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::support::grid;

cases!(cavity: alone_the_centre_line_is_ghia_s, the_vortex_loses_what_it_dissipates);

/// y and u at Re = 100, from Ghia, Ghia and Shin (1982), J. Comput. Phys. 48, Table I.
const GHIA: [[f64; 2]; 15] = [
    [0.0547, -0.03717],
    [0.0625, -0.04192],
    [0.0703, -0.04775],
    [0.1016, -0.06434],
    [0.1719, -0.1015],
    [0.2813, -0.15662],
    [0.4531, -0.2109],
    [0.5, -0.20581],
    [0.6172, -0.13641],
    [0.7344, 0.00332],
    [0.8516, 0.23151],
    [0.9531, 0.68717],
    [0.9609, 0.73722],
    [0.9688, 0.78871],
    [0.9766, 0.84123],
];

fn alone_the_centre_line_is_ghia_s(world: &World) -> Result<()> {
    let ([u, v], _) = cases::cavity(
        &grid(world, [Axis::cells(64, 0.0..1.0); 2], 1)?,
        100.0,
        |_, _| (),
    )?;
    assert!(divergence_staggered([&u, &v], Accuracy::Second).norm_max()? < 1e-12);
    let values = crate::all(&u)?;
    for [y, wanted] in GHIA {
        let (below, share) = ((64.0 * y - 0.5) as usize, (64.0 * y - 0.5).fract());
        let found = (1.0 - share) * values[32 + 65 * below] + share * values[32 + 65 * (below + 1)];
        assert!(
            (found - wanted).abs() < 0.005,
            "{found} at {y}, and not {wanted}"
        );
    }
    Ok(())
}

fn the_vortex_loses_what_it_dissipates(world: &World) -> Result<()> {
    let grid = grid(
        world,
        [Axis::periodic(16, 0.0..std::f64::consts::TAU); 3],
        1,
    )?
    .at([Centre; 3]);
    let ((mut step, _, [energy, dissipation]), steps) = cases::taylor_green(&grid, 100.0, 2.0)?;
    step.advance(steps + 1)?;
    let (energies, rates) = (step.history(energy)?, step.history(dissipation)?);
    // At the start the energy is 1/8, and its wavenumber is √3.
    assert!((energies[0] - 0.125).abs() < 1e-14 && (rates[0] / 0.0075 - 1.0).abs() < 0.02);
    let dissipated: f64 = rates
        .windows(2)
        .map(|pair| (pair[0] + pair[1]) / steps as f64)
        .sum();
    assert!(((energies[0] - energies[steps]) / dissipated - 1.0).abs() < 0.01);
    Ok(())
}
