//! The last line of a source that replay writes out, which names the code that it came from.
//! `cltop run --source` then finds that code among kernels of one name, and in a cached binary.

use crate::capture::Program;
use crate::wire::change::SourceOrigin;

const START: &str = "// cltop: written from code ";
const BINARY: &str = ", cached as ";
const OPTIONS: &str = ", built with ";

/// What to append to the program's source. A capture of a changed kernel has the line already.
pub fn line(program: &Program) -> String {
    let source = String::from_utf8_lossy(&program.code);
    let Some(origin) = program.origin.as_ref().filter(|_| read(&source).is_none()) else {
        return String::new();
    };
    let binary =
        origin.cached_binary.map(|hash| format!("{BINARY}{hash:016x}")).unwrap_or_default();
    let options = program.options.replace(['\n', '\r'], " ");
    let options =
        if options.trim().is_empty() { String::new() } else { OPTIONS.to_owned() + &options };
    let gap = if source.ends_with('\n') { "" } else { "\n" };
    format!("{gap}{START}{:016x}{binary}{}\n", origin.code, options.trim_end())
}

pub fn read(source: &str) -> Option<SourceOrigin> {
    let line = source.lines().rev().find_map(|line| line.trim().strip_prefix(START))?;
    let (hashes, options) = line.split_once(OPTIONS).unwrap_or((line, ""));
    let (code, binary) = hashes.split_once(BINARY).map_or((hashes, None), |(a, b)| (a, Some(b)));
    let hash = |digits| u64::from_str_radix(digits, 16).ok();
    Some(SourceOrigin { code: hash(code)?, binary: binary.and_then(hash), options: options.into() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::Origin;

    #[test]
    fn any_origin_is_read_back_and_written_only_once() {
        let mut random = fastrand::Rng::with_seed(24);
        let words = ["-DA=1", "-I \"a b\"", OPTIONS, BINARY, "\n", "é", START];
        for _ in 0..2000 {
            let options = (0..random.usize(..4)).map(|_| random.choice(words).unwrap());
            let options = options.collect::<String>();
            let (code, cached_binary) = (random.u64(..), random.bool().then(|| random.u64(..)));
            let origin = Some(Origin { code, cached_binary, variant: 1 });
            let source = random.choice(["kernel void k() {}", "// x\n"]).unwrap();
            let mut program =
                Program { code: source.into(), options, origin, ..Program::default() };
            let written = source.to_owned() + &line(&program);
            let options = program.options.replace('\n', " ").trim_end().into();
            let expected = SourceOrigin { code, binary: cached_binary, options };
            assert_eq!(read(&(written.clone() + "\n// more")), Some(expected), "{written}");
            program.code = written.into();
            assert_eq!(line(&program), "");
        }
    }
}
