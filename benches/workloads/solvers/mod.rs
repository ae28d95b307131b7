//! A1 to A6 and C2: whole solvers, as steps.

mod devito;
mod euler;
mod heat;
mod lbm;
mod others;
mod samples;
mod scene;
mod seismic;
mod waves;

use scene::{Domain, Scene, Timing};

use crate::harness::{Bench, Outcome};
use crate::table::{Row, Target};

struct Solver {
    id: &'static str,
    what: &'static str,
    run: fn(&Scene<'_>) -> Outcome<Timing>,
    /// The points along each side on a GPU.
    side: usize,
    /// The bytes a point if each array is read once, and written once if it changes.
    bytes: usize,
    /// In milliseconds, at that size and on 64³.
    targets: (f64, Option<f64>),
    /// C2: on 256³ on the CPU, as a multiple of the time with a kernel for each statement.
    on_cpu: Option<f64>,
}

const SOLVERS: [Solver; 6] = [
    Solver {
        id: "A1",
        what: "7-point heat, f64",
        run: heat::run,
        side: 512,
        bytes: 16,
        targets: (0.47, Some(0.0025)),
        on_cpu: Some(0.7),
    },
    Solver {
        id: "A2",
        what: "staggered acoustics, order 2, f64",
        run: waves::acoustic,
        side: 512,
        bytes: 64,
        targets: (3.05, Some(0.006)),
        on_cpu: Some(0.85),
    },
    Solver {
        id: "A3",
        what: "elastic waves, order 4, f32",
        run: waves::elastic,
        side: 512,
        bytes: 84,
        targets: (5.5, Some(0.014)),
        on_cpu: Some(1.0),
    },
    Solver {
        id: "A4",
        what: "lattice Boltzmann, D3Q19, f32",
        run: lbm::run::<f32>,
        side: 256,
        bytes: 152,
        targets: (0.86, None),
        on_cpu: None,
    },
    Solver {
        id: "A4h",
        what: "lattice Boltzmann, stored in f16",
        run: lbm::run::<ferrogrid::f16>,
        side: 256,
        bytes: 76,
        targets: (0.56, None),
        on_cpu: None,
    },
    Solver {
        id: "A5",
        what: "a WENO5 stage of Euler, f64",
        run: euler::run,
        side: 256,
        bytes: 80,
        targets: (5.5, None),
        on_cpu: None,
    },
];

impl Solver {
    fn row(&self, bench: &Bench, id: &str, side: usize, domain: Domain) -> Outcome<Row> {
        let Timing {
            seconds,
            first,
            plain,
        } = (self.run)(&Scene {
            bench,
            side,
            domain,
        })?;
        let row = Row::new(id, format!("{}, {side}³", self.what), seconds)
            .bytes(self.bytes * side.pow(3));
        let row = row.note(format!("built and stepped in {first:.2} s"));
        let Some(seconds) = plain else { return Ok(row) };
        let target = self
            .on_cpu
            .filter(|_| id == self.id)
            .map(|times| Target::Beside { times, seconds });
        Ok(row.beside("plan 0", seconds).target(target))
    }
}

pub fn run(bench: &mut Bench) -> Outcome {
    for solver in &SOLVERS {
        let (id, side) = (
            solver.id,
            bench.pick(
                solver.side,
                solver.side / if solver.on_cpu.is_some() { 2 } else { 4 },
            ),
        );
        let variants = [
            ("walls", side, Domain::Walls),
            ("odd", side - 3, Domain::Periodic),
            ("stretched-x", side, Domain::Stretched(0)),
            ("stretched-z", side, Domain::Stretched(2)),
        ];
        let count = if ["A2", "A3"].contains(&id) { 4 } else { 2 };
        let variants = variants[..count]
            .iter()
            .map(|&(name, side, domain)| (format!("S/{id}-{name}"), side, domain));
        let variants = Vec::from_iter(variants.filter(|(id, ..)| bench.wants(id)));
        if bench.wants(id) || !variants.is_empty() {
            let row = solver.row(bench, id, side, Domain::Periodic)?;
            let a_point = row.seconds / side.pow(3) as f64;
            bench.report(row.target(bench.on_gpu(Target::Milliseconds(solver.targets.0))))?;
            for (variant, side, domain) in variants {
                let seconds = a_point * side.pow(3) as f64;
                let row = solver
                    .row(bench, &variant, side, domain)?
                    .beside(id, seconds);
                bench.report(row.target(bench.on_gpu(Target::Beside {
                    times: 1.1,
                    seconds,
                })))?;
            }
        }
        let small = format!("A6/{id}");
        if let Some(target) = solver.targets.1.filter(|_| bench.wants(&small)) {
            let row = solver.row(bench, &small, 64, Domain::Periodic)?;
            bench.report(row.target(bench.on_gpu(Target::Milliseconds(target))))?;
        }
    }
    others::run(bench)?;
    seismic::run(bench)
}
