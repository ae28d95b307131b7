//! A reduction along some axes of a grid.
//!
//! Each rank folds its own points. The ranks that share a result then send each other their states, and
//! all fold those. No fold depends on its order, so all replicas get the same bits.

use std::sync::Arc;

use super::ordered_sum::{self, Digits, RANGE};
use super::{AxisFold, Passage, Transposed};
use crate::Result;
use crate::comm::{Courier, Routes};
use crate::error::err;
use crate::eval::{Spares, Task, TaskList, keep_folds_along};
use crate::expr::{Fold, Leaf, Node, Op, Value};
use crate::grid::{Caller, Lattice};
use crate::tensor::{Block, Dims, Remap, Type};

pub(crate) struct Folded {
    kind: AxisFold,
    axes: Vec<usize>,
    lattice: Lattice,
    /// The global indices that are folded.
    region: Block,
    /// This rank's results, with one point along each of the axes.
    results: Dims,
    /// If other ranks share those: how many there are, and the routes to a row of all their states.
    sharers: Option<(usize, Arc<Routes>)>,
    courier: Courier,
    spares: Spares,
}

impl Folded {
    /// For an operand over a `region` of `lattice`, and distinct axes of that.
    pub fn new(
        kind: AxisFold,
        (lattice, region): (&Lattice, Block),
        axes: &[usize],
        courier: Courier,
    ) -> Result<Self> {
        let kept = || lattice.axes().filter(|axis| !axes.contains(axis));
        if region.is_empty() || kept().any(|axis| region.range(axis) != lattice.whole().range(axis))
        {
            return Err(err!(
                Shape,
                "cannot reduce the region {:?} along the axes {axes:?}: it must have points along those, \
                 and cover the others",
                lattice.ranges(region)
            ));
        }
        let mut results = lattice.own().shape;
        axes.iter().for_each(|&axis| results[axis] = 1);

        let (world, partition) = (&lattice.world, &lattice.partition);
        let place = |rank| {
            (
                partition.replica(rank),
                Vec::from_iter(kept().map(|axis| partition.coord(rank, axis))),
            )
        };
        let own = place(world.rank());
        let sharers = Vec::from_iter((0..world.size()).filter(|&rank| place(rank) == own));
        let row = |rank: usize, whole: bool| {
            let (mut block, found) = (Block::of_shape(&results), sharers.binary_search(&rank));
            (block.start[axes[0]], block.shape[axes[0]]) = if whole {
                (0, sharers.len())
            } else {
                (found.unwrap_or(0), 1)
            };
            block.or_empty(found.is_ok())
        };
        let routes = || {
            Arc::new(Routes::between(
                world,
                |rank| row(rank, false),
                |rank| row(rank, true),
            ))
        };
        Ok(Self {
            kind,
            axes: axes.to_vec(),
            sharers: (sharers.len() > 1).then(|| (sharers.len(), routes())),
            lattice: lattice.clone(),
            region,
            results,
            courier,
            spares: Spares::default(),
        })
    }

    /// Adds the tasks that fold `terms` over all ranks, and gives the words of the states.
    fn fold(&self, list: &mut TaskList<'_>, folds: &[Fold], terms: Vec<Node>) -> Result<Vec<Node>> {
        let shape = self.lattice.own().share_of(self.region).shape;
        let mut states = keep_folds_along(list, shape, &self.axes, (folds, terms))?;
        if let Some((count, routes)) = &self.sharers {
            let (mut shape, at) = (self.results, list.at);
            shape[self.axes[0]] = *count;
            let rows = states.iter().map(|state| list.array(state.ty, 1, &shape));
            let rows: Vec<Vec<Leaf>> = rows.collect::<Result<_>>()?;
            let ends = states.chunks(1).zip(&rows).map(|(state, row)| [state, row]);
            // SAFETY: the arrays have the shapes that the routes are for, and are the list's own.
            unsafe {
                let copy = self.courier.copy(routes, ends);
                list.tasks.push(Box::new(move |_| copy.run(at)));
            }
            let terms = rows.into_iter().flatten().map(Node::load).collect();
            states = keep_folds_along(list, shape, &self.axes[..1], (folds, terms))?;
        }
        Ok(states.into_iter().map(Node::load).collect())
    }

    /// The result for one part of the operand, as a wide type.
    fn result(&self, list: &mut TaskList<'_>, term: Node) -> Result<Node> {
        let (ty, count) = (
            term.ty().wide(),
            self.axes
                .iter()
                .map(|&axis| self.region.shape[axis])
                .product(),
        );
        let (term, divisor) = (
            term.cast(ty),
            if let AxisFold::Mean = self.kind {
                count
            } else {
                1
            },
        );
        let op = match self.kind {
            AxisFold::Sum | AxisFold::Mean => Op::Add,
            AxisFold::Min => Op::Minimum,
            AxisFold::Max => Op::Maximum,
        };
        if (op, ty) != (Op::Add, Type::F64) {
            return Ok(self
                .fold(list, &[Fold::Plain(op, ty)], vec![term])?
                .remove(0));
        }
        let ends = self.fold(list, &RANGE, vec![term.clone(); 2])?;
        let (range, scale) = (
            std::array::from_fn(|end| ends[end].clone()),
            list.array(ty, 1, &self.results)?,
        );
        // SAFETY: the array is the list's own, and has that shape.
        unsafe { list.assign(self.results, &scale, [ordered_sum::scale(&range)]) }?;
        let (digits, scale) = (Digits::for_terms(count), Node::load(scale[0].clone()));
        let (folds, terms) = digits.of(&term, &scale);
        Ok(digits.total(self.fold(list, &folds, terms)?, divisor, &range, &scale))
    }
}

impl Passage for Folded {
    fn name(&self) -> String {
        let (kind, region) = (
            format!("{:?}", self.kind).to_lowercase(),
            self.lattice.ranges(self.region),
        );
        format!("{kind} of {region:?} along the axes {:?}", self.axes)
    }

    unsafe fn tasks(
        &self,
        inputs: &[Value],
        output: &[Leaf],
        clock: usize,
        at: Caller,
    ) -> Result<Vec<Task>> {
        let (input, mut list) = (
            &inputs[0],
            self.spares.list(&self.lattice.device, clock, at),
        );
        let local = Remap::block(&self.lattice.own().share_of(self.region).start);
        let kept = self.lattice.axes().filter(|axis| !self.axes.contains(axis));
        let (narrowed, shape) = Remap::arrange(&self.results, kept.map(Some));
        let mut results = Vec::new();
        for part in input.clone().remapped(&local).parts() {
            results.push(
                self.result(&mut list, part)?
                    .cast(output[0].ty)
                    .remapped(&narrowed),
            );
        }
        // SAFETY: the caller's promise, and these are this rank's points of the output.
        unsafe { list.assign(shape, output, results) }?;
        Ok(list.tasks)
    }

    fn transposed(&self) -> Result<Transposed> {
        Ok(Transposed::Fold(self.kind, self.region, self.axes.clone()))
    }
}
