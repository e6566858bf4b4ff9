//! Parses options that are a number of seconds.

use std::time::Duration;

pub fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let number = typed.trim().trim_end_matches('s').parse().ok();
    (number.and_then(|number| Duration::try_from_secs_f64(number).ok()))
        .ok_or("give a number of seconds, such as 5 or 0.5")
}

pub fn positive_seconds(typed: &str) -> Result<Duration, &'static str> {
    Some(seconds(typed)?).filter(|time| !time.is_zero()).ok_or("give more than 0 seconds")
}
