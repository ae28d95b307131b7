//! The hooks around an evaluation, after one, and around a compilation.

use std::cell::RefCell;
use std::fs;
use std::hash::BuildHasher;
use std::panic::Location;
use std::path::Path;

use rustc_hash::FxBuildHasher;

use super::environment::current;
use super::evaluation::Evaluation;
use super::settings::{Diagnostics, NumericsCheck};
use crate::Result;
use crate::device::{Event, Launches, Stream, has_subscriber, warn};
use crate::error::err;

/// What is known so far of the evaluation that this thread is observing.
struct Tally {
    compilations: usize,
    /// Present while profiling.
    start: Option<(Stream, Event)>,
}

thread_local! {
    static TALLY: RefCell<Option<Tally>> = const { RefCell::new(None) };
}

/// Calls `run`, which queues one evaluation on `stream` for the user's line `at`, and traces and
/// profiles it. An evaluation within `run` counts as part of this one.
#[inline]
pub(crate) fn observe<R>(
    stream: &Stream,
    at: &'static Location<'static>,
    describe: impl Fn() -> Evaluation,
    run: impl FnOnce() -> Result<R>,
) -> Result<R> {
    // All evaluations pass here, even those that have allocated nothing.
    stream.device().start_workers()?;
    let observation = match Diagnostics::possibly_on() {
        true => Observation::begin(stream, &describe)?,
        false => None,
    };
    let result = run()?;
    if let Some((observation, evaluation)) = observation {
        observation.finish(stream, at, evaluation)?;
    }
    Ok(result)
}

/// Whether any diagnostic applies on this thread.
pub(crate) fn is_observed() -> Result<bool> {
    Ok(Diagnostics::possibly_on() && current()?.is_on())
}

/// Keeps this thread's `TALLY` set.
struct Observation(Diagnostics);

impl Observation {
    #[cold]
    fn begin(
        stream: &Stream,
        describe: &dyn Fn() -> Evaluation,
    ) -> Result<Option<(Self, Evaluation)>> {
        let diagnostics = current()?;
        let is_timed = diagnostics.recorder.is_some();
        if !(diagnostics.trace || is_timed) || TALLY.with_borrow(Option::is_some) {
            return Ok(None);
        }
        // Describing takes a lowering, which must not be timed.
        let evaluation = describe();
        let start = is_timed.then(|| stream.record()).transpose()?;
        Launches::take();
        TALLY.set(Some(Tally {
            compilations: 0,
            start: start.map(|start| (stream.clone(), start)),
        }));
        Ok(Some((Self(diagnostics), evaluation)))
    }

    #[cold]
    fn finish(self, stream: &Stream, at: &'static Location, what: Evaluation) -> Result<()> {
        let tally = TALLY.take().expect("an observation keeps its tally");
        let span = match tally.start {
            Some((_, start)) => Some([start, stream.record()?]),
            None => None,
        };
        if self.0.trace {
            trace(stream, at, &what, tally.compilations);
        }
        match self.0.recorder.as_ref().zip(span) {
            Some((recorder, span)) => recorder.lock().add(stream.device(), at, what, span),
            None => Ok(()),
        }
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        TALLY.set(None);
    }
}

fn trace(stream: &Stream, at: &Location<'_>, evaluation: &Evaluation, compilations: usize) {
    let (device, Launches { count, grid, block }) = (stream.device(), Launches::take());
    let (launch, kernel) = match (device.is_cpu(), count, compilations) {
        (true, ..) => (
            format!("up to {} threads", device.multiprocessors()),
            "native",
        ),
        (false, 0, _) => ("none".to_owned(), "none"),
        (false, _, 0) => (format!("grid {grid:?} block {block:?}"), "cache hit"),
        (false, ..) => (format!("grid {grid:?} block {block:?}"), "compiled"),
    };
    let Evaluation { name, shape, .. } = evaluation;
    if has_subscriber() {
        tracing::info!(target: "ferrogrid::trace", %at, %device, ?shape, launch, kernel, "{name}");
    } else {
        let line = format!("{at}: {name}; shape {shape:?} on {device}; {launch}; {kernel}\n");
        eprint!("ferrogrid: {line}");
    }
}

/// If the numerics check applies to the user's line `at`, has `inspect` look for a value that is
/// not finite, and warns or fails with the complaint that it returns.
#[inline]
pub(crate) fn check_numerics(
    at: &'static Location<'static>,
    mut inspect: impl FnMut() -> Result<Option<String>>,
) -> Result<()> {
    match Diagnostics::possibly_on() {
        true => complain(at, &mut inspect),
        false => Ok(()),
    }
}

#[cold]
fn complain(
    at: &Location<'static>,
    inspect: &mut dyn FnMut() -> Result<Option<String>>,
) -> Result<()> {
    let checker = current()?.numerics;
    let Some((check, warned)) = checker.filter(|(_, warned)| !warned.lock().contains(at)) else {
        return Ok(());
    };
    // The inspection evaluates too, and must not itself be traced, profiled or checked.
    match (Diagnostics::new().scope(inspect)?, check) {
        (None, _) => {}
        (Some(complaint), NumericsCheck::Fail) => return Err(err!(NotFinite, "{at}: {complaint}")),
        (Some(complaint), NumericsCheck::Warn) => {
            warned.lock().insert(*at);
            warn(format_args!("{at}: {complaint}"));
        }
    }
    Ok(())
}

/// Calls `load`, which compiles the generated `ptx` of the kernel `entry`, after dumping that.
pub(crate) fn observe_compilation<R>(
    entry: &str,
    ptx: &str,
    load: impl FnOnce() -> Result<R>,
) -> Result<R> {
    if !Diagnostics::possibly_on() {
        return load();
    }
    if let Some(folder) = current()?.ptx_folder {
        dump(&folder, entry, ptx)?;
    }
    let loaded = load()?;
    TALLY.with_borrow_mut(|tally| {
        let Some(tally) = tally else {
            return Ok(loaded);
        };
        tally.compilations += 1;
        // The device was idle, not working, while the host compiled.
        if let Some((stream, start)) = tally.start.as_mut().filter(|_| Launches::peek().count == 0)
        {
            *start = stream.record()?;
        }
        Ok(loaded)
    })
}

/// The name holds a hash of the text, so ranks that share the folder write the same bytes.
fn dump(folder: &Path, entry: &str, ptx: &str) -> Result<()> {
    let stem: String = entry
        .chars()
        .filter(|&c| c.is_ascii_alphanumeric() || c == '_')
        .take(100)
        .collect();
    let path = folder.join(format!("{stem}-{:016x}.ptx", FxBuildHasher.hash_one(ptx)));
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&path, ptx))
        .map_err(|why| {
            err!(
                File,
                "cannot dump PTX to {}: {why}; name a folder that can be written",
                path.display()
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn dumps_each_text_once_and_before_it_is_compiled() {
        let folder = tempfile::tempdir().unwrap();
        Diagnostics::new()
            .dump_ptx(folder.path().join("new"))
            .scope(|| {
                for text in ["first", "second", "first"] {
                    let refused =
                        observe_compilation::<()>("entry", text, || Err(err!(Compile, "refused")));
                    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Compile);
                }
            });
        let files = fs::read_dir(folder.path().join("new")).unwrap();
        let read = |file: std::io::Result<fs::DirEntry>| fs::read_to_string(file?.path());
        let mut texts: Vec<_> = files.map(|file| read(file).unwrap()).collect();
        texts.sort();
        assert_eq!(texts, ["first", "second"]);
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let diagnostics = Diagnostics::new().dump_ptx(file.path());
        let error = diagnostics
            .scope(|| observe_compilation("entry", "text", || Ok(())))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::File);
    }
}
