//! Statements that are cut where fields of boxes end.

use ferrogrid::Result;
use ferrogrid::prelude::{Accuracy::Second, *};

use crate::bits;
use crate::support::cells;

cases!(boxes: large_statements_with_layers_keep_their_bits);

/// A lone rank has enough points for a GPU to cut them too.
fn large_statements_with_layers_keep_their_bits(world: &World) -> Result<()> {
    let start = |device: &Device| {
        let grid = Grid::builder([cells(200), cells(150), cells(141)]).build(world, device)?;
        let regions = [
            s![..20, .., ..],
            s![-20.., .., ..],
            s![.., ..11, ..],
            s![.., .., -7..],
        ];
        let layers = regions
            .into_iter()
            .map(|region| grid.field_within(region, 0.0_f32))
            .collect::<Result<Vec<_>>>()?;
        Ok::<_, ferrogrid::Error>((
            grid.field_from(grid.uniform::<f32>(0))?
                .with_boundaries(Boundary::symmetric())?,
            layers,
        ))
    };
    let ((u, layers), mut b) = (start(&world.device()?)?, Step::builder(world));
    let (own, handles) = (
        b.field(u),
        Vec::from_iter(layers.into_iter().map(|layer| b.field(layer))),
    );
    handles
        .iter()
        .for_each(|&layer| b.set(layer, 0.5 * layer + own));
    b.set(
        own,
        own + 0.1 * own.laplacian(Second)
            - 0.01 * (handles[0] + handles[1] + handles[2] + handles[3]),
    );
    let mut step = b.build()?;
    step.fix_plan(0)?;
    step.advance(5)?;

    let (mut u, mut layers) = start(&Device::cpu())?;
    for _ in 0..5 {
        layers
            .iter_mut()
            .try_for_each(|layer| layer.update(|layer| 0.5 * layer + &u))?;
        let next = &u + 0.1 * u.laplacian(Second)
            - 0.01 * (&layers[0] + &layers[1] + &layers[2] + &layers[3]);
        u = u
            .grid()
            .field_from(next)?
            .with_boundaries(Boundary::symmetric())?;
    }
    assert!(bits(step.field(own))? == bits(&u)?);
    Ok(())
}
