//! Rules about the repository itself.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(path: &Path, extension: &str) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path(), extension)).collect(),
        Err(_) => {
            Vec::from_iter(path.extension().filter(|&it| it == extension).map(|_| path.into()))
        }
    }
}

/// The modules in the order of the table in docs/architecture.md.
fn layers() -> Vec<String> {
    let text = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let names = text.lines().filter_map(|line| line.strip_prefix("| `src/")?.split_once('`'));
    names.map(|(name, _)| name.trim_end_matches(".rs").to_owned()).collect()
}

/// Each source file, with the top-level module that it belongs to.
fn sources() -> Vec<(String, PathBuf, String)> {
    let src = root().join("src");
    let describe = |path: PathBuf| {
        let top = Path::new(path.strip_prefix(&src).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap().to_owned();
        let text = fs::read_to_string(&path).unwrap();
        (module, path, text)
    };
    files(&src, "rs").into_iter().map(describe).filter(|(module, ..)| module != "main").collect()
}

/// The top-level modules that `crate::…` paths name, in braces or not.
fn imports(text: &str) -> Vec<String> {
    let word = |text: &str| -> String {
        text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let mut names = Vec::new();
    for rest in text.split("crate::").skip(1) {
        let mut depth = 0;
        names.push(word(rest));
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn imports_are_found_in_every_spelling() {
    let text = "use crate::a::{x, y};\nuse crate::{b::{z, w},\n c};\ncrate::d::f();";
    assert_eq!(imports(text), ["a", "b", "c", "d"]);
}

#[test]
fn imports_point_one_way() {
    let layers = layers();
    let place = |module: &String| {
        let place = layers.iter().position(|layer| layer == module);
        place.unwrap_or_else(|| panic!("{module} is not in docs/architecture.md"))
    };
    for (module, path, text) in sources() {
        let own = place(&module);
        for import in imports(&text) {
            assert!(place(&import) <= own, "{} imports {import}", path.display());
        }
    }
}

#[test]
fn each_library_stays_in_its_module() {
    let homes = [("ratatui", "ui"), ("opencl3", "opencl"), ("nvml_wrapper", "sensors")];
    for (module, path, text) in sources() {
        for (library, home) in homes {
            let is_used = text
                .match_indices(&format!("{library}::"))
                .any(|(at, _)| !text[..at].ends_with(['"', '<']));
            assert!(!is_used || module == home, "{} uses {library}", path.display());
        }
    }
}

#[test]
fn the_manual_links_only_to_files_that_exist() {
    let mut links = 0;
    for page in files(&root().join("docs"), "md").into_iter().chain([root().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{}: {target}", page.display());
            links += 1;
        }
    }
    assert!(links > 0);
}
