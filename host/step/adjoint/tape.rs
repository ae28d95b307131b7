//! What the reverse step reads of the step: each value that changes is saved in one, and recalled in the other.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::activity::Source;
use super::writer::{ROW, Writer};
use crate::Result;
use crate::device::{Buffer, MemoryKind};
use crate::eval::Assignment;
use crate::expr::{ALIGNMENT, Leaf, Node, Value};
use crate::grid::Lattice;
use crate::step::script::{Action, Meaning, Script, Statement, Write};
use crate::step::state::Step;
use crate::step::words::{self, WORD};
use crate::tensor::{Block, Dims, Remap, Strides, Type, padded};

/// The words that a step has after its own while it is taped: the count of the last step, and this step's row.
pub(super) fn taping_words(step: &Step) -> [usize; 2] {
    [0, 1].map(|word| step.memory.len() / WORD + word)
}

/// Those of an entry of this shape. Which of them are 0 is alike on all ranks.
fn dense(shape: &[usize]) -> Strides {
    let stride = |axis: usize| {
        shape[..axis]
            .iter()
            .map(|&len| len.max(1) as isize)
            .product()
    };
    padded(&Vec::from_iter((0..shape.len()).map(stride)), 0)
}

/// All of a buffer, as values of the widest type that fills it, and their number.
fn raw(buffer: &Arc<Buffer>) -> (Leaf, Dims) {
    let ty = [Type::I64, Type::I32]
        .into_iter()
        .find(|ty| buffer.len().is_multiple_of(ty.size()))
        .unwrap_or(Type::U8);
    let leaf = Leaf {
        buffer: buffer.clone(),
        ty,
        offset: 0,
        strides: padded(&[1], 0),
        update: None,
    };
    (leaf, padded(&[buffer.len() / ty.size()], 1))
}

/// What is saved at once, with the formulas that recall it.
struct Entries {
    assignments: Vec<Assignment>,
    recalled: Vec<Node>,
    buffers: Vec<Arc<Buffer>>,
}

impl Writer<'_> {
    /// Gives each of the step's formulas an entry on the tape, over `shape`.
    fn entries(&mut self, formulas: Vec<Node>, shape: &[usize]) -> Result<Entries> {
        let (device, strides, points) = (
            self.primal.memory.device(),
            dense(shape),
            shape.iter().product::<usize>(),
        );
        let row = words::load(taping_words(self.primal.step)[1], Type::I64);
        let (mut stores, mut recalled, mut buffers) = (Vec::new(), Vec::new(), Vec::new());
        for formula in formulas {
            let ty = formula.ty();
            let bytes = (points.max(1) * ty.size()).next_multiple_of(if points > 1 {
                ALIGNMENT
            } else {
                WORD
            });
            self.tape.bytes += bytes;
            let buffer = match self.tape.rows {
                // SAFETY: a tape of no rows is never run.
                0 => unsafe { Buffer::placeholder(device, bytes) },
                rows => Arc::new(self.primal.step.world.agree(Buffer::allocate(
                    device,
                    MemoryKind::Device,
                    rows * bytes,
                ))?),
            };
            let first = &words::load(ROW, Type::I64) * &Node::integer((bytes / ty.size()) as isize);
            let place = &first + &Node::index(0, strides);
            recalled.push(Node::fetch(&buffer, &place, Node::constant(ty, 0.0)));
            let leaf = Leaf {
                buffer: buffer.clone(),
                ty,
                offset: 0,
                strides,
                update: None,
            };
            stores.push((
                leaf,
                formula.stored_in_row(row.clone(), self.tape.rows, bytes),
            ));
            buffers.push(buffer);
        }
        let assignments = Vec::from_iter((points > 0).then_some(Assignment {
            shape: padded(shape, 1),
            stores,
            at: self.at,
        }));
        Ok(Entries {
            assignments,
            recalled,
            buffers,
        })
    }

    /// Has the step make `assignments` here, which read these formulas.
    fn save(
        &mut self,
        assignments: Vec<Assignment>,
        reads: Vec<(Node, Option<Lattice>)>,
    ) -> &mut Statement {
        let statement = Statement::new(
            Action::Patch {
                assignments,
                field: None,
            },
            self.at,
            0.0,
        );
        self.tape.saves.push((
            self.place,
            self.primal.step.script.reading(statement, reads),
        ));
        &mut self.tape.saves.last_mut().expect("it was added").1
    }

    /// [Taken](super::activity::Primal::taken) formulas, as the step itself states them.
    fn given_back(&self, formulas: &[Node]) -> Vec<Node> {
        Node::with_leaves(formulas, |leaf| {
            if Arc::ptr_eq(&leaf.buffer, &self.primal.memory) {
                leaf.buffer = words::NAME.clone();
            }
        })
    }

    /// The changing slots and words that these formulas read, each with its version, unless that has been recalled.
    fn missing(&self, formulas: &[Node]) -> BTreeSet<(Source, Option<usize>)> {
        let readings = Node::readings(formulas);
        let sources = readings
            .iter()
            .flat_map(|all| all.iter())
            .filter_map(|reading| self.primal.source_at(reading.buffer, reading.byte));
        let changing =
            BTreeSet::from_iter(sources.filter(|source| self.primal.changing.contains(source)));
        let versions = changing
            .into_iter()
            .map(|source| (source, self.primal.last_change(source, self.place)));
        versions
            .filter(|version| !self.tape.recalled.contains_key(version))
            .collect()
    }

    /// The same formulas, where all that they read of the step is as it was here. Collective.
    pub fn recall(&mut self, formulas: &[Node]) -> Result<Vec<Node>> {
        let (step, mut scalars) = (self.primal.step, Vec::new());
        for version in self.missing(formulas) {
            let own = match version.0 {
                Source::Slot(slot) => self.recall_slot(slot)?,
                Source::Word(word) => {
                    scalars.push((
                        words::load(word, self.primal.type_of(word)),
                        self.new_word(),
                    ));
                    self.words.len() - 1
                }
                _ => unreachable!("only slots and words change"),
            };
            self.tape.recalled.insert(version, own);
        }
        if !scalars.is_empty() {
            let (loads, own): (Vec<_>, Vec<_>) = scalars.into_iter().unzip();
            let entries = self.entries(loads, &[])?;
            self.save(entries.assignments, Vec::new()).reads_clock = true;
            let stores = own
                .into_iter()
                .zip(entries.recalled)
                .map(|(word, value)| (words::leaf(word, value.ty()), value, self.at));
            self.push(Action::Scalars(stores.collect()), false);
        }
        Ok(Node::with_leaves(formulas, |leaf| {
            let Some(source) = self.primal.source(leaf) else {
                return;
            };
            let is_changing = self.primal.changing.contains(&source);
            let own = is_changing.then(|| {
                self.tape.recalled[&(source, self.primal.last_change(source, self.place))]
            });
            match (source, own) {
                (Source::Slot(_), Some(own)) => {
                    leaf.buffer = self.script.field(own).buffer().clone()
                }
                (Source::Slot(slot), None) => {
                    leaf.buffer = step.fields[slot]
                        .as_ref()
                        .expect("a temporary changes")
                        .buffer()
                        .clone()
                }
                (Source::Word(_), Some(own)) => *leaf = words::leaf(own, leaf.ty),
                _ => {}
            }
        }))
    }

    /// Copies all its memory, so that its ghosts need no conditions here.
    fn recall_slot(&mut self, slot: usize) -> Result<usize> {
        let script = &self.primal.step.script;
        let (from, shape) = raw(script.field(slot).buffer());
        let mut entries = self.entries(vec![Node::load(from)], &shape[..1])?;
        self.save(entries.assignments, Vec::new()).reads = script.everywhere(slot).into();
        // SAFETY: the commands replace every placeholder.
        let own = self
            .script
            .add_slot(unsafe { script.field(slot).scratch() }, true);
        let stores = vec![(
            raw(self.script.field(own).buffer()).0,
            entries.recalled.remove(0),
        )];
        let assignments = Vec::from_iter((shape[0] > 0).then_some(Assignment {
            shape,
            stores,
            at: self.at,
        }));
        self.push(
            Action::Patch {
                assignments,
                field: Some(own),
            },
            true,
        );
        self.script.slots[own].name = Some(script.name(slot));
        Ok(own)
    }

    /// The same formulas over a `region` of `lattice`. Their largest parts that read only the step have gone through the
    /// tape, if those take less room than the fields that they read. Collective.
    pub fn recall_values(
        &mut self,
        formulas: Vec<Node>,
        lattice: &Lattice,
        region: Block,
    ) -> Result<Vec<Node>> {
        let (primal, mut parts) = (self.primal, Vec::<Node>::new());
        let is_changing = |leaf: &Leaf| matches!(primal.source(leaf), Some(slot @ Source::Slot(_)) if primal.changing.contains(&slot));
        let is_own = |script: &Script, leaf: &Leaf| {
            words::word_of(leaf).is_some() || script.number_of(Arc::as_ptr(&leaf.buffer)).is_some()
        };
        let seeds = Vec::from_iter(
            self.probes
                .iter()
                .filter_map(|probe| probe.spread().cloned()),
        );
        let is_foreign = |script: &_, leaf: &Leaf| {
            is_own(script, leaf) || seeds.iter().any(|seeds| Arc::ptr_eq(seeds, &leaf.buffer))
        };
        Node::with_parts(
            &formulas,
            [&is_changing, &|leaf| is_foreign(&self.script, leaf)],
            |part| {
                parts.extend((!parts.iter().any(|known| known.is(part))).then(|| part.clone()));
                part.clone()
            },
        );
        let bytes_of = |(source, _)| match source {
            Source::Slot(slot) => {
                primal.step.script.field(slot).points().len()
                    * primal.step.script.field(slot).element().1
            }
            _ => 0,
        };
        let bytes = region.len() * parts.iter().map(|part| part.ty().size()).sum::<usize>();
        if parts.is_empty() || bytes > self.missing(&parts).into_iter().map(bytes_of).sum() {
            return Ok(formulas);
        }
        let (local, stated) = (lattice.share_of(region), self.given_back(&parts));
        let from_start = |formula: &Node| formula.clone().remapped(&Remap::block(&local.start));
        let entries = self.entries(
            stated.iter().map(from_start).collect(),
            &local.shape[lattice.axes()],
        )?;
        let reads = stated
            .into_iter()
            .map(|formula| (formula, Some(lattice.clone())))
            .collect();
        self.save(entries.assignments, reads).meaning = Some(Arc::new(Meaning::Values(local)));
        self.tape.values.extend(entries.buffers);
        let back = Remap::shifts(local.start.map(|start| -(start as isize)));
        Ok(Node::with_parts(
            &formulas,
            [&is_changing, &|leaf| is_foreign(&self.script, leaf)],
            |part| {
                let place = parts
                    .iter()
                    .position(|known| known.is(part))
                    .expect("it was found before");
                entries.recalled[place].clone().remapped(&back)
            },
        ))
    }

    /// Adds a statement of these writes, whose formulas may read the step. Collective.
    pub fn set(&mut self, mut writes: Vec<Write>, is_apart: bool) -> Result<()> {
        let formulas = Vec::from_iter(writes.iter().flat_map(|write| write.value.clone().parts()));
        let recalled = self.recall(&formulas)?;
        Value::change_all(writes.iter_mut().map(|write| &mut write.value), |_| {
            recalled
        });
        if !writes.is_empty() {
            self.push(Action::Set(writes), is_apart);
        }
        Ok(())
    }

    /// As [`recall`](Self::recall), for one value.
    pub fn recall_value(&mut self, value: &Value) -> Result<Value> {
        Ok(Value::from_parts(
            self.recall(&Vec::from_iter(value.clone().parts()))?
                .into_iter(),
        ))
    }
}
