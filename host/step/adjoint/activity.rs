//! What a step changes, and what in it depends on the variables.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::Result;
use crate::device::Buffer;
use crate::error::err;
use crate::expr::{Leaf, Node, Value};
use crate::grid::{Caller, Spreader};
use crate::step::script::{Action, Meaning, Statement};
use crate::step::state::Step;
use crate::step::words::{self, COUNT, DT, HALT, TIME, WORD};
use crate::tensor::Type;

/// What a formula can read, and a gradient be taken with respect to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Slot(usize),
    Word(usize),
    /// The series of this number, which is for points.
    Signals(usize),
    /// What the statement of this number has spread.
    Spread(usize),
}

/// The step that is differentiated.
pub(super) struct Primal<'a> {
    pub step: &'a Step,
    /// The words that it has while it is taped. Formulas that are [taken](Self::taken) read these, so that they can
    /// stand beside the reverse step's own.
    pub memory: Arc<Buffer>,
    pub variables: &'a [Source],
    pub active: BTreeSet<Source>,
    /// The slots and words that do not stay as they are.
    pub changing: BTreeSet<Source>,
    /// Whether an active formula chooses between values, so that a cotangent may be 0 beside a NaN.
    pub has_branches: bool,
    /// Each with the number of its first statement.
    pub spreaders: Vec<(usize, Arc<Spreader>)>,
}

pub(super) fn refusal(at: Caller, reason: &str) -> crate::Error {
    err!(
        Unsupported,
        "the statement at {at} cannot be differentiated: {reason}"
    )
}

fn parts(values: impl IntoIterator<Item = Value>) -> Vec<Node> {
    values.into_iter().flat_map(Value::parts).collect()
}

impl<'a> Primal<'a> {
    pub fn new(step: &'a Step, memory: Arc<Buffer>, variables: &'a [Source]) -> Result<Self> {
        let (script, mut spreaders) = (&step.script, Vec::<(usize, Arc<Spreader>)>::new());
        for (number, statement) in script.statements.iter().enumerate() {
            if let Action::Spread(spreader, _) = &statement.action
                && !spreaders
                    .iter()
                    .any(|(_, known)| Arc::ptr_eq(known, spreader))
            {
                spreaders.push((number, spreader.clone()));
            }
        }
        let timed = Vec::from_iter(
            (0..script.slots.len())
                .filter(|&slot| script.field(slot).is_timed())
                .map(Source::Slot),
        );
        let clock = [COUNT]
            .into_iter()
            .chain(step.clock.time_step.map(|_| TIME))
            .map(Source::Word);
        let written = script.statements.iter().flat_map(written);
        let mut this = Self {
            step,
            memory,
            variables,
            active: variables.iter().copied().collect(),
            changing: written
                .chain(clock)
                .chain(timed.clone())
                .filter(|&source| source != Source::Word(HALT))
                .collect(),
            has_branches: false,
            spreaders,
        };
        // Each is what some results follow from, those results, and whether that has branches.
        let mut links = Vec::new();
        if let Some(time_step) = step.clock.time_step {
            let results = [DT, TIME].map(Source::Word).into_iter().chain(timed);
            links.push((vec![Source::Word(time_step.word)], results.collect(), false));
        }
        for statement in &script.statements {
            for (formulas, results) in this.dependencies(statement) {
                links.push((
                    this.sources(&formulas),
                    results,
                    Node::have_branches(&formulas),
                ));
            }
        }
        for (number, _) in &this.spreaders {
            if let Some(&Meaning::Signals { series, .. }) =
                script.statements[*number].meaning.as_deref()
            {
                links.push((
                    vec![Source::Signals(series)],
                    vec![Source::Spread(*number)],
                    false,
                ));
            }
        }
        while let Some(place) = links
            .iter()
            .position(|(sources, ..)| sources.iter().any(|source| this.active.contains(source)))
        {
            let (_, results, has_branches) = links.remove(place);
            this.active.extend(results);
            this.has_branches |= has_branches;
        }
        script
            .statements
            .iter()
            .try_for_each(|statement| this.check(statement))?;
        Ok(this)
    }

    /// The formulas of a statement, with what follows from each.
    fn dependencies(&self, statement: &Statement) -> Vec<(Vec<Node>, Vec<Source>)> {
        let script = &self.step.script;
        let own = || {
            Vec::from_iter(
                script
                    .formulas(&statement.action)
                    .into_iter()
                    .map(|(formula, _)| formula),
            )
        };
        let formulas = match (&statement.action, statement.meaning.as_deref()) {
            (Action::Set(writes), _) => {
                return writes
                    .iter()
                    .map(|write| {
                        (
                            parts([write.value.clone()]),
                            vec![Source::Slot(write.field)],
                        )
                    })
                    .collect();
            }
            (Action::Scalars(_), _) => {
                return own()
                    .into_iter()
                    .zip(written(statement))
                    .map(|(value, word)| (vec![value], vec![word]))
                    .collect();
            }
            (Action::Kernel { inputs, .. }, _) => {
                parts(inputs.iter().map(|&input| script.field(input).value()))
            }
            (_, Some(Meaning::Wall(_, _, layers))) => {
                parts(layers.iter().map(|(_, value)| value.clone()))
            }
            (_, Some(Meaning::Solve(solve))) => [own(), parts([solve.residual.clone()])].concat(),
            _ => own(),
        };
        vec![(formulas, written(statement))]
    }

    /// All with respect to which these formulas have a derivative.
    pub fn sources(&self, formulas: &[Node]) -> Vec<Source> {
        let seeded = |formula: Node| [formula, Node::constant(Type::F64, 1.0)];
        let taps = Node::pull_back(
            &Vec::from_iter(self.taken(formulas).into_iter().map(seeded)),
            |_| true,
            false,
        );
        taps.iter()
            .filter_map(|tap| self.source(&tap.leaf))
            .collect()
    }

    fn check(&self, statement: &Statement) -> Result<()> {
        let script = &self.step.script;
        let is_active = |slot: &usize| self.active.contains(&Source::Slot(*slot));
        let is_half = |slot: &usize| script.field(*slot).value().re.ty() == Type::F16;
        let reason = match (&statement.action, statement.meaning.as_deref()) {
            (_, Some(Meaning::Refused(reason))) => reason,
            (Action::Kernel { inputs, .. }, _) if inputs.iter().any(is_active) => {
                "it is a point kernel, and its inputs depend on a variable. Write it as formulas, or give it copies that are \
                 made with `stop_gradient`"
            }
            _ if statement
                .written()
                .iter()
                .any(|slot| is_active(slot) && is_half(slot)) =>
            {
                "it stores values that depend on a variable in f16, where their derivatives would underflow. Store them in f32"
            }
            (_, Some(Meaning::Solve(_)))
                if self.follows_time() && script.field(statement.written()[0]).is_timed() =>
            {
                "it solves between walls that depend on the time, and that depends on a variable. Put `stop_gradient` on the time step"
            }
            _ => return Ok(()),
        };
        Err(refusal(statement.at, reason))
    }

    /// That of a word which changes.
    pub fn type_of(&self, word: usize) -> Type {
        let mut leaves = self.step.script.statements.iter().flat_map(written_words);
        let usual = if word == COUNT { Type::I64 } else { Type::F64 };
        leaves
            .find(|leaf| words::word_of(leaf) == Some(word))
            .map_or(usual, |leaf| leaf.ty)
    }

    pub fn follows_time(&self) -> bool {
        self.active.contains(&Source::Word(TIME))
    }

    /// Formulas of the step, [flattened](Node::flattened), and with its words in their real memory.
    pub fn taken(&self, formulas: &[Node]) -> Vec<Node> {
        let bound = Node::with_leaves(formulas, |leaf| {
            if words::word_of(leaf).is_some() {
                leaf.buffer = self.memory.clone();
            }
        });
        Node::flattened(&bound, |leaf| {
            matches!(self.source(leaf), Some(Source::Slot(_) | Source::Spread(_)))
        })
    }

    /// What a leaf of a [taken](Self::taken) formula reads, unless that is a table or is the reverse step's.
    pub fn source(&self, leaf: &Leaf) -> Option<Source> {
        self.source_at(Arc::as_ptr(&leaf.buffer), leaf.byte())
    }

    pub fn source_at(&self, buffer: *const Buffer, byte: isize) -> Option<Source> {
        let spread = self
            .spreaders
            .iter()
            .find(|(_, spreader)| Arc::as_ptr(&spreader.matrix.results) == buffer);
        let word =
            (buffer == Arc::as_ptr(&self.memory)).then_some(Source::Word(byte as usize / WORD));
        let slot = self.step.script.number_of(buffer).map(Source::Slot);
        slot.or(word)
            .or(spread.map(|&(number, _)| Source::Spread(number)))
    }

    /// The last of the first `place` statements that has changed `source`, or the time of its walls.
    pub fn last_change(&self, source: Source, place: usize) -> Option<usize> {
        let script = &self.step.script;
        script.statements[..place]
            .iter()
            .rposition(|statement| match (&statement.action, source) {
                (Action::Retime(only), Source::Slot(slot)) => {
                    only.is_none_or(|only| only == slot) && script.field(slot).is_timed()
                }
                _ => written(statement).contains(&source),
            })
    }
}

fn written_words(statement: &Statement) -> Vec<&Leaf> {
    match &statement.action {
        Action::Scalars(stores) => stores.iter().map(|(leaf, ..)| leaf).collect(),
        Action::Reduce(partials, _) => partials
            .iter()
            .flat_map(|partial| &partial.results)
            .collect(),
        _ => Vec::new(),
    }
}

/// The slots and the words that a statement gives new values.
fn written(statement: &Statement) -> Vec<Source> {
    let words = written_words(statement)
        .into_iter()
        .filter_map(words::word_of);
    words
        .map(Source::Word)
        .chain(statement.written().into_iter().map(Source::Slot))
        .collect()
}
