//! Devices and what their drivers say about them.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `platform:device`, numbered as `clinfo -l` does.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
pub struct DeviceId {
    pub platform: u32,
    pub device: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a device id such as 1:0")]
pub struct BadDeviceId(String);

impl FromStr for DeviceId {
    type Err = BadDeviceId;

    fn from_str(text: &str) -> Result<Self, BadDeviceId> {
        let parse = || {
            let (platform, device) = text.split_once(':')?;
            Some(Self { platform: platform.parse().ok()?, device: device.parse().ok()? })
        };
        parse().ok_or_else(|| BadDeviceId(text.to_owned()))
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{}:{}", self.platform, self.device))
    }
}

impl TryFrom<String> for DeviceId {
    type Error = BadDeviceId;

    fn try_from(text: String) -> Result<Self, BadDeviceId> {
        text.parse()
    }
}

impl From<DeviceId> for String {
    fn from(id: DeviceId) -> Self {
        id.to_string()
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum DeviceType {
    Gpu,
    Cpu,
    Accelerator,
    #[default]
    Other,
}

/// Who made the hardware.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
    Arm,
    Qualcomm,
    #[default]
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Platform {
    /// The first number of its devices' ids.
    pub index: u32,
    /// `CL_PLATFORM_NAME`.
    pub name: String,
    /// `CL_PLATFORM_VENDOR`.
    pub vendor: String,
    /// `CL_PLATFORM_VERSION`.
    pub version: String,
    /// How many devices it has.
    pub device_count: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Device {
    /// What other rows and the command line call it.
    pub id: DeviceId,
    /// `CL_DEVICE_NAME`.
    pub name: String,
    /// The product, where `name` is only its architecture, as with ROCm.
    pub board_name: Option<String>,
    /// From `CL_DEVICE_TYPE`.
    #[serde(rename = "type")]
    pub kind: DeviceType,
    /// Its maker, told from its vendor's name or id.
    pub vendor: Vendor,
    /// Its platform's `CL_PLATFORM_NAME`.
    pub platform_name: String,
    /// `CL_DRIVER_VERSION`.
    pub driver_version: String,
    /// Such as `3.0`, from `CL_DEVICE_VERSION`.
    pub opencl_version: String,
    /// `CL_DEVICE_GLOBAL_MEM_SIZE`.
    pub global_memory_bytes: Option<u64>,
    /// `CL_DEVICE_MAX_MEM_ALLOC_SIZE`.
    pub max_allocation_bytes: Option<u64>,
    /// `CL_DEVICE_MAX_COMPUTE_UNITS`.
    pub compute_units: Option<u32>,
    /// `CL_DEVICE_MAX_CLOCK_FREQUENCY`.
    pub max_clock_mhz: Option<u32>,
    /// As Linux writes it: `0000:65:00.0`.
    pub pci_address: Option<String>,
    /// 32 lower-case hexadecimal digits.
    pub uuid: Option<String>,
    /// The device that this one repeats, when a driver is registered twice.
    pub duplicate_of: Option<DeviceId>,
    /// Its driver's bugs.
    pub quirks: Vec<Quirk>,
    /// In display order, with each group's properties together.
    pub properties: Vec<Property>,
}

impl Device {
    /// Its name for people: `Radeon RX 7900 XTX (gfx1100)`.
    pub fn full_name(&self) -> String {
        let with_board = |board| format!("{board} ({})", self.name);
        self.board_name.as_ref().map_or_else(|| self.name.clone(), with_board)
    }

    /// The properties whose group, label, query or value holds each word of `text`, in any letter
    /// case. No words give all properties.
    pub fn search(&self, text: &str) -> impl Iterator<Item = &Property> + use<'_> {
        let words: Vec<_> = text.split_whitespace().map(str::to_lowercase).collect();
        self.properties.iter().filter(move |Property { group, label, query, text, .. }| {
            words.iter().all(|word| {
                [group, label, query, text].iter().any(|field| field.to_lowercase().contains(word))
            })
        })
    }

    /// The driver's answer to a query such as `CL_DEVICE_LOCAL_MEM_SIZE`.
    pub fn number(&self, query: &str) -> Option<u64> {
        self.properties.iter().find(|property| property.query == query)?.number
    }

    /// Whether its driver answers queries and does not report it as unavailable.
    pub fn is_usable(&self) -> bool {
        self.properties.iter().any(|property| property.query == "CL_DEVICE_TYPE")
            && self.number("CL_DEVICE_AVAILABLE") != Some(0)
    }

    /// PoCL answers `CL_KERNEL_PRIVATE_MEM_SIZE` with one constant for every kernel on a CPU.
    pub fn has_placeholder_private_memory(&self) -> bool {
        self.kind == DeviceType::Cpu && self.platform_name == "Portable Computing Language"
    }

    pub fn has_quirk(&self, name: &str) -> bool {
        self.quirks.iter().any(|quirk| quirk.name == name)
    }
}

impl DeviceType {
    pub fn label(self) -> &'static str {
        match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
            Self::Accelerator => "accelerator",
            Self::Other => "other",
        }
    }
}

impl Quirk {
    /// Results are wrong unless an empty kernel follows each launch.
    pub const TRAILING_EMPTY_KERNEL: &str = "trailing-empty-kernel";
}

/// A known or detected bug of a device's driver.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Quirk {
    /// A short name that stays the same between releases.
    pub name: String,
    /// The bug, in words.
    pub description: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Property {
    /// The heading that it is listed under.
    pub group: String,
    /// OpenCL's name for the query, such as `CL_DEVICE_GLOBAL_MEM_SIZE`.
    pub query: String,
    /// The query's name in words.
    pub label: String,
    /// The value in words and human units.
    pub text: String,
    /// The value as the driver gave it, where that is a number.
    pub number: Option<u64>,
}

/// The `source` of a problem that says why some processes of a run were not traced.
pub const NOT_TRACED: &str = "not traced";

/// A driver that failed, or something wrong with the installation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Problem {
    /// The `.icd` file, device or library at fault.
    pub source: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    #[serde(rename = "mend")]
    pub fix: Option<String>,
}

/// The result of one enumeration of the installed drivers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Discovery {
    pub platforms: Vec<Platform>,
    pub devices: Vec<Device>,
    pub problems: Vec<Problem>,
}
