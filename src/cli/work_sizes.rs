//! `X,Y,Z` on a command line.

use std::str::FromStr;

#[derive(Debug, Clone)]
pub struct WorkSizes(pub Vec<u64>);

impl FromStr for WorkSizes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sizes: Option<Vec<_>> =
            text.split([',', 'x', 'X', '×']).map(|size| size.trim().parse().ok()).collect();
        sizes
            .filter(|sizes| sizes.len() <= 3)
            .map(Self)
            .ok_or("give one to three whole numbers, such as 16,16")
    }
}
