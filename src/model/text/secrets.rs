//! Masks passwords and tokens in command lines and output, which people share along with cltop's files.

use std::ops::Range;

use super::secret_names::{ends_in_secret_label, ends_in_secret_name, is_name_character};

const MASK: &str = "***";
/// What ends a word in a script, besides white space.
const OPERATORS: &str = ";&|()<>`";
/// Their value is `user:password`.
const LOGIN_OPTIONS: [&str; 3] = ["-u", "--user", "--proxy-user"];
/// Text that is quoted more deeply than this is masked whole.
const MAX_NESTING: usize = 12;

/// The words of a command line, with each secret replaced by `***`.
pub fn mask_secrets(words: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut masker = Masker { next: NextWord::Plain, nesting: 0 };
    words.into_iter().map(|word| masker.word(word.as_ref())).collect()
}

/// What a word says about the one after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum NextWord {
    Plain,
    Secret,
    /// A secret follows if this starts with `=` or `:`.
    Sign,
    /// `user:password`.
    Login,
    Script,
}

impl NextWord {
    fn after(word: &str) -> Self {
        // Programs print their arguments as lists too.
        let word = word.trim_matches(['[', ',']);
        let is_option = word.starts_with('-') && word.chars().all(is_name_character);
        let is_label = ends_in_secret_label(word);
        match word {
            _ if LOGIN_OPTIONS.contains(&word) => Self::Login,
            _ if is_option && word.starts_with("--no-") => Self::Plain,
            _ if is_option && ends_in_secret_name(word) || is_label && !word.starts_with('-') => {
                Self::Secret
            }
            _ if is_option && word.ends_with('c') && word.len() <= 5 => Self::Script,
            _ if ends_in_secret_name(word) => Self::Sign,
            _ => Self::Plain,
        }
    }
}

struct Masker {
    next: NextWord,
    nesting: usize,
}

impl Masker {
    fn word(&mut self, word: &str) -> String {
        let role = std::mem::replace(&mut self.next, NextWord::after(word));
        let is_compound = word.contains(|c| is_separator(c) || matches!(c, '\'' | '"' | '\\'));
        let signs = &word[..word.len() - word.trim_start_matches(is_sign).len()];
        match role {
            NextWord::Secret | NextWord::Sign if !word.is_empty() && signs == word => {
                self.next = NextWord::Secret;
                word.to_owned()
            }
            NextWord::Sign if !signs.is_empty() => format!("{signs}{MASK}"),
            NextWord::Secret if word == "Bearer" || word == "Basic" => {
                self.next = NextWord::Secret;
                word.to_owned()
            }
            NextWord::Secret if !word.starts_with("--") => MASK.to_owned(),
            NextWord::Login if let Some((user, _)) = word.split_once(':') => {
                format!("{user}:{MASK}")
            }
            NextWord::Script if is_compound => self.script(word),
            _ if let Some(value) = leading_secret(word) => format!("{}{MASK}", &word[..value]),
            _ if let Some(user) = before_login_password(word) => format!("{user}:{MASK}"),
            _ if is_compound => self.script(&mask_leading_url(&mask_data_source(word))),
            _ => mask_assignment(&mask_urls(&mask_data_source(word))),
        }
    }

    /// Any word may be a script, as after `sh -c` or `ssh host`. What holds no secret stays as written.
    fn script(&self, script: &str) -> String {
        if self.nesting == MAX_NESTING {
            return MASK.to_owned();
        }
        let mut masker = Self { next: NextWord::Plain, nesting: self.nesting + 1 };
        let (mut masked, mut copied) = (String::new(), 0);
        for (range, word) in shell_words_of(script) {
            let new = masker.word(&word);
            if new != word {
                masked += &script[copied..range.start];
                copied = range.end;
                let is_bare = script[range] == word || new == MASK;
                masked += &if is_bare { new.into() } else { shell_words::quote(&new) };
            }
        }
        masked + &script[copied..]
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || OPERATORS.contains(c)
}

fn is_sign(c: char) -> bool {
    matches!(c, '=' | ':')
}

/// Each word's place, and its text without quotes. A quote that is left open, as in a command line
/// that was cut short, runs to the end.
fn shell_words_of(script: &str) -> Vec<(Range<usize>, String)> {
    let mut words = Vec::<(Range<usize>, String)>::new();
    let (mut quote, mut is_in_word) = (None, false);
    let mut characters = script.char_indices().peekable();
    while let Some((start, c)) = characters.next() {
        let is_escape = c == '\\' && quote != Some('\'');
        let can_escape = |&(_, next): &(usize, char)| quote.is_none() || "\"\\$`\n".contains(next);
        let literal = match characters.next_if(|next| is_escape && can_escape(next)) {
            Some((_, '\n')) => continue,
            Some((_, escaped)) => Some(escaped),
            None if quote == Some(c) || quote.is_none() && matches!(c, '\'' | '"') => {
                quote = quote.xor(Some(c));
                None
            }
            None if quote.is_none() && is_separator(c) => {
                is_in_word = false;
                continue;
            }
            None if is_escape && quote.is_none() => None,
            None => Some(c),
        };
        if !std::mem::replace(&mut is_in_word, true) {
            words.push((start..start, String::new()));
        }
        if let Some((range, text)) = words.last_mut() {
            range.end = characters.peek().map_or(script.len(), |&(next, _)| next);
            text.extend(literal);
        }
    }
    words
}

/// Where the value starts after each `name=` and `name:` whose name is a secret's.
fn secret_values(word: &str) -> impl Iterator<Item = usize> {
    let signs = word.match_indices(is_sign).map(|(at, _)| at);
    signs.filter(|&at| ends_in_secret_label(&word[..=at]) && at + 1 < word.len()).map(|at| at + 1)
}

/// In a word such as `--password=a b` or `Authorization: Bearer x`, all the rest is the secret.
fn leading_secret(word: &str) -> Option<usize> {
    let is_bare = |c| is_name_character(c) || c == '=';
    secret_values(word).next().filter(|&value| word[..value - 1].chars().all(is_bare))
}

/// `x-access-token:***@host` is a URL's login, which is masked already.
fn mask_assignment(word: &str) -> String {
    let is_login =
        |value: usize| word[value..].strip_prefix(MASK).is_some_and(|rest| rest.starts_with('@'));
    let value = secret_values(word).find(|&value| !is_login(value));
    value.map_or_else(|| word.to_owned(), |value| format!("{}{MASK}", &word[..value]))
}

/// The `--user=ann` of `--user=ann:password`.
fn before_login_password(word: &str) -> Option<&str> {
    let (before, _) = word.split_once(':')?;
    LOGIN_OPTIONS.contains(&before.split_once('=')?.0).then_some(before)
}

/// Go's `user:password@tcp(host)/db`. Unquoted in a script, the word ends before the bracket.
fn mask_data_source(word: &str) -> String {
    let is_network = |&(at, _): &(usize, &str)| {
        matches!(word[at + 1..].split(['(', '@']).next(), Some("tcp" | "tcp4" | "tcp6" | "unix"))
    };
    if let Some((at, _)) = word.rmatch_indices('@').find(is_network)
        && let Some((user, password)) = word[..at].split_once(':')
        && user.chars().all(|c| is_name_character(c) || c == '=')
        && !password.starts_with(' ')
        && !password.starts_with("//")
    {
        return format!("{user}:{MASK}{}", &word[at..]);
    }
    word.to_owned()
}

/// A URL that is a word of its own may have any character in its password.
fn mask_leading_url(word: &str) -> String {
    let is_plain = |c| is_name_character(c) || "=:+".contains(c);
    match word.split_once("://") {
        Some((scheme, _)) if scheme.chars().all(is_plain) => mask_urls(word),
        _ => word.to_owned(),
    }
}

fn mask_urls(word: &str) -> String {
    let mut parts = word.split("://");
    let mut masked = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_web = masked.ends_with("http") || masked.ends_with("https");
        masked += "://";
        masked += &mask_login(part, is_web).unwrap_or_else(|| part.to_owned());
    }
    masked
}

/// `address` follows `://`. People leave `@` and `/` in passwords unescaped, so the last `@` counts.
fn mask_login(address: &str, is_web: bool) -> Option<String> {
    let (login, host) = address.rsplit_once('@')?;
    let Some((user, password)) = login.split_once(':') else {
        // Without a password, a web address's user is a token.
        return (is_web && !login.contains('/')).then(|| format!("{MASK}@{host}"));
    };
    let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    // `admin:1234/x@camera` is a login, and `example.org:8080/x@y` is not.
    let is_host = is_port && (user.contains('.') || user == "localhost");
    (!is_host && !user.contains(['/', '['])).then(|| format!("{user}:{MASK}@{host}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each spelling of a secret, as words in which `%` stands for it.
    const SPELLINGS: [&[&str]; 28] = [
        &["--password", "%"],
        &["--password=%"],
        &["-passwd", "%"],
        &["--Token", "%"],
        &["--hf_token=%"],
        &["--api-key", "%"],
        &["--clientSecret", "%"],
        &["-Ddb.password=%"],
        &["PGPASSWORD=%"],
        &["AWS_SECRET_ACCESS_KEY=%"],
        &["--set=db.pass=%"],
        &["-H", "Authorization: Bearer %"],
        &["-u", "ann:%"],
        &["postgres://ann:%@db/x"],
        &["--url=redis://:%@db:6379"],
        &["jdbc:mysql://ann:%@db"],
        &["--user=ann:%"],
        &["password", "=", "%"],
        &["password", ":%"],
        &["OPENAI_KEY=%"],
        &["--encryption-key", "%"],
        &["-decryption_key", "%"],
        &["DB_PASSWORD_PROD=%"],
        &["SECRET_KEY_BASE=%"],
        &["--password1", "%"],
        &["--dbpass=%"],
        &["--dsn=ann:%@tcp(db)/x"],
        &["rtsp://admin:1234/%@camera"],
    ];
    const HARMLESS: [&str; 22] = [
        "./sim",
        "--max-tokens=5",
        "--password-file",
        "--no-password",
        "--bypass",
        "--max-tokens",
        "--sort-key",
        "--passes",
        "--token-limit",
        "-force_key_frames",
        "SECRET_KEY_PATH=a",
        "token.c:12",
        "PASS: a",
        "--key",
        "token",
        "it's",
        "a b;c",
        "é\\",
        "",
        "http://example.org:8080/a@b",
        "ssh://git@host/x",
        "http://[::1]/a@b",
    ];

    fn quoted(word: &str, random: &mut fastrand::Rng) -> String {
        let escaped = |is_special: fn(char) -> bool| {
            let escape = |c| is_special(c).then_some('\\').into_iter().chain([c]);
            String::from_iter(word.chars().flat_map(escape))
        };
        match random.u8(..3) {
            0 => format!("\"{}\"", escaped(|c| "\"\\$`".contains(c))),
            1 if !word.is_empty() && !word.contains('\n') => escaped(|c| !c.is_alphanumeric()),
            _ => shell_words::quote(word).into_owned(),
        }
    }

    /// Puts the command inside up to three `sh -c`.
    fn nested(mut words: Vec<String>, random: &mut fastrand::Rng) -> Vec<String> {
        for _ in 0..random.u8(..4) {
            let space = [" ", "\t", " \\\n "][random.usize(..3)];
            let script = Vec::from_iter(words.iter().map(|word| quoted(word, random))).join(space);
            let (before, after) = [("", ""), ("cd x;", "|tee log"), ("(", ")&")][random.usize(..3)];
            words = vec!["sh".into(), "-ec".into(), format!("{before}{script}{after}")];
        }
        words
    }

    fn harmless(random: &mut fastrand::Rng) -> Vec<String> {
        (0..random.usize(..4)).map(|_| HARMLESS[random.usize(..HARMLESS.len())].into()).collect()
    }

    #[test]
    fn no_part_of_a_secret_is_left_however_it_is_spelled_and_quoted() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = Vec::from_iter("§§§ '\"\\$;&|()@:/=#-".chars());
        for _ in 0..3_000 {
            let middle = (0..random.usize(..6)).map(|_| alphabet[random.usize(..alphabet.len())]);
            let secret = format!("§{}§", String::from_iter(middle).replace("://", ""));
            let spelling = SPELLINGS[random.usize(..SPELLINGS.len())];
            let mut words = harmless(&mut random);
            words.extend(spelling.iter().map(|word| word.replace('%', &secret)));
            words.push("last".into());
            let words = nested(words, &mut random);
            let masked = mask_secrets(&words);
            let text = masked.concat();
            assert!(!text.contains('§') && text.contains("last"), "{words:?} gave {masked:?}");
            assert_eq!(mask_secrets(&masked), masked);
        }
    }

    #[test]
    fn a_command_without_secrets_stays_as_it_is() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1_000 {
            let words = nested(harmless(&mut random), &mut random);
            assert_eq!(mask_secrets(&words), words);
        }
    }

    #[test]
    fn only_the_secret_goes() {
        for (script, masked) in [
            ("TOKEN=abc ./sim --pass 'a b' -n 3", "TOKEN=*** ./sim --pass *** -n 3"),
            ("get https://abc@host/a", "get https://***@host/a"),
            ("get https://x-token:abc@host/a", "get https://x-token:***@host/a"),
            ("get 'http://h/?api_key=abc&n=1'", "get 'http://h/?api_key=***&n=1'"),
            ("login(password=\"a b\", n=1)", "login('password=***' n=1)"),
            ("password = \"a b\"", "password = ***"),
            ("get 'http://h/?X-Amz-Signature=abc'", "get 'http://h/?X-Amz-Signature=***'"),
            ("dial ann:abc@tcp(h)/db", "dial ann:***@tcp(h)/db"),
            ("['sim', '--token', 'abc', '-n']", "['sim', '--token', *** '-n']"),
            ("sim --use-token --fast", "sim --use-token --fast"),
            ("sim --token 'cut sho", "sim --token ***"),
        ] {
            assert_eq!(mask_secrets(["sh", "-c", script]), ["sh", "-c", masked]);
        }
        for json in [r#"{"token": "abc"}"#, r#"{"token" : "abc"}"#, r#"{"n":1,"token":"abc"}"#] {
            assert!(!mask_secrets([json])[0].contains("abc"));
        }
    }

    #[test]
    fn endless_quoting_is_bounded() {
        assert_eq!(mask_secrets(["\\".repeat(1 << 15)]), [MASK]);
    }
}
