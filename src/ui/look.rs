//! The theme, as the styles that ratatui draws with.

use std::borrow::Cow;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;

use crate::config::{self, Theme};

/// A style by its purpose. docs/configuration.md describes each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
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

/// A gradient by what it measures.
#[derive(Debug, Clone, Copy)]
pub enum Shade {
    Load,
    Memory,
    Temperature,
    Power,
    Latency,
}

pub struct Look(pub Theme);

impl Look {
    pub fn style(&self, role: Role) -> Style {
        let theme = &self.0;
        style(match role {
            Role::Text => theme.text,
            Role::Dim => theme.dim,
            Role::Title => theme.title,
            Role::Header => theme.header,
            Role::Hotkey => theme.hotkey,
            Role::Accent => theme.accent,
            Role::Selection => theme.selection,
            Role::Good => theme.ok,
            Role::Warning => theme.warning,
            Role::Error => theme.error,
            Role::Track => theme.track,
            Role::Border => theme.border.normal,
            Role::FocusedBorder => theme.border.focused,
            Role::DevicesBorder => theme.border.devices,
            Role::KernelsBorder => theme.border.kernels,
            Role::BuffersBorder => theme.border.buffers,
            Role::TransfersBorder => theme.border.transfers,
            Role::TimelineBorder => theme.border.timeline,
            Role::BenchBorder => theme.border.benchmarks,
            Role::FindingsBorder => theme.border.findings,
            Role::Queued => theme.phase.queued,
            Role::Submitted => theme.phase.submitted,
            Role::Running => theme.phase.running,
            Role::Wake => theme.phase.wake,
        })
    }

    pub fn ink(&self, role: Role, text: impl Into<Cow<'static, str>>) -> Span<'static> {
        Span::styled(text, self.style(role))
    }

    pub fn gradient(&self, shade: Shade, fraction: f64) -> Style {
        let gradients = &self.0.gradient;
        let gradient = match shade {
            Shade::Load => &gradients.load,
            Shade::Memory => &gradients.memory,
            Shade::Temperature => &gradients.temperature,
            Shade::Power => &gradients.power,
            Shade::Latency => &gradients.latency,
        };
        Style::new().fg(color(gradient.at(fraction)))
    }

    pub fn series(&self, index: usize) -> Style {
        style(self.0.series(index))
    }

    /// What an empty cell looks like.
    pub fn base(&self) -> Style {
        Style::new().bg(color(self.0.background)).fg(self.style(Role::Text).fg.unwrap_or_default())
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
