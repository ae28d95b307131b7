//! The text of a sweep kernel.

use ferrogrid_kernels::holes::{SweepConstant, SweepEntry, SweepPart};
use ferrogrid_kernels::sweep::ENTRY;

use super::frame::{Frame, SweepFilling};
use super::hole::Hole;
use crate::Result;
use crate::launch::print::{ARGUMENTS, bits};
use crate::launch::ptx::{Additions, Library, Printed};
use crate::tensor::Type;

impl SweepFilling<'_> {
    pub(in crate::launch) fn print(&self) -> Result<Printed> {
        let (frame, flow) = (Frame::new(self), self.flow);
        let bytes = 8 * (flow.scalars.len() + flow.arrays.len());
        let declare = |(name, ty): &(String, Type)| format!("\n.reg .{} {name};", bits(*ty));
        let additions = Additions {
            parameter: Some(format!(".param .align 8 .b8 {ARGUMENTS}[{bytes}]")),
            declarations: frame.lasting.values().map(declare).collect(),
            ..Additions::default()
        };
        let printed = Library::builtin().fill(ENTRY, &additions, |name, registers| {
            Some(match SweepConstant::find(SweepEntry::Sweep, name) {
                Some(hole) => format!("mov.u32 {}, {};", registers[0], frame.constant(hole)),
                None => part(&frame, SweepPart::find(SweepEntry::Sweep, name)?, registers),
            })
        })?;
        Ok(Printed {
            max_registers: Some(self.max_registers),
            ..printed
        })
    }
}

fn part(frame: &Frame<'_>, part: SweepPart, registers: &[&str]) -> String {
    let mut hole = Hole::new(frame, registers);
    let is_unused = |copy: usize| copy > frame.filling.copies;
    match part {
        SweepPart::Prime => hole.prime(),
        // The compiler is slow to drop what never runs.
        _ if registers[7].parse().is_ok_and(is_unused) => {}
        SweepPart::TurnAtWalls if !frame.has_walls() => {}
        _ => hole.turn(part == SweepPart::TurnAtWalls),
    }
    hole.finish()
}
