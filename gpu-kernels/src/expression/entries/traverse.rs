//! Walks one block's tiles.

use super::hole::{self, Indices, Words};
use crate::arch;
use crate::expression::{RANK, Traversal};
use crate::holes::{ProgramConstant, constant};

/// The position of block number `block` along each axis.
#[inline(always)]
pub fn locate(traversal: &Traversal, block: u32) -> [u32; RANK] {
    let (band, mut block) = if constant!(ProgramConstant::Banded) != 0 {
        traversal.band.split(block)
    } else {
        (0, block)
    };
    let rank = constant!(ProgramConstant::Rank);
    let mut take = |axis: usize| {
        let position;
        (block, position) = match traversal.blocks.get(axis) {
            Some(divisor) if axis as u32 + 1 < rank => divisor.split(block),
            _ => (0, block),
        };
        position
    };
    [
        take(0),
        take(1) + band * traversal.blocks[1].get(),
        take(2),
        take(3),
        take(4),
        take(5),
        take(6),
    ]
}

/// Evaluates this thread's points of block number `block`, calling `after` behind each tile or row.
///
/// # Safety
///
/// `traversal` must describe the box that the holes were filled for and the launch's block shape,
/// and each block number may be visited once.
#[inline(always)]
pub unsafe fn visit(
    traversal: &Traversal,
    block: u32,
    words: &mut Words,
    mut after: impl FnMut(&Words),
) {
    let tile = [
        constant!(ProgramConstant::TileX),
        constant!(ProgramConstant::TileY),
        constant!(ProgramConstant::TileZ),
    ];
    let march = if constant!(ProgramConstant::Marches) != 0 {
        traversal.march
    } else {
        1
    };
    let (block, threads, thread) = (
        locate(traversal, block),
        arch::block_dim(),
        arch::thread_idx(),
    );
    let first = |axis: usize, span: u32| {
        i64::from(block[axis]) * i64::from(threads[axis] * span) + i64::from(thread[axis] * span)
    };
    let x = first(0, tile[0]) - i64::from(traversal.lead);
    let y = first(1, tile[1]);
    let mut z = first(2, tile[2] * march);
    let [nx, ny, nz] = traversal.extent;
    if x >= nx || y >= ny {
        return;
    }
    let point = |y: i64, z: i64| -> Indices {
        [
            x,
            y,
            z,
            block[3].into(),
            block[4].into(),
            block[5].into(),
            block[6].into(),
        ]
    };
    // The row's first lane and the one past its last, kept just far enough out to fit 32 bits.
    let lanes = |row: i64| [-x.min(1), (row - x).min(i64::from(tile[0]) + 1)];
    let (y_end, z_end) = (y + i64::from(tile[1]), z + i64::from(tile[2] * march));
    let last_start = z_end.min(nz) - i64::from(tile[2]);

    if y_end <= ny && z <= last_start {
        // SAFETY: the tile is within the box in y and z, and `lanes` bounds it in x.
        unsafe { hole::prime(words, &point(y, z), lanes(nx)) };
        loop {
            // SAFETY: as above; each tile belongs to one thread.
            unsafe { hole::tile(words, &point(y, z), lanes(nx)) };
            after(words);
            z += i64::from(tile[2]);
            if constant!(ProgramConstant::Marches) == 0 || z > last_start {
                break;
            }
        }
    }
    if constant!(ProgramConstant::Edges) == 0 {
        return;
    }
    // What is left of tiles that stick out of the box.
    let z_end = z_end.min(nz + i64::from(x.max(0) < traversal.tail));
    while z < z_end {
        let mut y = y;
        while y < y_end.min(ny) {
            let row = if z < nz { nx } else { traversal.tail };
            // SAFETY: the row is within the box, `lanes` bounds it in x, and it is this thread's.
            unsafe { hole::row(words, &point(y, z), lanes(row)) };
            after(words);
            y += 1;
        }
        z += 1;
    }
}
