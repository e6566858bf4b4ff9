//! Gives a program's devices the ids that cltop shows. The program's loader may order them
//! otherwise.

use std::path::Path;

use crate::model::{Device, DeviceId, Event, text};
use crate::opencl::properties::{self, KfdTopology};
use crate::wire::{DeviceSeen, UNKNOWN_PCI_DOMAIN};

/// Only damaged records could describe more.
const MAX_DEVICES: usize = 1024;

pub struct DeviceMap {
    /// With each device's position in its platform's list.
    known: Vec<(Device, u32)>,
    added: Vec<Device>,
}

impl DeviceMap {
    pub fn new(discovered: Vec<Device>) -> Self {
        let known = discovered.into_iter().map(|device| (device.id.device, device));
        Self { known: known.map(|(at, device)| (device, at)).collect(), added: Vec::new() }
    }

    /// A device that discovery did not find, as when a script chooses the drivers, is added.
    pub fn identify(&mut self, seen: &DeviceSeen) -> Option<DeviceId> {
        let (device, position) = (describe(seen), seen.position.unwrap_or(0));
        let alike = self
            .known
            .iter()
            .filter(|(known, at)| known.is_same_hardware(&device, *at == position));
        let best = alike.min_by_key(|(known, at)| (known.duplicate_of.is_some(), *at != position));
        best.map(|(known, _)| known.id).or_else(|| self.add(device, position))
    }

    fn add(&mut self, mut device: Device, position: u32) -> Option<DeviceId> {
        if self.known.len() >= MAX_DEVICES {
            return None;
        }
        let platforms = self.known.iter().map(|(known, _)| known.id.platform + 1);
        device.id = DeviceId { platform: platforms.max().unwrap_or(0), device: position };
        self.added.push(device.clone());
        let id = device.id;
        self.known.push((device, position));
        Some(id)
    }

    /// Events for the devices that were added since the last call.
    pub fn take_added(&mut self) -> impl Iterator<Item = Event> {
        self.added.drain(..).map(|device| Event::Device(Box::new(device)))
    }
}

pub fn describe(seen: &DeviceSeen) -> Device {
    Device {
        name: text::name(&seen.name),
        platform_name: text::name(&seen.platform_name),
        kind: properties::kind(seen.kind),
        global_memory_bytes: seen.global_memory_bytes,
        uuid: properties::uuid(&seen.uuid),
        pci_address: seen.pci.and_then(|address| match address {
            [UNKNOWN_PCI_DOMAIN, location @ ..] => {
                KfdTopology::read(Path::new("/")).complete(location, seen.position)
            }
            _ => properties::pci_address(address),
        }),
        ..Device::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(position: u32, bus: Option<u64>) -> DeviceSeen {
        DeviceSeen {
            device: 0,
            name: b"Card ".into(),
            platform_name: b"Vendor".into(),
            kind: 4,
            position: Some(position),
            uuid: Vec::new(),
            pci: bus.map(|bus| [0, bus, 0, 0]),
            global_memory_bytes: None,
        }
    }

    fn two_cards(buses: [Option<u64>; 2]) -> DeviceMap {
        let found = |(device, bus)| Device {
            id: DeviceId { platform: 1, device },
            ..describe(&card(device, bus))
        };
        DeviceMap::new((0..).zip(buses).map(found).collect())
    }

    fn id(devices: &mut DeviceMap, seen: DeviceSeen) -> String {
        devices.identify(&seen).unwrap().to_string()
    }

    #[test]
    fn identical_cards_are_told_apart_by_address_or_else_by_position() {
        assert_eq!(id(&mut two_cards([Some(5), Some(6)]), card(0, Some(6))), "1:1");
        assert_eq!(id(&mut two_cards([Some(5), Some(5)]), card(1, Some(5))), "1:1");
        assert_eq!(id(&mut two_cards([None, None]), card(1, None)), "1:1");
    }

    #[test]
    fn a_card_that_discovery_missed_is_added_once() {
        let mut devices = two_cards([Some(5), Some(6)]);
        assert_eq!([(); 2].map(|()| id(&mut devices, card(0, Some(7)))), ["2:0", "2:0"]);
        assert_eq!(devices.take_added().count(), 1);
    }
}
