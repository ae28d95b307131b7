//! Catches ranks that are in different reductions. MPI matches calls by their order alone, and
//! would merge one rank's sum with another's maximum.

use std::panic::Location;

use crate::Result;
use crate::comm::World;
use crate::error::err;

/// [`World::all_gather`], which fails on every rank unless all have come from the call at `at`.
pub(super) fn all_gather_from(world: &World, words: &[u64], at: &Location<'_>) -> Result<Vec<u64>> {
    if world.size() == 1 {
        return Ok(words.to_vec());
    }
    // The file's path is left out, since it depends on where each rank's program was built.
    let call = u64::from(at.line()) << 32 | u64::from(at.column());
    let all = world.all_gather(&[&[call], words].concat())?;
    let parts = all.chunks(1 + words.len());
    let Some(rank) = parts.clone().position(|part| part[0] != all[0]) else {
        return Ok(parts.flat_map(|part| &part[1..]).copied().collect());
    };
    let first = world.broadcast_text(&at.to_string(), 0)?;
    let other = world.broadcast_text(&at.to_string(), rank)?;
    Err(err!(
        Communication,
        "rank 0 is in the reduction at {first}, but rank {rank} in that at {other}. All ranks must \
         make the same call: move it out of any branch such as `if world.is_root()`"
    ))
}
