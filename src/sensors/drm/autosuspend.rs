//! Lets an idle AMD card fall asleep. Reading one of amdgpu's sensors restarts its autosuspend
//! timer, so a card that is read every second would stay awake for good.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::sensors::kernel_files::{number, text};

/// Added to the kernel's delay, since its timer is coarse and suspending takes time.
const MARGIN: Duration = Duration::from_secs(2);
/// How long to read on after a pause in which the card stayed awake.
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct Autosuspend {
    power: PathBuf,
    /// The `cardN` directory.
    node: Option<PathBuf>,
    /// The end of the latest pause in reading.
    paused_until: Option<Instant>,
}

impl Autosuspend {
    pub fn new(card: &Path, node: Option<PathBuf>) -> Self {
        Self { power: card.join("power"), node, paused_until: None }
    }

    pub fn is_paused(&self, now: Instant) -> bool {
        self.paused_until.is_some_and(|end| now < end)
    }

    /// For a card that is in use or asleep.
    pub fn cancel(&mut self) {
        self.paused_until = None;
    }

    /// Starts a pause, if the card could use one to sleep.
    pub fn note_idle(&mut self, now: Instant) {
        if self.paused_until.is_none_or(|end| now >= end + RETRY_AFTER)
            && let Some(delay) = self.delay()
            && !self.drives_a_display()
        {
            self.paused_until = Some(now + delay + MARGIN);
        }
    }

    /// `None` if runtime power management is off. A negative delay also turns it off.
    fn delay(&self) -> Option<Duration> {
        text(self.power.join("control")).filter(|control| control.trim() == "auto")?;
        Some(Duration::from_millis(number::<u32>(self.power.join("autosuspend_delay_ms"))?.into()))
    }

    fn drives_a_display(&self) -> bool {
        let connectors = self.node.iter().flat_map(|node| node.read_dir()).flatten().flatten();
        connectors
            .filter_map(|connector| text(connector.path().join("enabled")))
            .any(|state| state.trim() == "enabled")
    }
}
