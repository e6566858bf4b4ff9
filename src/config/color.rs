//! Colours, and their nearest equivalents on terminals that have fewer.

/// The terminal's own 16 colours, in the order of their indices.
pub(super) const ANSI_NAMES: [&str; 16] = [
    "black",
    "red",
    "green",
    "yellow",
    "blue",
    "magenta",
    "cyan",
    "white",
    "bright-black",
    "bright-red",
    "bright-green",
    "bright-yellow",
    "bright-blue",
    "bright-magenta",
    "bright-cyan",
    "bright-white",
];

/// The channel values of xterm's 6×6×6 cube, which starts at index 16.
const CUBE_LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
const FIRST_GREY: u8 = 232;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColorDepth {
    None,
    Ansi16,
    Ansi256,
    TrueColor,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Color {
    /// The terminal's own foreground or background.
    #[default]
    Default,
    /// 0 to 15 are the terminal's palette, the rest xterm's fixed colours.
    Indexed(u8),
    Rgb(u8, u8, u8),
}

impl Color {
    pub(super) const GREY: Self = Self::Indexed(8);

    /// `#rrggbb`, `#rgb`, an index, an ANSI name or `default`, in lower case.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Some(hex) = text.strip_prefix('#') {
            let digits = hex.chars().map(|digit| digit.to_digit(16).map(|value| value as u8));
            return match digits.collect::<Option<Vec<u8>>>()?[..] {
                [r, g, b] => Some(Self::Rgb(r * 17, g * 17, b * 17)),
                [r1, r0, g1, g0, b1, b0] => {
                    Some(Self::Rgb(r1 * 16 + r0, g1 * 16 + g0, b1 * 16 + b0))
                }
                _ => None,
            };
        }
        if text == "default" {
            return Some(Self::Default);
        }
        let named = ANSI_NAMES.iter().position(|&name| name == text).map(|index| index as u8);
        named.or_else(|| text.parse().ok()).map(Self::Indexed)
    }

    /// `None` where the terminal decides what the colour looks like.
    pub(super) fn rgb(self) -> Option<[u8; 3]> {
        match self {
            Self::Default | Self::Indexed(..16) => None,
            Self::Indexed(index @ FIRST_GREY..) => Some([8 + 10 * (index - FIRST_GREY); 3]),
            Self::Indexed(index) => {
                let cell = usize::from(index - 16);
                Some([cell / 36, cell / 6 % 6, cell % 6].map(|level| CUBE_LEVELS[level]))
            }
            Self::Rgb(r, g, b) => Some([r, g, b]),
        }
    }

    pub(super) fn reduced(self, depth: ColorDepth) -> Self {
        match (depth, self.rgb()) {
            (ColorDepth::None, _) => Self::Default,
            (ColorDepth::TrueColor, _) | (_, None) => self,
            (ColorDepth::Ansi256, Some(rgb)) => nearest_of_256(rgb),
            (ColorDepth::Ansi16, Some(rgb)) => nearest_of_16(rgb),
        }
    }
}

fn nearest_of_256(rgb: [u8; 3]) -> Color {
    let [r, g, b] = rgb.map(|channel| {
        (0..6).min_by_key(|&level| CUBE_LEVELS[usize::from(level)].abs_diff(channel)).unwrap_or(0u8)
    });
    let mean = rgb.map(u16::from).iter().sum::<u16>() / 3;
    let grey = Color::Indexed(FIRST_GREY + (mean.saturating_sub(3) / 10).min(23) as u8);
    let cube = Color::Indexed(16 + 36 * r + 6 * g + b);
    std::cmp::min_by_key(cube, grey, |candidate| {
        let channels = candidate.rgb().into_iter().flatten().zip(rgb);
        channels.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>()
    })
}

/// Matches by hue. By distance, every pastel would become white.
fn nearest_of_16([r, g, b]: [u8; 3]) -> Color {
    let (low, high) = (r.min(g).min(b), r.max(g).max(b));
    let chroma = high - low;
    if chroma < 56 {
        return Color::Indexed(match low.midpoint(high) {
            ..72 => 0,
            72..150 => 8,
            150..232 => 7,
            232.. => 15,
        });
    }
    // An ANSI index has a bit for each of red, green and blue, and a fourth for brightness.
    let bit = |channel: u8| u8::from(channel - low > chroma / 2);
    Color::Indexed(bit(r) | bit(g) << 1 | bit(b) << 2 | u8::from(high > 216) << 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_written_in_five_ways() {
        assert_eq!(Color::parse("#10a0ff"), Some(Color::Rgb(16, 160, 255)));
        assert_eq!(Color::parse("#f80"), Some(Color::Rgb(255, 136, 0)));
        assert_eq!(Color::parse("bright-blue"), Some(Color::Indexed(12)));
        assert_eq!(Color::parse("208"), Some(Color::Indexed(208)));
        assert_eq!(Color::parse("default"), Some(Color::Default));
        for bad in ["#12345", "#gg0000", "#é1", "256", "", "#"] {
            assert_eq!(Color::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn reduction_to_256_finds_the_nearest_of_xterms_colours() {
        assert_eq!(Color::Rgb(255, 135, 0).reduced(ColorDepth::Ansi256), Color::Indexed(208));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let rgb = [(); 3].map(|()| random.u8(..));
            let distance = |color: Color| -> i32 {
                let channels = color.rgb().unwrap().into_iter().zip(rgb);
                channels.map(|(a, b)| (i32::from(a) - i32::from(b)).pow(2)).sum()
            };
            let best = (16..=255).map(Color::Indexed).map(distance).min().unwrap();
            assert_eq!(distance(nearest_of_256(rgb)), best, "{rgb:?}");
        }
    }

    #[test]
    fn pastels_keep_their_hue_among_16_colours() {
        for (hex, name) in [
            ("#ff7a90", "bright-red"),
            ("#1a7f37", "green"),
            ("#f2cc60", "bright-yellow"),
            ("#10131a", "black"),
            ("#d0d4dc", "white"),
        ] {
            let reduced = Color::parse(hex).unwrap().reduced(ColorDepth::Ansi16);
            assert_eq!(Some(reduced), Color::parse(name), "{hex}");
        }
    }
}
