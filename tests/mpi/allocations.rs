//! After its first round, an exchange allocates nothing.

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::allocator::ALLOCATIONS;
use crate::oracle::Split;

cases!(allocations: none_after_the_first_round_even_with_swapped_buffers);

fn none_after_the_first_round_even_with_swapped_buffers(world: &World) -> Result<()> {
    let split = Split::ring(world, [9, 7, 3 * world.size()], 2)?;
    let usage = || {
        [MemoryKind::Device, MemoryKind::Pinned].map(|kind| split.device.memory_usage(kind).peak)
    };
    for transport in [Transport::Auto, Transport::Staged] {
        let plan = split.plan(transport)?;
        let fields = || {
            (0..20)
                .map(|_| split.before(|code| code))
                .collect::<Result<Vec<_>>>()
        };
        let (mut now, mut next) = (fields()?, fields()?);
        plan.exchange(&mut now)?;

        // Ranks that are threads share the meters, so all must have made their buffers.
        world.barrier()?;
        split.device.reset_peak_memory();
        let (peaks, allocations) = (usage(), ALLOCATIONS.get());
        for _ in 0..3 {
            std::mem::swap(&mut now, &mut next);
            plan.exchange(&mut now)?;
            plan.begin(&mut next)?.finish(&mut next)?;
        }
        assert_eq!((usage(), ALLOCATIONS.get()), (peaks, allocations));
        assert_eq!(now[19].to_vec()?, split.after(|code| code));
    }
    Ok(())
}
