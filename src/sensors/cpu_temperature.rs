//! The processors' temperature sensors, in hwmon. Every socket's has the same name and labels.

use std::path::{Path, PathBuf};

use super::kernel_files::{number, numbered, text};

/// The highest channel that is looked at. The whole die's sensor comes before its cores'.
const LAST_CHANNEL: u32 = 2;

/// One file for each socket.
pub struct CpuTemperature(Vec<PathBuf>);

impl CpuTemperature {
    pub fn find(root: &Path) -> Self {
        let chips = numbered(root.join("sys/class/hwmon"), "hwmon");
        Self(chips.iter().filter_map(|(_, chip)| input_file(chip)).collect())
    }

    /// The hottest socket's, in degrees Celsius.
    pub fn read(&self) -> Option<f64> {
        self.0
            .iter()
            .filter_map(number::<i32>)
            .max()
            .map(|millidegrees| f64::from(millidegrees) / 1e3)
    }
}

fn input_file(chip: &Path) -> Option<PathBuf> {
    let labelled = |prefix| {
        let label = |channel| text(chip.join(format!("temp{channel}_label")));
        (1..=LAST_CHANNEL)
            .find(|&channel| label(channel).is_some_and(|text| text.starts_with(prefix)))
    };
    let channel = match text(chip.join("name"))?.trim() {
        "coretemp" => labelled("Package")?,
        // Where there is a Tdie, Tctl has an offset for the fans.
        "k10temp" | "zenpower" => labelled("Tdie").or_else(|| labelled("Tctl"))?,
        "cpu_thermal" => 1,
        _ => return None,
    };
    Some(chip.join(format!("temp{channel}_input")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sensors::fixture::FakeRoot;

    fn hottest(chips: &[&str]) -> Option<f64> {
        let root = FakeRoot::new();
        for (index, files) in chips.iter().enumerate() {
            root.write_all(&format!("sys/class/hwmon/hwmon{index}"), &files.replace(',', "\n"));
        }
        CpuTemperature::find(&root.path("")).read()
    }

    #[test]
    fn sockets_with_equal_labels_all_count() {
        let cool = "name=k10temp,temp1_label=Tctl,temp1_input=41000";
        let hot = "name=k10temp,temp1_label=Tctl,temp1_input=77250";
        let disk = "name=nvme,temp1_label=Composite,temp1_input=90000";
        assert_eq!([hottest(&[cool, hot, disk]), hottest(&[hot, cool])], [Some(77.25); 2]);
        assert_eq!(hottest(&[disk]), None);
    }

    #[test]
    fn each_driver_gives_the_whole_die() {
        for chip in [
            "name=k10temp,temp1_label=Tctl,temp1_input=77000,temp2_label=Tdie,temp2_input=50000",
            "name=coretemp,temp1_label=Package id 0,temp1_input=50000,temp2_label=Core 0,temp2_input=9",
            "name=cpu_thermal,temp1_input=50000",
        ] {
            assert_eq!(hottest(&[chip]), Some(50.0), "{chip}");
        }
    }
}
