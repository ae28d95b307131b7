//! Prints the loads and stores of a hole.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::asm::{Asm, Reg, bits, emit, list, stored_bits};
use super::filling::ProgramFilling;
use super::footprint::Footprint;
use crate::expr::Role;
use crate::tensor::Type;

/// The added parameter: the scalars, then the origin of each source if the kernel is specialised,
/// or else the origin of each tap and the strides of each walk.
pub(in crate::launch) const ARGUMENTS: &str = "fg_arguments";

/// A tap that has an address, and an offset from it in elements.
type TapOffset = (usize, isize);

/// The accesses of one hole. In a generic kernel each tap has an address of its own. In a
/// specialised one each source has, and all else is an immediate offset.
pub(super) struct Memory<'a> {
    filling: &'a ProgramFilling<'a>,
    footprint: Option<Footprint<'a>>,
    /// The registers that hold the hole's index.
    at: &'a [&'a str],
    positions: FxHashMap<usize, Reg>,
    addresses: FxHashMap<usize, Reg>,
    values: FxHashMap<TapOffset, Reg>,
    /// The vectors that are still to be loaded, with their lengths.
    pending: BTreeMap<TapOffset, isize>,
}

/// One value on its way to memory.
#[derive(Clone, Copy)]
pub(super) struct Outgoing {
    pub tap: usize,
    pub point: [u32; 3],
    pub value: Reg,
    /// The predicate of its store's mask.
    pub wanted: Option<Reg>,
    /// The bytes by which its place is moved.
    pub slide: Option<Reg>,
}

/// The register that hands a value from one tile to the next.
fn carry_register(source: usize, k: usize) -> String {
    format!("%fg_carry{source}_{k}")
}

/// The PTX type by which a register that holds `ty` is widened or narrowed.
fn unsigned(ty: Type) -> &'static str {
    if ty.size() == 8 { "u64" } else { "u32" }
}

fn access_type(ty: Type, len: isize) -> String {
    let vector = if len > 1 {
        format!(".v{len}")
    } else {
        String::new()
    };
    format!("{vector}.{}", stored_bits(ty))
}

fn vector_of(registers: &[Reg]) -> String {
    match registers {
        [only] => only.to_string(),
        _ => format!("{{{}}}", list(registers)),
    }
}

impl<'a> Memory<'a> {
    pub(super) fn new(filling: &'a ProgramFilling<'a>, tile: [u32; 3], at: &'a [&'a str]) -> Self {
        let footprint = filling.special.map(|special| Footprint {
            program: filling.program,
            special,
            tile,
        });
        let (positions, addresses, values) = Default::default();
        Self {
            filling,
            footprint,
            at,
            positions,
            addresses,
            values,
            pending: BTreeMap::new(),
        }
    }

    /// The tap whose address serves `tap` at `point`, and the offset from it.
    fn locate(&self, tap: usize, point: [u32; 3]) -> TapOffset {
        match &self.footprint {
            Some(footprint) => (
                self.filling.program.source_of(tap).base,
                footprint.offset(tap, point),
            ),
            None => (tap, 0),
        }
    }

    /// `Σ index[a] * stride[a]` of a walk.
    fn position(&mut self, asm: &mut Asm, walk: usize) -> Reg {
        let (filling, at) = (self.filling, self.at);
        *self.positions.entry(walk).or_insert_with(|| {
            let mut sum = asm.copy(Type::I64, 0);
            let mut axes = Vec::from_iter(at.iter().enumerate().take(filling.rank));
            if filling.special.is_none() {
                // The points of one line then share all but the last product.
                axes.reverse();
            }
            for (axis, index) in axes {
                let stride = match filling.special {
                    Some(special) => special.walks[walk][axis].to_string(),
                    None => {
                        let word = filling.scalars()
                            + filling.program.taps.len()
                            + walk * filling.rank
                            + axis;
                        argument(asm, Type::I64, word).to_string()
                    }
                };
                sum = asm.set(
                    Type::I64,
                    "mad.lo.s64",
                    format_args!("{index}, {stride}, {sum}"),
                );
            }
            sum
        })
    }

    /// The address of a base tap at the hole's index or, for an index, its value.
    fn address(&mut self, asm: &mut Asm, base: usize) -> Reg {
        if let Some(&address) = self.addresses.get(&base) {
            return address;
        }
        let program = self.filling.program;
        let source = program.source_of(base);
        let word = if self.footprint.is_some() {
            program.taps[base]
        } else {
            base
        };
        let origin = argument(asm, Type::I64, self.filling.scalars() + word);
        let position = self.position(asm, source.walk);
        let size = if source.role == Role::Index {
            1
        } else {
            source.ty.size()
        };
        let address = asm.set(
            Type::I64,
            "mad.lo.s64",
            format_args!("{position}, {size}, {origin}"),
        );
        *self.addresses.entry(base).or_insert(address)
    }

    fn operand(&mut self, asm: &mut Asm, base: usize, offset: isize) -> String {
        let bytes = offset * self.filling.program.source_of(base).ty.size() as isize;
        let address = self.address(asm, base);
        match i32::try_from(bytes) {
            Ok(bytes) => format!("[{address}+{bytes}]"),
            Err(_) => format!(
                "[{}]",
                asm.set(Type::I64, "add.s64", format_args!("{address}, {bytes}"))
            ),
        }
    }

    fn load(&mut self, asm: &mut Asm, (base, first): TapOffset, len: isize) {
        let source = self.filling.program.source_of(base);
        let registers: Vec<Reg> = (0..len).map(|_| asm.reg(source.ty)).collect();
        let read_only = if source.role == Role::Input {
            ".nc"
        } else {
            ""
        };
        let operand = self.operand(asm, base, first);
        let (access, values) = (access_type(source.ty, len), vector_of(&registers));
        emit!(asm, "ld.global{read_only}{access} {values}, {operand}");
        for (offset, register) in (first..).zip(registers) {
            self.values.entry((base, offset)).or_insert(register);
        }
    }

    fn store(&mut self, asm: &mut Asm, guard: Option<Reg>, (base, at): TapOffset, values: &[Reg]) {
        let (ty, operand) = (
            self.filling.program.source_of(base).ty,
            self.operand(asm, base, at),
        );
        let guard = guard.map(|guard| format!("@{guard} ")).unwrap_or_default();
        let (access, values) = (access_type(ty, values.len() as isize), vector_of(values));
        emit!(asm, "{guard}st.global{access} {operand}, {values}");
    }

    /// Plans the loads of the offsets that `wanted` gives for each source in memory.
    fn plan(&mut self, wanted: impl Fn(&Footprint<'_>, usize) -> BTreeSet<isize>) {
        let Some(footprint) = &self.footprint else {
            return;
        };
        for (number, source) in footprint.program.sources.iter().enumerate() {
            if source.role != Role::Index {
                for (first, len) in footprint.vectors(number, &wanted(footprint, number), false) {
                    self.pending.insert((source.base, first), len);
                }
            }
        }
    }

    fn load_pending(&mut self, asm: &mut Asm) {
        while let Some((place, len)) = self.pending.pop_first() {
            self.load(asm, place, len);
        }
    }

    /// Each carried value: its register, its type, and its place now and in the tile before.
    fn carried(&self) -> Vec<(String, Type, TapOffset, TapOffset)> {
        let sources = self.filling.program.sources.iter().enumerate();
        let all = self.footprint.iter().flat_map(|footprint| {
            sources.clone().flat_map(move |(number, source)| {
                let advance = footprint.advance(number);
                let offsets = footprint.carried(number).into_iter().enumerate();
                offsets.map(move |(k, at)| {
                    (
                        carry_register(number, k),
                        source.ty,
                        (source.base, at),
                        (source.base, at + advance),
                    )
                })
            })
        });
        all.collect()
    }

    /// The declarations of the registers that carry values.
    pub(super) fn declarations(&self) -> String {
        self.carried()
            .into_iter()
            .map(|(name, ty, ..)| format!("\n.reg .{} {name};", bits(ty)))
            .collect()
    }

    /// Loads what the first tile of a march takes to be carried.
    pub(super) fn prime(&mut self, asm: &mut Asm) {
        self.plan(|footprint, source| footprint.carried(source));
        self.load_pending(asm);
        for (name, ty, now, _) in self.carried() {
            asm.assign(ty, name, self.values[&now]);
        }
    }

    /// Starts a tile. A modest number of loads all go first, so that they are in flight together
    /// even if the arithmetic branches. More wait for their first use, to spare registers.
    pub(super) fn begin(&mut self, asm: &mut Asm, marching: bool) {
        const EAGER_LOADS: usize = 32;
        for (name, ty, now, _) in self.carried().into_iter().filter(|_| marching) {
            self.values.insert(now, asm.copy(ty, name));
        }
        self.plan(|footprint, source| match marching {
            true => &footprint.reads(source) - &footprint.carried(source),
            false => footprint.reads(source),
        });
        if self.pending.len() <= EAGER_LOADS {
            self.load_pending(asm);
        }
    }

    /// Loads the staged taps, each widened to a word.
    pub(super) fn fetch(&mut self, asm: &mut Asm) -> Vec<Reg> {
        let filling = self.filling;
        self.plan(|footprint, source| footprint.reads(source));
        let word = |&tap: &usize| {
            let (value, ty) = (
                self.read(asm, tap, [0; 3]),
                filling.program.source_of(tap).ty,
            );
            asm.set(Type::I64, format_args!("cvt.u64.{}", unsigned(ty)), value)
        };
        filling.staged().iter().map(word).collect()
    }

    /// Starts a point whose staged taps are in `words`, as [`fetch`](Self::fetch) left them.
    pub(super) fn receive(&mut self, asm: &mut Asm, words: &[&str]) {
        self.plan(|footprint, source| footprint.reads(source));
        for (&tap, word) in self.filling.staged().iter().zip(words) {
            let ty = self.filling.program.source_of(tap).ty;
            let value = asm.set(ty, format_args!("cvt.{}.u64", unsigned(ty)), word);
            self.values.insert(self.locate(tap, [0; 3]), value);
        }
    }

    /// Hands values on to the next tile of the march.
    pub(super) fn carry(&self, asm: &mut Asm) {
        for (name, ty, _, before) in self.carried() {
            asm.assign(ty, name, self.values[&before]);
        }
    }

    /// The address of a tap that has no strides.
    pub(super) fn address_of(&mut self, asm: &mut Asm, tap: usize) -> Reg {
        let (base, offset) = self.locate(tap, [0; 3]);
        let bytes = offset * self.filling.program.source_of(tap).ty.size() as isize;
        let first = self.address(asm, base);
        asm.set(Type::I64, "add.s64", format_args!("{first}, {bytes}"))
    }

    pub(super) fn read(&mut self, asm: &mut Asm, tap: usize, point: [u32; 3]) -> Reg {
        let place = self.locate(tap, point);
        if self.filling.program.source_of(tap).role == Role::Index {
            let first = self.address(asm, place.0);
            return asm.set(Type::I64, "add.s64", format_args!("{first}, {}", place.1));
        }
        if !self.values.contains_key(&place) {
            let planned = self
                .pending
                .range(..=place)
                .next_back()
                .filter(|_| self.footprint.is_some());
            let (first, len) = planned.map_or((place, 1), |(&first, &len)| (first, len));
            self.pending.remove(&first);
            self.load(asm, first, len);
        }
        self.values[&place]
    }

    /// Stores each value at its tap and point. With `masks`, only the lanes along x whose
    /// predicate holds are stored.
    ///
    /// Where `row_end` holds, the destination is prefetched. A sector that is only partly written
    /// must be merged with its old bytes, which is slow if they are fetched as it leaves the cache.
    pub(super) fn write(
        &mut self,
        asm: &mut Asm,
        stores: &[Outgoing],
        masks: Option<&[Reg]>,
        row_end: Option<Reg>,
    ) {
        let mut by_base: BTreeMap<usize, BTreeMap<isize, Outgoing>> = BTreeMap::new();
        for &store in stores {
            let (base, offset) = self.locate(store.tap, store.point);
            by_base.entry(base).or_default().insert(offset, store);
        }
        for (base, values) in by_base {
            // Nothing is loaded after a store, so the address itself can move.
            if let Some(slide) = values.values().find_map(|store| store.slide) {
                let first = self.address(asm, base);
                let moved = asm.set(Type::I64, "add.s64", format_args!("{first}, {slide}"));
                self.addresses.insert(base, moved);
            }
            let (source, offsets) = (
                self.filling.program.taps[base],
                values.keys().copied().collect(),
            );
            let vectors = self
                .footprint
                .as_ref()
                .map_or(vec![(0, 1)], |tile| tile.vectors(source, &offsets, true));
            for (first, len) in vectors {
                let lanes = Vec::from_iter((first..first + len).map(|at| values[&at]));
                if let Some(row_end) = row_end {
                    let test = lanes[0]
                        .wanted
                        .map_or(row_end, |wanted| asm.both(wanted, row_end));
                    let operand = self.operand(asm, base, first);
                    emit!(asm, "@{test} prefetch.global.L2 {operand}");
                }
                let registers = Vec::from_iter(lanes.iter().map(|lane| lane.value));
                let guards = Vec::from_iter(lanes.iter().map(|lane| {
                    let in_row = masks.map(|masks| masks[lane.point[0] as usize]);
                    in_row
                        .into_iter()
                        .chain(lane.wanted)
                        .reduce(|a, b| asm.both(a, b))
                }));
                let whole = guards
                    .iter()
                    .flatten()
                    .copied()
                    .reduce(|a, b| asm.both(a, b));
                self.store(asm, whole, (base, first), &registers);
                // A vector that sticks out of its row or its mask is stored one lane at a time.
                if let Some(whole) = whole.filter(|_| len > 1) {
                    for (k, guard) in guards.iter().enumerate() {
                        let alone = match guard {
                            Some(guard) => asm.test("xor.pred", format_args!("{guard}, {whole}")),
                            None => asm.test("not.pred", whole),
                        };
                        self.store(
                            asm,
                            Some(alone),
                            (base, first + k as isize),
                            &registers[k..=k],
                        );
                    }
                }
            }
        }
    }
}

/// Reads one word of the program's arguments.
pub(in crate::launch) fn argument(asm: &mut Asm, ty: Type, word: usize) -> Reg {
    asm.set(
        ty,
        format_args!("ld.param.{}", bits(ty)),
        format_args!("[{ARGUMENTS}+{}]", 8 * word),
    )
}
