//! What all holes of one sweep kernel share.

use std::collections::BTreeMap;

use ferrogrid_kernels::holes::SweepConstant;

use super::addresses::Offset;
use super::schedule::{Holding, Schedule, Spot};
use crate::expr::{Flow, Port};
use crate::launch::print::{Asm, Reg};
use crate::tensor::Type;

/// A flow in the sweep kernel. Its added parameter holds the scalars, and then each array's origin.
#[derive(Hash)]
pub(crate) struct SweepFilling<'a> {
    pub flow: &'a Flow,
    pub holding: Holding,
    /// The threads of a tile along x and along y, and all those of a block.
    pub width: usize,
    pub height: usize,
    pub threads: usize,
    /// The turns that are written out in a loop.
    pub copies: usize,
    pub max_registers: u32,
}

/// What a register holds from hole to hole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lasting {
    Value(Spot),
    Offset(Offset),
}

pub(super) struct Frame<'a> {
    pub filling: &'a SweepFilling<'a>,
    pub schedule: Schedule,
    /// The name and the type of each such register.
    pub lasting: BTreeMap<Lasting, (String, Type)>,
}

impl<'a> Frame<'a> {
    pub fn new(filling: &'a SweepFilling<'a>) -> Self {
        let (flow, schedule) = (filling.flow, Schedule::new(filling.flow, filling.holding));
        let uniforms = flow.uniforms.stores().map(|(port, _)| (port, [0; 3]));
        let values = schedule.carried.iter().copied().chain(uniforms);
        let values = values.map(|spot| (Lasting::Value(spot), flow.type_of(spot.0)));
        let offsets = schedule.fetched.iter().flat_map(|&(port, way)| match port {
            Port::Array(array) => Vec::from_iter(Offset::all(&flow.arrays[array], way)),
            _ => Vec::new(),
        });
        let offsets = offsets.filter(|offset| offset.axis < 2);
        let all = values.chain(offsets.map(|offset| (Lasting::Offset(offset), offset.ty())));
        let named = |(number, (what, ty))| (what, (format!("%fg_lasting{number}"), ty));
        Self {
            filling,
            lasting: all.enumerate().map(named).collect(),
            schedule,
        }
    }

    pub fn has_walls(&self) -> bool {
        (self.filling.flow.levels.iter()).any(|level| level.at_walls.is_some())
    }

    /// The width of the core if that is whole lines, and else 0. Threads that skip the rim of another
    /// core would meet in the banks of shared memory.
    fn aligned_core(&self) -> usize {
        let (flow, core) = (
            self.filling.flow,
            self.filling.width - self.schedule.rim[0].iter().sum::<usize>(),
        );
        core * usize::from((core * flow.arrays[flow.first_output].ty.size()).is_multiple_of(128))
    }

    pub fn constant(&self, hole: SweepConstant) -> usize {
        match hole {
            SweepConstant::Width => self.filling.width,
            SweepConstant::Core => self.aligned_core(),
            SweepConstant::Height => self.filling.height,
            SweepConstant::Rows => self.filling.holding.rows,
            SweepConstant::Shares => (self.schedule.slot_bytes > 0).into(),
            SweepConstant::Copies => self.filling.copies,
            SweepConstant::HasWalls => self.has_walls().into(),
        }
    }

    /// An offset at the position in these registers.
    pub fn offset(&self, asm: &mut Asm, at: &[&str], offset: Offset) -> Reg {
        let SweepFilling { width, threads, .. } = *self.filling;
        let tile = [
            width,
            threads.div_ceil(width) * self.schedule.holding.rows,
            self.schedule.warm_up,
        ];
        let (points, axis) = (self.filling.flow.points(), offset.axis);
        // A box starts before an array only by its ghosts, and ends as far after it.
        let overshoot = tile[axis] as isize - points.low[axis].min(0);
        offset.print(asm, at[axis], overshoot)
    }
}
