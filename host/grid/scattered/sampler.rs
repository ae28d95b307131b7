//! The values of a formula at some points.
//!
//! The rank that has a point's anchor sums its whole footprint, along the first axis first. All others give a
//! word of 0, so adding the ranks' words gives the sample.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Cloud;
use crate::comm::Call;
use crate::device::{Buffer, MemoryKind};
use crate::error::err;
use crate::eval::{Spares, TaskList};
use crate::expr::{Leaf, Node};
use crate::grid::expression::Reach;
use crate::grid::{AnyField, Caller, FieldExpr, Lattice, Side, WallKind};
use crate::tensor::{Block, Remap, Type, padded};
use crate::{Real, Result, World};

/// The most reads that one thread makes, if it can leave some to others.
const MOST_READS: usize = 64;

pub(crate) struct Sampler {
    pub lattice: Lattice,
    pub spares: Spares,
    /// That of the formula.
    reach: Reach,
    /// By axis and side, whether weights beyond the wall are left out.
    cuts: Vec<[bool; 2]>,
    /// Rows of a word for each point: whether it is this rank's, and then by axis and tap a local index and a weight.
    table: Arc<Buffer>,
    placed: Mutex<Placement>,
}

pub(crate) struct Placement {
    cloud: Arc<Cloud>,
    /// By axis and side, whether a footprint crosses the wall.
    crossings: Vec<[bool; 2]>,
    /// Until they are in the table.
    words: Vec<u64>,
}

impl Sampler {
    /// That of `values`, which the line `at` samples, with their formula over the frame.
    pub fn of<T: Real, const N: usize>(
        cloud: &Arc<Cloud>,
        values: FieldExpr<'_, T, N>,
        at: Caller,
    ) -> Result<(Self, Node)> {
        let mut site = values.space.site()?.clone();
        values.space.check_filled()?;
        site.follow(&cloud.lattice, at)?;
        if site.region != site.lattice.whole() {
            return Err(err!(
                Shape,
                "the values that are sampled at {at} have a region. Leave out `within`"
            ));
        }
        Ok((
            Self::new(cloud, &site.lattice, site.reach, Vec::new(), at)?,
            values.term?.value.re,
        ))
    }

    /// The transpose of spreading as for `field`, which samples a [correction](AnyField::correction) to that.
    pub fn of_correction(
        cloud: &Arc<Cloud>,
        [field, correction]: [&dyn AnyField; 2],
        at: Caller,
    ) -> Result<Self> {
        let is_open = |axis, side| correction.wall(axis, side) == WallKind::Open;
        let cuts = |axis| Side::BOTH.map(|side| field.has_fixed_ghosts(axis, side));
        Self::new(
            cloud,
            field.lattice(),
            Reach::operand(field.origin(), None, is_open),
            field.lattice().axes().map(cuts).collect(),
            at,
        )
    }

    fn new(
        cloud: &Arc<Cloud>,
        lattice: &Lattice,
        reach: Reach,
        cuts: Vec<[bool; 2]>,
        at: Caller,
    ) -> Result<Self> {
        let mut around = reach;
        lattice
            .axes()
            .for_each(|axis| around.widen(axis, [cloud.interpolation.radius(); 2], at));
        // Which walls count depends on the positions.
        around.check(lattice, lattice.whole().or_empty(false))?;
        let rows = 1 + 4 * cloud.interpolation.radius() * lattice.axes().len();
        let table = Buffer::allocate(
            &lattice.device,
            MemoryKind::Device,
            rows * cloud.len() * size_of::<u64>(),
        )?;
        let nowhere = Placement {
            cloud: cloud.clone(),
            crossings: Vec::new(),
            words: Vec::new(),
        };
        let this = Self {
            lattice: lattice.clone(),
            spares: Spares::default(),
            reach,
            cuts,
            table: Arc::new(table),
            placed: Mutex::new(nowhere),
        };
        // SAFETY: it is new.
        unsafe { this.place(this.prepare(cloud)?) }.map(|()| this)
    }

    pub fn cloud(&self) -> Arc<Cloud> {
        self.placed.lock().cloud.clone()
    }

    /// By axis and side, whether a footprint crosses the wall.
    pub fn crossings(&self) -> Vec<[bool; 2]> {
        self.placed.lock().crossings.clone()
    }

    /// What it needs for its points at these positions. An error is alike on all ranks.
    pub fn prepare(&self, cloud: &Arc<Cloud>) -> Result<Placement> {
        let (lattice, count, width) =
            (&self.lattice, cloud.len(), 2 * cloud.interpolation.radius());
        let (mut words, own) = (
            vec![0; self.table.len() / size_of::<u64>()],
            lattice.counted(lattice.world.rank()),
        );
        let mut crossings = vec![[false; 2]; lattice.axes().len()];
        for number in 0..count {
            let (mut footprints, mut reach) = (cloud.footprints(lattice, number), self.reach);
            for (axis, (footprint, &[low, high])) in
                footprints.iter_mut().zip(&self.cuts).enumerate()
            {
                let len = lattice.axis(axis).len() as isize;
                footprint
                    .taps
                    .retain(|&(index, _)| !(low && index < 0 || high && index >= len));
            }
            let inside = lattice.axes().zip(&footprints).map(|(axis, footprint)| {
                let (first, last) = (
                    footprint.taps[0].0,
                    footprint.taps[footprint.taps.len() - 1].0,
                );
                let len = lattice.axis(axis).len() as isize;
                let beyond = [-first, last + 1 - len]
                    .map(|depth| depth.max(0) as usize * usize::from(!lattice.is_periodic(axis)));
                reach.widen(axis, beyond, cloud.at);
                for side in Side::BOTH {
                    crossings[axis][side as usize] |= beyond[side as usize] > 0;
                }
                first.max(0) as usize..(last + 1).min(len) as usize
            });
            let inside = Block::from_iter(inside);
            reach
                .check(lattice, inside)
                .map_err(|error| cloud.blame(number, &error))?;
            if !(lattice.axes().zip(&footprints))
                .all(|(axis, footprint)| own.range(axis).contains(&footprint.anchor))
            {
                continue;
            }
            let taps = footprints.iter().enumerate().flat_map(|(axis, footprint)| {
                let unused = std::iter::repeat((footprint.taps[0].0, 0.0));
                let all = footprint.taps.iter().copied().chain(unused).take(width);
                all.flat_map(move |(index, weight)| {
                    [(index - own.start[axis] as isize) as u64, weight.to_bits()]
                })
            });
            let column = words[number..].iter_mut().step_by(count);
            column
                .zip([1].into_iter().chain(taps))
                .for_each(|(word, value)| *word = value);
        }
        Ok(Placement {
            cloud: cloud.clone(),
            crossings,
            words,
        })
    }

    /// # Safety
    ///
    /// None of its tasks runs meanwhile.
    pub unsafe fn place(&self, mut placement: Placement) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.table.write(0, &std::mem::take(&mut placement.words)) }?;
        *self.placed.lock() = placement;
        Ok(())
    }

    /// The samples of `value`, which is over the frame, as a formula along axis 0. That may read arrays which the list fills.
    ///
    /// # Safety
    ///
    /// While the tasks run, nothing writes what `value` reads.
    pub unsafe fn sample(&self, list: &mut TaskList<'_>, value: &Node) -> Result<Node> {
        let cloud = self.cloud();
        let (count, width, axes) = (
            cloud.len(),
            2 * cloud.interpolation.radius(),
            self.lattice.axes(),
        );
        // The points lie along axis 0 of all formulas here, and the taps of each axis along the one after it.
        let rows = |first: usize, ty: Type, along: Option<usize>| {
            let mut strides = padded(&[1], 0);
            along
                .into_iter()
                .for_each(|axis| strides[axis + 1] = 2 * count as isize);
            Node::load(Leaf {
                buffer: self.table.clone(),
                ty,
                offset: (first * count) as isize,
                strides,
                update: None,
            })
        };
        let taps =
            |axis: usize, word: usize, ty: Type| rows(1 + 2 * width * axis + word, ty, Some(axis));
        let mut sum = value.at(&Vec::from_iter(
            axes.clone().map(|axis| taps(axis, 0, Type::I64)),
        ));
        let mut shape = padded(&[vec![count], vec![width; axes.len()]].concat(), 1);
        let mut reads = Node::readings(std::slice::from_ref(value))[0].len();
        for axis in axes {
            if reads * width > MOST_READS {
                let stored = list.array(sum.ty(), 1, &shape)?;
                // SAFETY: the caller's promise, and the array is the list's own.
                unsafe { list.assign(shape, &stored, [sum]) }?;
                (sum, reads) = (Node::load(stored[0].clone()), 1);
            }
            let term = &taps(axis, 1, Type::F64).cast(sum.ty()) * &sum;
            let terms = (0..width).map(|tap| term.clone().remapped(&Remap::fixed(axis + 1, tap)));
            sum = terms.reduce(|a, b| &a + &b).expect("there are taps");
            (reads, shape[axis + 1]) = (reads * width, 1);
        }
        Ok(sum.only_if(rows(0, Type::I64, None).at_least(1)))
    }
}

/// Turns the words that this rank has sampled into those of all ranks. Collective.
#[track_caller]
pub(crate) fn join_samples(world: &World, words: &mut [u64]) -> Result<()> {
    let count = words.len();
    world.meet::<u8>(
        Call::new("the gathering of samples").with(format_args!("{count} values")),
        &[],
    )?;
    world.all_sum(bytemuck::cast_slice_mut(words))
}
