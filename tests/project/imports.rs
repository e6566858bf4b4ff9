//! The import graph of the source files, read from their text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::{files, root};

/// For each module, such as `ui::widgets::table`, the other modules that its file names.
pub type Graph = BTreeMap<String, BTreeSet<String>>;

/// The graph of `src`. The crate's root is left out.
pub fn of_crate() -> Graph {
    let src = root().join("src");
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&src).unwrap().with_extension("");
        let module = name.to_str().unwrap().trim_end_matches("/mod").replace('/', "::");
        (module, fs::read_to_string(path).unwrap())
    };
    let mut sources: BTreeMap<_, _> = files(&src, "rs").into_iter().map(read).collect();
    sources.remove("main");
    graph(&sources)
}

fn graph(sources: &BTreeMap<String, String>) -> Graph {
    let imports = |(module, text): (&String, &String)| {
        // In a unit test's module, `super` is the file itself.
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let targets = paths(code).into_iter().filter_map(|path| resolve(module, &path, sources));
        (module.clone(), targets.filter(|target| target != module).collect())
    };
    sources.iter().map(imports).collect()
}

/// Every path of two or more segments outside comments, with `a::{b, c}` expanded.
fn paths(code: &str) -> Vec<String> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let (mut paths, mut prefixes, mut word) = (Vec::new(), Vec::<String>::new(), String::new());
    for c in lines.flat_map(|line| line.chars().chain(['\n'])) {
        if c.is_alphanumeric() || c == '_' || c == ':' {
            word.push(c);
            continue;
        }
        let path = format!("{}{word}", prefixes.last().map_or("", String::as_str));
        if c == '{' && word.ends_with("::") {
            prefixes.push(path);
        } else if !word.is_empty() && path.contains("::") {
            paths.push(path);
        }
        if c == '}' {
            prefixes.pop();
        }
        word.clear();
    }
    paths
}

/// The module whose file `path` leads to from `module`. `None` for other crates and local names.
fn resolve(module: &str, path: &str, sources: &BTreeMap<String, String>) -> Option<String> {
    let mut absolute: Vec<_> = module.split("::").collect();
    for segment in path.split("::") {
        match segment {
            "crate" => absolute.clear(),
            "super" => _ = absolute.pop(),
            "self" => {}
            name => absolute.push(name),
        }
    }
    let mut prefixes = (1..=absolute.len()).rev().map(|length| absolute[..length].join("::"));
    prefixes.find(|prefix| sources.contains_key(prefix))
}

/// The modules that are on an import cycle, or between two.
pub fn in_cycles(mut graph: Graph) -> Vec<String> {
    loop {
        let before = graph.clone();
        graph.retain(|module, imports| {
            imports.iter().any(|import| before.contains_key(import))
                && before.values().any(|imports| imports.contains(module))
        });
        if graph.len() == before.len() {
            return graph.into_keys().collect();
        }
    }
}

fn graph_of(sources: &[(&str, &str)]) -> Graph {
    graph(&sources.iter().map(|&(module, text)| (module.into(), text.into())).collect())
}

#[test]
fn imports_are_found_in_every_spelling() {
    let text = "use crate::a::{x, y};\nuse crate::{b::{z, w},\n c};\nfn f() { super::d::f(); }\n\
                use self::e::E; g::f(); use super::*; std::h::f();\n// crate::h::f()";
    let modules = ["a", "b", "c", "m", "m::d", "m::n::e", "m::n::g"];
    let mut sources = Vec::from(modules.map(|module| (module, "")));
    sources.extend([("h", ""), ("m::n", text)]);
    assert_eq!(Vec::from_iter(&graph_of(&sources)["m::n"]), modules);
}

#[test]
fn a_cycle_through_a_parent_is_found() {
    let with_leaf = |leaf| {
        let (parent, child) = ("pub use b::B; use crate::z::Z;", "use super::c::C;");
        let sources =
            [("a", parent), ("a::b", child), ("a::c", leaf), ("y", "crate::a::B"), ("z", "")];
        in_cycles(graph_of(&sources))
    };
    assert_eq!(with_leaf("use super::WIDE;"), ["a", "a::b", "a::c"]);
    assert_eq!(with_leaf("use crate::z::WIDE;"), [""; 0]);
}
