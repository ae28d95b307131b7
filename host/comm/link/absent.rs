//! The form without MPI: one process, and no links.

use super::Message;
use super::launcher::require_alone;
use crate::error::Result;

#[derive(Clone)]
pub(in crate::comm) enum Link {}

impl Link {
    pub fn init() -> Result<Option<Self>> {
        require_alone("it was built without MPI; build it with `--features mpi`")?;
        Ok(None)
    }

    pub fn rank(&self) -> usize {
        match *self {}
    }

    pub fn size(&self) -> usize {
        match *self {}
    }

    pub fn duplicate(&self) -> Result<Self> {
        match *self {}
    }

    pub fn cartesian(&self, _parts: &[usize], _periodic: &[bool]) -> Result<Self> {
        match *self {}
    }

    pub fn node(&self) -> Result<usize> {
        match *self {}
    }

    pub fn barrier(&self) -> Result<()> {
        match *self {}
    }

    pub fn broadcast(&self, _data: &mut [u8], _root: usize) -> Result<()> {
        match *self {}
    }

    pub fn all_gather(&self, _mine: &[u8], _all: &mut [u8]) -> Result<()> {
        match *self {}
    }

    pub fn all_sum(&self, _values: &mut [i64]) -> Result<()> {
        match *self {}
    }

    pub unsafe fn post(
        &self,
        _transfers: &mut Transfers,
        _receives: impl Iterator<Item = Message>,
        _sends: impl Iterator<Item = Message>,
    ) -> Result<()> {
        match *self {}
    }

    pub fn wait(&self, _transfers: &mut Transfers) -> Result<()> {
        match *self {}
    }
}

#[derive(Default)]
pub(in crate::comm) struct Transfers {}

impl Transfers {
    pub fn in_flight(&self) -> bool {
        false
    }
}

pub(in crate::comm) fn library() -> Option<String> {
    None
}

pub(in crate::comm) fn claims_device_pointers() -> Option<bool> {
    None
}
