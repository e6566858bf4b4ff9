//! Rewrites the instructions on images.
//!
//! OpenCL's PTX names an image and a sampler apart. CUDA's takes one handle for the two together,
//! so each pair that the kernel uses becomes a parameter.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use cl3::memory as cl;

use crate::capture::{AllocationKind, ArgumentValue, Image, Launch};
use crate::ptx::parser::parse_statements;
use crate::ptx::syntax::{Instruction, Item, Module, Statement};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sampler {
    pub addressing: Addressing,
    pub is_linear: bool,
    pub is_normalized: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Addressing {
    Wrap,
    #[default]
    ClampToEdge,
    Mirror,
    ClampToBorder,
}

/// A texture if it has a sampler, or else a surface.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Handle {
    pub allocation: usize,
    pub sampler: Option<Sampler>,
}

#[derive(Default)]
pub struct ImageUses {
    /// By the parameter's name, with the index of the allocation.
    images: HashMap<String, (usize, Image)>,
    /// By the name of the parameter or the variable.
    samplers: HashMap<String, Sampler>,
    pub handles: Vec<Handle>,
}

impl ImageUses {
    pub fn new(module: &Module) -> Result<Self> {
        let mut uses = Self::default();
        for item in &module.items {
            let Item::Directive(text) = item else { continue };
            if let Some((_, declared)) = text.split_once(" .samplerref ") {
                let (name, sampler) = declared_sampler(declared)
                    .with_context(|| format!("the sampler `{declared}` is not understood"))?;
                uses.samplers.insert(name.to_owned(), sampler);
            }
        }
        Ok(uses)
    }

    /// For a `.texref`, a `.surfref` or a `.samplerref`.
    pub fn add_parameter(&mut self, name: String, launch: &Launch, index: usize) -> Result<()> {
        match launch.arguments[index].value {
            ArgumentValue::Sampler { normalized_coordinates, addressing_mode, filter_mode } => {
                let addressing = match addressing_mode {
                    cl::CL_ADDRESS_CLAMP => Addressing::ClampToBorder,
                    cl::CL_ADDRESS_REPEAT => Addressing::Wrap,
                    cl::CL_ADDRESS_MIRRORED_REPEAT => Addressing::Mirror,
                    _ => Addressing::ClampToEdge,
                };
                let (is_linear, is_normalized) =
                    (filter_mode == cl::CL_FILTER_LINEAR, normalized_coordinates);
                self.samplers.insert(name, Sampler { addressing, is_linear, is_normalized });
            }
            ArgumentValue::Memory { allocation, .. }
                if let AllocationKind::Image(image) = launch.allocations[allocation].kind =>
            {
                self.images.insert(name, (allocation, image));
            }
            _ => bail!("argument {index} is an image over a buffer"),
        }
        Ok(())
    }

    pub fn knows(&self, name: &str) -> bool {
        self.images.contains_key(name) || self.samplers.contains_key(name)
    }

    /// Those of the parameters that hold the handles.
    pub fn declarations(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.handles.len()).map(|index| format!(".param .u64 cltop_image_{index}"))
    }

    /// `None` if it is not an instruction on an image.
    pub fn convert(&mut self, instruction: &Instruction) -> Result<Option<Vec<Statement>>> {
        let is_texture = match instruction.name() {
            "tex" | "tld4" | "txq" => true,
            "suld" | "sust" | "suq" => false,
            _ => return Ok(None),
        };
        let at = usize::from(instruction.name() != "sust");
        let inside = instruction.operand(at).trim_matches(['[', ']']);
        let mut parts: Vec<_> = inside.split(',').map(str::trim).collect();
        let Some(&(allocation, image)) = self.images.get(parts[0]) else {
            bail!("the image of `{instruction}` is chosen as the kernel runs");
        };
        let mut converted = instruction.clone();
        if matches!(instruction.name(), "txq" | "suq") {
            let value = instruction.modifiers().find_map(|query| answer(&image, query));
            let value = value.with_context(|| format!("`{instruction}` is not understood"))?;
            (converted.opcode, converted.operands[at]) = ("mov.b32".to_owned(), value.to_string());
            return Ok(Some(vec![Statement::Instruction(converted)]));
        }
        let named = parts.get(1).and_then(|&name| self.samplers.get(name)).copied();
        let handle = Handle { allocation, sampler: is_texture.then(|| named.unwrap_or_default()) };
        let index = self.handles.iter().position(|known| *known == handle).unwrap_or_else(|| {
            self.handles.push(handle);
            self.handles.len() - 1
        });
        parts.splice(..1 + usize::from(named.is_some()), ["%cltop_image"]);
        let mut parts = Vec::from_iter(parts.into_iter().map(str::to_owned));
        let is_clamped = named.is_some_and(|sampler| sampler.addressing == Addressing::ClampToEdge);
        let has_integer_coordinates = instruction.modifiers().next_back() == Some("s32");
        let clamps = match is_clamped && has_integer_coordinates {
            true => clamp_coordinates(instruction, &image, &mut parts[1..]),
            false => String::new(),
        };
        converted.operands[at] = format!("[{}]", parts.join(", "));
        let load =
            format!(".reg .b64 %cltop_image; ld.param.u64 %cltop_image, [cltop_image_{index}];");
        parse_statements(&format!("{{ {load} {clamps} {converted}; }}")).map(Some)
    }
}

/// With integer coordinates CUDA ignores the sampler, and reads zeros beyond the edge. This returns
/// the instructions that clamp, and puts their results in `coordinates`, which keep their braces.
fn clamp_coordinates(read: &Instruction, image: &Image, coordinates: &mut [String]) -> String {
    let Image { width, height, depth, array_size, .. } = *image;
    let sizes = match read.modifiers().next() {
        Some("2d") => vec![width, height],
        Some("3d") => vec![width, height, depth],
        Some("a1d") => vec![array_size, width],
        Some("a2d") => vec![array_size, width, height],
        _ => vec![width],
    };
    let clamp = |(axis, (coordinate, size)): (usize, (&mut String, u64))| {
        let (old, new) = (coordinate.trim_matches(['{', '}']), format!("%cltop_axis{axis}"));
        let last = size.saturating_sub(1);
        let code =
            format!(".reg .b32 {new}; min.s32 {new}, {old}, {last}; max.s32 {new}, {new}, 0;");
        *coordinate = coordinate.replacen(old, &new, 1);
        code
    };
    coordinates.iter_mut().zip(sizes).enumerate().map(clamp).collect()
}

/// CUDA's driver refuses to load a kernel that asks a handle for its format.
fn answer(image: &Image, query: &str) -> Option<u64> {
    Some(match query {
        "width" => image.width,
        "height" => image.height,
        "depth" => image.depth,
        "array_size" => image.array_size,
        "channel_order" => image.channel_order.into(),
        "channel_data_type" => image.channel_type.into(),
        _ => return None,
    })
}

/// Reads `name = { addr_mode_0 = wrap, filter_mode = linear };`.
fn declared_sampler(declared: &str) -> Option<(&str, Sampler)> {
    let (name, members) = declared.split_once('=')?;
    let mut sampler = Sampler { is_normalized: true, ..Sampler::default() };
    for member in members.trim().strip_prefix('{')?.split_once('}')?.0.split(',') {
        let (key, value) = member.split_once('=')?;
        match (key.trim(), value.trim()) {
            // OpenCL has one mode for all axes.
            ("addr_mode_0" | "addr_mode_1" | "addr_mode_2", mode) => {
                sampler.addressing = match mode {
                    "wrap" => Addressing::Wrap,
                    "clamp_to_edge" => Addressing::ClampToEdge,
                    "mirror" => Addressing::Mirror,
                    "clamp_to_border" => Addressing::ClampToBorder,
                    _ => return None,
                };
            }
            ("filter_mode", mode @ ("nearest" | "linear")) => sampler.is_linear = mode == "linear",
            ("force_unnormalized_coords", flag) => sampler.is_normalized = flag == "0",
            _ => return None,
        }
    }
    Some((name.trim(), sampler))
}
