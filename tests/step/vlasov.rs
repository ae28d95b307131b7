//! The `vlasov` example's solver.

#[path = "../../examples/vlasov/solver.rs"]
mod solver;

use ferrogrid::prelude::*;
use ferrogrid::{Drops, Rank, Result};

use crate::support::grid;
use solver::Landau;

cases!(vlasov: a_plasma_wave_decays_at_landau_s_rate, large_so_does_one_in_two_dimensions);

/// The rate and the frequency of Landau's theory for k = 0.5, from the peaks of the energy.
fn check_damping<const D: usize, const N: usize>(world: &World) -> Result<()>
where
    Rank<N>: Drops<D, D>,
{
    let landau = Landau { k: 0.5, time: 20.0 };
    let (steps, start) = (
        landau.steps(D),
        landau.start(&grid(world, landau.axes::<N>(), 3)?)?,
    );
    let dt = landau.time / steps as f64;
    let (mut step, _, energies) = solver::step::<D, N>(start, dt)?;
    step.advance(steps)?;
    let logs = Vec::from_iter(step.history(energies)?.into_iter().map(f64::ln));
    let peak = |(row, near): (usize, &[f64])| {
        let offset = 0.5 * (near[0] - near[2]) / (near[0] - 2.0 * near[1] + near[2]);
        (near[1] > near[0].max(near[2])).then_some(((row as f64 + 1.0 + offset) * dt, near[1]))
    };
    // The first are disturbed by modes that decay faster.
    let peaks = Vec::from_iter(logs.windows(3).enumerate().filter_map(peak).skip(2));
    let (time, fall) = (
        peaks[peaks.len() - 1].0 - peaks[0].0,
        peaks[0].1 - peaks[peaks.len() - 1].1,
    );
    let (rate, frequency) = (
        0.5 * fall / time,
        std::f64::consts::PI * (peaks.len() - 1) as f64 / time,
    );
    assert!(
        (rate / 0.1533 - 1.0).abs() < 0.01 && (frequency / 1.4156 - 1.0).abs() < 0.01,
        "{rate}, {frequency}"
    );
    Ok(())
}

fn a_plasma_wave_decays_at_landau_s_rate(world: &World) -> Result<()> {
    check_damping::<1, 2>(world)
}

fn large_so_does_one_in_two_dimensions(world: &World) -> Result<()> {
    check_damping::<2, 4>(world)
}
