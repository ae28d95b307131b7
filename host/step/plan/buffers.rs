//! Gives each value a buffer, as a compiler gives it a register.
//!
//! A write goes where its field lies, if it can. If not, it takes the buffer of a value that ends
//! there, or a free one. A pure copy takes its source's buffer, and moves nothing. So a step ends with
//! its fields in other registers than it began with, and the next one runs with those exchanged.

use std::sync::Arc;

use crate::step::script::{Action, Script, Statement, Write};

pub(in crate::step) struct Buffers {
    /// For each register, a field that is stored as it is. Each field that is no temporary starts in
    /// the first register that names it.
    pub kinds: Vec<usize>,
    /// The register in which each field starts.
    pub homes: Vec<Option<usize>>,
    /// One for each statement.
    pub places: Vec<Place>,
    /// For each register, the one whose buffer it has in the next step.
    pub successors: Vec<usize>,
}

/// The register of each field that has one, before a statement and as that leaves it.
pub(in crate::step) struct Place {
    pub before: Vec<Option<usize>>,
    pub after: Vec<Option<usize>>,
    /// The copies that have become renamings: to which field, and from which.
    pub renamed: Vec<[usize; 2]>,
}

struct Allocator<'a> {
    script: &'a Script,
    kinds: Vec<usize>,
    of: Vec<Option<usize>>,
}

/// Takes the renamings out of the script.
pub(super) fn assign(script: &mut Script) -> Buffers {
    let mut statements = std::mem::take(&mut script.statements);
    let kinds =
        Vec::from_iter((0..script.slots.len()).filter(|&field| !script.slots[field].is_temporary));
    let homes =
        Vec::from_iter((0..script.slots.len()).map(|field| kinds.binary_search(&field).ok()));
    let mut allocator = Allocator {
        script,
        kinds,
        of: homes.clone(),
    };
    let lives = lives(script, &statements);
    let place =
        |(statement, lives): (&mut Statement, Vec<bool>)| allocator.place(statement, &lives);
    let places = statements.iter_mut().zip(lives).map(place).collect();
    let (successors, kinds) = (allocator.successors(&homes), allocator.kinds);
    script.statements = statements;
    Buffers {
        kinds,
        homes,
        places,
        successors,
    }
}

/// For each statement, which fields hold values after it that are still wanted.
fn lives(script: &Script, statements: &[Statement]) -> Vec<Vec<bool>> {
    let mut is_live = Vec::from_iter(script.slots.iter().map(|slot| !slot.is_temporary));
    let mut all = Vec::from_iter(statements.iter().rev().map(|statement| {
        let after = is_live.clone();
        statement
            .written()
            .into_iter()
            .for_each(|field| is_live[field] = !script.slots[field].is_temporary);
        statement
            .reads
            .iter()
            .for_each(|read| is_live[read.field] = true);
        after
    }));
    all.reverse();
    all
}

impl Allocator<'_> {
    fn place(&mut self, statement: &mut Statement, is_live: &[bool]) -> Place {
        let (script, before) = (self.script, self.of.clone());
        let mut renamed = Vec::new();
        // The fields whose old values end here, and whose registers nothing has taken yet.
        let mut ending = Vec::from_iter(
            (0..before.len()).filter(|&field| before[field].is_some() && !is_live[field]),
        );
        let mut homeless = statement.written();
        if let Action::Set(writes) = &mut statement.action {
            let moves = |write: &Write| script.covers(write) && !script.is_rooted(write.field);
            homeless = writes
                .iter()
                .filter(|write| moves(write))
                .map(|write| write.field)
                .collect();
            ending.extend(homeless.iter().filter(|&&field| before[field].is_some()));
            writes.retain(|write| {
                let source = source_of_copy(script, write)
                    .filter(|source| moves(write) && ending.contains(source));
                let Some(source) = source else { return true };
                self.of[write.field] = before[source];
                ending.retain(|&field| field != source);
                homeless.retain(|&field| field != write.field);
                renamed.push([write.field, source]);
                false
            });
        } else if let Action::Sweep(_) = statement.action {
            ending.extend(homeless.iter().filter(|&&field| before[field].is_some()));
        } else {
            ending.clear();
            homeless.retain(|&field| before[field].is_none());
        }
        ending.retain(|&field| !statement.shifts(field));
        homeless.retain(|field| ending.extract_if(.., |other| other == field).count() == 0);
        for field in homeless {
            let heir = ending
                .iter()
                .position(|&other| script.field(other).is_stored_like(script.field(field)));
            self.of[field] = match heir {
                Some(place) => before[ending.remove(place)],
                None => Some(self.free_register(field, &before)),
            };
        }
        let after = self.of.clone();
        (self.of.iter_mut().zip(is_live))
            .for_each(|(register, &is_live)| *register = register.filter(|_| is_live));
        Place {
            before,
            after,
            renamed,
        }
    }

    fn fits(&self, register: usize, field: usize) -> bool {
        self.script
            .field(self.kinds[register])
            .is_stored_like(self.script.field(field))
    }

    /// A register for `field` that is in use neither now nor `before` the statement.
    fn free_register(&mut self, field: usize, before: &[Option<usize>]) -> usize {
        let is_free = |register: usize| {
            !before.contains(&Some(register)) && !self.of.contains(&Some(register))
        };
        let free =
            (0..self.kinds.len()).find(|&register| is_free(register) && self.fits(register, field));
        free.unwrap_or_else(|| {
            self.kinds.push(field);
            self.kinds.len() - 1
        })
    }

    /// Each home is followed by the register in which its field has ended, and a spare by a spare.
    fn successors(&self, homes: &[Option<usize>]) -> Vec<usize> {
        let is_spare = |among: &[Option<usize>], register: usize| !among.contains(&Some(register));
        let mut vacated = Vec::from_iter(
            homes
                .iter()
                .flatten()
                .copied()
                .filter(|&home| is_spare(&self.of, home)),
        );
        let successor = |register: usize| match self.kinds[register] {
            field if homes[field] == Some(register) => {
                self.of[field].expect("a field has a register")
            }
            _ if is_spare(&self.of, register) => register,
            kind => {
                let place = vacated.iter().position(|&other| self.fits(other, kind));
                vacated.remove(place.expect("as many of a kind are spare at both ends"))
            }
        };
        (0..self.kinds.len()).map(successor).collect()
    }
}

/// The field that `write` copies unchanged, if that is all that it does.
fn source_of_copy(script: &Script, write: &Write) -> Option<usize> {
    let source = script.number_of(Arc::as_ptr(&write.value.re.as_load()?.buffer))?;
    let (from, to) = (script.field(source), script.field(write.field));
    let place = |part: crate::expr::Node| {
        part.as_load()
            .map(|leaf| (Arc::as_ptr(&leaf.buffer), leaf.offset))
    };
    let is_whole = write
        .value
        .clone()
        .parts()
        .map(place)
        .eq(from.value().parts().map(place));
    (is_whole && from.is_stored_like(to)).then_some(source)
}
