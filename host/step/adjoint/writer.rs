//! The reverse step, while it is being written.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::activity::{Primal, Source};
use crate::Result;
use crate::device::Buffer;
use crate::expr::{Leaf, Node, Value};
use crate::grid::{AnyField, Caller, Lattice, Side, WallKind};
use crate::step::member::Member;
use crate::step::probe::Probe;
use crate::step::rows::{Ring, Rows};
use crate::step::script::{Action, Script, Statement};
use crate::step::words::{self, CLOCK_WORDS};
use crate::tensor::{Block, Type};

/// A box of global indices, which may lie beyond the ends.
pub(super) type Ranges = Vec<Range<isize>>;

/// The word that has the row of the tape.
pub(super) const ROW: usize = CLOCK_WORDS;

/// Where the reverse step has what belongs to the step's own.
#[derive(Default)]
pub(super) struct Ledger {
    /// The slot of each cotangent of a field.
    pub slots: BTreeMap<Source, usize>,
    /// The word of each of a word. All are `f64`s.
    pub words: BTreeMap<usize, usize>,
    /// By history, the seeds of its rows, the last step's first.
    pub seeds: BTreeMap<usize, Rows>,
    /// The histories whose sum is the gradient of a series, in that order too.
    pub series: BTreeMap<Source, Vec<usize>>,
}

/// What the step keeps for the reverse one, in rows of which each is for one step.
#[derive(Default)]
pub(super) struct Tape {
    /// If there are none, it has no memory, and only finds out its size.
    pub rows: usize,
    /// Those of one row.
    pub bytes: usize,
    /// Each goes before the step's statement of this number.
    pub saves: Vec<(usize, Statement)>,
    /// The slot or the word that has a source again, as the statement of this number has left it.
    pub recalled: BTreeMap<(Source, Option<usize>), usize>,
    /// The entries that hold values of formulas, and so only a rank's own points.
    pub values: Vec<Arc<Buffer>>,
}

pub(super) struct Writer<'a> {
    pub primal: &'a Primal<'a>,
    /// Those of the gradient.
    pub steps: usize,
    pub script: Script,
    pub fields: Vec<Option<Box<dyn Member>>>,
    pub words: Vec<u64>,
    pub histories: Vec<Ring>,
    pub probes: Vec<Probe>,
    pub ledger: Ledger,
    /// The slot of each cotangent of a layer of ghosts beyond a manual wall, by field, axis and index.
    pub layers: BTreeMap<(usize, usize, isize), usize>,
    /// The slots that are 0, whatever their memory holds.
    pub zeros: BTreeSet<usize>,
    pub tape: Tape,
    /// Formulas of the step have the values that they had after so many of its statements.
    pub place: usize,
    /// The line of the statement that is being reversed.
    pub at: Caller,
}

pub(super) fn ranges(lattice: &Lattice, block: Block) -> Ranges {
    lattice
        .axes()
        .map(|axis| block.start[axis] as isize..block.end(axis) as isize)
        .collect()
}

/// The points of `within` that lie in `ranges`.
pub(super) fn clipped(ranges: &[Range<isize>], within: Block) -> Block {
    let inside = |range: &Range<isize>| {
        range.start.max(0) as usize..range.end.max(range.start).max(0) as usize
    };
    within.intersect(ranges.iter().map(inside).collect())
}

impl<'a> Writer<'a> {
    /// Gives each active field and word a cotangent. Collective.
    pub fn new(primal: &'a Primal<'a>, steps: usize, rows: usize) -> Result<Self> {
        let (script, fields, histories, probes, ledger, layers, zeros) = Default::default();
        let mut this = Self {
            primal,
            steps,
            script,
            fields,
            words: vec![0; ROW + 1],
            histories,
            probes,
            ledger,
            layers,
            zeros,
            tape: Tape {
                rows,
                ..Tape::default()
            },
            place: primal.step.script.statements.len(),
            at: primal.step.origin,
        };
        this.script.overlaps = primal.step.script.overlaps;
        for &source in &primal.active {
            match source {
                Source::Slot(slot) => this.add_cotangent(slot)?,
                Source::Word(word) => {
                    let own = this.new_word();
                    this.ledger.words.insert(word, own);
                }
                _ => {}
            }
        }
        Ok(this)
    }

    /// That of a temporary is one too, unless walls will add to a part of it.
    fn add_cotangent(&mut self, slot: usize) -> Result<()> {
        let script = &self.primal.step.script;
        let (field, lattice) = (script.field(slot), script.field(slot).lattice());
        if !field.value().re.ty().is_float() {
            return Ok(());
        }
        let has_walls = lattice
            .axes()
            .any(|axis| field.wall(axis, Side::Low) != WallKind::Open);
        let own = match script.slots[slot].is_temporary && !has_walls && !field.is_boxed() {
            // SAFETY: the commands replace every placeholder.
            true => self.script.add_slot(unsafe { field.scratch() }, true),
            false => self.add_field(field, field.is_boxed().then(|| field.points()))?,
        };
        self.zeros
            .extend(script.slots[slot].is_temporary.then_some(own));
        self.script.slots[own].name = Some(format!("{}'", script.name(slot)));
        self.ledger.slots.insert(Source::Slot(slot), own);
        Ok(())
    }

    /// Adds a field of zeros at the location of `like`, which stores only `points` if those are given. Collective.
    pub fn add_field(&mut self, like: &dyn AnyField, points: Option<Block>) -> Result<usize> {
        let kind = |field: &dyn AnyField| (field.element(), field.lattice().axes());
        let member = self
            .primal
            .step
            .members()
            .find(|(_, member)| kind(*member) == kind(like));
        let field = member
            .expect("a temporary with walls or a box is like a field")
            .1
            .zeros(like.lattice(), points)?;
        // SAFETY: the commands replace every placeholder.
        let slot = self.script.add_slot(
            unsafe {
                field.over(&Buffer::placeholder(
                    &like.lattice().device,
                    field.buffer().len(),
                ))
            },
            false,
        );
        self.fields.resize_with(slot, || None);
        self.fields.push(Some(field));
        Ok(slot)
    }

    /// Adds a temporary of real numbers on `lattice`, which has as many axes as the slot `like`.
    pub fn add_temporary(&mut self, like: usize, lattice: &Lattice, ty: Type) -> Result<usize> {
        // SAFETY: the commands replace every placeholder.
        let field = unsafe { self.script.field(like).temporary(lattice, ty) }?;
        Ok(self.script.add_slot(field, true))
    }

    pub fn new_word(&mut self) -> usize {
        self.words.push(0);
        self.words.len() - 1
    }

    /// The slot of the cotangent of one of the step's, unless it has none or that is 0.
    pub fn cotangent(&self, slot: usize) -> Option<usize> {
        self.ledger
            .slots
            .get(&Source::Slot(slot))
            .copied()
            .filter(|own| !self.zeros.contains(own))
    }

    /// The word of the cotangent of a leaf among the step's words, if it has one.
    pub fn word_of(&self, leaf: &Leaf) -> Option<usize> {
        self.ledger
            .words
            .get(&words::word_of(leaf)?)
            .copied()
            .filter(|_| leaf.ty.is_float())
    }

    pub fn value(&self, slot: usize) -> Value {
        self.script.field(slot).value()
    }

    /// Whether a leaf reads a field of either step.
    pub fn is_field(&self, leaf: &Leaf) -> bool {
        [&self.script, &self.primal.step.script]
            .iter()
            .any(|script| script.number_of(Arc::as_ptr(&leaf.buffer)).is_some())
    }

    /// Adds an action whose formulas show all that it reads, and read nothing of the step itself.
    pub fn push(&mut self, action: Action, is_apart: bool) {
        let formulas = Vec::from_iter(
            self.script
                .formulas(&action)
                .into_iter()
                .map(|(formula, _)| formula),
        );
        let is_on_tape = |buffer: &Arc<Buffer>| {
            self.tape
                .values
                .iter()
                .any(|entry| Arc::ptr_eq(entry, buffer))
        };
        // A sweep computes some points of other ranks again.
        let is_apart = is_apart
            || (self
                .script
                .slots
                .iter()
                .any(|slot| !slot.field.lattice().is_alone())
                && Node::buffers(&formulas).iter().any(is_on_tape));
        let statement = self.script.statement(action, self.at, 0.0);
        self.script.statements.push(Statement {
            is_apart,
            ..statement
        });
    }
}
