//! The slowest PCIe link between a card and the CPU.

use std::path::Path;

use crate::model::PcieLink;
use crate::sensors::kernel_files::{number, text};

/// The GT/s in `max_link_speed`, for generations 1 and up.
const GIGATRANSFERS: [f64; 6] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0];

/// `None` for a GPU inside the processor, which has no port above it.
pub fn link(card: &Path) -> Option<PcieLink> {
    let card = card.canonicalize().ok()?;
    let chain: Vec<&Path> =
        card.ancestors().take_while(|device| device.join("vendor").exists()).collect();
    // Skip the switch inside the card, whose links are nominal: Arc's report 2.5 GT/s x1.
    let (_root_port, below) = chain.split_last()?;
    let vendor = text(card.join("vendor"));
    let inside = below.iter().take_while(|device| text(device.join("vendor")) == vendor).count();
    let links = chain[inside.checked_sub(1)?..].iter().map(|port| max_link(port));
    links.collect::<Option<Vec<_>>>()?.into_iter().reduce(|a, b| PcieLink {
        generation: a.generation.min(b.generation),
        lanes: a.lanes.min(b.lanes),
    })
}

fn max_link(port: &Path) -> Option<PcieLink> {
    let speed: f64 = text(port.join("max_link_speed"))?.split(' ').next()?.parse().ok()?;
    let (generation, _) = (1..).zip(GIGATRANSFERS).find(|&(_, known)| known == speed)?;
    let lanes = number(port.join("max_link_width")).filter(|lanes| (1..=32).contains(lanes))?;
    Some(PcieLink { generation, lanes })
}
