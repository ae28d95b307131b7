//! After its first round, an exchange allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ferrogrid::Result;
use ferrogrid::prelude::*;

use crate::oracle::Split;

cases!(allocations: none_after_the_first_round_even_with_swapped_buffers);

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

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
