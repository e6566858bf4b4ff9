//! The theme, as the styles that ratatui draws with.

use std::borrow::Cow;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;

use crate::config::{self, Theme};

/// What a style is for. The theme gives each role a style; see docs/configuration.md.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StyleRole {
    #[default]
    Text,
    Dim,
    Title,
    Header,
    Hotkey,
    Accent,
    Selection,
    Good,
    Warning,
    Error,
    Track,
    Border,
    FocusedBorder,
    DevicesBorder,
    KernelsBorder,
    BuffersBorder,
    TransfersBorder,
    TimelineBorder,
    BenchBorder,
    FindingsBorder,
    Queued,
    Submitted,
    Running,
    Wake,
}

/// Which of the theme's gradients to use.
#[derive(Debug, Clone, Copy)]
pub enum GradientRole {
    Load,
    Memory,
    Temperature,
    Power,
    Latency,
}

pub struct Styles(pub Theme);

impl Styles {
    pub fn style(&self, role: StyleRole) -> Style {
        let theme = &self.0;
        style(match role {
            StyleRole::Text => theme.text,
            StyleRole::Dim => theme.dim,
            StyleRole::Title => theme.title,
            StyleRole::Header => theme.header,
            StyleRole::Hotkey => theme.hotkey,
            StyleRole::Accent => theme.accent,
            StyleRole::Selection => theme.selection,
            StyleRole::Good => theme.ok,
            StyleRole::Warning => theme.warning,
            StyleRole::Error => theme.error,
            StyleRole::Track => theme.track,
            StyleRole::Border => theme.border.normal,
            StyleRole::FocusedBorder => theme.border.focused,
            StyleRole::DevicesBorder => theme.border.devices,
            StyleRole::KernelsBorder => theme.border.kernels,
            StyleRole::BuffersBorder => theme.border.buffers,
            StyleRole::TransfersBorder => theme.border.transfers,
            StyleRole::TimelineBorder => theme.border.timeline,
            StyleRole::BenchBorder => theme.border.benchmarks,
            StyleRole::FindingsBorder => theme.border.findings,
            StyleRole::Queued => theme.phase.queued,
            StyleRole::Submitted => theme.phase.submitted,
            StyleRole::Running => theme.phase.running,
            StyleRole::Wake => theme.phase.wake,
        })
    }

    pub fn span(&self, role: StyleRole, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        Span::styled(text, self.style(role))
    }

    pub fn gradient(&self, gradient: GradientRole, fraction: f64) -> Style {
        let gradients = &self.0.gradient;
        let gradient = match gradient {
            GradientRole::Load => &gradients.load,
            GradientRole::Memory => &gradients.memory,
            GradientRole::Temperature => &gradients.temperature,
            GradientRole::Power => &gradients.power,
            GradientRole::Latency => &gradients.latency,
        };
        Style::new().fg(color(gradient.at(fraction)))
    }

    pub fn series(&self, index: usize) -> Style {
        style(self.0.series(index))
    }

    /// What an empty cell looks like.
    pub fn base(&self) -> Style {
        Style::new()
            .bg(color(self.0.background))
            .fg(self.style(StyleRole::Text).fg.unwrap_or_default())
    }
}

fn style(style: config::Style) -> Style {
    let mut modifiers = Modifier::empty();
    modifiers.set(Modifier::BOLD, style.bold);
    modifiers.set(Modifier::DIM, style.dim);
    modifiers.set(Modifier::ITALIC, style.italic);
    modifiers.set(Modifier::UNDERLINED, style.underline);
    modifiers.set(Modifier::REVERSED, style.reverse);
    let (fg, bg) = (style.foreground.map(color), style.background.map(color));
    Style { fg, bg, ..Style::new() }.add_modifier(modifiers)
}

fn color(color: config::Color) -> Color {
    match color {
        config::Color::Default => Color::Reset,
        config::Color::Indexed(index) => Color::Indexed(index),
        config::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    }
}
