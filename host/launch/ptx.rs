//! Cuts one entry and what it uses out of a PTX module, and fills its holes.
//!
//! The driver compiles whatever it is given, so a whole module would cost half a second where one
//! entry costs a fiftieth.

use std::sync::LazyLock;

use ferrogrid_kernels::holes::MARKER;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::device::CudaVersion;
use crate::error::err;

/// The top-level items of a module, by name.
#[derive(Default)]
pub(super) struct Library<'p> {
    /// The `.version`, `.target` and `.address_size` lines.
    header: Vec<&'p str>,
    items: Vec<&'p str>,
    /// A function can have two items: a declaration and a definition.
    names: FxHashMap<&'p str, Vec<usize>>,
}

/// The most bytes of parameters that every driver takes.
pub(super) const SMALL_PARAMETERS: usize = 4096;

/// The PTX version that this many `bytes` of parameters need, if a module's own is not enough. For a
/// driver that lacks it, `excess` says who needs how much, and `cure` how to need less.
pub(super) fn version_for(
    bytes: usize,
    driver: CudaVersion,
    excess: impl FnOnce() -> String,
    cure: &str,
) -> Result<Option<(u32, u32)>> {
    match driver {
        _ if bytes <= SMALL_PARAMETERS => Ok(None),
        (major, minor) if driver < (12, 1) => Err(err!(
            Limit,
            "{}, which is the limit of the driver, for CUDA {major}.{minor}; update it to CUDA 12.1, or {cure}",
            excess()
        )),
        _ => Ok(Some((8, 1))),
    }
}

/// What to add to an entry besides the text of its holes.
#[derive(Default)]
pub(super) struct Additions {
    /// The declaration of one more parameter.
    pub(super) parameter: Option<String>,
    /// Declarations for the start of the body.
    pub(super) declarations: String,
    /// The least PTX version that the filled entry needs.
    pub(super) version: Option<(u32, u32)>,
    /// The architecture that it needs, in place of the module's own.
    pub(super) target: Option<&'static str>,
}

/// A module of one entry with its holes filled, ready for the driver's compiler.
pub(super) struct Printed {
    pub(super) entry: String,
    pub(super) text: String,
    /// The most registers that the compiler may give a thread.
    pub(super) max_registers: Option<u32>,
}

fn code(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code).trim()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| !(c.is_ascii_alphanumeric() || "_$.%".contains(c));
    text.lines()
        .flat_map(move |line| code(line).split(ends_word))
}

fn is_symbol(word: &&str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '$')
}

impl<'p> Library<'p> {
    /// The kernels of `ferrogrid-kernels`.
    pub(super) fn builtin() -> &'static Library<'static> {
        static BUILTIN: LazyLock<Library<'static>> =
            LazyLock::new(|| Library::parse(ferrogrid_kernels::PTX));
        &BUILTIN
    }

    /// Splits a compiler's output, in which top-level lines are not indented.
    pub(super) fn parse(ptx: &'p str) -> Self {
        let mut library = Self::default();
        let (mut start, mut end, mut depth) = (None, 0, 0usize);
        for line in ptx.split_inclusive('\n') {
            end += line.len();
            let code = code(line);
            if depth == 0
                && [".version", ".target", ".address_size"]
                    .iter()
                    .any(|d| code.starts_with(d))
            {
                library.header.push(line);
            } else if !code.is_empty() {
                let first = *start.get_or_insert(end - line.len());
                for byte in code.bytes() {
                    depth =
                        (depth + usize::from(byte == b'{')).saturating_sub((byte == b'}').into());
                }
                if depth == 0 && code.ends_with([';', '}']) {
                    library.add(&ptx[first..end]);
                    start = None;
                }
            }
        }
        library
    }

    fn add(&mut self, item: &'p str) {
        if let Some(name) = words(item)
            .filter(is_symbol)
            .find(|word| !word.starts_with("func_retval"))
        {
            self.names.entry(name).or_default().push(self.items.len());
            self.items.push(item);
        }
    }

    /// A module of `entry` and all that it uses. `fill` gives the text of a hole, from its name and
    /// its registers, or `None` if the entry should have no such hole.
    pub(super) fn fill(
        &self,
        entry: &str,
        additions: &Additions,
        fill: impl Fn(&str, &[&str]) -> Option<String>,
    ) -> Result<Printed> {
        let fill = |hole: &str, registers: &[&str]| {
            fill(hole, registers).ok_or_else(|| {
                err!(
                    Compile,
                    "the kernel `{entry}` has the unknown hole `{hole}`: build it with the same \
                     version of `ferrogrid-kernels` as `ferrogrid`"
                )
            })
        };
        let first = self.names.get(entry).and_then(|items| items.last()).ok_or_else(|| {
            err!(
                Compile,
                "the embedded PTX has no kernel `{entry}`: build with the `cuda` feature, and list \
                 a point kernel in `export_kernels!`"
            )
        })?;
        let mut texts: Vec<Option<String>> = vec![None; self.items.len()];
        let mut pending = vec![*first];
        while let Some(item) = pending.pop() {
            if texts[item].is_none() {
                let text = filled(self.items[item], fill)?;
                pending.extend(
                    words(&text)
                        .filter(is_symbol)
                        .filter_map(|word| self.names.get(word))
                        .flatten(),
                );
                texts[item] = Some(text);
            }
        }
        let mut main = texts[*first].take().unwrap_or_default();
        if let Some(body) = main.find('{') {
            main.insert_str(body + 1, &additions.declarations);
        }
        if let Some((end, parameter)) = main.find(')').zip(additions.parameter.as_ref()) {
            main.insert_str(end, &format!(", {parameter}\n"));
        }
        let header = self.header.iter().map(|line| additions.header_line(line));
        Ok(Printed {
            entry: entry.to_owned(),
            text: header
                .chain(texts.into_iter().flatten())
                .chain([main])
                .collect(),
            max_registers: None,
        })
    }
}

fn filled(item: &str, fill: impl Fn(&str, &[&str]) -> Result<String>) -> Result<String> {
    let mut text = String::with_capacity(item.len());
    for line in item.lines().map(code).filter(|line| !line.is_empty()) {
        let parts = |hole| str::split(hole, [' ', '\t', ',', ';']).filter(|part| !part.is_empty());
        match line
            .strip_prefix(MARKER)
            .map(|hole| parts(hole).collect::<Vec<_>>())
            .as_deref()
        {
            Some([name, registers @ ..]) => text += &fill(name, registers)?,
            // A function that is not visible is dropped once it is inlined.
            _ => {
                text += line
                    .strip_prefix(".visible ")
                    .filter(|rest| rest.starts_with(".func"))
                    .unwrap_or(line)
            }
        }
        text.push('\n');
    }
    Ok(text)
}

impl Additions {
    fn header_line(&self, line: &str) -> String {
        let numbers = |text: &str| {
            let (major, minor) = text.split_once('.')?;
            major.parse().ok().zip(minor.parse().ok())
        };
        match (code(line).split_once(' '), self.version, self.target) {
            (Some((".version", own)), Some((major, minor)), _) if numbers(own) < self.version => {
                format!(".version {major}.{minor}\n")
            }
            (Some((".target", _)), _, Some(target)) => format!(".target {target}\n"),
            _ => line.to_owned(),
        }
    }
}
