//! One frame of a call stack, and how it is named.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{fold_template_arguments, text};

/// A longer function is shown without its template arguments.
const MAX_FUNCTION_CHARS: usize = 60;
const SYSTEM_HEADERS: [&str; 3] =
    ["/usr/include/", "/usr/local/include/", "/usr/local/cuda/include/"];

/// A stack frame.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Frame {
    /// Demangled, without its parameters. Past 256 characters, `<…>` stands for template arguments.
    pub function: Option<String>,
    /// The path of the source file.
    pub file: Option<String>,
    /// The line in `file`, from 1.
    pub line: Option<u32>,
    /// The path of the executable or library. A Python frame has none, and no offset.
    pub module: Option<String>,
    /// An address within the call instruction, as `addr2line -e MODULE` takes it.
    pub offset: Option<u64>,
    /// The installed Python package that it is in, if that is outside `site-packages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// It is in a library, a binding or a wrapper, and was passed over in choosing the site.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_skipped: bool,
}

impl Frame {
    pub fn is_python(&self) -> bool {
        self.module.is_none() && self.offset.is_none()
    }

    /// Its source file, or else its module.
    pub fn path(&self) -> Option<&str> {
        self.file.as_deref().or(self.module.as_deref())
    }

    pub fn python_package(&self) -> Option<&str> {
        let path = self.module.as_deref().or(self.file.as_deref())?;
        self.package
            .as_deref()
            .or(path.rsplit_once("-packages/").and_then(|(_, inside)| inside.split('/').next()))
    }

    /// What follows `include` in an installed header's path, up to the next slash.
    pub fn header_library(&self) -> Option<&str> {
        let file = self.file.as_deref()?;
        SYSTEM_HEADERS.iter().find_map(|directory| file.strip_prefix(directory))?.split('/').next()
    }

    /// The library of headers, the Python package, or else the file of the library, that it is in.
    pub fn library(&self) -> Option<&str> {
        let path = self.module.as_deref().or(self.file.as_deref())?;
        let package = self.python_package().filter(|_| self.is_python());
        self.header_library().or(package).or(path.rsplit('/').next())
    }

    /// A line that the compiler has inlined or unrolled has many addresses, and is still one place.
    pub fn place(&self) -> (Option<&str>, Option<u64>) {
        match self.line {
            Some(line) => (self.file.as_deref(), Some(line.into())),
            None => (self.module.as_deref().or(self.file.as_deref()), self.offset),
        }
    }

    /// As it displays, but where there are too few columns, template arguments give way first, then
    /// an offset, and then the function's name.
    pub fn shortened(&self, columns: usize) -> String {
        const MIN_FUNCTION_COLUMNS: usize = 8;
        let whole = self.to_string();
        if whole.chars().count() <= columns {
            return text::shorten(&whole, columns);
        }
        let function = self.function.as_deref().map(|name| fold_template_arguments(name, 0));
        let folded = Self { function, ..self.clone() };
        let (whole, function) =
            (folded.to_string(), folded.function.as_deref().unwrap_or_default());
        if self.line.is_none() && !function.is_empty() && whole.chars().count() > columns {
            let module = self.module.as_deref().and_then(|path| path.rsplit('/').next());
            let named = module.map(|module| format!("{function} ({module})"));
            let fitting = named.filter(|named| named.chars().count() <= columns);
            return fitting.unwrap_or_else(|| text::shorten(function, columns));
        }
        let place = &whole[function.len()..];
        let room = columns.saturating_sub(place.chars().count()).max(MIN_FUNCTION_COLUMNS);
        text::shorten(&(text::shorten(function, room) + place), columns)
    }
}

/// `step (sim.c:140)`, or without debug information `step (sim+0x11c9)`, or `sim+0x11c9`.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = |path: &'_ str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let place = match (self.file.as_deref(), self.line, self.module.as_deref(), self.offset) {
            (Some(file), Some(line), ..) => Some(format!("{}:{line}", name(file))),
            (.., Some(module), Some(offset)) => Some(format!("{}+{offset:#x}", name(module))),
            (file, _, module, offset) => {
                file.or(module).map(name).or(offset.map(|address| format!("{address:#x}")))
            }
        };
        let function = self.function.as_deref();
        match (function.map(|name| fold_template_arguments(name, MAX_FUNCTION_CHARS)), place) {
            (Some(function), Some(place)) => write!(out, "{function} ({place})"),
            (Some(function), None) => out.write_str(&function),
            (None, place) => out.write_str(place.as_deref().unwrap_or("?")),
        }
    }
}

/// The user's additions to the rules for call sites: parts of the names of functions, files or
/// modules, in lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SiteRules {
    pub skipped: Vec<String>,
    /// These count as the user's code although they are installed, or look like wrappers.
    pub own: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_shows_the_best_that_is_known() {
        let mut frame = Frame { offset: Some(0x11c9), ..Frame::default() };
        assert_eq!(frame.to_string(), "0x11c9");
        frame.module = Some("/opt/sim".into());
        assert_eq!(frame.to_string(), "sim+0x11c9");
        frame.function = Some("step".into());
        assert_eq!(frame.to_string(), "step (sim+0x11c9)");
        assert_eq!(
            [17, 16, 9].map(|columns| frame.shortened(columns)),
            ["step (sim+0x11c9)", "step (sim)", "step"]
        );
        (frame.file, frame.line) = (Some("/src/sim.c".into()), Some(140));
        assert_eq!(frame.to_string(), "step (sim.c:140)");
        frame.function = Some("ocean::Grid::advance".into());
        assert_eq!(frame.shortened(23), "ocean…vance (sim.c:140)");
    }
}
