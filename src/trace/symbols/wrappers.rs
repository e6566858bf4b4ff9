//! Recognizes by its name a function that only wraps an allocation or another OpenCL call.

const VERBS: [&str; 8] =
    ["alloc", "allocate", "allocator", "malloc", "calloc", "realloc", "reallocate", "enqueue"];
/// These are verbs only with `buffer`.
const WEAK_VERBS: [&str; 2] = ["create", "new"];
/// These are verbs only with a name of OpenCL or of the device.
const CALL_VERBS: [&str; 7] = ["read", "write", "copy", "finish", "flush", "wait", "build"];
const API_WORDS: [&str; 5] = ["cl", "ocl", "opencl", "gpu", "device"];
/// Words that do not say what the memory or the command is for.
const GENERIC_WORDS: [&str; 36] = [
    "cl", "ocl", "opencl", "gpu", "device", "dev", "host", "buffer", "buf", "mem", "memory",
    "image", "svm", "usm", "pinned", "checked", "safe", "try", "or", "die", "with", "flags",
    "kernel", "2d", "local", "args", "internal", "to", "from", "for", "raw", "constant",
    "rowpitch", "program", "event", "events",
];
const CALL_PREFIXES: [&str; 5] = ["clCreate", "clEnqueue", "clSVMAlloc", "clFinish", "clWaitFor"];
/// A project's prefix, as in `dt_opencl_alloc_device`.
const MAX_PREFIX_LETTERS: usize = 2;

/// `allocate_buffer` and `hc_clCreateBuffer` are wrappers. `allocate_grid` says what it is for.
pub fn is_wrapper(function: &str) -> bool {
    let name = unqualified(function);
    let words = words(&name);
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let is_generic = |(index, word): (usize, &String)| {
        [&VERBS[..], &WEAK_VERBS, &CALL_VERBS, &GENERIC_WORDS]
            .iter()
            .any(|words| words.contains(&word.as_str()))
            || index == 0 && word.len() <= MAX_PREFIX_LETTERS
    };
    CALL_PREFIXES.iter().any(|prefix| name.contains(prefix))
        || (has_any(&VERBS)
            || has_any(&WEAK_VERBS) && has_any(&["buffer"])
            || has_any(&CALL_VERBS) && has_any(&API_WORDS))
            && words.iter().enumerate().all(is_generic)
}

/// The name without its scopes and template arguments.
fn unqualified(function: &str) -> String {
    let mut depth = 0;
    let is_outside_brackets = |letter: &char| {
        depth += i32::from(*letter == '<') - i32::from(*letter == '>');
        depth == 0 && *letter != '>'
    };
    let plain: String = function.chars().filter(is_outside_brackets).collect();
    plain.rsplit([':', '.']).next().unwrap_or_default().to_owned()
}

/// The words of a name in snake case or camel case, in lower case.
fn words(name: &str) -> Vec<String> {
    let name = name.replace("OpenCL", "Opencl");
    let parts = name.split('_').flat_map(|part| {
        part.as_bytes()
            .chunk_by(|left, right| !left.is_ascii_lowercase() || !right.is_ascii_uppercase())
    });
    parts.map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_has_a_name_that_says_nothing_else() {
        let wrappers = "allocate xx_malloc dt_opencl_alloc_device_buffer hc_clCreateBuffer \
            Pool<a::B>::allocate<float> Context.create_buffer allocOpenCLBuffer gpuMalloc \
            dt_opencl_finish copyToDevice dt_opencl_build_program";
        let others = "main helper allocate_grid create Grid::load Allocator::grow <module> new é \
            read write_image copy_grid_to_device";
        assert_eq!(wrappers.split(' ').find(|name| !is_wrapper(name)), None);
        assert_eq!(others.split(' ').find(|name| is_wrapper(name)), None);
    }
}
