//! A value with its shape and device: an expression without its static types.

use std::panic::Location;

use super::{Node, Op, Value};
use crate::device::Device;
use crate::error::err;
use crate::tensor::{Block, Change, Dims, MAX_RANK, Remap, broadcast_shapes, element_count};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Term {
    pub(crate) value: Value,
    pub(crate) shape: Dims,
    /// Absent while nothing in it reads memory.
    pub(crate) device: Option<Device>,
}

impl Term {
    pub(crate) fn scalar(value: Value) -> Self {
        Self {
            value,
            shape: [1; MAX_RANK],
            device: None,
        }
    }

    pub(crate) fn map(self, f: impl FnOnce(Value) -> Value) -> Self {
        Self {
            value: f(self.value),
            ..self
        }
    }

    #[track_caller]
    pub(crate) fn remapped(self, change: Change) -> Result<Self> {
        let at = Location::caller();
        let (map, shape) = change.map_err(|error| located(&error, at))?;
        Ok(self.through(&map, shape))
    }

    pub(crate) fn block(self, &Block { start, shape }: &Block) -> Self {
        if start == [0; MAX_RANK] {
            return Self { shape, ..self };
        }
        self.through(&Remap::block(&start), shape)
    }

    /// The same values, of which an assignment stores only those in `block`. Nothing more may be
    /// done to it first.
    pub(crate) fn stored_only_in(self, block: Block) -> Self {
        let tests = (0..MAX_RANK).flat_map(|axis| {
            let (index, range) = (|| Node::index_along(axis, 0), block.range(axis));
            [
                (range.start > 0).then(|| index().at_least(range.start as isize)),
                (range.end < self.shape[axis]).then(|| index().below(range.end as isize)),
            ]
        });
        let Some(mask) = tests.flatten().reduce(|a, b| a.binary(Op::And, b)) else {
            return self;
        };
        let masked = |part: Node| Node::apply(Op::StoreIf, part.ty(), [mask.clone(), part]);
        self.map(|value| value.map(masked))
    }

    fn through(mut self, map: &Remap, shape: Dims) -> Self {
        self.shape = shape;
        self.map(|value| value.remapped(map))
    }

    /// Broadcasts both to one shape, and gives both the device that either has.
    pub(crate) fn align(&mut self, other: &mut Self, rank: usize, at: &Location<'_>) -> Result<()> {
        if other.is_bare_scalar() {
            other.shape = self.shape;
        } else if self.is_bare_scalar() {
            self.shape = other.shape;
        } else if self.shape != other.shape {
            let shape = broadcast_shapes(&self.shape, &other.shape).ok_or_else(|| {
                err!(
                    Shape,
                    "shapes {:?} and {:?} met at {at}: on each axis the lengths must be equal, or \
                     one of them 1",
                    &self.shape[..rank],
                    &other.shape[..rank]
                )
            })?;
            if shape != self.shape && shape != other.shape {
                element_count(&shape[..rank]).map_err(|error| located(&error, at))?;
            }
            self.stretch(shape);
            other.stretch(shape);
        }
        match (&self.device, &other.device) {
            (Some(a), Some(b)) => same_device(a, b, at)?,
            (None, device) => self.device = device.clone(),
            (device, None) => other.device = device.clone(),
        }
        Ok(())
    }

    /// Broadcasts to the shape of a destination on `device`.
    pub(crate) fn fit(
        mut self,
        shape: &Dims,
        rank: usize,
        device: &Device,
        at: &Location<'_>,
    ) -> Result<Value> {
        if self.shape != *shape && broadcast_shapes(&self.shape, shape) != Some(*shape) {
            return Err(err!(
                Shape,
                "cannot assign shape {:?} to shape {:?} at {at}: on each axis the source must have \
                 the destination's length, or 1",
                &self.shape[..rank],
                &shape[..rank]
            ));
        }
        self.device
            .iter()
            .try_for_each(|own| same_device(device, own, at))?;
        self.stretch(*shape);
        Ok(self.value)
    }

    /// Whether it is a real number with no shape of its own.
    #[inline]
    fn is_bare_scalar(&self) -> bool {
        self.value.is_real_scalar() && self.shape == [1; MAX_RANK]
    }

    fn stretch(&mut self, shape: Dims) {
        if !self.value.is_real_scalar() && self.shape != shape {
            let map = Remap::stretch(&self.shape, &shape);
            self.value = self.value.clone().remapped(&map);
        }
        self.shape = shape;
    }
}

/// Where terms are evaluated when they have no destination: on the device of the first that has
/// one, or else on the CPU.
pub(crate) fn home<'t>(terms: impl IntoIterator<Item = &'t Term>) -> Device {
    let device = terms.into_iter().find_map(|term| term.device.clone());
    device.unwrap_or_else(Device::cpu)
}

#[inline]
pub(crate) fn same_device(a: &Device, b: &Device, at: &Location<'_>) -> Result<()> {
    if a == b {
        return Ok(());
    }
    Err(different_devices(a, b, at))
}

#[cold]
fn different_devices(a: &Device, b: &Device, at: &Location<'_>) -> Error {
    err!(
        DeviceMismatch,
        "data on {a} and on {b} met at {at}: move one with `to_device`"
    )
}

pub(crate) fn located(error: &Error, at: &Location<'_>) -> Error {
    Error::new(error.kind(), format!("{error} (at {at})"))
}
