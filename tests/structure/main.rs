//! The rules of docs/architecture.md that the compiler does not know: the order of the layers, no
//! circles among files, and the calls that belong to one layer.

mod imports;

use std::path::Path;

use imports::{Crate, Module};
use petgraph::graphmap::DiGraphMap;

/// Each may import those before it.
const LAYERS: [&str; 13] = [
    "error", "device", "tensor", "expr", "launch", "eval", "interop", "comm", "grid", "spectral",
    "files", "step", "solve",
];

fn host() -> Crate {
    Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("host"))
}

/// The place of a module's layer. The crate's root and its prelude come after all.
fn layer(module: &Module) -> usize {
    match module.first().map(String::as_str) {
        None | Some("prelude" | "manual") => LAYERS.len(),
        Some(name) => (LAYERS.iter().position(|&layer| layer == name))
            .unwrap_or_else(|| panic!("`{name}` is not among the layers")),
    }
}

fn imports_from_below(source: &Crate) -> Vec<String> {
    let imports = source.imports().into_iter();
    imports
        .filter(|(from, to)| layer(to) > layer(from))
        .map(|(from, to)| format!("{} imports {}", from.join("/"), to.join("/")))
        .collect()
}

/// For each set of files that import each other, the imports among them.
fn circles(source: &Crate) -> Vec<String> {
    let graph = DiGraphMap::<_, ()>::from_edges(source.imports());
    let describe = |files: Vec<&Module>| {
        let among = graph.all_edges();
        let among = among.filter(|(from, to, ())| files.contains(from) && files.contains(to));
        Vec::from_iter(among.map(|(from, to, ())| format!("{} → {}", from.join("/"), to.join("/"))))
    };
    let sets = petgraph::algo::tarjan_scc(&graph).into_iter();
    sets.filter(|files| files.len() > 1)
        .map(|files| describe(files).join(", "))
        .collect()
}

#[test]
fn no_layer_imports_one_below_it() {
    let found = imports_from_below(&host());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let found = circles(&host());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn some_calls_belong_to_one_place() {
    let host = host();
    let users = |word: &str| {
        let files = host.0.iter().filter(|(_, file)| file.words.contains(word));
        Vec::from_iter(files.map(|(module, _)| module.join("/")))
    };
    for (word, places) in [
        ("cuLaunchKernel", &["device/"][..]),
        ("launch_raw", &["device/", "launch/command"]),
        ("load_capped", &["device/", "launch/store"]),
        ("PTX", &["launch/", "grid/point/pass"]),
        ("mpi", &["comm/"]),
    ] {
        let users = users(word);
        let is_allowed = |user: &String| places.iter().any(|place| user.starts_with(place));
        assert!(
            !users.is_empty() && users.iter().all(is_allowed),
            "`{word}` belongs in {places:?}, and is in {users:?}"
        );
    }
}

#[test]
fn the_checks_see_through_exports_macros_and_lists() {
    let source = Crate::parse([
        ("lib", "mod grid; mod tensor; pub use grid::Mesh as Grid;"),
        (
            "grid/mod",
            "mod a; mod b; pub use a::Mesh; pub(crate) use b::f;",
        ),
        ("grid/a", "use super::{f, MAX}; pub struct Mesh;"),
        ("grid/b", "pub fn f() { m!(crate::Grid::new()) }"),
        (
            "tensor/mod",
            "use crate::{grid::{f}, error::*}; mod tests { use crate::Grid; }",
        ),
    ]);
    assert_eq!(imports_from_below(&source), ["tensor imports grid/b"]);
    assert_eq!(circles(&source), ["grid/a → grid/b, grid/b → grid/a"]);
}
