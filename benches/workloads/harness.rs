//! Warming up, timing, and the copy that bandwidths are compared with.

use std::path::Path;
use std::time::{Duration, Instant};

use ferrogrid::prelude::*;

use crate::table::{self, Row, Target};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Longer than the library waits before it tunes a kernel, even one far from the copy's speed.
const WARM_UP: Duration = Duration::from_millis(150);

const RUNS: usize = 31;

pub struct Bench {
    pub device: Device,
    filters: Vec<String>,
    /// Bytes read plus written a second.
    copy: Option<f64>,
    pub shows_plans: bool,
    rows: Vec<Row>,
}

pub fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

/// The median time of work that the host does itself.
pub fn time_host(mut work: impl FnMut()) -> f64 {
    let mut run = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    run(0);
    median((0..RUNS / 3).map(run).collect())
}

impl Bench {
    pub fn new(filters: Vec<String>, shows_plans: bool) -> Outcome<Self> {
        let device = Device::auto()?;
        println!(
            "{}; kernels by {}",
            device.info()?.name,
            ferrogrid_kernels::COMPILER
        );
        table::print_header();
        Ok(Self {
            device,
            filters,
            copy: None,
            shows_plans,
            rows: Vec::new(),
        })
    }

    /// Whether the filters select the workload `id`.
    pub fn wants(&self, id: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| id.starts_with(filter))
    }

    /// One value for a GPU and another for the CPU.
    pub fn pick<T>(&self, gpu: T, cpu: T) -> T {
        if self.device.is_cpu() { cpu } else { gpu }
    }

    /// A target that does not apply to the CPU.
    pub fn on_gpu(&self, target: Target) -> Option<Target> {
        self.pick(Some(target), None)
    }

    /// Repeats `work` until tuning has settled.
    pub fn warm_up(&self, work: &mut impl FnMut() -> ferrogrid::Result<()>) -> Outcome {
        work()?;
        self.device.synchronize()?;
        let (mut quiet_since, mut stats, mut quiet_runs) =
            (Instant::now(), self.device.kernel_stats(), 0);
        while quiet_since.elapsed() < WARM_UP || quiet_runs < self.pick(24, 0) {
            (0..self.pick(8, 1)).try_for_each(|_| work())?;
            self.device.synchronize()?;
            quiet_runs += 8;
            if stats != self.device.kernel_stats() {
                (quiet_since, stats, quiet_runs) = (Instant::now(), self.device.kernel_stats(), 0);
            }
        }
        Ok(())
    }

    /// The median seconds of `work` on the device, between events in a queue of runs.
    pub fn time(&self, mut work: impl FnMut() -> ferrogrid::Result<()>) -> Outcome<f64> {
        self.warm_up(&mut work)?;
        let stream = self.device.current_stream();
        let mut events = Vec::new();
        for _ in 0..=self.pick(RUNS, RUNS / 3) {
            work()?;
            events.push(stream.record()?);
        }
        stream.synchronize()?;
        let gaps = events
            .windows(2)
            .map(|pair| Ok(pair[1].elapsed_since(&pair[0])?.as_secs_f64()));
        Ok(median(gaps.collect::<Outcome<_>>()?))
    }

    /// The median wall-clock seconds of `work`, which waits for its own result.
    pub fn wall(&self, mut work: impl FnMut() -> ferrogrid::Result<()>) -> Outcome<f64> {
        self.warm_up(&mut work)?;
        let mut run = |_| {
            let start = Instant::now();
            work().map(|()| start.elapsed().as_secs_f64())
        };
        Ok(median(
            (0..self.pick(RUNS, RUNS / 3))
                .map(&mut run)
                .collect::<Result<_, _>>()?,
        ))
    }

    /// The median wall-clock seconds of a step on so many points, over calls that take many.
    pub fn steps(&self, step: &mut Step, points: usize) -> Outcome<f64> {
        let steps = self.pick(if points > 1 << 22 { 48 } else { 1920 }, 12);
        let call = |step: &mut Step| {
            let start = Instant::now();
            step.advance(steps)?;
            self.device
                .synchronize()
                .map(|()| start.elapsed().as_secs_f64() / steps as f64)
        };
        // Tuning has settled once two calls in a row, and the time of a warm-up, have seen none.
        let (mut quiet_since, mut quiet_calls) = (Instant::now(), 0);
        while !step.is_tuned() || quiet_calls < 2 || quiet_since.elapsed() < WARM_UP {
            let before = self.device.kernel_stats();
            let was_tuned = step.is_tuned();
            call(step)?;
            quiet_calls += 1;
            if !was_tuned || before != self.device.kernel_stats() {
                (quiet_since, quiet_calls) = (Instant::now(), 0);
            }
        }
        let seconds = median((0..5).map(|_| call(step)).collect::<Result<_, _>>()?);
        if self.shows_plans {
            let timed = step
                .plans()?
                .into_iter()
                .enumerate()
                .filter(|(_, plan)| plan.contains("timed"));
            timed.for_each(|(number, plan)| println!("  plan {number}: {plan}"));
        }
        Ok(seconds)
    }

    /// The bandwidth of a copy: the driver's own of 2 GiB, or on the CPU a threaded one.
    fn copy(&mut self) -> Outcome<f64> {
        if self.copy.is_none() {
            let len = self.pick(1 << 28, 1 << 25);
            let from = Tensor::<f64, 1>::uniform(&self.device, [len], 0)?;
            let mut to = from.zeros_like()?;
            let on_cpu = self.device.is_cpu();
            let seconds = self.time(|| {
                if on_cpu {
                    to.assign(&from)
                } else {
                    to.copy_from(&from)
                }
            })?;
            let row = Row::new("copy", "f64 copy", seconds).bytes(16 * len);
            self.copy = Some(16.0 * len as f64 / seconds);
            self.report(row)?;
        }
        Ok(self.copy.unwrap_or_default())
    }

    /// Prints a row, and keeps it for the JSON file.
    pub fn report(&mut self, mut row: Row) -> Outcome {
        if let Some(bytes) = row.bytes {
            row.share_of_copy = Some(bytes as f64 / row.seconds / self.copy()?);
        }
        row.judge();
        row.print();
        self.rows.push(row);
        Ok(())
    }

    pub fn finish(self, json: Option<&Path>) -> Outcome {
        if self.rows.is_empty() {
            return Err(format!(
                "no workload for {} starts with any of {:?}",
                self.device, self.filters
            )
            .into());
        }
        if let Some(path) = json {
            let (device, compiler) = (self.device.info()?.name, ferrogrid_kernels::COMPILER);
            let table =
                serde_json::json!({ "device": device, "compiler": compiler, "rows": self.rows });
            std::fs::write(path, serde_json::to_string_pretty(&table)?)?;
        }
        Ok(())
    }
}
