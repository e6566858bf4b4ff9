//! Tells from the name of an option, a variable or a field whether its value is a secret.

/// A word with one of these endings makes a name a secret's, as in `PGPASSWORD` and `--token-prod`.
const SECRET_ENDINGS: [&str; 8] = [
    "password",
    "passwd",
    "passphrase",
    "token",
    "secret",
    "apikey",
    "credentials",
    "authorization",
];
/// These have other meanings, so they count only last, or in a name that is all in capitals.
const SECRET_WORDS: [&str; 6] = ["pw", "pwd", "auth", "credential", "signature", "sig"];
/// So does a word that ends in `pass`, unless it starts with one of these.
const HARMLESS_PASSES: [&str; 9] =
    ["by", "com", "low", "high", "band", "multi", "two", "sub", "render"];
/// And so does `key` after any word but these.
const HARMLESS_KEYS: [&str; 10] =
    ["sort", "group", "join", "primary", "foreign", "partition", "cache", "index", "public", "hot"];
/// A name that ends in one of these says where a secret is, or counts something.
const HARMLESS_ENDINGS: [&str; 8] =
    ["file", "path", "dir", "stdin", "count", "limit", "length", "size"];

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

/// A secret's name and then `=` or `:`. Test runners print `PASS:` before a test's name.
pub fn ends_in_secret_label(text: &str) -> bool {
    text != "PASS:" && text.strip_suffix([':', '=']).is_some_and(ends_in_secret_name)
}

pub fn ends_in_secret_name(text: &str) -> bool {
    let name = &text[text.trim_end_matches(is_name_character).len()..];
    let words = words_of(name);
    let Some(last) = words.last().filter(|_| !name.ends_with('.')) else { return false };
    // What comes before a dot may be a file's stem, as in `token.c:12`.
    let after_dot = words.len() - words_of(name.rsplit('.').next().unwrap_or(name)).len();
    let is_capitals = !name.contains(|c: char| c.is_ascii_lowercase());
    let is_secret = |at: usize| {
        let is_placed = is_capitals || at + 1 == words.len();
        ends_in_any(&words[at], &SECRET_ENDINGS)
            || is_placed && may_mean_secret(&words[at], words[..at].last().map(String::as_str))
    };
    !ends_in_any(last, &HARMLESS_ENDINGS) && (after_dot..words.len()).any(is_secret)
}

fn may_mean_secret(word: &str, previous: Option<&str>) -> bool {
    SECRET_WORDS.contains(&word)
        || word.strip_suffix("pass").is_some_and(|kind| !HARMLESS_PASSES.contains(&kind))
        || word == "key" && previous.is_some_and(|kind| !HARMLESS_KEYS.contains(&kind))
}

fn ends_in_any(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.ends_with(ending))
}

/// In lower case and without digits: `dbPassword1` has `db` and `password`.
fn words_of(name: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    let mut previous = '-';
    for c in name.chars() {
        if c.is_ascii_alphabetic() {
            if !previous.is_ascii_alphabetic()
                || previous.is_ascii_lowercase() && c.is_ascii_uppercase()
            {
                words.push(String::new());
            }
            if let Some(word) = words.last_mut() {
                word.push(c.to_ascii_lowercase());
            }
        }
        previous = c;
    }
    words
}
