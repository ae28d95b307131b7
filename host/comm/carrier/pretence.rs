//! For tests: rank 0 of a world whose other ranks are never started. They are taken to say what it says, and to send nothing.

use std::fmt::Display;
use std::sync::Arc;

use super::{Carrier, Link, Message, Stamp, Transfers};
use crate::Result;
use crate::comm::{Partition, World};
use crate::device::Stream;

#[derive(Clone, Copy)]
struct Pretence(usize);

impl World {
    pub(crate) fn pretended(size: usize) -> Self {
        Self::over(Some(Arc::new(Pretence(size))))
    }
}

impl Carrier for Pretence {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        self.0
    }

    fn is_in_process(&self) -> bool {
        false
    }

    fn duplicate(&self, _: Option<&Partition>) -> Result<Link> {
        Ok(Arc::new(*self))
    }

    fn split(&self, group: &[usize]) -> Result<Option<Link>> {
        Ok((group.len() > 1).then(|| Arc::new(Self(group.len())) as Link))
    }

    fn node(&self) -> Result<usize> {
        Ok(0)
    }

    fn broadcast(&self, _: &mut [u8], _: usize) -> Result<()> {
        Ok(())
    }

    fn all_gather(&self, mine: &[u8], all: &mut [u8], _: &dyn Display) -> Result<()> {
        all.copy_from_slice(&mine.repeat(self.0));
        Ok(())
    }

    fn all_sum(&self, values: &mut [i64]) -> Result<()> {
        values.iter_mut().for_each(|value| *value *= self.0 as i64);
        Ok(())
    }

    fn transfers(&self, _: &Stream) -> Box<dyn Transfers> {
        Box::new(*self)
    }
}

impl Transfers for Pretence {
    unsafe fn post(
        &mut self,
        _: Option<Stamp>,
        _: &mut dyn Iterator<Item = Message>,
    ) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self, _: &dyn Display) -> Result<()> {
        Ok(())
    }

    fn in_flight(&self) -> bool {
        false
    }
}
