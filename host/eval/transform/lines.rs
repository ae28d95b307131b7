//! One pass of a transform, as back ends see it.

use super::tables::Tables;
use crate::Result;
use crate::expr::{Code, Lowered, Work, lower};
use crate::tensor::Strides;

/// Values whose parts lie side by side.
#[derive(Clone, Copy)]
pub(in crate::eval) struct Strided {
    pub origin: usize,
    /// In parts.
    pub strides: Strides,
}

/// The lines lie along the first axis of a program, whose terms are the parts of their inputs. A filter
/// works in place, and its one term is its factor.
pub(in crate::eval) struct Lines<'a> {
    pub lowered: Lowered<'a>,
    pub tables: &'a Tables,
    /// Where the inputs lie, if they need no computing.
    pub input: Option<Strided>,
    pub output: Strided,
}

impl<'a> Lines<'a> {
    /// `work` has the shape of the inputs, and one store, to the first part of the results.
    pub fn new(work: Work<'a>, tables: &'a Tables) -> Result<Self> {
        let (lowered, axis) = (lower(work)?, work.axis.unwrap_or_default());
        let program = &lowered.program;
        let array = |tap: usize| Strided {
            origin: lowered.origin(tap),
            strides: *lowered.strides(program.taps[tap]),
        };
        let part = |&term: &usize| match program.insts[term].code {
            Code::Read(tap) => Some(array(tap.into())),
            _ => None,
        };
        let (size, parts) = (
            tables.ty.size(),
            Vec::from_iter(program.terms.iter().map(part)),
        );
        let input = match parts[..] {
            [real] => real,
            [Some(re), Some(im)] => Some(re).filter(|_| {
                let is_aligned =
                    re.origin % (2 * size) == 0 && re.strides.iter().all(|stride| stride % 2 == 0);
                is_aligned && (im.origin, im.strides) == (re.origin + size, re.strides)
            }),
            _ => None,
        };
        let mut output = array(program.stores[0].tap);
        output.strides[0] = work.stores[0].0.strides[axis];
        Ok(Self {
            lowered,
            tables,
            input: tables.filter.map_or(input, |_| Some(output)),
            output,
        })
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.lowered.bindings.shape[1..].iter().product()
    }

    pub fn takes_reals(&self) -> bool {
        match self.tables.filter {
            Some(_) => self.tables.transform.results().1 == 1,
            None => self.lowered.program.terms.len() == 1,
        }
    }

    /// Whether its terms have to be computed.
    pub fn has_formula(&self) -> bool {
        self.input.is_none() || self.tables.filter.is_some()
    }

    /// The inputs of one, and its results.
    pub fn lengths(&self) -> [usize; 2] {
        [
            self.lowered.bindings.shape[0],
            self.tables.transform.results().0,
        ]
    }
}
