//! Shortens a compiler's log, which can run to hundreds of kilobytes.

/// At most `limit` bytes. Warnings can fill that many, so a long log loses the lines before its
/// first error.
pub fn excerpt(log: &[u8], limit: usize) -> &[u8] {
    const MARK: &[u8] = b"error:";
    let error = log.windows(MARK.len()).position(|window| window == MARK);
    let line_break = error
        .filter(|_| log.len() > limit)
        .and_then(|at| log[..at].iter().rposition(|&byte| byte == b'\n'));
    let rest = &log[line_break.map_or(0, |at| at + 1)..];
    &rest[..rest.len().min(limit)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_log_starts_at_its_first_error() {
        let log = b"1: warning: a\n2: error: b\n3: error: c";
        assert_eq!(excerpt(log, log.len()), log);
        assert_eq!(excerpt(log, 14), b"2: error: b\n3:");
        assert_eq!(excerpt(b"1: warning: a\n2: warning: b", 10), b"1: warning");
    }
}
