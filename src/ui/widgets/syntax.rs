//! Colours OpenCL C with the theme's styles.

use std::sync::LazyLock;

use ratatui::text::Span;
use synoptic::{Highlighter, TokOpt};

use crate::ui::styles::{StyleRole, Styles};

const KEYWORDS: &str = r"(?-u)\b(?:if|else|for|while|do|switch|case|default|break|continue|return|goto|sizeof|typedef|struct|union|enum|static|inline|extern|const|volatile|restrict|__attribute__|(?:__)?(?:kernel|global|local|constant|private|generic|read_only|write_only|read_write))\b";
const TYPES: &str = r"(?-u)\b(?:void|bool|signed|unsigned|(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)?|\w+_t)\b";

static RULES: LazyLock<Highlighter> = LazyLock::new(|| {
    let mut rules = Highlighter::new(1);
    rules.bounded("comment", r"/\*", r"\*/", false);
    rules.keyword("comment", "//.*");
    rules.keyword("literal", r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#);
    rules.keyword("literal", r"(?-u)\b[0-9](?:[eEpP][-+]|[\w.])*");
    rules.keyword("directive", r"^ *(# *[a-z]+)");
    rules.keyword("keyword", KEYWORDS);
    rules.keyword("type", TYPES);
    rules
});

/// Takes consecutive lines. It sees only those on the screen, so that a long source costs no more.
pub struct SyntaxColours(Highlighter);

impl SyntaxColours {
    /// `earlier` are the lines above the first, the nearest first. A comment may be open there.
    pub fn after<'a>(mut earlier: impl Iterator<Item = &'a str>) -> Self {
        let mut highlighter = RULES.clone();
        let is_open = |line: &str| {
            let opening = line.rfind("/*").filter(|&at| {
                !line[..at].contains("//") && line[..at].matches('"').count().is_multiple_of(2)
            });
            let closing = line.rfind("*/");
            opening.or(closing).map(|_| opening > closing)
        };
        if earlier.find_map(is_open) == Some(true) {
            highlighter.append("/*");
        }
        Self(highlighter)
    }

    pub fn next_line(&mut self, styles: &Styles, line: &str) -> Vec<Span<'static>> {
        self.0.append(line);
        let span = |token| match token {
            TokOpt::None(text) => styles.span(StyleRole::Text, text),
            TokOpt::Some(text, kind) => match &*kind {
                "comment" => styles.span(StyleRole::Dim, text),
                "keyword" => styles.span(StyleRole::Accent, text),
                "type" => Span::styled(text, styles.series(2)),
                "literal" => Span::styled(text, styles.series(1)),
                _ => Span::styled(text, styles.series(3)),
            },
        };
        self.0.line(self.0.atoms.len() - 1, line).into_iter().map(span).collect()
    }
}
