//! The way of the values through a transform: from pass to pass, and from rank to rank.

use std::sync::Arc;

use super::basis::Pass;
use super::spread::Spread;
use crate::Result;
use crate::comm::{Courier, Routes};
use crate::eval::TaskList;
use crate::expr::{Leaf, Value};
use crate::tensor::Dims;

#[derive(Clone)]
pub(super) enum Leg {
    Pass(Pass),
    /// To other ranks, so that the next pass finds whole lines.
    Move(Courier, Arc<Routes>),
    /// Into memory, or out of it. A move neither computes nor can be halted.
    Copy,
}

/// This rank's values between two legs.
#[derive(Clone, Copy, PartialEq)]
struct Load {
    shape: Dims,
    parts: usize,
}

pub(super) struct Journey {
    start: Load,
    /// Each with what it leaves.
    legs: Vec<(Leg, Load)>,
}

impl Journey {
    /// One that starts with values of this shape and so many parts.
    pub fn new(shape: Dims, parts: usize) -> Self {
        Self {
            start: Load { shape, parts },
            legs: Vec::new(),
        }
    }

    fn end(&self) -> Load {
        self.legs.last().map_or(self.start, |&(_, load)| load)
    }

    /// That of the results.
    pub fn shape(&self) -> Dims {
        self.end().shape
    }

    pub fn pass(&mut self, pass @ (axis, transform): Pass) {
        let mut load = self.end();
        (load.shape[axis], load.parts) = transform.results();
        self.legs.push((Leg::Pass(pass), load));
    }

    /// Adds a move from one layout to another, unless they are the same.
    pub fn travel(&mut self, courier: &Courier, from: &Spread, to: &Spread) {
        let Some((routes, shape)) = from.routes_to(to) else {
            return;
        };
        if self.legs.is_empty() {
            self.legs.push((Leg::Copy, self.start));
        }
        self.legs.push((
            Leg::Move(courier.clone(), Arc::new(routes)),
            Load {
                shape,
                ..self.end()
            },
        ));
    }

    /// Adds the tasks that take `input` to `output`. They need up to two arrays of their own.
    ///
    /// # Safety
    ///
    /// As for [`TaskList::transform`], with the shapes and the parts of its two ends, which share no memory.
    pub unsafe fn keep(
        &self,
        list: &mut TaskList<'_>,
        mut input: Value,
        output: &[Leaf],
    ) -> Result<()> {
        let (mut legs, ty) = (self.legs.clone(), output[0].ty);
        if let None | Some((Leg::Move(..), _)) = legs.last() {
            legs.push((Leg::Copy, self.end()));
        }
        // A pass that keeps the shape works in place. Every other leg changes to the other array, and the last
        // of those to the output, unless it is a move.
        let stays = |leg: usize| {
            leg > 0 && matches!(legs[leg].0, Leg::Pass(_)) && legs[leg].1 == legs[leg - 1].1
        };
        let last = (0..legs.len())
            .rfind(|&leg| !stays(leg))
            .unwrap_or_default();
        let last = last + usize::from(matches!(legs[last].0, Leg::Move(..)));
        let changes = Vec::from_iter((0..last).filter(|&leg| !stays(leg)));
        let bytes = |&leg: &usize| TaskList::array_bytes(ty, legs[leg].1.parts, &legs[leg].1.shape);
        let sizes = [0, 1].map(|array| changes.iter().skip(array).step_by(2).map(bytes).max());
        let arrays = sizes.into_iter().flatten().map(|bytes| list.buffer(bytes));
        let arrays: Vec<_> = arrays.collect::<Result<_>>()?;

        let (mut shape, mut held, at) = (self.start.shape, Vec::new(), list.at);
        for (number, (leg, load)) in legs.iter().enumerate() {
            let to = match changes.binary_search(&number) {
                Ok(change) => TaskList::array_in(&arrays[change % 2], ty, load.parts, &load.shape),
                Err(_) if number == last => output.to_vec(),
                Err(_) => held.clone(),
            };
            // SAFETY: the caller's promise. Each array has room for its load, and only a pass shares one with its input.
            unsafe {
                match leg {
                    &Leg::Pass((axis, transform)) => {
                        list.transform(transform, (input, shape), axis, &to)?
                    }
                    Leg::Copy => list.assign(shape, &to, input.parts())?,
                    Leg::Move(courier, routes) => {
                        let copy = courier.copy(routes, [[&held[..], &to[..]]]);
                        list.tasks.push(Box::new(move |_| copy.run(at)));
                    }
                }
            }
            (input, shape, held) = (Value::load(to.iter().cloned()), load.shape, to);
        }
        Ok(())
    }
}
