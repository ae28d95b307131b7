//! A block of PTX under construction, and the text of each operation.

use std::fmt::{self, Write};

use crate::expr::{Fold, Op};
use crate::tensor::Type;

/// A register of the block. A `u8` or an `f16` lives in 32 bits, zero-extended.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::launch) struct Reg {
    class: usize,
    number: usize,
}

/// The type and the name of each class of register.
const CLASSES: [(&str, &str); 3] = [("b32", "%fg_w"), ("b64", "%fg_d"), ("pred", "%fg_p")];

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", CLASSES[self.class].1, self.number)
    }
}

pub(in crate::launch) fn list(registers: &[Reg]) -> String {
    Vec::from_iter(registers.iter().map(Reg::to_string)).join(", ")
}

/// The untyped PTX type of a register that holds `ty`.
pub(in crate::launch) fn bits(ty: Type) -> &'static str {
    CLASSES[ty.size() / 8].0
}

/// The PTX type by which a `ty` is loaded and stored.
pub(in crate::launch) fn stored_bits(ty: Type) -> &'static str {
    match ty {
        Type::U8 => "u8",
        Type::F16 => "u16",
        _ => bits(ty),
    }
}

/// The PTX type that computes with `ty`.
fn typed(ty: Type) -> &'static str {
    match ty {
        Type::F16 | Type::F32 | Type::F64 => ty.name(),
        Type::I32 => "s32",
        Type::I64 => "s64",
        Type::U8 => "u32",
    }
}

#[derive(Default)]
pub(in crate::launch) struct Asm {
    text: String,
    counts: [usize; 3],
    labels: usize,
}

/// Appends one instruction.
macro_rules! emit {
    ($asm:expr, $($format:tt)+) => {
        $asm.line(format_args!($($format)+))
    };
}
pub(in crate::launch) use emit;

impl Asm {
    pub(in crate::launch) fn line(&mut self, line: fmt::Arguments<'_>) {
        writeln!(self.text, "  {line};").expect("a string takes any text");
    }

    /// A new label, which is yet to be [placed](Self::place).
    pub(in crate::launch) fn label(&mut self) -> String {
        self.labels += 1;
        format!("fg_label{}", self.labels)
    }

    pub(in crate::launch) fn place(&mut self, label: String) {
        self.text += &(label + ":\n");
    }

    fn fresh(&mut self, class: usize) -> Reg {
        self.counts[class] += 1;
        Reg {
            class,
            number: self.counts[class] - 1,
        }
    }

    pub(in crate::launch) fn reg(&mut self, ty: Type) -> Reg {
        self.fresh(ty.size() / 8)
    }

    /// A new register, set by `instruction` from `operands`.
    pub(in crate::launch) fn set(
        &mut self,
        ty: Type,
        instruction: impl fmt::Display,
        operands: impl fmt::Display,
    ) -> Reg {
        let result = self.reg(ty);
        emit!(self, "{instruction} {result}, {operands}");
        result
    }

    /// A new predicate, set by `instruction` from `operands`.
    pub(in crate::launch) fn test(
        &mut self,
        instruction: impl fmt::Display,
        operands: impl fmt::Display,
    ) -> Reg {
        let result = self.fresh(2);
        emit!(self, "{instruction} {result}, {operands}");
        result
    }

    /// A new predicate that holds where both do.
    pub(in crate::launch) fn both(&mut self, a: Reg, b: Reg) -> Reg {
        self.test("and.pred", format_args!("{a}, {b}"))
    }

    pub(in crate::launch) fn copy(&mut self, ty: Type, from: impl fmt::Display) -> Reg {
        self.set(ty, format_args!("mov.{}", bits(ty)), from)
    }

    /// Gives a register that exists another value.
    pub(in crate::launch) fn assign(&mut self, ty: Type, to: impl fmt::Display, from: Reg) {
        emit!(self, "mov.{} {to}, {from}", bits(ty));
    }

    pub(in crate::launch) fn choose(
        &mut self,
        ty: Type,
        test: Reg,
        yes: impl fmt::Display,
        no: impl fmt::Display,
    ) -> Reg {
        self.set(
            ty,
            format_args!("selp.{}", bits(ty)),
            format_args!("{yes}, {no}, {test}"),
        )
    }

    /// The block, with its registers declared.
    pub(in crate::launch) fn finish(self) -> String {
        let declare = |((ty, name), count): (&(&str, &str), usize)| {
            format!("  .reg .{ty} {name}<{}>;\n", count + 1)
        };
        let declarations: String = CLASSES.iter().zip(self.counts).map(declare).collect();
        format!("{{\n{declarations}{}}}", self.text)
    }

    /// `op`, whose last operand has type `from`. What is one instruction is printed, with explicit
    /// rounding so that nothing is fused. All else calls the Rust function that the CPU runs.
    pub(in crate::launch) fn apply(
        &mut self,
        op: Op,
        from: Type,
        to: Type,
        operands: &[Reg],
    ) -> Reg {
        let list = list(operands);
        let (name, ty, float) = (op.name(), typed(from), from.is_float());
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::MulAdd if float => {
                self.set(to, format_args!("{name}.rn.{ty}"), list)
            }
            Op::Add | Op::Sub | Op::Minimum | Op::Maximum if !float && from != Type::U8 => {
                self.set(to, format_args!("{name}.{ty}"), list)
            }
            Op::And | Op::Or | Op::Xor => self.set(to, format_args!("{name}.b32"), list),
            Op::Equal | Op::NotEqual | Op::Less | Op::LessEqual => {
                let unordered = if float && op == Op::NotEqual { "u" } else { "" };
                let test = self.test(format_args!("setp.{name}{unordered}.{ty}"), list);
                self.choose(to, test, 1, 0)
            }
            Op::Within => {
                let test = self.test("setp.lt.u64", list);
                self.choose(to, test, 1, 0)
            }
            Op::Select => {
                let test = self.test("setp.ne.u32", format_args!("{}, 0", operands[0]));
                self.choose(to, test, operands[1], operands[2])
            }
            Op::Fetch => {
                let test = self.test("setp.ne.u32", format_args!("{}, 0", operands[0]));
                let result = self.copy(to, operands[2]);
                let width = stored_bits(to);
                emit!(
                    self,
                    "@{test} ld.global.{width} {result}, [{}]",
                    operands[1]
                );
                result
            }
            Op::Cast => self.cast(from, to, operands[0]),
            _ => self.call(
                &format!("fg_{name}_{}_{}", from.name(), to.name()),
                from,
                to,
                operands,
            ),
        }
    }

    /// Rust's `as`.
    fn cast(&mut self, from: Type, to: Type, x: Reg) -> Reg {
        let rounding = match (from, to) {
            (Type::F16, _) | (Type::F32, Type::F64) => "",
            _ if to.is_float() => ".rn",
            _ if from.is_float() => ".rzi",
            _ => "",
        };
        let result = self.set(
            to,
            format_args!("cvt{rounding}.{}.{}", typed(to), typed(from)),
            x,
        );
        let narrowing = if from.is_float() {
            "min.u32"
        } else {
            "and.b32"
        };
        let result = if to == Type::U8 {
            self.set(to, narrowing, format_args!("{result}, 255"))
        } else {
            result
        };
        if !from.is_float() || to.is_float() {
            return result;
        }
        let is_nan = self.test(
            format_args!("setp.nan.{}", typed(from)),
            format_args!("{x}, {x}"),
        );
        self.choose(to, is_nan, 0, result)
    }

    fn call(&mut self, function: &str, from: Type, to: Type, operands: &[Reg]) -> Reg {
        let (result, from, to) = (self.reg(to), bits(from), bits(to));
        emit!(self, "{{ .param .{to} fg_result");
        let names: Vec<String> = (0..operands.len())
            .map(|k| format!("fg_operand{k}"))
            .collect();
        for (name, operand) in names.iter().zip(operands) {
            emit!(self, ".param .{from} {name}");
            emit!(self, "st.param.{from} [{name}], {operand}");
        }
        emit!(self, "call (fg_result), {function}, ({})", names.join(", "));
        emit!(self, "ld.param.{to} {result}, [fg_result]");
        self.text += "  }\n";
        result
    }

    /// Merges `other` into `state`; both hold the words of all `folds`.
    pub(in crate::launch) fn merge(
        &mut self,
        folds: &[Fold],
        state: &[Reg],
        other: &[Reg],
    ) -> Vec<Reg> {
        let mut merged = Vec::new();
        for (fold, first) in Fold::spread(folds) {
            let (ty, last) = (fold.ty(), first + fold.words() - 1);
            let [a, b, c, d] = [state[first], state[last], other[first], other[last]];
            let mut apply = |op, x, y| self.apply(op, ty, ty, &[x, y]);
            match fold {
                Fold::Plain(op, _) => merged.push(apply(op, a, c)),
                Fold::ComplexProduct => {
                    let [ac, bd, ad, bc] =
                        [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| apply(Op::Mul, x, y));
                    merged.extend([apply(Op::Sub, ac, bd), apply(Op::Add, ad, bc)]);
                }
                Fold::ArgMax => {
                    let earlier = self.test("setp.lt.s64", format_args!("{d}, {b}"));
                    let tied = self.test("setp.eq.and.s64", format_args!("{a}, {c}, {earlier}"));
                    let wins = self.test("setp.lt.or.s64", format_args!("{a}, {c}, {tied}"));
                    merged.extend([self.choose(ty, wins, c, a), self.choose(ty, wins, d, b)]);
                }
            }
        }
        merged
    }
}
