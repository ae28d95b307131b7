//! From the script that a user wrote to one that can run. No pass needs a device.

mod buffers;
mod exchanges;
mod overlap;
mod overwrites;
mod prune;
mod retime;
mod scalars;
mod sweeps;
#[cfg(test)]
mod tests;
mod weave;

pub(super) use buffers::{Buffers, Place};
pub(super) use overlap::{BELTS, Belts, Overlap};
pub(super) use sweeps::Fusion;

use super::script::{Action, Script, Statement, Sweep};

/// A script in which every exchange is a statement, and every value has a buffer.
pub(super) struct Plan {
    pub script: Script,
    /// The steps that its statements take, which are one *pass*.
    pub steps: usize,
    /// Fills the ghosts that the statements leave out, after the last step of a call.
    pub closing: Vec<Statement>,
    pub buffers: Buffers,
    /// One for each statement.
    pub overlaps: Vec<Overlap>,
}

impl Plan {
    /// `tick` moves the clock on, and ends the step if anything on the device needs that.
    pub fn new(script: Script, tick: Statement) -> Self {
        Self::complete(Self::tidied(script), tick, 1)
    }

    /// As [`new`](Self::new) with sweeps, if the step allows these.
    pub fn fused(script: Script, tick: Statement, fusion: Fusion) -> Option<Self> {
        let mut script = Self::tidied(script);
        sweeps::fuse(&mut script, &tick, fusion)?;
        Some(Self::complete(script, tick, fusion.steps))
    }

    pub fn sweeps(&self) -> impl Iterator<Item = &Sweep> {
        (self.script.statements.iter()).filter_map(|statement| match &statement.action {
            Action::Sweep(sweep) => Some(&**sweep),
            _ => None,
        })
    }

    fn tidied(mut script: Script) -> Script {
        prune::unread_temporaries(&mut script);
        overwrites::separate(&mut script);
        retime::resolve(&mut script);
        script
    }

    fn complete(mut script: Script, tick: Statement, steps: usize) -> Self {
        let closing = exchanges::infer(&mut script);
        if script
            .statements
            .iter()
            .chain(&closing)
            .any(|statement| statement.reads_clock)
        {
            script.statements.push(tick);
        }
        scalars::merge(&mut script);
        let buffers = buffers::assign(&mut script);
        let overlaps = overlap::find(&script, &buffers);
        Self {
            script,
            steps,
            closing,
            buffers,
            overlaps,
        }
    }
}
