//! What nearly every page and table is written with.

pub use ratatui::layout::Rect;
pub use ratatui::text::Line;

pub use super::canvas::Canvas;
pub use super::filter::Filter;
pub use super::keys::Action;
pub use super::page::{List, Reaction, ScreenPage};
pub use super::styles::{GradientRole, StyleRole, Styles};
pub use super::widgets::border::Border;
pub use super::widgets::layout::{self, HeightRequest};
pub use super::widgets::table::{CellContext, Column, RowSource, SortKey, TableView};
pub use super::widgets::text_view::TextView;
pub use super::widgets::{bars, prose};
pub use crate::model::Snapshot;
pub(crate) use crate::units;
