//! Documents as text and as Markdown. The screen's renderer is `ui::widgets::text_view`.

pub mod markdown;
#[cfg(test)]
mod tests;
pub mod text;
pub mod text_listing;
pub mod text_plot;
