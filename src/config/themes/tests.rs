use super::*;
use crate::config::Style;

const FORMAT_1: &str = include_str!("../../../tests/fixtures/themes/format-1.toml");

fn settings(colors: ColorDepth) -> Settings {
    Settings { colors, ..Settings::default() }
}

/// Errors come back without the temporary directory's name.
fn load(files: &[(&str, &str)], requested: &str) -> Result<Themes, String> {
    let directory = tempfile::tempdir().unwrap();
    for (name, source) in files {
        fs::write(directory.path().join(name), source).unwrap();
    }
    Themes::load_from(Some(directory.path()), &settings(ColorDepth::TrueColor), Some(requested))
        .map_err(|error| error.to_string().replace(&format!("{}/", directory.path().display()), ""))
}

fn embedded_at(depth: ColorDepth) -> Vec<Theme> {
    let themes = Themes::load_from(None, &settings(depth), None).unwrap();
    assert_eq!(themes.problems(), []);
    themes.themes
}

fn text_styles(theme: &Theme) -> Vec<Style> {
    let Theme { text, dim, title, header, hotkey, accent, selection, ok, warning, error, .. } =
        *theme;
    let phase = theme.phase;
    let mut styles = vec![text, dim, title, header, hotkey, accent, selection, ok, warning, error];
    styles.extend([phase.queued, phase.submitted, phase.running, phase.wake]);
    styles.extend(&theme.series);
    styles
}

/// The contrast ratio of WCAG 2.
fn contrast(one: Color, other: Color) -> f64 {
    let [one, other] = [one, other].map(|color| {
        let [r, g, b] = color.rgb().unwrap().map(|channel| match f64::from(channel) / 255.0 {
            value @ ..=0.04045 => value / 12.92,
            value => ((value + 0.055) / 1.055).powf(2.4),
        });
        0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
    });
    one.max(other) / one.min(other)
}

#[test]
fn text_stands_out_from_its_background() {
    for (depth, least) in [(ColorDepth::TrueColor, 4.5), (ColorDepth::Ansi256, 4.0)] {
        let mut themes = embedded_at(depth);
        themes.retain(|theme| theme.background != Color::Default);
        assert_eq!(themes.len(), 5);
        for theme in themes {
            for style in text_styles(&theme) {
                let behind = style.background.unwrap_or(theme.background);
                let ratio = contrast(style.foreground.unwrap(), behind);
                assert!(ratio >= least, "{} at {depth:?}: {ratio:.2} for {style:?}", theme.name);
            }
            let all = theme.gradient;
            for gradient in [all.load, all.memory, all.temperature, all.power, all.latency] {
                for step in 0..=20 {
                    let ratio = contrast(gradient.at(f64::from(step) / 20.0), theme.background);
                    assert!(ratio >= 3.0, "{} at {depth:?}: {ratio:.2}", theme.name);
                }
            }
        }
    }
}

#[test]
fn every_role_stays_visible_with_16_colours() {
    for theme in embedded_at(ColorDepth::Ansi16) {
        for style in text_styles(&theme).into_iter().chain([theme.track, theme.border.normal]) {
            let behind = style.background.unwrap_or(theme.background);
            assert_eq!((style.foreground.and_then(Color::rgb), behind.rgb()), (None, None));
            assert!(behind == Color::Default || style.foreground != Some(behind), "{}", theme.name);
        }
        let selection = theme.selection;
        let tinted = selection.background.is_some_and(|color| color != theme.background);
        assert!(selection.reverse || tinted, "{}", theme.name);
    }
}

#[test]
fn without_colours_there_is_only_the_monochrome_theme() {
    let themes = Themes::load_from(None, &settings(ColorDepth::None), Some("light")).unwrap();
    assert_eq!(themes.themes.len(), 1);
    assert_eq!(themes.current().name, "mono");
    assert!(themes.current().selection.reverse);
}

#[test]
fn the_theme_key_visits_every_theme_and_comes_round() {
    let mut themes =
        load(&[("Mine.TOML", ""), ("notes.txt", "?"), (".#x.toml", "?")], "MONO").unwrap();
    let mut names = Vec::new();
    for _ in 0..8 {
        themes.advance();
        names.push(themes.current().name.clone());
    }
    assert_eq!(names, ["mine", "dark", "ember", "aurora", "light", "colorblind", "ansi16", "mono"]);
    assert_eq!(themes.problems(), []);
}

#[test]
fn format_1_overrides_roles_and_recolours_inherited_ones() {
    let themes = load(&[("mine.toml", FORMAT_1)], "mine").unwrap();
    let theme = themes.current();
    let (sky, plum) = (Some(Color::Rgb(0, 0x55, 0x77)), Some(Color::Indexed(90)));
    assert_eq!(theme.background, Color::Rgb(0xfd, 0xf6, 0xe3));
    assert_eq!(
        theme.title,
        Style { foreground: plum, bold: true, italic: true, ..Style::default() }
    );
    assert_eq!((theme.selection.background, theme.selection.reverse), (sky, true));
    assert_eq!((theme.hotkey.foreground, theme.hotkey.underline), (Some(Color::Indexed(9)), true));
    assert_eq!(theme.accent.foreground, sky);
    assert_eq!(theme.series(2).foreground, plum);
    assert_eq!(theme.gradient.load.at(0.25), Color::Rgb(0x40, 0x20, 0));
    assert_eq!(theme.ok, load(&[], "light").unwrap().current().ok);

    let windows = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"));
    let mixed_case =
        windows.replace("bold italic plum", " BOLD  Italic Plum").replace("fdf6", "FDF6");
    assert_eq!(load(&[("mine.toml", &mixed_case)], "mine.toml").unwrap().current(), theme);
}

#[test]
fn a_users_theme_can_adjust_the_embedded_one_that_it_hides() {
    let themes =
        load(&[("light.toml", "inherits = 'light'\nscreen.text = 'red'")], "light").unwrap();
    assert_eq!(themes.current().text.foreground, Some(Color::Indexed(1)));
    assert_eq!(themes.current().background, load(&[], "light").unwrap().current().background);
    assert_eq!(themes.themes.len(), EMBEDDED.len());
}

#[test]
fn transparency_keeps_the_terminals_background() {
    let settings = Settings { transparent: true, ..settings(ColorDepth::TrueColor) };
    assert_eq!(
        Themes::load_from(None, &settings, None).unwrap().current().background,
        Color::Default
    );
}

#[test]
fn a_mistake_gets_its_line_and_a_fix() {
    for (source, message) in [
        ("\ninherits = 'lihgt'", r#"unknown theme "lihgt"; did you mean "light"?"#),
        ("\ninherits = 'x'", r#"inheriting from "x" makes a cycle"#),
        ("\n[borders]", r#"unknown key "borders"; did you mean "border"?"#),
        ("\ntext = 'red'", "text belongs under [screen]"),
        ("[screen]\ntitel = 'red'", r#"unknown key "titel"; did you mean "title"?"#),
        ("[screen]\ntext = 'blod red'", r#"unknown colour "blod"; did you mean "bold"?"#),
        ("[screen]\ntext = 'voilet'", r#"unknown colour "voilet"; did you mean "violet"?"#),
        ("[screen]\ntext = '#12'", r##""#12" is not #rrggbb, #rgb or an index up to 255"##),
        ("[screen]\ntext = 'red blue'", r#"write a style like "bold white on blue""#),
        ("[screen]\ntext = 'red on'", r#"write a style like "bold white on blue""#),
        ("[screen]\nseries = []", "series must be a list of 1 to 16 values"),
        ("[gradient]\nload = ['red']", "load must be a list of 3 values"),
        ("[palette]\nred = '#f00'", r#""red" has a meaning already; pick another name"#),
    ] {
        assert_eq!(load(&[("x.toml", source)], "x").unwrap_err(), format!("x.toml:2: {message}"));
    }
}

#[test]
fn a_mistyped_theme_name_is_traced_to_where_it_was_typed() {
    let settings = Settings::parse(Path::new("config.toml"), "\ntheme = 'drak'").unwrap();
    let error = Themes::load_from(None, &settings, None).unwrap_err();
    assert_eq!(error.to_string(), r#"config.toml:2: unknown theme "drak"; did you mean "dark"?"#);
    assert!(!error.is_wrong_usage());
    assert!(Themes::load_from(None, &settings, Some("ligt")).unwrap_err().is_wrong_usage());
}

#[test]
fn a_broken_theme_stops_only_those_who_choose_it() {
    let files = [("a.toml", "inherits = 'b'"), ("b.toml", "inherits = 'a'")];
    assert_eq!(load(&files, "dark").unwrap().problems().len(), 2);
    assert_eq!(load(&files, "a").unwrap_err(), r#"b.toml:1: inheriting from "a" makes a cycle"#);
}

#[test]
fn oversized_and_ambiguous_files_are_refused() {
    let error = load(&[("x.toml", &"#".repeat(64 * 1024 + 1))], "x").unwrap_err();
    assert_eq!(error, "x.toml: larger than the limit of 64 KiB");
    let error = load(&[("X.toml", ""), ("x.toml", "")], "x").unwrap_err();
    assert_eq!(error, "X.toml: differs from x.toml only in letter case; rename one");
}

#[test]
fn a_damaged_theme_resolves_or_gives_a_safe_message() {
    let base = ThemeCatalog(embedded()).with_ancestors(0, &mut Vec::new()).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut bytes = FORMAT_1.as_bytes().to_vec();
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        let theme = ThemeFile::parse(Path::new("x.toml"), &String::from_utf8_lossy(&bytes))
            .and_then(|file| base.clone().overlaid_with(&file).resolve("x", ColorDepth::Ansi256));
        match theme {
            Ok(theme) => assert!(!matches!(theme.background, Color::Rgb(..))),
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
        }
    }
}
