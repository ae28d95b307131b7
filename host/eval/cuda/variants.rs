//! The tiles and launch shapes worth trying for a program, the likely best first.

use super::arranged::{Arranged, Variant, reuse};
use crate::expr::Role;
use crate::launch::{MAX_LANES, VECTOR};

/// The most work in one tile, in simple operations. Beyond it, registers run out and compilation
/// drags.
const TILE_WORK: usize = 640;

/// The same for a tile that is used only if the tuner finds it faster.
const TRIAL_WORK: usize = 2 * TILE_WORK;

/// The threads that fill a large GPU twice over.
const ENOUGH_THREADS: usize = 1 << 19;

/// The most words that a block passes through shared memory, which leaves room for several blocks.
const STAGED_WORDS: usize = 4096;

/// The reused taps along z that make a stencil deep, and so better off with a tile that is deep too.
const DEEP_STENCIL: usize = 6;

/// The points along x that take `bytes` of the widest source, or 1 if vectors are of no use.
fn lanes(arranged: &Arranged<'_>, bytes: usize) -> u32 {
    let lowered = &arranged.lowered;
    let step = |source: usize| {
        let stride = lowered.strides(source)[0].unsigned_abs();
        let memory = lowered.program.sources[source].role != Role::Index;
        (memory && (1..=2).contains(&stride))
            .then(|| stride * lowered.program.sources[source].ty.size())
    };
    let widest = (0..lowered.program.sources.len()).filter_map(step).max();
    match (lowered.lead.and_then(step), widest) {
        (Some(_), Some(widest)) if arranged.slack => (bytes / widest).clamp(1, MAX_LANES) as u32,
        _ => 1,
    }
}

/// Shrinks a variant until it fits the shape and the work, and leaves enough threads.
fn fitted(arranged: &Arranged<'_>, mut variant: Variant, most_points: u32, work: usize) -> Variant {
    let (shape, points) = (arranged.lowered.bindings.shape, arranged.lowered.points());
    let most_points =
        most_points.min((work / arranged.lowered.program.work().max(1)).max(1) as u32);
    let size = |variant: &Variant| variant.tile.iter().product::<u32>();
    for axis in [2, 1, 0] {
        while variant.tile[axis] > 1
            && (variant.tile[axis] as usize > shape[axis] || size(&variant) > most_points)
        {
            variant.tile[axis] /= 2;
        }
    }
    while variant.march > 1
        && ((variant.march * variant.tile[2]) as usize >= 2 * shape[2]
            || points / ((size(&variant) * variant.march) as usize) < ENOUGH_THREADS)
    {
        variant.march /= 2;
    }
    variant
}

fn variant(tile: [u32; 3], march: u32, threads: [u32; 2]) -> Variant {
    Variant {
        tile,
        march,
        threads,
        prefetch: true,
        ..Variant::GENERIC
    }
}

fn banded(variant: Variant) -> Variant {
    Variant {
        banded: true,
        ..variant
    }
}

/// The squares that could pass through shared memory, each a side and the points of a thread.
fn squares(arranged: &Arranged<'_>) -> impl Iterator<Item = Variant> {
    let (shape, words) = (
        arranged.lowered.bindings.shape,
        arranged.crossed_taps().len(),
    );
    let fits = move |&(side, _): &(u32, u32)| {
        (side as usize) < 2 * shape[0].min(shape[1])
            && (1..=STAGED_WORDS).contains(&(words * side.pow(2) as usize))
    };
    let square = |(side, turns): (u32, u32)| Variant {
        staged: true,
        ..variant([1, turns, 1], 1, [side, side * side / turns])
    };
    [(64, 8), (64, 4), (32, 4), (32, 8), (32, 2)]
        .into_iter()
        .filter(fits)
        .map(square)
}

/// The candidates for an assignment. Each won, or came within 1% of winning, a search of some
/// hundred variants for some workload on an H100.
pub(super) fn for_assignment(arranged: &Arranged<'_>) -> Vec<Variant> {
    let lanes = [VECTOR / 2, VECTOR].map(|bytes| lanes(arranged, bytes));
    let table = if arranged.crossed {
        for_transposition(arranged, lanes)
    } else if reuse(&arranged.lowered, 1) == 0 {
        for_rows(lanes)
    } else {
        for_stencil(arranged, lanes)
    };
    let mut candidates = Vec::new();
    for variant in table {
        let work = if candidates.is_empty() {
            TILE_WORK
        } else {
            TRIAL_WORK
        };
        let candidate = fitted(arranged, variant, 32, work);
        if !candidates.contains(&candidate) {
            candidates.push(candidate);
        }
    }
    candidates
}

fn for_transposition(arranged: &Arranged<'_>, [narrow, wide]: [u32; 2]) -> Vec<Variant> {
    let [nx, _, nz, ..] = arranged.lowered.bindings.shape;
    // Short rows are written in whole sectors only if a thread takes those that follow along z.
    let deep = (nx < 32 && nz > 1).then(|| variant([1, 1, 8], 1, [8, 256]));
    let in_registers = deep.into_iter().chain([
        variant([narrow, wide.max(2), 1], 1, [8, 256]),
        variant([narrow, wide.max(2), 1], 1, [16, 256]),
        variant([wide, wide.max(2), 1], 1, [4, 256]),
        variant([1, 4, 1], 1, [8, 128]),
    ]);
    // Squares move one element at a time, which is too little if it is a byte.
    match narrow as usize {
        MAX_LANES => in_registers.chain(squares(arranged)).collect(),
        _ => squares(arranged).chain(in_registers).collect(),
    }
}

/// For a program in which neighbouring rows share nothing.
fn for_rows([narrow, wide]: [u32; 2]) -> Vec<Variant> {
    vec![
        variant([narrow, 1, 4], 1, [64, 256]),
        variant([narrow, 1, 2], 1, [64, 256]),
        variant([narrow, 1, 2], 1, [256, 256]),
        variant([narrow, 1, 2], 1, [128, 512]),
        variant([wide, 1, 1], 1, [128, 512]),
        variant([wide, 1, 2], 1, [64, 256]),
        variant([wide, 1, 8], 1, [128, 256]),
    ]
}

fn for_stencil(arranged: &Arranged<'_>, [narrow, wide]: [u32; 2]) -> Vec<Variant> {
    let pair = wide.min(2);
    let mut table = [
        variant([pair, 2, 1], 4, [128, 256]),
        variant([1, 1, 4], 4, [32, 256]),
        Variant {
            prefetch: false,
            ..variant([pair, 1, 4], 1, [64, 256])
        },
        variant([pair, 1, 4], 1, [128, 256]),
        variant([pair, 2, 1], 4, [256, 512]),
        variant([pair, 2, 2], 1, [256, 512]),
        variant([pair, 2, 2], 1, [128, 256]),
        variant([pair, 2, 2], 4, [64, 512]),
        variant([pair, 1, 2], 4, [32, 256]),
        variant([wide, 1, 2], 1, [64, 512]),
        variant([1, 2, 2], 1, [128, 512]),
        variant([wide, 1, 1], 1, [32, 256]),
        variant([pair, 1, 1], 1, [128, 256]),
    ];
    if reuse(&arranged.lowered, 2) >= DEEP_STENCIL {
        table.swap(0, if narrow == 1 { 1 } else { 2 });
    }
    table.map(banded).into()
}

/// The one variant for a reduction, whose tiles hold at most `most_points`. It is never tuned,
/// since it sets the order of the additions.
pub(super) fn for_reduction(arranged: &Arranged<'_>, most_points: u32) -> Variant {
    let [narrow, wide] = [VECTOR / 2, VECTOR].map(|bytes| lanes(arranged, bytes));
    let variant = if arranged.crossed {
        variant([wide, 4, 1], 1, [8, 256])
    } else if reuse(&arranged.lowered, 1) > 0 {
        banded(variant([wide.min(2), 1, 4], 8, [32, 256]))
    } else if arranged.lead(wide as usize) == 0 {
        variant([wide, 1, 4], 1, [256, 256])
    } else {
        variant([narrow, 1, 8], 1, [256, 256])
    };
    fitted(arranged, variant, most_points, TILE_WORK)
}
