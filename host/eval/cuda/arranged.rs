//! Lays a program's loop nest over the axes, tiles and blocks of a launch.

use ferrogrid_kernels::expression::{Divisor, Traversal};

use crate::Result;
use crate::error::err;
use crate::expr::{ALIGNMENT, Lowered, Role, Source};
use crate::launch::{Entry, MAX_LANES, Specialisation, Tiling, VECTOR};
use crate::tensor::{SECTOR_BYTES, reach};

const _: () = assert!(ALIGNMENT.is_multiple_of(MAX_LANES * VECTOR));

/// The bytes in one plane of a band. On an H100, 2 MiB were slower, and so were 9.
const BAND_PLANE: usize = 4 << 20;

/// The row length into which one long axis is folded.
const FOLDED_ROW: usize = 4096;

/// One way to cover a box. It changes only the speed of an assignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Variant {
    /// The points that a thread evaluates together. Along x they are adjacent.
    pub(super) tile: [u32; 3],
    /// The tiles that it takes in turn along z.
    pub(super) march: u32,
    /// The threads of a block: about this many along x, and at most this many in all.
    pub(super) threads: [u32; 2],
    /// Whether blocks run through all of z in one band of y before they start the next, so that
    /// the planes under a stencil stay in the cache.
    pub(super) banded: bool,
    /// Whether to prefetch sectors that are only partly written.
    pub(super) prefetch: bool,
    /// Whether crossed inputs pass through shared memory. A block then covers a square, whose side
    /// is its threads along x, and a thread takes the points of its tile in turn.
    pub(super) staged: bool,
}

impl Variant {
    pub(super) const GENERIC: Self = Self {
        tile: [1; 3],
        march: 1,
        threads: [256, 256],
        banded: false,
        prefetch: false,
        staged: false,
    };

    /// The kernel that makes an assignment this way.
    pub(super) fn entry(self) -> Entry {
        if self.staged {
            Entry::AssignCrossed
        } else {
            Entry::Assign
        }
    }

    /// A block of at most `max_threads`, for a box of `counts` tiles.
    fn block(self, counts: &[usize], max_threads: usize) -> [usize; 3] {
        let [wanted, most] = self.threads.map(|threads| threads as usize);
        if self.staged {
            let turns = self.tile[1] as usize;
            let side = wanted.min(1 << (max_threads * turns).isqrt().ilog2());
            return [side, side / turns, 1];
        }
        // A row that is a little more than some whole blocks is shared out evenly among that many,
        // since one more block would be almost idle.
        let even = counts[0].div_ceil((counts[0] / wanted).max(1));
        let x = if even <= wanted + wanted / 8 {
            even
        } else {
            wanted
        }
        .min(max_threads);
        let rows = (most / x.min(wanted)).clamp(1, max_threads / x);
        let y = rows.min(counts[1]);
        [x, y, (rows / y).min(counts[2]).min(64)]
    }
}

/// A program whose axes are x, y, z and then any others.
#[derive(Clone)]
pub(super) struct Arranged<'g> {
    pub(super) lowered: Lowered<'g>,
    /// See [`Traversal::tail`].
    pub(super) tail: usize,
    /// Whether an input is contiguous along y.
    pub(super) crossed: bool,
    /// Whether its kernels have the layout compiled in.
    pub(super) specialised: bool,
    /// Whether it is specialised and [`has_slack`](Self::has_slack), as wide tiles require.
    pub(super) slack: bool,
}

/// How many taps read what another read one step further along `axis`.
pub(super) fn reuse(lowered: &Lowered<'_>, axis: usize) -> usize {
    let (program, offsets) = (&lowered.program, &lowered.bindings.offsets);
    let mut taps: Vec<(usize, isize)> = program
        .reads()
        .map(|tap| (program.taps[tap], offsets[tap]))
        .collect();
    taps.sort_unstable();
    let repeats = |&&(source, offset): &&(usize, isize)| {
        let stride = lowered.strides(source)[axis];
        let read = |steps: isize| {
            taps.binary_search(&(source, offset.wrapping_add(stride.wrapping_mul(steps))))
                .is_ok()
        };
        program.sources[source].role == Role::Input && stride != 0 && (read(1) || read(2))
    };
    taps.iter().filter(repeats).count()
}

impl<'g> Arranged<'g> {
    /// Keeps the fastest axis as x. y is the axis of a transposed input, if there is one, and z the
    /// one along which marching saves most.
    pub(super) fn new(mut lowered: Lowered<'g>) -> Self {
        let (rank, shape) = (lowered.bindings.rank, lowered.bindings.shape);
        let crossed = lowered.crossed_axis();
        let others = (1..rank).filter(|&axis| Some(axis) != crossed);
        let z = match rank {
            0..=3 => others.clone().next_back(),
            _ => others.clone().max_by_key(|&axis| {
                (
                    shape[axis].min(16),
                    reuse(&lowered, axis),
                    axis != 1,
                    rank - axis,
                )
            }),
        };
        let mut rest = others.filter(|&axis| Some(axis) != z);
        let first = [(rank > 0).then_some(0), crossed.or_else(|| rest.next()), z];
        lowered
            .bindings
            .select_axes(first.into_iter().chain(rest.map(Some)));
        Self {
            lowered,
            tail: 0,
            crossed: crossed.is_some(),
            specialised: false,
            slack: false,
        }
    }

    /// The same for kernels that have the layout compiled in. A single long axis is folded into
    /// rows, so that a tile can hold several independent vectors.
    pub(super) fn specialise(mut self) -> Self {
        let bindings = &mut self.lowered.bindings;
        if let [len, 1, 1, 1, ..] = bindings.shape
            && len >= FOLDED_ROW
        {
            (bindings.shape[0], bindings.shape[2], self.tail) =
                (FOLDED_ROW, len / FOLDED_ROW, len % FOLDED_ROW);
            bindings
                .walks
                .iter_mut()
                .for_each(|walk| walk[2] = walk[0].wrapping_mul(FOLDED_ROW as isize));
        }
        (self.specialised, self.slack) = (true, self.has_slack());
        self
    }

    /// The taps of the inputs that are contiguous along y, and jump along x.
    pub(super) fn crossed_taps(&self) -> Vec<usize> {
        let program = &self.lowered.program;
        let is_crossed = |&tap: &usize| {
            program.source_of(tap).role == Role::Input && self.lowered.crosses(program.taps[tap], 1)
        };
        program.reads().filter(is_crossed).collect()
    }

    /// The taps that `variant` passes through shared memory.
    pub(super) fn staged_taps(&self, variant: Variant) -> Vec<usize> {
        match variant.staged {
            true => self.crossed_taps(),
            false => Vec::new(),
        }
    }

    /// How far before the start tiles of `width` begin, so that they are aligned in the leading
    /// source.
    pub(super) fn lead(&self, width: usize) -> usize {
        self.lowered.lead.map_or(0, |lead| {
            let source = &self.lowered.program.sources[lead];
            let step = source.ty.size() * self.lowered.strides(lead)[0].unsigned_abs().max(1);
            self.lowered.origin(source.base) / step % width
        })
    }

    /// Whether whole vectors, and the points of tiles that lie just outside a row, can be read
    /// without leaving a buffer.
    fn has_slack(&self) -> bool {
        let Lowered {
            program, bindings, ..
        } = &self.lowered;
        let lead = self.lead(MAX_LANES);
        let fits = |tap: usize, row: usize, first_z: usize, rows: usize| {
            let Some(buffer) = bindings.buffers[program.taps[tap]] else {
                return true;
            };
            let (strides, size) = (
                self.lowered.strides(program.taps[tap]),
                program.source_of(tap).ty.size(),
            );
            let mut shape = bindings.shape;
            (shape[0], shape[2]) = ((row + lead).next_multiple_of(MAX_LANES), rows);
            let offset =
                bindings.offsets[tap] - lead as isize * strides[0] + first_z as isize * strides[2];
            let (start, len) = (buffer.ptr().addr(), buffer.len());
            reach(offset, &shape, strides).is_some_and(|span| {
                let low = start.wrapping_add_signed(span.start() * size as isize) / VECTOR * VECTOR;
                let high = start
                    .wrapping_add_signed((span.end() + 1) * size as isize)
                    .next_multiple_of(VECTOR);
                *span.start() >= 0 && low >= start && high <= start + len
            })
        };
        let [nx, _, nz, ..] = bindings.shape;
        program
            .reads()
            .all(|tap| fits(tap, nx, 0, nz) && (self.tail == 0 || fits(tap, self.tail, nz, 1)))
    }

    /// Whether the output's rows start or end within a sector whose rest is not written.
    fn has_partial_sectors(&self) -> bool {
        let Lowered {
            program, bindings, ..
        } = &self.lowered;
        program.stores.first().is_some_and(|store| {
            let (size, strides) = (
                program.source_of(store.tap).ty.size(),
                self.lowered.strides(program.taps[store.tap]),
            );
            let row = strides[0].unsigned_abs() * bindings.shape[0];
            let gaps = strides[1..]
                .iter()
                .all(|stride| stride.unsigned_abs() != row);
            let lengths = strides[1..]
                .iter()
                .map(|stride| stride.unsigned_abs())
                .chain([row]);
            gaps && !lengths
                .fold(self.lowered.origin(store.tap), |bits, len| {
                    bits | (len * size)
                })
                .is_multiple_of(SECTOR_BYTES)
        })
    }

    fn bands(&self, variant: Variant) -> usize {
        let shape = self.lowered.bindings.shape;
        let planes: usize = shape[2..].iter().product();
        let bands = if variant.banded {
            self.lowered.bytes() / planes / BAND_PLANE
        } else {
            1
        };
        bands.clamp(1, shape[1])
    }

    /// Each tap's offset from the first of its source.
    pub(super) fn relative_offsets(&self) -> Vec<isize> {
        let (program, offsets) = (&self.lowered.program, &self.lowered.bindings.offsets);
        (0..offsets.len())
            .map(|tap| offsets[tap].wrapping_sub(offsets[program.source_of(tap).base]))
            .collect()
    }

    /// The low bits of each source's address: all that alignment depends on.
    pub(super) fn phases(&self) -> Vec<usize> {
        let phase = |source: &Source| match source.role {
            Role::Index => 0,
            _ => self.lowered.origin(source.base) % ALIGNMENT,
        };
        self.lowered.program.sources.iter().map(phase).collect()
    }

    /// What is compiled in for `variant`, if anything is.
    pub(super) fn specialisation(&self, variant: Variant) -> Option<Specialisation> {
        let Lowered {
            program, bindings, ..
        } = &self.lowered;
        let [width, height, depth] = variant.tile.map(|len| len as usize);
        debug_assert!(self.slack || width == 1);
        let ([nx, ny, nz, ..], lead) = (bindings.shape, self.lead(width));
        let phase = |(source, address): (usize, usize)| {
            let size = program.sources[source].ty.size();
            let first = (address / size) as isize - lead as isize * self.lowered.strides(source)[0];
            first.rem_euclid((VECTOR / size) as isize)
        };
        self.specialised.then(|| Specialisation {
            tiling: Tiling {
                tile: variant.tile,
                marches: variant.march > 1,
                masked: lead != 0 || nx % width != 0 || !self.tail.is_multiple_of(width),
                edges: ny % height != 0 || nz % depth != 0 || self.tail != 0,
                banded: self.bands(variant) > 1,
                prefetch: variant.prefetch && self.has_partial_sectors(),
                vectors: self.slack,
            },
            walks: bindings.walks.to_vec(),
            offsets: self.relative_offsets(),
            phases: self.phases().into_iter().enumerate().map(phase).collect(),
            staged: self.staged_taps(variant),
        })
    }

    /// The traversal for `variant`, and a block shape of at most `max_threads`.
    pub(super) fn traverse(
        &self,
        variant: Variant,
        max_threads: u32,
    ) -> Result<(Traversal, [u32; 3])> {
        let shape = self.lowered.bindings.shape;
        let [width, height, depth] = variant.tile.map(|len| len as usize);
        let lead = if width == 1 { 0 } else { self.lead(width) };
        let mut counts = shape;
        counts[0] = (shape[0] + lead).div_ceil(width);
        counts[1] = shape[1].div_ceil(height);
        counts[2] =
            (shape[2] + usize::from(self.tail > 0)).div_ceil(depth * variant.march as usize);

        let block = variant.block(&counts, max_threads as usize);
        counts
            .iter_mut()
            .zip(block)
            .for_each(|(count, threads)| *count = count.div_ceil(threads));
        let blocks_along_y = counts[1];
        counts[1] = blocks_along_y.div_ceil(self.bands(variant));
        let band: usize = counts.iter().product();
        let block_count =
            i32::try_from(band * blocks_along_y.div_ceil(counts[1])).map_err(|_| {
                err!(
                    Limit,
                    "{} points need more than 2³¹ blocks: evaluate them in parts",
                    self.lowered.points()
                )
            })?;
        let traversal = Traversal {
            extent: [shape[0], shape[1], shape[2]].map(|len| len as i64),
            tail: self.tail as i64,
            lead: lead as u32,
            march: variant.march,
            blocks: std::array::from_fn(|axis| Divisor::new(counts[axis] as u32)),
            band: Divisor::new(band as u32),
            block_count: block_count.cast_unsigned(),
            clock: 0,
        };
        Ok((traversal, block.map(|threads| threads as u32)))
    }
}
