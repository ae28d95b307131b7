//! The tiles by which a GPU could sweep a flow, and a model of what each would take.
//!
//! The model has only to put the fastest among the first few, since they are then timed. Its numbers
//! are an H100's.

use std::fmt;

use crate::Result;
use crate::device::Device;
use crate::expr::{Code, Flow, Level, Op, Program, Span};
use crate::launch::{Blueprint, Holding, Schedule, SweepFilling, stored};
use crate::tensor::{SECTOR_BYTES, Type};

const WARP: usize = 32;

/// What a multiprocessor has.
const REGISTERS: usize = 1 << 16;
const RESIDENT_THREADS: usize = 2048;

/// The most blocks along y and along z.
const MOST_BLOCKS: usize = 65_535;

/// The most instructions in a turn, with all its rows.
const LONGEST_TURN: usize = 16_000;

/// The seconds between two kernels of a graph.
const LAUNCH: f64 = 1.2e-6;

/// How many tiles are offered for one flow.
const OFFERED: usize = 6;

/// What the model knows of a GPU.
#[derive(Clone, Copy)]
pub(in crate::eval) struct Machine {
    pub multiprocessors: usize,
    pub hertz: f64,
    /// Of a copy, in bytes a second.
    pub bandwidth: f64,
    pub cache_bytes: usize,
    /// Of a block.
    pub shared_bytes: usize,
}

impl Machine {
    pub fn of(device: &Device) -> Result<Self> {
        stored(device, || {
            let info = device.info()?;
            let gpu = info.gpu.expect("the device is a GPU");
            Ok(Self {
                multiprocessors: info.multiprocessors as usize,
                hertz: 1e6 * f64::from(gpu.clock_mhz.max(500)),
                bandwidth: 0.9 * gpu.peak_bandwidth.max(1e11),
                cache_bytes: gpu.l2_cache,
                shared_bytes: gpu.shared_memory_per_block,
            })
        })
    }

    fn memory_seconds(&self, bytes: f64) -> f64 {
        let is_cached = 2.0 * bytes < self.cache_bytes as f64;
        bytes / self.bandwidth / if is_cached { 2.0 } else { 1.0 }
    }

    pub fn likely_seconds(&self, bytes: f64, work: f64) -> f64 {
        let arithmetic = work / (64.0 * self.multiprocessors as f64 * self.hertz);
        LAUNCH + overlapped([self.memory_seconds(bytes), arithmetic])
    }
}

/// The time of things that go on at once, and hinder each other a little.
fn overlapped<const K: usize>(times: [f64; K]) -> f64 {
    0.8 * times.into_iter().fold(0.0, f64::max) + 0.2 * times.iter().sum::<f64>()
}

/// How blocks cover a box.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiles {
    pub(super) holding: Holding,
    /// The threads along x and along y.
    pub(super) width: usize,
    height: usize,
    /// The planes that a block stores.
    planes: usize,
    /// The most that a thread may have.
    registers: usize,
}

/// What a thread does in a turn.
struct Turn {
    schedule: Schedule,
    registers: usize,
    /// The cycles for which a warp keeps its multiprocessor busy.
    busy: f64,
    /// Those that it would take with the multiprocessor to itself.
    alone: f64,
}

impl Tiles {
    /// The best of each kind, with its likely seconds. The fastest come first.
    pub(in crate::eval) fn all(flow: &Flow, points: Span, machine: &Machine) -> Vec<(f64, Self)> {
        let [nx, ny, _] = points.shape();
        let sector = SECTOR_BYTES / flow.arrays[flow.first_output].ty.size();
        let mut cores = Vec::from_iter(
            [1024, 512, 256, 192, 128, 96, 64, 48, 40, 32, 24, 16]
                .map(|most| nx.div_ceil(nx.div_ceil(most)).next_multiple_of(sector)),
        );
        cores.dedup();
        let holdings = ([1, 2, 3, 4, 6].into_iter().filter(|&rows| rows <= ny))
            .flat_map(|rows| [true, false].map(|keeps_inputs| Holding { rows, keeps_inputs }));
        let mut all = Vec::new();
        for turn in holdings.filter_map(|holding| Turn::new(flow, holding)) {
            for threads in [[128, 256], [384, 512], [768, 1024]] {
                let shapes = threads
                    .into_iter()
                    .flat_map(|threads| cores.iter().map(move |&core| (threads, core)));
                let fitted = shapes
                    .filter_map(|(threads, core)| turn.fit(flow, points, machine, threads, core));
                all.extend(fitted.min_by(|a, b| a.0.total_cmp(&b.0)));
            }
        }
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.dedup_by(|a, b| a.0 == b.0);
        all.truncate(OFFERED);
        all
    }

    pub(super) fn threads(&self) -> usize {
        (self.width * self.height).next_multiple_of(WARP)
    }

    /// The points that a block stores along each axis.
    pub(super) fn core(&self, schedule: &Schedule) -> [usize; 3] {
        let [x, y] = schedule.rim.map(|[before, after]| before + after);
        [
            self.width - x,
            self.height * self.holding.rows - y,
            self.planes,
        ]
    }

    pub(in crate::eval) fn blueprint(self, flow: &Flow) -> Blueprint<'_> {
        Blueprint::Sweep(SweepFilling {
            flow,
            holding: self.holding,
            width: self.width,
            threads: self.threads(),
            max_registers: self.registers as u32,
        })
    }
}

impl Turn {
    fn new(flow: &Flow, holding: Holding) -> Option<Self> {
        let programs = || flow.levels.iter().map(|level| &level.body.program);
        let length = |level: &Level| {
            level
                .bodies()
                .map(|body| body.program.insts.len())
                .sum::<usize>()
        };
        if holding.rows * flow.levels.iter().map(length).sum::<usize>() > LONGEST_TURN {
            return None;
        }
        let schedule = Schedule::new(flow, holding);
        let (mut all, mut doubles) = (0, 0);
        for inst in programs().flat_map(|program| &program.insts) {
            if let Code::Apply(op, _) = inst.code {
                let work = holding.rows * if op == Op::Div { 9 } else { op.work() };
                (all, doubles) = (
                    all + work,
                    doubles + work * usize::from(inst.ty == Type::F64),
                );
            }
        }
        let (carried, [global, shared]) =
            (schedule.carried_words(flow), schedule.fetched_words(flow));
        let (stored, published) = (holding.rows * flow.bytes()[1] / 4, schedule.slot_bytes / 4);
        let instructions = (all + carried + 2 * (global + stored) + shared + published + 30) as f64;
        let accesses = 1.5 * (global + stored) as f64 + (shared + published) as f64;
        let live = programs().map(live_words).max().unwrap_or(0);
        Some(Self {
            registers: 24 + carried + stored + global.min(40) + live,
            busy: overlapped([instructions / 4.0, doubles as f64 / 2.0, accesses]),
            alone: 3.0 * instructions + if holding.keeps_inputs { 300.0 } else { 700.0 },
            schedule,
        })
    }

    /// The tiles of at most so many threads whose cores are this wide, and their likely seconds.
    fn fit(
        &self,
        flow: &Flow,
        points: Span,
        machine: &Machine,
        threads: usize,
        core: usize,
    ) -> Option<(f64, Tiles)> {
        let (schedule, [nx, ny, nz]) = (&self.schedule, points.shape());
        let ([rim_x, rim_y], rows) = (schedule.rim.map(|[a, b]| a + b), schedule.holding.rows);
        let width = core + rim_x;
        let most_rows = (threads / width * rows)
            .checked_sub(rim_y)
            .filter(|&rows| rows > 0)?;
        let tiles_y = ny.div_ceil(most_rows);
        let mut tiles = Tiles {
            holding: schedule.holding,
            width,
            height: (ny.div_ceil(tiles_y) + rim_y).div_ceil(rows),
            planes: nz,
            registers: 0,
        };
        let threads = tiles.threads();
        // Each of the four parts of a multiprocessor has registers of its own.
        let room = |blocks: usize| {
            (REGISTERS / (blocks * threads).next_multiple_of(4 * WARP) / 8 * 8).min(255)
        };
        let shared = schedule.shared_bytes(width, threads);
        let most =
            (RESIDENT_THREADS / threads).min((machine.shared_bytes + 1024) / (shared + 1024));
        let resident = (1..=most).rfind(|&blocks| blocks == 1 || room(blocks) >= self.registers)?;
        tiles.registers = room(resident);
        if tiles_y > MOST_BLOCKS {
            return None;
        }
        let spills = (self.registers as f64 / tiles.registers as f64).max(1.0);

        let (columns, [read, written]) = (nx.div_ceil(core) * tiles_y, flow.bytes());
        let seconds = |planes: usize| {
            let (blocks, turns) = (columns * nz.div_ceil(planes), planes + schedule.warm_up);
            let each = blocks as f64 / machine.multiprocessors as f64;
            let together = each.ceil().min(resident as f64);
            let waves = (each / together)
                .ceil()
                .midpoint(each / together + 0.25)
                .max(1.0);
            let turn = overlapped([
                together * (threads / WARP) as f64 * self.busy * spills,
                self.alone,
            ]);
            let visited = (blocks * turns * width * tiles.height * rows) as f64;
            // Neighbours read each other's rims, mostly from the cache.
            let loaded = 0.7 * points.points() as f64 + 0.3 * visited;
            let bytes = loaded * read as f64 + (points.points() * written) as f64;
            let cycles = waves * (turns as f64 * turn + 700.0);
            LAUNCH + overlapped([cycles / machine.hertz, machine.memory_seconds(bytes)])
        };
        let chunks =
            std::iter::successors(Some(1), |&chunks: &usize| Some(chunks + chunks.div_ceil(8)));
        let planes = chunks
            .take_while(|&chunks| chunks <= MOST_BLOCKS.min(2 * nz))
            .map(|chunks| nz.div_ceil(chunks));
        let (seconds, planes) = planes
            .map(|planes| (seconds(planes), planes))
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((seconds, Tiles { planes, ..tiles }))
    }
}

/// The most 32-bit words of results that are alive at once, if a program runs in its order.
fn live_words(program: &Program) -> usize {
    let mut uses = program.uses(program.stored_values());
    let words = |value: usize| match program.insts[value].code {
        Code::Apply(..) => program.insts[value].ty.size().div_ceil(4),
        _ => 0,
    };
    let (mut live, mut most) = (0, 0);
    for (value, inst) in program.insts.iter().enumerate() {
        live += words(value);
        most = most.max(live);
        for operand in inst.operands() {
            uses[operand] -= 1;
            live -= words(operand) * usize::from(uses[operand] == 0);
        }
    }
    most
}

impl fmt::Display for Tiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            holding,
            width,
            height,
            planes,
            registers,
        } = self;
        let keeping = if holding.keeps_inputs {
            ", keeping inputs"
        } else {
            ""
        };
        write!(
            f,
            "{width} × {height} threads of {} row(s) and {registers} registers{keeping}, {planes} plane(s) a block",
            holding.rows
        )
    }
}
