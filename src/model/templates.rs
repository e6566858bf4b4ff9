//! Shortens the names of C++ templates and generic Rust functions.

/// Longer ones first, so that each matches whole.
const BRACKET_OPERATORS: [&str; 11] =
    ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"];

/// `solve<matrix<float>>::run` becomes `solve<…>::run`, if it has more than `max_chars`.
///
/// Brackets that begin a name or a scope stay: `<module>`, `f.<locals>.g`, `<T as Drop>::drop`.
pub fn fold_template_arguments(function: &str, max_chars: usize) -> String {
    if function.chars().count() <= max_chars {
        return function.to_owned();
    }
    let (mut folded, mut rest) = (String::new(), function);
    while let Some(next) = rest.chars().next() {
        let operator = BRACKET_OPERATORS.iter().find(|symbol| rest.starts_with(*symbol));
        let length = match operator.filter(|_| folded.ends_with("operator")) {
            Some(symbol) => symbol.len(),
            None if next == '<' && !folded.is_empty() && !folded.ends_with(['.', ':']) => {
                folded.push_str("<…>");
                rest = after_arguments(rest);
                continue;
            }
            None => next.len_utf8(),
        };
        folded.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    folded
}

/// What follows the bracket that closes the first one. In parentheses, brackets may be comparisons.
fn after_arguments(text: &str) -> &str {
    let (mut brackets, mut parentheses) = (0, 0);
    for (at, letter) in text.char_indices() {
        match letter {
            '(' => parentheses += 1,
            ')' => parentheses -= 1,
            '<' if parentheses == 0 => brackets += 1,
            '>' if parentheses == 0 && !text[..at].ends_with('-') => brackets -= 1,
            _ => {}
        }
        if brackets == 0 {
            return &text[at + 1..];
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_template_arguments_are_folded() {
        for (name, folded) in [
            ("v::solve<m<float, 1u>, tag<int> >::run<int>", "v::solve<…>::run<…>"),
            ("vec<float>::operator<< <int>", "vec<…>::operator<< <…>"),
            ("vec<float>::operator+=<int>", "vec<…>::operator+=<…>"),
            ("ptr<a>::operator->", "ptr<…>::operator->"),
            ("pick<((N)>(1)), void (*)(a<b>)>::run", "pick<…>::run"),
            ("<sim::Grid<f32> as Drop>::drop", "<sim::Grid<…> as Drop>::drop"),
            ("call<fn() -> u8>::run", "call<…>::run"),
            ("outer.<locals>.<lambda>", "outer.<locals>.<lambda>"),
        ] {
            assert_eq!(fold_template_arguments(name, 0), folded);
            assert_eq!(fold_template_arguments(name, name.len()), name);
        }
    }

    #[test]
    fn folding_any_text_twice_changes_nothing_more() {
        let parts = ["<", ">", "(", ")", "-", "::", "operator", "é", " ", "="];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let name: String = (0..12).map(|_| random.choice(parts).unwrap()).collect();
            let once = fold_template_arguments(&name, 0);
            assert_eq!(fold_template_arguments(&once, 0), once, "{name}");
        }
    }
}
