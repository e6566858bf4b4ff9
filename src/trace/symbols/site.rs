//! Chooses a stack's call site.

use std::sync::Arc;

use super::module::Symbol;
use crate::model::{Frame, StackTrace};

/// Namespaces of OpenCL's C++ bindings, and of the standard library, through which they are put in
/// containers. They are mangled, because a demangled template starts with its result's type.
const MANGLED_NAMESPACES: [&str; 6] =
    ["_ZN2cl", "_ZNK2cl", "_ZNSt", "_ZNKSt", "_ZSt", "_ZN9__gnu_cxx"];
const HEADERS: [&str; 4] = ["/CL/opencl.hpp", "/CL/cl2.hpp", "/CL/cl.hpp", "/include/c++/"];
const RUST_CRATES: [&str; 2] = ["cl3::", "opencl3::"];

/// Leaves out the loader's frames, and takes as the site the first that is not in the bindings.
pub fn trace(symbols: Vec<Symbol>) -> StackTrace {
    let symbols: Vec<_> = symbols.into_iter().skip_while(|it| is_in_loader(&it.frame)).collect();
    let site = symbols.iter().position(|symbol| !is_in_bindings(symbol)).unwrap_or(0);
    let frames: Vec<_> = symbols.into_iter().map(|symbol| Arc::new(symbol.frame)).collect();
    StackTrace { site: frames.get(site).cloned(), frames }
}

/// Wheels bundle it as `libOpenCL-<hash>.so`.
fn is_in_loader(frame: &Frame) -> bool {
    let name = frame.module.as_deref().and_then(|path| path.rsplit('/').next());
    name.is_some_and(|name| name.starts_with("libOpenCL.") || name.starts_with("libOpenCL-"))
}

fn is_in_bindings(Symbol { frame, linkage_name }: &Symbol) -> bool {
    let function = frame.function.as_deref().unwrap_or_default().trim_start_matches('<');
    let file = frame.file.as_deref().unwrap_or_default();
    MANGLED_NAMESPACES.iter().any(|prefix| linkage_name.starts_with(prefix))
        || HEADERS.iter().any(|header| file.contains(header))
        || RUST_CRATES.iter().any(|prefix| function.starts_with(prefix))
}
