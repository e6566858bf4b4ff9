//! The import graph of the source files, read from their text.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::{files, root};

/// For each module, such as `ui::widgets::table`, the other modules that its file names.
pub type Graph = BTreeMap<String, BTreeSet<String>>;

/// The graph of `src` or `tracer`. The crate's root is left out.
pub fn of_crate(directory: &str) -> Graph {
    let directory = root().join(directory);
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&directory).unwrap().with_extension("");
        let module = name.to_str().unwrap().trim_end_matches("/mod").replace('/', "::");
        (module, fs::read_to_string(path).unwrap())
    };
    let sources = files(&directory, "rs").into_iter().map(read);
    graph(sources.filter(|(module, _)| module != "main" && module != "lib"))
}

struct Source {
    paths: Vec<String>,
    definitions: BTreeSet<String>,
}

type Sources = BTreeMap<String, Source>;

fn graph(texts: impl Iterator<Item = (String, String)>) -> Graph {
    let parse = |(module, text): (String, String)| {
        // In a unit test's module, `super` is the file itself.
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        (module, Source { paths: paths(code), definitions: definitions(code) })
    };
    let sources: Sources = texts.map(parse).collect();
    let imports = |(module, source): (&String, &Source)| {
        let targets = source.paths.iter().filter_map(|path| {
            let (target, name) = resolve(module, path, &sources)?;
            // Another top-level module is imported as a whole, whatever it re-exports.
            let is_inside = target != *module && top_level(&target) == top_level(module);
            Some(is_inside.then(|| origin(&target, &name, &sources)).flatten().unwrap_or(target))
        });
        (module.clone(), targets.filter(|target| target != module).collect())
    };
    sources.iter().map(imports).collect()
}

pub fn top_level(module: &str) -> &str {
    module.split("::").next().unwrap()
}

fn definitions(code: &str) -> BTreeSet<String> {
    let words = Vec::from_iter(code.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let keywords = ["struct", "enum", "trait", "type", "fn", "const", "static"];
    words.windows(2).filter(|pair| keywords.contains(&pair[0])).map(|pair| pair[1].into()).collect()
}

/// Every path of two or more segments outside comments, with `a::{b, c}` expanded. `a::*` is `a::`.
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

/// The module whose file `path` leads to from `module`, and the name that it takes from that file.
/// `None` for other crates.
fn resolve(module: &str, path: &str, sources: &Sources) -> Option<(String, String)> {
    let mut absolute: Vec<_> = module.split("::").collect();
    for segment in path.split("::") {
        match segment {
            "crate" => absolute.clear(),
            "super" => _ = absolute.pop(),
            "self" => {}
            name => absolute.push(name),
        }
    }
    (1..=absolute.len()).rev().find_map(|length| {
        let (prefix, name) = (absolute[..length].join("::"), absolute.get(length).unwrap_or(&""));
        sources.contains_key(&prefix).then(|| (prefix, name.to_string()))
    })
}

/// The file that defines `name`, if `module` only passes it on.
fn origin(module: &str, name: &str, sources: &Sources) -> Option<String> {
    if name.is_empty() || sources[module].definitions.contains(name) {
        return None;
    }
    let paths = sources[module].paths.iter();
    paths.filter(|path| path.ends_with(name) || path.ends_with("::")).find_map(|path| {
        let (target, taken) = resolve(module, path, sources)?;
        // Only children are searched further, so the search ends.
        let is_child = target.starts_with(&format!("{module}::"));
        let is_named = taken == name && target != module;
        if !is_child || !(is_named || path.ends_with("::")) {
            return is_named.then_some(target);
        }
        let is_here = is_named || sources[&target].definitions.contains(name);
        // `*` does not pass on what the child has imported for itself.
        let deeper = origin(&target, name, sources);
        deeper
            .filter(|deeper| is_named || deeper.starts_with(&format!("{target}::")))
            .or(is_here.then_some(target))
    })
}

/// The imports that lie on a circle of files inside one top-level module, as `a -> b`.
pub fn circles(graph: &Graph) -> Vec<String> {
    let mut graph = graph.clone();
    for (module, imports) in &mut graph {
        imports.retain(|import| top_level(import) == top_level(module));
    }
    let mut circles = Vec::new();
    for (start, imports) in &graph {
        for first in imports {
            let (mut reached, mut pending) = (BTreeSet::new(), vec![first]);
            while let Some(module) = pending.pop() {
                pending.extend(graph[module].iter().filter(|&import| reached.insert(import)));
            }
            circles.extend(reached.contains(start).then(|| format!("{start} -> {first}")));
        }
    }
    circles
}

fn graph_of(sources: &[(&str, &str)]) -> Graph {
    graph(sources.iter().map(|&(module, text)| (module.into(), text.into())))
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
fn a_name_is_followed_to_the_file_that_defines_it() {
    let with_leaf = |leaf: &str| {
        let parent = "pub use b::B; pub use c::*; const WIDE: u8 = 1;";
        let (child, leaf) = ("use super::C; pub struct B;", format!("{leaf} pub struct C;"));
        circles(&graph_of(&[("a", parent), ("a::b", child), ("a::c", &leaf), ("z", "")]))
    };
    assert_eq!(with_leaf("use crate::z::WIDE;"), [""; 0]);
    assert_eq!(with_leaf("use super::B;"), ["a::b -> a::c", "a::c -> a::b"]);
    assert_eq!(
        with_leaf("use super::WIDE;"),
        ["a -> a::b", "a -> a::c", "a::b -> a::c", "a::c -> a"]
    );
}
