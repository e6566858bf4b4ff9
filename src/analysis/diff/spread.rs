//! How far the ratio of two sides' means could be off, from the spread of their runs.

use std::f64::consts::{FRAC_PI_2, PI};

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    // A running mean gives equal values back exactly.
    values
        .into_iter()
        .zip(1..)
        .fold(0.0, |mean, (value, count)| mean + (value - mean) / f64::from(count))
}

/// The factor that the ratio exceeds the true one by, with this `chance`.
///
/// It is Student's two-sample interval on the logarithm of the ratio, since a host slows a run by a
/// factor. The sides share one relative variance: that is exact for equal runs, and lets a side have
/// a single run. The sides must have positive means, and three or more runs in all.
pub fn margin(sides: [&[f64]; 2], chance: f64) -> f64 {
    let relative_squares = |values: &[f64]| {
        let mean = mean(values.iter().copied());
        values.iter().map(|value| (value / mean - 1.0).powi(2)).sum::<f64>()
    };
    let [old_runs, new_runs] = sides.map(<[f64]>::len);
    let freedom = old_runs + new_runs - 2;
    let variance = sides.map(relative_squares).iter().sum::<f64>() / freedom as f64;
    let error = (variance * (1.0 / old_runs as f64 + 1.0 / new_runs as f64)).sqrt();
    (critical_t(freedom, chance) * error).exp()
}

/// The value that Student's t exceeds with this chance, which is under a half.
fn critical_t(freedom: usize, chance: f64) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..48 {
        let angle = f64::midpoint(low, high);
        *(if central_probability(freedom, angle) < 1.0 - 2.0 * chance {
            &mut low
        } else {
            &mut high
        }) = angle;
    }
    (freedom as f64).sqrt() * high.tan()
}

/// The chance that |t| is under `sqrt(freedom) * tan(angle)`. For whole degrees of freedom it is a
/// finite series in the angle's cosine.
fn central_probability(freedom: usize, angle: f64) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { cosine } else { 1.0 });
    for power in (freedom % 2..freedom - 1).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { 2.0 / PI * (angle + sine * sum) } else { sine * sum }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        let table = [
            (1, 0.025, 12.706),
            (2, 0.005, 9.925),
            (3, 0.05, 2.353),
            (7, 0.025, 2.365),
            (8, 0.001, 4.501),
            (100, 0.001, 3.174),
        ];
        for (freedom, chance, expected) in table {
            let found = critical_t(freedom, chance);
            assert!((found - expected).abs() < 0.001, "{freedom}: {found}");
        }
    }

    #[test]
    fn equal_sides_pass_the_margin_as_often_as_the_chance_says() {
        let mut random = fastrand::Rng::with_seed(21);
        let mut side = |runs| {
            let bell = |_| 100.0 + (0..12).map(|_| 10.0 * (random.f64() - 0.5)).sum::<f64>();
            Vec::from_iter((0..runs).map(bell))
        };
        for runs in [[2, 2], [5, 1], [5, 5], [3, 9]] {
            let is_over = |_: &u32| {
                let [old, new] = runs.map(&mut side);
                mean(new.clone()) / mean(old.clone()) > margin([&old, &new], 0.05)
            };
            // 100 are expected, with a standard deviation of 10.
            let alarms = (0..2_000).filter(is_over).count();
            assert!((65..135).contains(&alarms), "{runs:?}: {alarms}");
        }
    }

    #[test]
    fn runs_that_agree_exactly_leave_no_margin() {
        assert_eq!((mean([0.1; 7]), margin([&[0.1; 7], &[0.3; 3]], 0.001)), (0.1, 1.0));
    }
}
