//! What traces and profiles say of an evaluation, with its program written out as a formula.

use crate::expr::{Code, Fold, Lowered, Op, Role, Work, lower};
use crate::tensor::Dims;

/// Longer formulas are cut. Shared subexpressions are written out at each use, so without a bound
/// the text could grow exponentially.
const LONGEST: usize = 400;

/// How tightly a formula binds, the loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Sum,
    Product,
    Atom,
}

/// `shape` without the axes of length 1 at its end.
pub(crate) fn trimmed(shape: &Dims) -> &[usize] {
    &shape[..=shape.iter().rposition(|&len| len != 1).unwrap_or(0)]
}

/// One evaluation, as traces and profiles show it.
pub(crate) struct Evaluation {
    /// What is computed, such as the text of an expression. It holds no values that change from
    /// call to call, since a profile has a row for each name.
    pub name: String,
    pub shape: Vec<usize>,
    /// The least that it must read and write: each input and each output once.
    pub bytes: usize,
}

impl Evaluation {
    /// Describes the evaluation of expressions.
    pub(crate) fn of(work: Work<'_>) -> Self {
        // Work that cannot be lowered is about to fail, and is never reported.
        let described = lower(work).map(|lowered| (formula(&lowered), lowered.bytes()));
        let (mut name, bytes) = described.unwrap_or_default();
        name.extend(work.axis.map(|axis| format!(" along axis {axis}")));
        Self {
            name,
            shape: trimmed(&work.shape).to_vec(),
            bytes,
        }
    }
}

fn formula(lowered: &Lowered<'_>) -> String {
    let program = &lowered.program;
    let mut firsts = Vec::new();
    let mut values: Vec<(String, Precedence)> = Vec::with_capacity(program.insts.len());
    for inst in &program.insts {
        let operands: Vec<_> = inst.operands().map(|operand| &values[operand]).collect();
        let (mut text, level) = match inst.code {
            Code::Read(tap) => (tap_name(lowered, tap.into(), &mut firsts), Precedence::Atom),
            Code::Address(_) => ("table".into(), Precedence::Atom),
            Code::Scalar(slot) => (format!("s{slot}"), Precedence::Atom),
            Code::State(word) => (format!("r{word}"), Precedence::Atom),
            Code::Apply(Op::Add, _) => infix(&operands, '+', Precedence::Sum),
            Code::Apply(Op::Sub, _) => infix(&operands, '-', Precedence::Sum),
            Code::Apply(Op::Mul, _) => infix(&operands, '*', Precedence::Product),
            Code::Apply(Op::Div, _) => infix(&operands, '/', Precedence::Product),
            Code::Apply(op, _) => {
                let name = if op == Op::Cast {
                    inst.ty.name()
                } else {
                    op.name()
                };
                let operands: Vec<_> = operands.iter().map(|(text, _)| text.as_str()).collect();
                (format!("{name}({})", operands.join(", ")), Precedence::Atom)
            }
        };
        if text.len() > LONGEST {
            text.replace_range(LONGEST - 3.., "...");
        }
        values.push((text, level));
    }
    let term = |word: usize| &values[program.terms[word]].0;
    let fold = |(fold, word)| match fold {
        Fold::Plain(Op::Add, _) => format!("sum({})", term(word)),
        Fold::Plain(Op::Mul, _) | Fold::ComplexProduct => format!("product({})", term(word)),
        Fold::Plain(op, _) => format!("{}({})", op.name(), term(word)),
        Fold::ArgMax => format!("argmax({})", term(word)),
    };
    let results: Vec<_> = match (&program.folds[..], &program.terms[..]) {
        ([], []) => program
            .stores
            .iter()
            .map(|store| values[store.value].0.clone())
            .collect(),
        ([], _) => vec![format!("sum_reproducible({})", term(0))],
        (folds, _) => Fold::spread(folds).map(fold).collect(),
    };
    results.join(", ")
}

fn infix(
    operands: &[&(String, Precedence)],
    symbol: char,
    level: Precedence,
) -> (String, Precedence) {
    let wrap = |text: &str, loose| {
        if loose {
            format!("({text})")
        } else {
            text.to_owned()
        }
    };
    let left = wrap(&operands[0].0, operands[0].1 < level);
    let right = wrap(&operands[1].0, operands[1].1 <= level);
    (format!("{left} {symbol} {right}"), level)
}

/// A letter for each source, in the order in which they are first read, and the distance from that
/// first read. `firsts` holds the tap of each letter.
fn tap_name(lowered: &Lowered<'_>, tap: usize, firsts: &mut Vec<usize>) -> String {
    let (program, offsets) = (&lowered.program, &lowered.bindings.offsets);
    if program.source_of(tap).role == Role::Index {
        return "index".into();
    }
    let known = firsts
        .iter()
        .position(|&first| program.taps[first] == program.taps[tap]);
    let number = known.unwrap_or_else(|| {
        firsts.push(tap);
        firsts.len() - 1
    });
    let name = ('a'..='q')
        .nth(number)
        .map_or_else(|| format!("x{number}"), String::from);
    match offsets[tap] - offsets[firsts[number]] {
        0 => name,
        distance => format!("{name}[{distance:+}]"),
    }
}
