//! Finds the sequence that a list of commands repeats.
//!
//! Each candidate marker cuts the list into steps. The typical step has the median count of each
//! command. A marker fits if the typical step accounts for nearly all commands, which allows for
//! occasional extra ones and for queues that interleave in any order. The shortest fit is chosen.

use rustc_hash::FxHashMap;

/// Fewer repeats may be the passes of one algorithm, such as the levels of a pyramid.
pub const MIN_STEPS: usize = 8;
/// The share of commands that the typical step must account for.
const MIN_FIT: f64 = 0.9;
/// No smaller part of the commands is searched on its own.
const MAX_PARTS: usize = 16;

/// A kernel that begins a step. If it is launched several times in a step, the command before it
/// tells which launch that is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Marker {
    pub kernel: u32,
    pub follows: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    pub marker: Marker,
    /// The commands in a typical step.
    pub length: usize,
}

/// The period of the first loop, and the number of commands of which that loop holds half.
pub fn earliest(commands: &[u32], is_kernel: impl Fn(u32) -> bool) -> Option<(Period, usize)> {
    let (mut found, mut end) = (None, commands.len());
    while end >= MIN_STEPS.max(commands.len() / MAX_PARTS) {
        end = match find(&commands[..end], &is_kernel) {
            Some((period, start)) => {
                found = Some((period, end));
                // What comes just before the first marker is the start of that step.
                if start > 2 * period.length { start } else { 0 }
            }
            None => end / 2,
        };
    }
    found
}

/// The period of a loop that holds at least half of `commands`, and where its first marker is.
fn find(commands: &[u32], is_kernel: impl Fn(u32) -> bool) -> Option<(Period, usize)> {
    let mut starts = FxHashMap::<Marker, Vec<usize>>::default();
    for (at, &kernel) in commands.iter().enumerate().filter(|&(_, &it)| is_kernel(it)) {
        let previous = at.checked_sub(1).map(|before| Some(commands[before]));
        for follows in [None].into_iter().chain(previous) {
            starts.entry(Marker { kernel, follows }).or_default().push(at);
        }
    }
    let candidate = |(marker, starts): (Marker, Vec<usize>)| {
        let covered = starts[starts.len() - 1] - starts[0];
        if starts.len() < MIN_STEPS || covered < commands.len() / 2 {
            return None;
        }
        // Steps of unequal lengths cannot fit, and that is far cheaper to check.
        let mut lengths: Vec<_> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let (length, matched) = median_and_overlap(&mut lengths);
        fits(matched, covered, length * lengths.len())
            .then_some((Period { marker, length }, starts))
    };
    let mut candidates: Vec<_> = starts.into_iter().filter_map(candidate).collect();
    candidates.sort_by_key(|(period, starts)| {
        (period.length, period.marker.follows.is_some(), starts[0])
    });
    // Markers of one period fit equally well.
    candidates.dedup_by_key(|(period, starts)| (period.length, starts.len()));
    let (period, starts) = candidates.into_iter().find(|(_, starts)| repeats(commands, starts))?;
    Some((period, starts[0]))
}

fn repeats(commands: &[u32], starts: &[usize]) -> bool {
    let steps = starts.len() - 1;
    // For each command: the latest step that had it, and its count in each step that had it.
    let mut counts = FxHashMap::<u32, (usize, Vec<usize>)>::default();
    for (step, bounds) in starts.windows(2).enumerate() {
        for &command in &commands[bounds[0]..bounds[1]] {
            let (latest, counts) = counts.entry(command).or_default();
            match counts.last_mut().filter(|_| *latest == step) {
                Some(count) => *count += 1,
                None => counts.push(1),
            }
            *latest = step;
        }
    }
    let (mut typical, mut matched) = (0, 0);
    for (_, mut counts) in counts.into_values().filter(|(_, counts)| counts.len() * 2 >= steps) {
        counts.resize(steps, 0);
        let (median, overlap) = median_and_overlap(&mut counts);
        (typical, matched) = (typical + median, matched + overlap);
    }
    fits(matched, starts[steps] - starts[0], typical * steps)
}

/// The median, and the sum of the values with each capped at it.
fn median_and_overlap(values: &mut [usize]) -> (usize, usize) {
    let median = *values.select_nth_unstable(values.len() / 2).1;
    (median, values.iter().map(|&value| value.min(median)).sum())
}

fn fits(matched: usize, actual: usize, expected: usize) -> bool {
    matched as f64 >= MIN_FIT * actual.max(expected) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small letters are kernels. Gives the marker, with what it follows, and the length.
    fn period(letters: &str) -> Option<(String, usize)> {
        let commands: Vec<u32> = letters.chars().map(u32::from).collect();
        let (Period { marker, length }, _) = find(&commands, |name| name >= 'a'.into())?;
        let letters = marker.follows.into_iter().chain([marker.kernel]);
        Some((letters.filter_map(char::from_u32).collect(), length))
    }

    #[test]
    fn the_shortest_sequence_that_explains_the_commands_is_the_step() {
        assert_eq!(period(&"a".repeat(50)), Some(("a".into(), 1)));
        assert_eq!(period(&("ab".repeat(10) + "R").repeat(20)), Some(("a".into(), 2)));
        assert_eq!(period(&"ababababcdR".repeat(20)), Some(("c".into(), 11)));
        assert_eq!(period(&"WWWhvhvhvuuuRRR".repeat(25)), Some(("Wh".into(), 15)));
    }

    #[test]
    fn setup_extras_and_interleaving_do_not_hide_a_step() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..50 {
            let mut letters: String =
                (0..random.usize(..100)).map(|_| random.char('u'..='z')).collect();
            for _ in 0..100 {
                let mut middle: Vec<_> = "bcdefghijk".chars().collect();
                random.shuffle(&mut middle);
                let extra = if random.u8(..10) == 0 { "xyR" } else { "" };
                letters += &format!("a{}{extra}", String::from_iter(middle));
            }
            assert_eq!(period(&letters), Some(("a".into(), 11)));
        }
    }

    #[test]
    fn random_commands_a_pipeline_and_a_short_inner_loop_have_no_step() {
        let mut random = fastrand::Rng::with_seed(16);
        for last in ['b', 'c', 'h', 'z'] {
            for _ in 0..50 {
                let letters: String =
                    (0..random.usize(200..1_000)).map(|_| random.char('a'..=last)).collect();
                assert_eq!(period(&letters), None, "{letters}");
            }
        }
        assert_eq!(period(&format!("abcdefghijklm{}nopqrstuvw", "xy".repeat(9))), None);
        assert_eq!([period(""), period("abcabcabc"), period(&"WR".repeat(50))], [None, None, None]);
    }
}
