//! The words typed after `/`.

/// Accepts text that contains all of the typed words, in any letter case.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    typed: String,
    words: Vec<String>,
}

impl Filter {
    const MAX_BYTES: usize = 200;

    pub fn typed(&self) -> &str {
        &self.typed
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut String)) {
        change(&mut self.typed);
        self.typed.truncate(self.typed.floor_char_boundary(Self::MAX_BYTES));
        self.words = self.typed.split_whitespace().map(str::to_lowercase).collect();
    }

    pub fn accepts(&self, text: &str) -> bool {
        self.accepts_parts(&[text])
    }

    /// Like `accepts` on the parts joined with spaces, without allocating.
    pub fn accepts_parts(&self, parts: &[&str]) -> bool {
        self.words.iter().all(|word| parts.iter().any(|part| contains_word(part, word)))
    }
}

/// Nearly all names are ASCII, which is searched without allocating.
fn contains_word(text: &str, word: &str) -> bool {
    match text.is_ascii() {
        true => text
            .as_bytes()
            .windows(word.len())
            .any(|window| window.eq_ignore_ascii_case(word.as_bytes())),
        false => text.to_lowercase().contains(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_must_occur_in_any_order_and_case() {
        let mut filter = Filter::default();
        filter.edit(|typed| typed.push_str(" SIM  größe"));
        assert!(filter.accepts("Größe of sim"));
        assert!(!filter.accepts("sim"));
        assert!(filter.accepts_parts(&["Sim", "GRÖßE"]));
    }

    #[test]
    fn a_long_paste_is_cut_between_characters() {
        let mut filter = Filter::default();
        filter.edit(|typed| typed.push_str(&"€".repeat(500)));
        assert_eq!(filter.typed(), "€".repeat(66));
    }
}
