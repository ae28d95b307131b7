//! Diagnostics that the environment asks for.

use std::env;
use std::io::{self, Write};
use std::sync::LazyLock;

use super::settings::{Diagnostics, NumericsCheck};
use crate::error::err;
use crate::{Error, Result};

/// What applies on this thread, or the complaint about a variable of the environment.
pub(super) fn current() -> Result<Diagnostics> {
    let outer = diagnostics()?;
    Ok(Diagnostics::innermost().unwrap_or_else(|| outer.clone()))
}

/// The variables are read once, at the first evaluation.
fn diagnostics() -> Result<&'static Diagnostics> {
    static SETTINGS: LazyLock<Result<Diagnostics>> = LazyLock::new(read);
    SETTINGS.as_ref().map_err(Error::clone)
}

fn read() -> Result<Diagnostics> {
    let switch = |name| choice(name, &[("1", ()), ("on", ()), ("true", ())]);
    let checks = [("warn", NumericsCheck::Warn), ("fail", NumericsCheck::Fail)];
    let mut diagnostics = Diagnostics::new();
    if switch("FERROGRID_TRACE")?.is_some() {
        diagnostics = diagnostics.trace();
    }
    if let Some(check) = choice("FERROGRID_CHECK_NUMERICS", &checks)? {
        diagnostics = diagnostics.check_numerics(check);
    }
    if let Some(folder) = env::var_os("FERROGRID_DUMP_PTX").filter(|folder| !folder.is_empty()) {
        diagnostics = diagnostics.dump_ptx(folder);
    }
    if switch("FERROGRID_PROFILE")?.is_some() {
        diagnostics = diagnostics.profile();
        // SAFETY: the handler is a plain function, which lives as long as the process.
        unsafe { libc::atexit(print_profile) };
    }
    if !diagnostics.is_on() {
        Diagnostics::environment_is_quiet();
    }
    Ok(diagnostics)
}

/// The option that a variable names, or `None` if it is unset or off.
fn choice<T: Copy>(name: &str, options: &[(&str, T)]) -> Result<Option<T>> {
    let value = env::var_os(name).unwrap_or_default().to_ascii_lowercase();
    if ["", "0", "off", "false"].iter().any(|&off| value == off) {
        return Ok(None);
    }
    let chosen = options.iter().find(|&&(word, _)| value == word);
    chosen.map(|&(_, option)| Some(option)).ok_or_else(|| {
        let words: Vec<_> = options.iter().map(|&(word, _)| word).collect();
        err!(
            InvalidArgument,
            "{name} is {value:?}; set it to {} or off",
            words.join(", ")
        )
    })
}

extern "C" fn print_profile() {
    let text = match diagnostics().and_then(Diagnostics::report) {
        Ok(profile) => format!(
            "ferrogrid: profile of process {}\n{profile}\n",
            std::process::id()
        ),
        Err(error) => format!("ferrogrid: no profile: {error}\n"),
    };
    // One write, so that the tables of several ranks do not mix. Nobody is left to hear of a failure.
    let _ = io::stderr().write_all(text.as_bytes());
}
