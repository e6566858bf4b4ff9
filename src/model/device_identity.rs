//! Recognises a device in another process's list, where the ids may differ.

use super::{Device, DeviceId};

impl Device {
    /// Whether both describe one physical device of this machine, through the same platform.
    ///
    /// A UUID or PCI address that both have decides. Otherwise `is_same_index` does: whether they
    /// are at the same index in their platforms' device lists.
    pub fn is_same_hardware(&self, other: &Self, is_same_index: bool) -> bool {
        let compare = |ours: &Option<String>, theirs: &Option<String>| {
            Some(ours.as_ref()? == theirs.as_ref()?)
        };
        let identifiers =
            [compare(&self.uuid, &other.uuid), compare(&self.pci_address, &other.pci_address)];
        (&self.platform_name, &self.name) == (&other.platform_name, &other.name)
            && identifiers.into_iter().flatten().reduce(|a, b| a && b).unwrap_or(is_same_index)
    }
}

/// Finds a device that another cltop on this machine described.
pub fn same_hardware(ours: &[Device], theirs: &Device) -> Option<DeviceId> {
    find(ours, theirs, Device::is_same_hardware)
}

/// Finds the counterpart of another node's device: the same model and driver at the same index.
pub fn same_model(ours: &[Device], theirs: &Device) -> Option<DeviceId> {
    find(ours, theirs, |ours, theirs, is_same_index| {
        is_same_index
            && (&ours.name, &ours.driver_version) == (&theirs.name, &theirs.driver_version)
    })
}

/// Of several matches, as when a driver is registered twice, the one with the same id wins.
fn find(
    ours: &[Device],
    theirs: &Device,
    is_match: impl Fn(&Device, &Device, bool) -> bool,
) -> Option<DeviceId> {
    let matches =
        ours.iter().filter(|own| is_match(own, theirs, own.id.device == theirs.id.device));
    matches.map(|device| device.id).min_by_key(|&id| id != theirs.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(id: &str, uuid: Option<&str>, pci_address: Option<&str>) -> Device {
        let (uuid, pci_address) = (uuid.map(str::to_owned), pci_address.map(str::to_owned));
        Device { id: id.parse().unwrap(), uuid, pci_address, ..Device::default() }
    }

    #[test]
    fn identifiers_outrank_the_index_on_one_machine_only() {
        let ours = [card("0:0", Some("a"), Some("1")), card("0:1", Some("b"), Some("2"))];
        let [first, second] = [0, 1].map(|index| Some(ours[index].id));
        assert_eq!(same_hardware(&ours, &card("3:0", Some("b"), None)), second);
        assert_eq!(same_hardware(&ours, &card("3:0", None, Some("2"))), second);
        assert_eq!(same_hardware(&ours, &card("3:0", None, None)), first);
        assert_eq!(same_hardware(&ours, &card("0:0", Some("c"), Some("1"))), None);
        assert_eq!(same_model(&ours, &card("3:0", Some("b"), Some("2"))), first);
    }
}
