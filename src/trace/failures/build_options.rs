//! What may be wrong with a build's options.

/// Each may have its value in the next word.
const WITH_VALUE: [&str; 6] = ["-D", "-I", "-U", "-x", "-s", "-include"];
/// From the specification's sections on compiler and linker options.
const STANDARD: &str = "-w -Werror -g -create-library -enable-link-options -cl-opt-disable \
    -cl-single-precision-constant -cl-denorms-are-zero -cl-fp32-correctly-rounded-divide-sqrt \
    -cl-strict-aliasing -cl-uniform-work-group-size -cl-no-subgroup-ifp -cl-mad-enable \
    -cl-no-signed-zeros -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math \
    -cl-kernel-arg-info";
const STANDARD_PREFIXES: [&str; 3] = ["-D", "-I", "-cl-std="];

/// A space between double quotes ends no word.
fn words(options: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let ends_word = move |c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    };
    options.split(ends_word).filter(|word| !word.is_empty()).collect()
}

/// The rest of a path or a definition that has a space in it.
pub fn stray_word(options: &str) -> Option<String> {
    let words = words(options);
    let takes_value = |word: &str| WITH_VALUE.contains(&word);
    let at = (1..words.len()).find(|&at| {
        let is_of_path_or_macro = match words[..at] {
            [.., last] if takes_value(last) => false,
            [.., option, _] if takes_value(option) => true,
            _ => words[at - 1].starts_with("-D") || words[at - 1].starts_with("-I"),
        };
        is_of_path_or_macro && !words[at].starts_with('-')
    })?;
    Some(format!("`{}` is no option: a space cuts it off from `{}`", words[at], words[at - 1]))
}

/// The first option that only some drivers can know, or else a version that the device may lack.
pub fn not_standard(options: &str) -> Option<String> {
    let words = words(options);
    let is_standard = |at: usize| {
        STANDARD.split(' ').any(|option| option == words[at])
            || STANDARD_PREFIXES.iter().any(|prefix| words[at].starts_with(prefix))
            || at > 0 && WITH_VALUE.contains(&words[at - 1])
    };
    let version = || words.iter().find_map(|word| word.strip_prefix("-cl-std="));
    match (0..words.len()).find(|&at| !is_standard(at)) {
        Some(at) => Some(format!("`{}` is not a standard option", words[at])),
        None => {
            version().map(|version| format!("all are standard, but the device may lack {version}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_in_a_path_or_a_macro_leaves_a_stray_word() {
        for (options, stray) in
            [("-I /a b -w", "b"), ("-I/a b", "b"), ("-w\t-DT=unsigned int", "int")]
        {
            assert!(stray_word(options).unwrap().starts_with(&format!("`{stray}`")), "{options}");
        }
        for options in ["", "-I", "-I a -D b", "-I \"a b\" -w", "-x spir -mllvm flag", "word"] {
            assert_eq!(stray_word(options), None, "{options}");
        }
    }

    #[test]
    fn a_vendors_option_is_named_before_a_version() {
        let reason = not_standard("-cl-std=CL2.0 -D A -cl-nv-verbose").unwrap();
        assert_eq!(reason, "`-cl-nv-verbose` is not a standard option");
        assert!(not_standard("-cl-std=CL2.0 -cl-mad-enable").unwrap().ends_with("lack CL2.0"));
        assert_eq!(not_standard("-I a -DB -w"), None);
    }
}
