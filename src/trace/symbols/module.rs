//! The symbols of one executable or library.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use addr2line::{Loader, gimli};
use cpp_demangle::DemangleOptions;
use object::{Object, ReadCache};

use crate::model::{Frame, demangle_cpp, fold_template_arguments, text};

/// Where distributions install debug information.
const DEBUG_DIRECTORY: &str = "/usr/lib/debug";

/// A file as it was when the program loaded it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ModuleFile {
    pub path: PathBuf,
    /// Empty if it has none.
    pub build_id: Vec<u8>,
}

/// A frame, with its function's name as the linker knows it.
pub struct Symbol {
    pub frame: Frame,
    pub linkage_name: String,
}

impl From<Frame> for Symbol {
    fn from(frame: Frame) -> Self {
        Self { frame, linkage_name: String::new() }
    }
}

impl ModuleFile {
    /// `None` if the file has gone or been replaced, since its symbols would then be wrong.
    pub fn open(&self) -> Option<Loader> {
        let hex: String = self.build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        let installed = hex.split_at_checked(2).map(|(first, rest)| {
            format!("{DEBUG_DIRECTORY}/.build-id/{first}/{rest}.debug").into()
        });
        let mut candidates = installed.into_iter().chain(self.linked_files());
        // Every stack has the C library, and inflating its debug file takes a tenth of a second.
        let is_wanted = !self.build_id.is_empty() && !self.path.ends_with("libc.so.6");
        let separate = candidates.find(|path| is_wanted && self.is_build_of(path));
        let own = || Some(self.path.clone()).filter(|path| self.is_build_of(path));
        Loader::new(separate.or_else(own)?).ok()
    }

    /// Where `objcopy --add-gnu-debuglink` may have pointed.
    fn linked_files(&self) -> Vec<PathBuf> {
        let name = inspect(&self.path, |file| {
            Some(String::from_utf8_lossy(file.gnu_debuglink().ok()??.0).into_owned())
        });
        let Some((name, directory)) = name.zip(self.path.parent()) else { return Vec::new() };
        vec![directory.join(&name), directory.join(".debug").join(&name)]
    }

    fn is_build_of(&self, path: &Path) -> bool {
        let build_id = inspect(path, |file| Some(file.build_id().ok()?.unwrap_or(&[]).to_vec()));
        build_id.as_ref() == Some(&self.build_id)
    }

    pub fn raw_frame(&self, offset: u64) -> Frame {
        let module = Some(text::line(&self.path.to_string_lossy()));
        Frame { module, offset: Some(offset), ..Frame::default() }
    }

    /// The symbols at an offset: each inlined call, and then the function that holds them.
    pub fn look_up(&self, loader: Option<&Loader>, offset: u64) -> Vec<Symbol> {
        let symbol = |name: Option<&str>, location: Option<addr2line::Location>| {
            let frame = Frame {
                function: name.map(|name| text::name(demangled(name).as_bytes())),
                file: location.as_ref().and_then(|location| location.file).map(text::line),
                line: location.and_then(|location| location.line),
                ..self.raw_frame(offset)
            };
            Symbol { frame, linkage_name: name.unwrap_or_default().to_owned() }
        };
        let in_table = loader.and_then(|loader| loader.find_symbol(offset));
        let mut symbols = Vec::new();
        if let Some(mut frames) = loader.and_then(|loader| loader.find_frames(offset).ok()) {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                symbols.push(symbol(name.as_deref().or(in_table), frame.location));
            }
        }
        if symbols.is_empty() {
            symbols.push(symbol(in_table, None));
        }
        symbols
    }
}

/// Without parameters or a result type, and without template arguments if they would have it cut.
fn demangled(name: &str) -> String {
    let as_cpp = || demangle_cpp(name, &DemangleOptions::new().no_params().no_return_type());
    let as_rust = name.starts_with('_').then(|| addr2line::demangle(name, gimli::DW_LANG_Rust));
    let whole = as_rust.flatten().or_else(as_cpp).unwrap_or_else(|| name.to_owned());
    fold_template_arguments(&whole, text::MAX_NAME_CHARS)
}

fn inspect<T>(
    path: &Path,
    read: impl for<'a> FnOnce(object::File<'a, &'a ReadCache<File>>) -> Option<T>,
) -> Option<T> {
    // Opening a pipe would block.
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    read(object::File::parse(&ReadCache::new(File::open(path).ok()?)).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_parameters_and_c_names_stay() {
        for (name, shown) in [
            ("f", "f"),
            ("_Zebra", "_Zebra"),
            ("_ZN3sim4Grid4loadERKN2cl7ContextEi", "sim::Grid::load"),
            ("_ZNK3sim4Grid4sizeEv", "sim::Grid::size"),
            ("_Z6uploadIfEPvPKT_m", "upload<float>"),
            ("_ZN3sim4step17h0123456789abcdefE", "sim::step"),
        ] {
            assert_eq!(demangled(name), shown);
        }
        assert_eq!(demangled(&format!("_ZN4gridI300{:x>300}E5relaxEv", "")), "grid<…>::relax");
    }
}
