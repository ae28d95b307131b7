//! Reads which files of `host/` name which others. A name counts for the file that defines it,
//! however many `pub use` lines it has passed through.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module's path below the crate's root.
pub type Module = Vec<String>;

/// What one file says, outside its tests.
#[derive(Default)]
pub struct File {
    /// The paths that it uses.
    uses: Vec<Vec<String>>,
    /// The paths that it exports again, by their new names.
    exports: BTreeMap<String, Vec<String>>,
    /// Every identifier.
    pub words: BTreeSet<String>,
}

pub struct Crate(pub BTreeMap<Module, File>);

impl Crate {
    pub fn read(folder: &Path) -> Self {
        let files = walkdir::WalkDir::new(folder).into_iter();
        Self::parse(files.filter_map(|entry| {
            let path = entry.unwrap().into_path();
            let name = path.strip_prefix(folder).unwrap().to_str().unwrap();
            let name = name.strip_suffix(".rs")?.replace('\\', "/");
            Some((name, std::fs::read_to_string(path).unwrap()))
        }))
    }

    /// From names such as `grid/mod`, each with its text.
    pub fn parse(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let parsed = files.into_iter().map(|(name, text)| {
            let parts = name.as_ref().split('/');
            let module = parts.filter(|part| !["mod", "lib"].contains(part));
            let mut file = File::default();
            file.scan(text.as_ref().parse().expect("the file is Rust"));
            (Module::from_iter(module.map(String::from)), file)
        });
        let is_test = |module: &Module| module.iter().any(|part| part == "tests");
        Self(parsed.filter(|(module, _)| !is_test(module)).collect())
    }

    /// Each file, with each other file that it imports.
    pub fn imports(&self) -> BTreeSet<(&Module, &Module)> {
        let all = self.0.iter().flat_map(|(module, file)| {
            let definers = file
                .uses
                .iter()
                .filter_map(|path| self.definer(module, path));
            definers.map(move |definer| (module, definer))
        });
        // The root defines nothing, but exported macros are named through it.
        all.filter(|(from, to)| from != to && !to.is_empty())
            .collect()
    }

    /// The file that defines what `path` means in `module`, or `None` for another crate's item.
    fn definer(&self, module: &Module, path: &[String]) -> Option<&Module> {
        let mut here = module.clone();
        for (place, name) in path.iter().enumerate() {
            let child = [&here[..], std::slice::from_ref(name)].concat();
            let export = self.0.get(&here).and_then(|file| file.exports.get(name));
            // A function may be exported under the name of its module.
            let goes_on = place + 1 < path.len() || export.is_none();
            match (name.as_str(), export) {
                ("crate", _) => here.clear(),
                ("super", _) => drop(here.pop()),
                ("self", _) => {}
                _ if self.0.contains_key(&child) && goes_on => here = child,
                (_, Some(origin)) if origin.len() > 1 => return self.definer(&here, origin),
                _ if place == 0 => return None,
                _ => break,
            }
        }
        self.0.get_key_value(&here).map(|(module, _)| module)
    }
}

impl File {
    fn scan(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let (mut rest, mut is_public) = (&tokens[..], false);
        while let Some((first, after)) = rest.split_first() {
            rest = match first {
                _ if is(first, "mod") && after.first().is_some_and(|name| is(name, "tests")) => {
                    &after[2..]
                }
                _ if is(first, "pub") => {
                    let is_limit = |token: &TokenTree| token.to_string().starts_with('(');
                    let after = &after[usize::from(after.first().is_some_and(is_limit))..];
                    is_public = after.first().is_some_and(|next| is(next, "use"));
                    after
                }
                _ if is(first, "use") && std::mem::take(&mut is_public) => {
                    let mut paths = Vec::new();
                    let rest = read_tree(after, Vec::new(), &mut paths);
                    self.exports.extend(paths);
                    rest
                }
                _ if is(first, "use") => after,
                TokenTree::Ident(word) if starts_with_separator(after) => {
                    self.words.insert(word.to_string());
                    let mut paths = Vec::new();
                    let rest = read_tree(rest, Vec::new(), &mut paths);
                    for (_, path) in paths {
                        self.words.extend(path.iter().cloned());
                        self.uses.push(path);
                    }
                    rest
                }
                TokenTree::Ident(word) => {
                    self.words.insert(word.to_string());
                    after
                }
                TokenTree::Group(group) => {
                    self.scan(group.stream());
                    after
                }
                _ => after,
            };
        }
    }
}

fn is(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn starts_with_separator(tokens: &[TokenTree]) -> bool {
    let is_colon = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == ':');
    tokens.len() > 2 && tokens[..2].iter().all(is_colon)
}

/// Reads `a::{b, c::d as e}` into `paths`, each with the name that it gets. Returns what follows.
fn read_tree<'t>(
    tokens: &'t [TokenTree],
    mut path: Vec<String>,
    paths: &mut Vec<(String, Vec<String>)>,
) -> &'t [TokenTree] {
    match tokens {
        [TokenTree::Ident(name), rest @ ..] => {
            path.push(name.to_string());
            match rest {
                _ if starts_with_separator(rest) => return read_tree(&rest[2..], path, paths),
                [word, alias, ..] if is(word, "as") => paths.push((alias.to_string(), path)),
                _ => paths.push((name.to_string(), path)),
            }
            rest
        }
        [TokenTree::Group(list), rest @ ..] if list.delimiter() == Delimiter::Brace => {
            let list = Vec::from_iter(list.stream());
            for item in list.split(|token| token.to_string() == ",") {
                if !item.is_empty() {
                    read_tree(item, path.clone(), paths);
                }
            }
            rest
        }
        // A glob, or type arguments.
        _ => {
            paths.push((String::new(), path));
            tokens
        }
    }
}
