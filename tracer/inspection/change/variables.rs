//! Finds variables at program scope in a source, since NVIDIA's driver does not report them.

use crate::wire::Parameter;
use crate::wire::source::without_comments;

/// Whether it plainly declares one that a kernel may write. Macros and includes may hide others.
pub fn are_declared_in(source: &str) -> bool {
    let (code, mut depth, mut outside) = (without_comments(source), 0_usize, String::new());
    let code = code.replace("\\\r\n", " ").replace("\\\n", " ");
    let lines = code.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#'));
    for character in lines.flat_map(str::chars) {
        match character {
            '{' => depth += 1,
            '}' => {
                depth = depth.saturating_sub(1);
                outside.push_str(if depth == 0 { "{};" } else { "" });
            }
            _ if depth == 0 => outside.push(character),
            _ => {}
        }
    }
    outside.split(';').any(is_variable)
}

fn is_variable(statement: &str) -> bool {
    let first = statement.split(['=', ',', '[']).next().unwrap_or_default().trim();
    let declared = Parameter::parse(first.strip_prefix("static ").unwrap_or(first));
    declared.is_some_and(|variable| {
        !variable.is_read_only
            && !first.starts_with("typedef")
            && (variable.numeric().is_some() || variable.type_name.starts_with("global "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_writable_variable_outside_all_functions_counts() {
        let has = |text| are_declared_in(&format!("void f() {{ int a; }}\n{text}\nvoid g() {{}}"));
        for text in ["global int n = 2;", "static float x[4] = {1, 2};", "__global state s, t;"] {
            assert!(has(text), "{text}");
        }
        for text in [
            "__constant int n = 2;",
            "CONSTANT uint table[2] = {1, 2};",
            "const sampler_t s = 0;",
            "typedef global int *pointer;",
            "struct s { int a; global int *b; };",
            "int h(global int *a, int b);",
            "kernel void k(global int *a, int b) { global int *c = a; }",
            "#define A \\\n int a;\n// int b;",
        ] {
            assert!(!has(text), "{text}");
        }
    }
}
