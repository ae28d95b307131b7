//! The tiles by which a GPU could sweep a flow, and a model of what each would take.
//!
//! The model has only to put the fastest among the first few, since they are then timed. Its numbers
//! are an H100's.

use std::fmt;

use crate::Result;
use crate::device::Device;
use crate::expr::{Code, Flow, Level, Op, Program, Span};
use crate::launch::{Blueprint, Holding, Inputs, Schedule, SweepFilling, stored};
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

/// A box of more points than this takes many waves of blocks.
const LARGE: usize = 1 << 22;

/// The most planes of a chunk that needs no warming up.
const SHORT_CHUNK: usize = 4;

/// A loop is written out several times if it takes this many turns, up to this many instructions.
const LONG_CHUNK: usize = 16;
const CACHED_INSTRUCTIONS: usize = 2000;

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
    /// The tiles along y whose chunks follow each other.
    pub(super) band: usize,
    /// The turns that are written out in a loop.
    copies: usize,
}

/// What a thread does in a turn.
struct Turn {
    schedule: Schedule,
    registers: usize,
    /// The cycles for which a warp keeps its multiprocessor busy.
    busy: f64,
    /// Those that it would take with the multiprocessor to itself.
    alone: f64,
    /// Those for which all warps of a block wait for memory.
    waiting: f64,
    /// How many fit the cache for instructions, if writing them out is of any use.
    copies: usize,
}

impl Tiles {
    /// The best of each kind, with its likely seconds. The fastest come first.
    pub(in crate::eval) fn all(flow: &Flow, points: Span, machine: &Machine) -> Vec<(f64, Self)> {
        if let Ok(spec) = std::env::var("FG_RANDOM") {
            return Self::random(flow, points, machine, &spec);
        } //TEMP
        let [nx, ny, _] = points.shape();
        let sector = SECTOR_BYTES / flow.arrays[flow.first_output].ty.size();
        let mut cores = Vec::from_iter(
            [1024, 512, 256, 192, 128, 96, 64, 48, 40, 32, 24, 16]
                .map(|most| nx.div_ceil(nx.div_ceil(most)).next_multiple_of(sector)),
        );
        cores.dedup();
        let holdings = ([1, 2, 3, 4, 6].into_iter().filter(|&rows| rows <= ny))
            .flat_map(|rows| Inputs::ALL.map(|inputs| Holding { rows, inputs }));
        let mut all = Vec::new();
        for turn in holdings.filter_map(|holding| Turn::new(flow, holding)) {
            let shapes = [128, 256, 384, 512, 768, 1024]
                .into_iter()
                .flat_map(|threads| cores.iter().map(move |&core| (threads, core)));
            let fitted =
                shapes.filter_map(|(threads, core)| turn.fit(flow, points, machine, threads, core));
            all.extend(fitted.min_by(|a, b| a.0.total_cmp(&b.0)));
        }
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.dedup_by(|a, b| a.0 == b.0);
        all.truncate(OFFERED);
        all
    }

    //TEMP
    fn random(flow: &Flow, points: Span, machine: &Machine, spec: &str) -> Vec<(f64, Self)> {
        // count; stages; rows; threads; cores; planes; resident; keeps; prefetch
        let l: Vec<Vec<usize>> = spec
            .split(';')
            .map(|p| p.split(',').map(|n| n.parse().unwrap()).collect())
            .collect();
        if !l[1].contains(&flow.stages.len()) {
            return Vec::new();
        }
        let mut seed = 12345u64;
        let mut pick = |v: &Vec<usize>| {
            seed = seed
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            v[(seed >> 33) as usize % v.len()]
        };
        let mut all: Vec<(f64, Self)> = Vec::new();
        let mut turns = std::collections::HashMap::new();
        for _ in 0..l[0][0] * 30 {
            let holding = Holding {
                rows: pick(&l[2]),
                inputs: Inputs::ALL[pick(&l[7])],
            };
            let (threads, core, planes, resident) =
                (pick(&l[3]), pick(&l[4]), pick(&l[5]), pick(&l[6]));
            let Some(turn) = turns
                .entry(holding)
                .or_insert_with(|| Turn::new(flow, holding))
            else {
                continue;
            };
            let Some((s, mut t)) = turn.fit(flow, points, machine, threads, core) else {
                continue;
            };
            if planes > 0 {
                t.planes = planes;
            }
            if resident > 0 {
                t.registers =
                    (REGISTERS / (resident * t.threads()).next_multiple_of(128) / 8 * 8).min(255);
            }
            let c = t.core(&turn.schedule);
            let band = pick(&l[8]);
            if band > 0 {
                t.band = band.div_ceil(c[1]);
            }
            if t.registers * 10 < turn.registers * l[9][0]
                || c[0] * c[1] * 100 < t.threads() * holding.rows * l[9][1]
            {
                continue;
            }
            if all.iter().any(|(_, o)| o.to_string() == t.to_string()) {
                continue;
            }
            all.push((s, t));
            if all.len() == l[0][0] {
                break;
            }
        }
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
            height: self.height,
            copies: std::env::var("FG_COPIES").map_or(self.copies, |s| s.parse().unwrap()),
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
            registers: 24
                + carried
                + stored.min(16)
                + global.min(32)
                + global.saturating_sub(32) / 3
                + live
                + live.saturating_sub(40),
            busy: overlapped([instructions / 4.0, doubles as f64 / 2.0, accesses]),
            alone: 3.0 * instructions + 300.0,
            copies: if carried > 0 {
                (CACHED_INSTRUCTIONS / instructions as usize).clamp(1, 3)
            } else {
                1
            },
            waiting: if schedule.waits() { 500.0 } else { 0.0 },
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
        // With no rim to spread over many points, small blocks overlap each other's waits best.
        if schedule.warm_up == 0
            && rim_x + rim_y == 0
            && ny > 1
            && points.points() > LARGE
            && (threads * rows > 512 || threads > 256 || core > 128)
        {
            return None;
        }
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
            band: tiles_y,
            copies: 1,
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
        // The count of registers is a little high, and each that is really lacking costs dearly.
        let spills = 1.0 + 3.0 * (self.registers as f64 / tiles.registers as f64 - 1.05).max(0.0);

        let (columns, [read, written]) = (nx.div_ceil(core) * tiles_y, flow.bytes());
        let read_at = flow
            .arrays
            .iter()
            .fold(Span::default(), |all, array| all.hull(array.halo));
        let mut halo = read_at.shape().map(|len| len - 1);
        halo[0] =
            halo[0].next_multiple_of(2 * SECTOR_BYTES / flow.arrays[flow.first_output].ty.size());
        let seconds = |planes: usize| {
            let (blocks, turns) = (columns * nz.div_ceil(planes), planes + schedule.warm_up);
            let each = blocks as f64 / machine.multiprocessors as f64;
            let together = each.ceil().min(resident as f64);
            let waves = (each / together)
                .ceil()
                .midpoint(each / together + 0.25)
                .max(1.0);
            let turn = overlapped([together * (threads / WARP) as f64 * self.busy, self.alone])
                + self.waiting / together;
            // Rims come mostly from the cache, where a neighbour has put them.
            let visited = blocks
                * (planes + halo[2])
                * (core + halo[0])
                * (tiles.height * rows - rim_y + halo[1]);
            let missed = if schedule.warm_up > 0 { 0.35 } else { 0.03 };
            let loaded = (1.0 - missed) * points.points() as f64 + missed * visited as f64;
            let bytes = loaded * read as f64 + (points.points() * written) as f64;
            let cycles = waves * (turns as f64 * turn + 700.0);
            LAUNCH + spills * overlapped([cycles / machine.hertz, machine.memory_seconds(bytes)])
        };
        let chunks =
            std::iter::successors(Some(1), |&chunks: &usize| Some(chunks + chunks.div_ceil(8)));
        let planes = chunks
            .take_while(|&chunks| chunks <= MOST_BLOCKS.min(2 * nz))
            .map(|chunks| nz.div_ceil(chunks));
        // With no turns to warm up, short chunks cost little, and keep all blocks close together in memory.
        let planes = planes.filter(|&planes| {
            schedule.warm_up > 0 || planes <= SHORT_CHUNK.max(nz.div_ceil(MOST_BLOCKS / 2))
        });
        let (seconds, planes) = planes
            .map(|planes| (seconds(planes), planes))
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        if planes >= LONG_CHUNK {
            tiles.copies = self.copies;
        }
        if schedule.warm_up == 0 {
            let bytes = nx * tiles.height * rows * planes * (read + written);
            tiles.band = tiles_y.div_ceil(
                (3 * bytes * tiles_y)
                    .div_ceil(machine.cache_bytes.max(1 << 20))
                    .max(1),
            );
        }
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
            band,
            ..
        } = self;
        let keeping = match holding.inputs {
            Inputs::Reloaded => "",
            Inputs::Kept => ", keeping inputs",
            Inputs::Early => ", loading early",
        };
        write!(
            f,
            "{width} × {height} threads of {} row(s) and {registers} registers{keeping}, {planes} plane(s) a block, bands of {band}",
            holding.rows
        )
    }
}
