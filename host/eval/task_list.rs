//! Work of several launches, which hand their results on through arrays of their own.

use std::panic::Location;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{Assignment, Task, keep};
use crate::Result;
use crate::device::{Buffer, Device, MemoryKind};
use crate::expr::{Leaf, Node};
use crate::tensor::{Dims, Type};

/// Rows of at least the first of these many bytes start at multiples of the second.
const ALIGNED_ROWS: (usize, usize) = (1024, 128);

/// The memory of such arrays. All lists that are made of it, by the same calls, get the same.
#[derive(Default)]
pub(crate) struct Spares(Mutex<Vec<Arc<Buffer>>>);

pub(crate) struct TaskList<'a> {
    pub tasks: Vec<Task>,
    pub device: &'a Device,
    /// The address of a clock that can halt whatever changes the result, or 0.
    pub clock: usize,
    /// The line that asks for the work.
    pub at: &'static Location<'static>,
    spares: MutexGuard<'a, Vec<Arc<Buffer>>>,
    taken: usize,
}

impl Spares {
    pub fn list<'a>(
        &'a self,
        device: &'a Device,
        clock: usize,
        at: &'static Location<'static>,
    ) -> TaskList<'a> {
        TaskList {
            tasks: Vec::new(),
            device,
            clock,
            at,
            spares: self.0.lock(),
            taken: 0,
        }
    }
}

impl TaskList<'_> {
    /// Memory that holds any values, and that only this list's tasks touch.
    pub fn buffer(&mut self, bytes: usize) -> Result<Arc<Buffer>> {
        if self.taken == self.spares.len() {
            let buffer = Buffer::allocate(self.device, MemoryKind::Device, bytes)?;
            self.spares.push(Arc::new(buffer));
        }
        self.taken += 1;
        let buffer = self.spares[self.taken - 1].clone();
        assert!(buffer.len() >= bytes, "the lists of some spares are alike");
        Ok(buffer)
    }

    /// The parts of a new array.
    pub fn array(&mut self, ty: Type, parts: usize, shape: &Dims) -> Result<Vec<Leaf>> {
        let buffer = self.buffer(Self::array_bytes(ty, parts, shape))?;
        Ok(Self::array_in(&buffer, ty, parts, shape))
    }

    pub fn array_bytes(ty: Type, parts: usize, shape: &Dims) -> usize {
        padded_shape(ty, parts, shape).iter().product::<usize>() * parts * ty.size()
    }

    /// The parts of an array at the start of `buffer`. An axis of one point has no stride, and so broadcasts.
    pub fn array_in(buffer: &Arc<Buffer>, ty: Type, parts: usize, shape: &Dims) -> Vec<Leaf> {
        let room = padded_shape(ty, parts, shape);
        let stride = |axis: usize| {
            parts * room[..axis].iter().product::<usize>() * usize::from(shape[axis] != 1)
        };
        let leaf = |part: usize| Leaf {
            buffer: buffer.clone(),
            ty,
            offset: part as isize,
            strides: std::array::from_fn(|axis| stride(axis) as isize),
            update: None,
        };
        (0..parts).map(leaf).collect()
    }

    /// Adds an assignment, unless it has no points.
    ///
    /// # Safety
    ///
    /// As for [`keep`], and the leaves have memory all over `shape`.
    pub unsafe fn assign(
        &mut self,
        shape: Dims,
        to: &[Leaf],
        values: impl IntoIterator<Item = Node>,
    ) -> Result<()> {
        let (stores, at) = (to.iter().cloned().zip(values).collect(), self.at);
        if !shape.contains(&0) {
            // SAFETY: the caller's promise.
            self.tasks
                .push(unsafe { keep(Assignment { shape, stores, at }, self.clock) }?);
        }
        Ok(())
    }
}

fn padded_shape(ty: Type, parts: usize, shape: &Dims) -> Dims {
    let (mut shape, size) = (*shape, parts * ty.size());
    if shape[0] * size >= ALIGNED_ROWS.0 {
        shape[0] = shape[0].next_multiple_of(ALIGNED_ROWS.1 / size);
    }
    shape
}
