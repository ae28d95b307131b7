//! The files that a run writes, and its closing table.

use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::path::Path;
use std::time::Instant;

use ferrogrid::prelude::*;

use super::Args;
use super::reductions::{KINDS, reduce, subjects};
use super::solver::{NAMES, Solver, squared};
use super::spectra;
use crate::common::{Failure, Outcome};

pub struct Output<'a> {
    args: &'a Args,
    /// Only the first rank has it.
    series: Option<File>,
    /// The step of the checkpoint that this run last wrote.
    saved: Option<u64>,
    /// The step at which this run began, and when.
    start: (u64, Instant),
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> String {
    move |cause| format!("cannot write {}: {cause}", path.display())
}

/// Does `work` on the first rank, and gives its error to all.
fn on_root<R>(world: &World, work: impl FnOnce() -> Result<R, String>) -> Outcome<Option<R>> {
    let outcome = world.is_root().then(work).transpose();
    Ok(world.agree(outcome.map_err(ferrogrid::Error::other))?)
}

fn has_a_place(file: &Path) -> io::Result<()> {
    if file.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    fs::read_dir(std::path::absolute(file)?.with_file_name("")).map(drop)
}

impl<'a> Output<'a> {
    /// Fails now, rather than after the run, if a file has no place to go.
    pub fn open<T: Real>(solver: &Solver<T>, args: &'a Args) -> Outcome<Self> {
        let series = on_root(solver.grid.world(), || {
            for folder in [&args.png, &args.vtk, &args.spectra].into_iter().flatten() {
                fs::create_dir_all(folder).map_err(cannot_write(folder))?;
            }
            for file in [&args.out, &args.checkpoint].into_iter().flatten() {
                has_a_place(file).map_err(cannot_write(file))?;
            }
            let open = |path| open_series(path, solver.step).map_err(cannot_write(path));
            args.csv.as_deref().map(open).transpose()
        })?
        .flatten();
        Ok(Self {
            args,
            series,
            saved: None,
            start: (solver.step, Instant::now()),
        })
    }

    /// Writes what is due at the solver's step.
    pub fn record<T: Real>(&mut self, solver: &Solver<T>) -> Outcome {
        let (args, step) = (self.args, solver.step);
        let due = |every: NonZeroU64| step % every == 0 || step == args.steps;
        if let Some(path) = args.csv.as_ref().filter(|_| due(args.csv_every)) {
            let values = [solver.time, solver.dt]
                .into_iter()
                .chain(reduce(solver)?.concat());
            let row: String = values.map(|value| format!(",{value:e}")).collect();
            if let Some(series) = &mut self.series {
                series
                    .write_all(format!("{step}{row}\n").as_bytes())
                    .map_err(cannot_write(path))?;
            }
        }
        if args.snapshot_every.map_or(step == args.steps, due) {
            snapshot(solver, args)?;
        }
        let worth_saving =
            due(args.checkpoint_every) && (step > self.start.0 || step == args.steps);
        if let Some(path) = args.checkpoint.as_ref().filter(|_| worth_saving) {
            solver.save(path)?;
            self.saved = Some(step);
        }
        Ok(())
    }

    /// Adds to an error where the run can be taken up again.
    pub fn with_way_back(&self, error: Failure) -> Failure {
        match self.args.checkpoint.as_ref().zip(self.saved) {
            Some((path, step)) => format!("{error}. {} holds step {step}", path.display()).into(),
            None => error,
        }
    }

    /// Writes the final state, and prints its reductions.
    pub fn finish<T: Real>(self, solver: &Solver<T>) -> Outcome {
        let (first, seconds) = (self.start.0, self.start.1.elapsed().as_secs_f64());
        if let Some(path) = &self.args.out {
            solver.grid.write_npy_stack(path, &solver.fields)?;
        }
        let reductions = reduce(solver)?;
        if solver.grid.world().is_root() {
            let Solver {
                grid, step, time, ..
            } = solver;
            let mut out = io::stdout().lock();
            writeln!(out, "steps {first} to {step} on {grid}, to t = {time:.6}")?;
            writeln!(
                out,
                "{:<6}{}",
                "",
                KINDS.map(|kind| format!("{kind:>14}")).concat()
            )?;
            for (name, values) in subjects().zip(reductions) {
                writeln!(
                    out,
                    "{name:<6}{}",
                    values.map(|value| format!("{value:>14.6e}")).concat()
                )?;
            }
            eprintln!("took {seconds:.2} s");
        }
        Ok(())
    }
}

/// Opens the time series for its row of `step`. A restart keeps the rows before that.
fn open_series(path: &Path, step: u64) -> io::Result<File> {
    let columns = subjects().flat_map(|name| KINDS.map(|kind| format!(",{name}_{kind}")));
    let header = format!("step,time,dt{}\n", columns.collect::<String>());
    let old = if step > 0 && path.exists() {
        fs::read_to_string(path)?
    } else {
        String::new()
    };
    if old.is_empty() {
        let mut file = File::create(path)?;
        return file.write_all(header.as_bytes()).map(|()| file);
    }
    let Some(rows) = old.strip_prefix(&header) else {
        return Err(io::Error::other(
            "it holds something other than a time series to carry on",
        ));
    };
    let earlier = |row: &&str| {
        let number = row
            .split(',')
            .next()
            .and_then(|number| number.parse::<u64>().ok());
        row.ends_with('\n') && number.is_some_and(|number| number < step)
    };
    let kept: usize = rows
        .split_inclusive('\n')
        .take_while(earlier)
        .map(str::len)
        .sum();
    let file = File::options().append(true).open(path)?;
    file.set_len((header.len() + kept) as u64).map(|()| file)
}

fn snapshot<T: Real>(solver: &Solver<T>, args: &Args) -> Outcome {
    let step = solver.step;
    if let Some(folder) = &args.png {
        let [lnrho, .., s] = &solver.fields;
        let pictures = [
            ("density", lnrho.exp()),
            ("speed", squared(solver.velocity()).sqrt()),
            ("magnetic", squared(solver.magnetic_field()).sqrt()),
            ("entropy", s.expr()),
        ];
        for (name, values) in pictures {
            values.write_png(folder.join(format!("{name}-{step:06}.png")))?;
        }
    }
    if let Some(folder) = &args.vtk {
        let path = folder.join(format!("mhd-{step:06}.vti"));
        solver
            .grid
            .write_vtk(path, NAMES.into_iter().zip(&solver.fields))?;
    }
    if let Some(folder) = &args.spectra {
        let (path, table) = (
            folder.join(format!("spectra-{step:06}.csv")),
            spectra::table(solver)?,
        );
        on_root(solver.grid.world(), || {
            fs::write(&path, table).map_err(cannot_write(&path))
        })?;
    }
    Ok(())
}
