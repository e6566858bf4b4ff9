//! The arguments of a launch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelArgument {
    /// Null, as is the type, if neither the driver nor the source gives it for certain.
    pub name: Option<String>,
    /// Such as `global float*`.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Such as `0.5`, `buffer #2 (36 KiB)` or `unset`.
    pub value: String,
    /// The `id` of the memory object, if it is one.
    pub buffer: Option<u64>,
}

/// `x = buffer #1 (4 KiB), n = 7`. Those without a name go by their index.
pub fn arguments_text(arguments: &[KernelArgument]) -> String {
    let text = |(index, argument): (usize, &KernelArgument)| match &argument.name {
        Some(name) => format!("{name} = {}", argument.value),
        None => format!("argument {index} = {}", argument.value),
    };
    Vec::from_iter(arguments.iter().enumerate().map(text)).join(", ")
}
