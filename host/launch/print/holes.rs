//! The text of each hole.

use ferrogrid_kernels::expression::{RANK, WORDS};
use ferrogrid_kernels::holes::{Entry, ProgramConstant, ProgramPart};

use super::asm::{Asm, Reg, emit};
use super::filling::ProgramFilling;
use super::footprint::points;
use super::memory::{ARGUMENTS, Memory, Outgoing, argument};
use crate::Result;
use crate::device::CudaVersion;
use crate::expr::{Code, Op, Program, Store};
use crate::launch::ptx::{self, Additions, Library, Printed, SMALL_PARAMETERS};
use crate::tensor::Type;

/// The most bytes of the entry's own parameters.
const OWN_PARAMETERS: usize = 256;

/// The PTX version that this many `bytes` of arguments need, if the module's own is not enough.
fn version_for(bytes: usize, driver: CudaVersion) -> Result<Option<(u32, u32)>> {
    let [needed, most] = [bytes, SMALL_PARAMETERS - OWN_PARAMETERS].map(|bytes| bytes / 8);
    let excess = || format!("this expression needs {needed} kernel arguments, over {most}");
    ptx::version_for(
        OWN_PARAMETERS + bytes,
        driver,
        excess,
        "evaluate a part into a tensor first",
    )
}

impl ProgramFilling<'_> {
    /// What its entry needs besides the holes.
    pub(in crate::launch) fn additions(
        &self,
        driver: CudaVersion,
        own_bytes: usize,
    ) -> Result<Additions> {
        let program = self.program;
        let walks = program
            .sources
            .iter()
            .map(|source| source.walk + 1)
            .max()
            .unwrap_or(0);
        let layout = match self.special {
            Some(_) => program.sources.len(),
            None => program.taps.len() + walks * self.rank,
        };
        let bytes = 8 * (self.scalars() + layout + 1);
        Ok(Additions {
            parameter: Some(format!(".param .align 8 .b8 {ARGUMENTS}[{bytes}]")),
            declarations: Memory::new(self, self.tiling().tile, &[]).declarations(),
            version: version_for(bytes + own_bytes.saturating_sub(OWN_PARAMETERS), driver)?,
            target: None,
        })
    }

    /// Sets each of `results` to the terms at one of the `indices`, as `f64`s. All are registers.
    pub(in crate::launch) fn terms_at(
        &self,
        results: &[[&str; 2]],
        indices: &[Vec<&str>],
    ) -> String {
        let (mut asm, Program { insts, terms, .. }) = (Asm::default(), self.program);
        let mut memories = Vec::from_iter(indices.iter().map(|at| Memory::new(self, [1; 3], at)));
        // All loads go first: the assembler moves none past the branch of a division.
        for memory in &mut memories {
            for inst in insts {
                if let Code::Read(tap) = inst.code {
                    memory.read(&mut asm, tap.into(), [0; 3]);
                }
            }
        }
        for (results, memory) in results.iter().zip(&mut memories) {
            let values = self.evaluate(&mut asm, memory, [0; 3], terms, &[]);
            for ((result, value), &term) in results.iter().zip(values).zip(terms) {
                let wide = match insts[term].ty {
                    Type::F64 => value,
                    ty => asm.apply(Op::Cast, ty, Type::F64, &[value]),
                };
                asm.assign(Type::F64, result, wide);
            }
        }
        asm.finish()
    }

    pub(in crate::launch) fn print(&self, driver: CudaVersion) -> Result<Printed> {
        let additions = self.additions(driver, OWN_PARAMETERS)?;
        Library::builtin().fill(self.entry.name(), &additions, |name, registers| {
            Some(match ProgramConstant::find(self.entry, name) {
                Some(hole) => format!("mov.u32 {}, {};", registers[0], self.constant(hole)),
                None => self.part(ProgramPart::find(self.entry, name)?, registers),
            })
        })
    }

    fn constant(&self, hole: ProgramConstant) -> u32 {
        let tiling = self.tiling();
        match hole {
            ProgramConstant::Rank => self.rank as u32,
            ProgramConstant::TileX => tiling.tile[0],
            ProgramConstant::TileY => tiling.tile[1],
            ProgramConstant::TileZ => tiling.tile[2],
            ProgramConstant::Marches => tiling.marches.into(),
            ProgramConstant::Banded => tiling.banded.into(),
            ProgramConstant::Edges => tiling.edges.into(),
            ProgramConstant::Unrolls => (self.program.work() < 100).into(),
            ProgramConstant::Words => match self.entry {
                Entry::ExactSum => tiling.tile.iter().product(),
                Entry::AssignCrossed => self.staged().len() as u32,
                _ => self.program.terms.len() as u32,
            },
        }
    }

    fn part(&self, hole: ProgramPart, registers: &[&str]) -> String {
        let (folds, tiling) = (&self.program.folds, self.tiling());
        let (words, inputs) = registers.split_at(WORDS);
        let mut asm = Asm::default();
        let take = |asm: &mut Asm, from: &[&str]| -> Vec<Reg> {
            from[..self.program.terms.len()]
                .iter()
                .map(|word| asm.copy(Type::I64, word))
                .collect()
        };
        let results = match hole {
            ProgramPart::Identity => {
                let identity = folds
                    .iter()
                    .flat_map(|fold| fold.identity().into_iter().take(fold.words()));
                identity
                    .map(|word| asm.copy(Type::I64, format_args!("{word:#x}")))
                    .collect()
            }
            ProgramPart::Merge => {
                let (state, other) = (take(&mut asm, words), take(&mut asm, inputs));
                asm.merge(folds, &state, &other)
            }
            ProgramPart::Prime => {
                Memory::new(self, tiling.tile, inputs).prime(&mut asm);
                Vec::new()
            }
            ProgramPart::Store | ProgramPart::Finish => {
                // The words hold either the folds' result or the staged taps, never both.
                let (state, mut memory) =
                    (take(&mut asm, words), Memory::new(self, [1; 3], inputs));
                memory.receive(&mut asm, words);
                let stores = self.stores(&mut asm, &mut memory, [0; 3], &state);
                memory.write(&mut asm, &stores, None, None);
                Vec::new()
            }
            ProgramPart::Fetch => Memory::new(self, [1; 3], inputs).fetch(&mut asm),
            ProgramPart::Row if !tiling.edges => Vec::new(),
            ProgramPart::Tile | ProgramPart::Row => {
                let state = take(&mut asm, words);
                self.tile(&mut asm, hole == ProgramPart::Tile, inputs, state)
            }
        };
        for (word, result) in words.iter().zip(results) {
            emit!(asm, "mov.b64 {word}, {result}");
        }
        asm.finish()
    }

    /// Evaluates a whole tile or one row of it, and returns the new words.
    fn tile(&self, asm: &mut Asm, whole: bool, inputs: &[&str], mut state: Vec<Reg>) -> Vec<Reg> {
        let (program, tiling) = (self.program, self.tiling());
        let tile = if whole {
            tiling.tile
        } else {
            [tiling.tile[0], 1, 1]
        };
        let mut memory = Memory::new(self, tile, inputs);
        memory.begin(asm, whole);
        let bounds = [RANK, RANK + 1].map(|k| asm.set(Type::I32, "cvt.u32.u64", inputs[k]));
        let masks = tiling.masked.then(|| lane_masks(asm, tile[0], bounds));
        let masked = |asm: &mut Asm, point: [u32; 3], new: Reg, old: Reg| match &masks {
            Some(masks) => asm.choose(Type::I64, masks[point[0] as usize], new, old),
            None => new,
        };
        match self.entry {
            Entry::Assign | Entry::AssignCrossed => {
                let stores: Vec<_> = points(tile)
                    .flat_map(|point| self.stores(asm, &mut memory, point, &[]))
                    .collect();
                let row_end = tiling.prefetch.then(|| holds_row_end(asm, tile[0], bounds));
                memory.write(asm, &stores, masks.as_deref(), row_end);
            }
            Entry::Reduce | Entry::ReduceAxis => {
                for point in points(tile) {
                    let terms = self.evaluate(asm, &mut memory, point, &program.terms, &[]);
                    let merged = asm.merge(&program.folds, &state, &terms);
                    state = merged
                        .into_iter()
                        .zip(state)
                        .map(|(new, old)| masked(asm, point, new, old))
                        .collect();
                }
            }
            Entry::ExactSum => {
                let zero = asm.copy(Type::F64, 0);
                state = vec![zero; WORDS];
                for (word, point) in state.iter_mut().zip(points(tile)) {
                    let value = self.evaluate(asm, &mut memory, point, &program.terms, &[])[0];
                    *word = masked(asm, point, value, zero);
                }
            }
        }
        if whole {
            memory.carry(asm);
        }
        state
    }

    /// What each store writes at one point.
    fn stores(
        &self,
        asm: &mut Asm,
        memory: &mut Memory<'_>,
        point: [u32; 3],
        state: &[Reg],
    ) -> Vec<Outgoing> {
        let stores = &self.program.stores;
        let values = self.evaluate(asm, memory, point, &self.program.stored_values(), state);
        let mut extras = values[stores.len()..].iter();
        let outgoing = |(store, &value): (&Store, &Reg)| Outgoing {
            tap: store.tap,
            point,
            value,
            wanted: (store.mask.and_then(|_| extras.next()))
                .map(|mask| asm.test("setp.ne.u32", format_args!("{mask}, 0"))),
            slide: store.slide.and_then(|_| extras.next().copied()),
        };
        stores.iter().zip(&values).map(outgoing).collect()
    }

    /// The values `roots` at one point of the tile.
    fn evaluate(
        &self,
        asm: &mut Asm,
        memory: &mut Memory<'_>,
        point: [u32; 3],
        roots: &[usize],
        state: &[Reg],
    ) -> Vec<Reg> {
        let insts = &self.program.insts;
        let uses = self.program.uses(roots.iter().copied());
        let mut values: Vec<Option<Reg>> = Vec::with_capacity(insts.len());
        for (inst, uses) in insts.iter().zip(uses) {
            let value = (uses > 0).then(|| match inst.code {
                Code::Read(tap) => memory.read(asm, tap.into(), point),
                Code::Address(tap) => memory.address_of(asm, tap.into()),
                Code::Scalar(slot) => argument(asm, inst.ty, slot.into()),
                Code::State(word) => state[usize::from(word)],
                Code::Apply(op, operands) => {
                    let from = insts[usize::from(operands[op.arity() - 1])].ty;
                    let operands: Vec<Reg> =
                        inst.operands().filter_map(|value| values[value]).collect();
                    asm.apply(op, from, inst.ty, &operands)
                }
            });
            values.push(value);
        }
        roots.iter().filter_map(|&root| values[root]).collect()
    }
}

/// Whether a tile holds the first or the last point of its row.
fn holds_row_end(asm: &mut Asm, width: u32, [low, high]: [Reg; 2]) -> Reg {
    let first = asm.test("setp.ge.s32", format_args!("{low}, 0"));
    asm.test("setp.le.or.s32", format_args!("{high}, {width}, {first}"))
}

/// For each lane of a tile, whether it lies within the row.
fn lane_masks(asm: &mut Asm, width: u32, [low, high]: [Reg; 2]) -> Vec<Reg> {
    let mut mask = |lane: u32| {
        let started = asm.test("setp.le.s32", format_args!("{low}, {lane}"));
        asm.test("setp.gt.and.s32", format_args!("{high}, {lane}, {started}"))
    };
    (0..width).map(&mut mask).collect()
}

#[cfg(test)]
mod tests {
    use super::version_for;

    #[test]
    fn over_480_arguments_need_a_driver_for_cuda_12_1() {
        assert_eq!(version_for(8 * 480, (11, 3)).unwrap(), None);
        assert_eq!(version_for(8 * 481, (12, 1)).unwrap(), Some((8, 1)));
        let message = version_for(8 * 481, (12, 0)).unwrap_err().to_string();
        for words in ["481", "CUDA 12.0", "CUDA 12.1"] {
            assert!(message.contains(words), "{message}");
        }
    }
}
