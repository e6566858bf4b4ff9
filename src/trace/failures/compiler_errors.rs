//! The first errors of a failed build, each with its line of source.

use super::build_options;
use crate::model::text;

const ERRORS_QUOTED: usize = 3;
const MAX_COLUMNS: usize = 160;
/// Parts of the names that drivers give to a program's own source. Any other file is a header.
const OWN_FILES: [&str; 6] =
    ["<kernel>", "<source>", "<stdin>", "tempfile", "input.cl", "CompileSource"];

struct Diagnostic<'a> {
    file: &'a str,
    line: usize,
    message: &'a str,
}

/// `None` if the log is empty. One without errors in Clang's form gives its first lines.
pub fn summary(log: &str, source: &str) -> Option<String> {
    let lines = Vec::from_iter(log.lines());
    let quote = |at: usize| Some(quote(&parse(lines[at])?, &lines[at + 1..], source));
    let errors = Vec::from_iter((0..lines.len()).filter_map(quote));
    let mut quoted = Vec::from_iter(errors.iter().take(ERRORS_QUOTED).cloned());
    if errors.is_empty() {
        let mut telling = Vec::from_iter(lines.iter().filter(|line| !line.trim().is_empty()));
        telling.sort_by_key(|line| !line.to_lowercase().contains("error"));
        quoted.extend(
            telling
                .iter()
                .take(ERRORS_QUOTED)
                .map(|line| short(line.trim_end().trim_end_matches(':'))),
        );
    }
    if let more @ 1.. = errors.len().saturating_sub(ERRORS_QUOTED) {
        quoted.push(format!("and {more} more"));
    }
    (!quoted.is_empty()).then(|| quoted.join("; "))
}

/// Adds the options where they may be what is wrong.
pub fn with_options(errors: String, options: &str) -> String {
    match build_options::stray_word(options) {
        Some(stray) => format!("{errors}; {stray}"),
        None if !errors.contains("file not found") => errors,
        None if options.contains("-I") => {
            format!("{errors}; the options were `{}`", short(options))
        }
        None => format!("{errors}; the options name no directory with -I"),
    }
}

/// Clang writes `FILE:3:5: error: MESSAGE`, and PoCL `error: FILE:3:5: MESSAGE`.
fn parse(line: &str) -> Option<Diagnostic<'_>> {
    let (location, message) = match line.split_once("error: ")? {
        ("", rest) => rest.split_once(": ")?,
        (location, message) => (location.trim_end_matches("fatal ").strip_suffix(": ")?, message),
    };
    let mut parts = location.split(" <Spelling").next()?.rsplitn(3, ':');
    let [_column, line] = [parts.next()?.parse::<usize>().ok()?, parts.next()?.parse().ok()?];
    Some(Diagnostic { file: parts.next()?, line, message })
}

fn quote(&Diagnostic { file, line, message }: &Diagnostic, after: &[&str], source: &str) -> String {
    let is_own = OWN_FILES.iter().any(|own| file.contains(own)) || file.parse::<u32>().is_ok();
    let is_caret = |line: &str| line.contains('^') && line.chars().all(|c| " \t^~|".contains(c));
    let code = match after {
        [echo, caret, ..] if is_caret(caret) => {
            // Newer versions put the line's number in a margin.
            let margin = caret.find('|').map_or(0, |bar| bar + 1);
            echo.get(margin..)
        }
        _ if is_own && !source.contains("#line") => source.lines().nth(line.wrapping_sub(1)),
        _ => None,
    };
    let code = code.map(|code| format!(", in `{}`", short(code))).unwrap_or_default();
    let location = match is_own {
        true => format!("line {line}"),
        false => format!("{}:{line}", short(file.rsplit('/').next().unwrap_or(file))),
    };
    format!("{location}: {}{code}", short(message))
}

fn short(line: &str) -> String {
    text::shorten(&text::line(line.trim()), MAX_COLUMNS)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "kernel void k() {\r\n  y = 1;\r\n}";

    #[test]
    fn each_drivers_form_gives_the_line() {
        for log in [
            "error: /c/tempfile_a.cl:2:3: no y\nDevice failed to build the program",
            "error: /c/tempfile_a.cl:2:3 <Spelling=/c/tempfile_a.cl:1:1>: no y",
            "<kernel>:1:1: warning: odd\n<kernel>:2:3: error: no y\n  y = 1;\n  ^\n",
            "/tmp/input/CompileSource:2:3: fatal error: no y\r\n    2 |   y = 1;\r\n      |   ^~\r\n",
            "1:2:3: error: no y",
        ] {
            assert_eq!(summary(log, SOURCE).unwrap(), "line 2: no y, in `y = 1;`", "{log}");
        }
    }

    #[test]
    fn a_line_of_another_file_is_not_taken_from_the_source() {
        assert_eq!(summary("error: /a/b.h:2:3: no y", SOURCE).unwrap(), "b.h:2: no y");
        assert_eq!(summary("<source>:2:3: error: no y", "#line 9\nx").unwrap(), "line 2: no y");
        assert_eq!(
            summary("\nnote\nptxas error   : no room", "").unwrap(),
            "ptxas error   : no room; note"
        );
        assert_eq!(summary(" \n", SOURCE), None);
    }

    #[test]
    fn any_log_gives_one_short_line() {
        let parts = ["error: ", ": ", ":1:1", ":0:0", "<kernel>", "\n", "^", "|", "é", " ", "\x1b"];
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..3_000 {
            let log: String = (0..60).map(|_| random.choice(parts).unwrap()).collect();
            let summary = summary(&log, SOURCE).unwrap();
            assert!(summary.len() < 2_000 && !summary.contains(char::is_control), "{summary}");
        }
    }
}
