//! A point kernel that calls code which is generic over `num-traits`.

use ferrogrid::prelude::*;
use ferrogrid::{Exported, Result};
use test_kernels::Flux;

use crate::support::{bits, noise, periodic};

cases!(generic: a_float_function_has_the_bits_of_real);

fn a_float_function_has_the_bits_of_real(world: &World) -> Result<()> {
    check::<f32>(world)?;
    check::<f64>(world)
}

/// Compares the kernel, on the world's device, with a loop on the host that uses no `num-traits`.
fn check<T: Real>(world: &World) -> Result<()>
where
    Flux: Exported<T>,
{
    const LEN: usize = 1000;
    let grid = periodic(world, [LEN], 1)?;
    let input = noise::<T, 1, 1>(&grid, 3.0)?;
    let mut output = grid.fields::<T, 1>()?;
    grid.point_kernel(&Flux)
        .apply(output.each_mut(), input.each_ref(), [])?;

    let (input, found) = (bits(&input)?, bits(&output)?);
    assert_eq!(found.len(), if world.is_root() { LEN } else { 0 });
    for (i, found) in found.into_iter().enumerate() {
        let [u, v] = [i, (i + 1) % LEN].map(|i| T::from_f64(f64::from_bits(input[i])));
        // The host's own `%`, which is exact.
        let wrapped = u.maximum(v) % T::from_f64(0.3);
        let expected =
            (-u * u).exp() * (T::PI * v).sin() + wrapped + v * (v * v) / T::from_f64(7.0);
        assert_eq!(found, expected.to_f64().to_bits(), "at {i}");
    }
    Ok(())
}
