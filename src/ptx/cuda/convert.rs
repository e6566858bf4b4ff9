//! Rewrites a kernel's parameters, and the instructions that use them.

use std::collections::HashMap;
use std::mem;

use anyhow::{Context, Result, bail, ensure};

use super::images::{Handle, ImageUses};
use crate::capture::{ArgumentValue, Launch};
use crate::ptx::parser::is_in_name;
use crate::ptx::syntax::{Function, Instruction, Item, Module, Statement};

/// How many of the `%envreg` registers describe a launch. CUDA's driver does not set them.
pub const LAUNCH_REGISTERS: usize = 10;

const REGISTERS_VARIABLE: &str = "cltop_launch";
const LOCAL_VARIABLE: &str = "cltop_local";
/// That of OpenCL's largest type, `double16`.
const LARGEST_ALIGNMENT: u64 = 128;
/// From this target on, a kernel with a constant parameter reads all constant memory as global.
const FIRST_TARGET_WITHOUT_CONSTANT_BANKS: u32 = 90;

pub struct CudaKernel {
    pub module: Module,
    /// One for each parameter.
    pub passed: Vec<Passed>,
    /// The dynamic shared memory that holds the local arguments.
    pub shared_bytes: u64,
    /// The variables that need the contents of a constant argument, with its index.
    pub constants: Vec<(String, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Passed {
    /// The bytes or the address of the captured argument with this index.
    Argument(usize),
    Image(Handle),
}

/// `module` holds the launch's kernel and its functions. `registers` are OpenCL's for the launch.
pub fn convert(
    mut module: Module,
    launch: &Launch,
    registers: [u32; LAUNCH_REGISTERS],
) -> Result<CudaKernel> {
    if let Some(missing) = module.functions().find(|used| module.definition(&used.name).is_none()) {
        bail!("it calls {}, which only OpenCL's driver has", missing.name);
    }
    let kernel = module.definition(&launch.kernel).context("the PTX lacks the kernel")?;
    let mut conversion = Conversion::new(&module, launch, kernel)?;
    let mut items = Vec::new();
    for item in mem::take(&mut module.items) {
        match item {
            Item::Function(function) => items.push(Item::Function(conversion.function(function)?)),
            Item::Directive(text) => items.extend(conversion.directive(text).map(Item::Directive)),
            Item::File { .. } => items.push(item),
        }
    }
    let values = registers.map(|value| value.to_string()).join(", ");
    conversion.variables.extend([
        format!(".const .align 4 .b32 {REGISTERS_VARIABLE}[{LAUNCH_REGISTERS}] = {{{values}}};"),
        format!(".extern .shared .align {LARGEST_ALIGNMENT} .b8 {LOCAL_VARIABLE}[];"),
    ]);
    let first_function = items.iter().position(|item| matches!(item, Item::Function(_)));
    let at = first_function.unwrap_or_default();
    items.splice(at..at, conversion.variables.into_iter().map(Item::Directive));
    let handles = conversion.images.handles.into_iter().map(Passed::Image);
    Ok(CudaKernel {
        module: Module { items },
        passed: conversion
            .kept
            .iter()
            .map(|&(index, _)| Passed::Argument(index))
            .chain(handles)
            .collect(),
        shared_bytes: conversion.shared_bytes,
        constants: conversion.constants,
    })
}

#[derive(Default)]
struct Conversion {
    /// The parameters that stay: each one's index and declaration.
    kept: Vec<(usize, String)>,
    /// From the name of a local or constant parameter to the address that replaces it.
    addresses: HashMap<String, String>,
    images: ImageUses,
    /// The declarations to add.
    variables: Vec<String>,
    shared_bytes: u64,
    constants: Vec<(String, usize)>,
    constants_are_global: bool,
}

impl Conversion {
    fn new(module: &Module, launch: &Launch, kernel: &Function) -> Result<Self> {
        let (count, captured) = (kernel.parameters.len(), launch.arguments.len());
        ensure!(count == captured, "the PTX has {count} parameters for {captured} arguments");
        let target = module.directive(".target").and_then(target_number);
        let has_banks =
            target.context("the PTX has no target")? < FIRST_TARGET_WITHOUT_CONSTANT_BANKS;
        let mut all = Self { images: ImageUses::new(module)?, ..Self::default() };
        for (index, declaration) in kernel.parameters.iter().enumerate() {
            let words: Vec<_> = declaration.split_whitespace().collect();
            let name = words.last().context("a parameter has no name")?.to_string();
            let space = words.iter().skip_while(|&&word| word != ".ptr").nth(1);
            match (space.copied(), &launch.arguments[index].value) {
                (Some(".shared"), &ArgumentValue::Local { bytes }) => {
                    let start = all.shared_bytes.next_multiple_of(alignment(&words).max(16));
                    all.addresses.insert(name, format!("{LOCAL_VARIABLE}+{start}"));
                    all.shared_bytes = start + bytes;
                }
                (Some(".const"), &ArgumentValue::Memory { bytes, .. }) if has_banks => {
                    let variable = format!("cltop_constant_{index}");
                    all.variables.push(format!(
                        ".const .align {LARGEST_ALIGNMENT} .b8 {variable}[{bytes}];"
                    ));
                    all.addresses.insert(name, variable.clone());
                    all.constants.push((variable, index));
                }
                (Some(".const"), _) => {
                    all.constants_are_global = !has_banks;
                    all.kept.push((index, format!(".param .u64 {name}")));
                }
                (None, _)
                    if words.iter().any(|word| word.starts_with('.') && word.ends_with("ref")) =>
                {
                    all.images.add_parameter(name, launch, index)?;
                }
                (Some(".global") | None, _) => all.kept.push((index, declaration.clone())),
                (Some(_), _) => bail!("the parameter `{declaration}` is not understood"),
            }
        }
        Ok(all)
    }

    /// `None` drops it.
    fn directive(&self, text: String) -> Option<String> {
        if text.starts_with(".target") {
            return Some(text.replace("texmode_independent", "texmode_unified"));
        }
        let mut qualifiers = text.split_whitespace().take_while(|word| word.starts_with('.'));
        match qualifiers.find(|&word| word == ".samplerref" || word == ".const") {
            Some(".samplerref") => None,
            Some(_) if self.constants_are_global => Some(text.replacen(".const", ".global", 1)),
            _ => Some(text),
        }
    }

    fn function(&mut self, mut function: Function) -> Result<Function> {
        let Some(old) = function.body.take() else { return Ok(function) };
        let mut body = Vec::with_capacity(old.len());
        for statement in old {
            match statement {
                Statement::Instruction(instruction) => body.extend(self.instruction(instruction)?),
                Statement::Directive(text) => {
                    body.extend(self.directive(text).map(Statement::Directive))
                }
                _ => body.push(statement),
            }
        }
        function.body = Some(body);
        if let Some(left) = function.instructions().find(|new| self.needs_opencl(new)) {
            bail!("`{left}` has no counterpart in CUDA");
        }
        if function.is_kernel() {
            let kept = self.kept.iter().map(|(_, declaration)| declaration.clone());
            function.parameters = kept.chain(self.images.declarations()).collect();
        }
        Ok(function)
    }

    fn instruction(&mut self, mut instruction: Instruction) -> Result<Vec<Statement>> {
        if let Some(statements) = self.images.convert(&instruction)? {
            return Ok(statements);
        }
        let source = instruction.operand(1);
        let register = source.strip_prefix("%envreg").and_then(|number| number.parse().ok());
        let parameter = source.strip_prefix('[').and_then(|inside| inside.strip_suffix(']'));
        let address = parameter.and_then(|name| self.addresses.get(name));
        match (instruction.opcode.as_str(), register, address) {
            ("mov.b32" | "mov.u32", Some(number @ ..LAUNCH_REGISTERS), _) => {
                instruction.opcode = "ld.const.u32".to_owned();
                instruction.operands[1] = format!("[{REGISTERS_VARIABLE}+{}]", 4 * number);
            }
            (
                "ld.param.u64" | "ld.param.b64" | "ld.param.u32" | "ld.param.b32",
                _,
                Some(address),
            ) => {
                instruction.opcode = instruction.opcode.replace("ld.param", "mov");
                instruction.operands[1].clone_from(address);
            }
            _ if self.constants_are_global && instruction.has("const") => {
                let space = if instruction.name() == "ld" { ".global.nc" } else { ".global" };
                instruction.opcode = instruction.opcode.replace(".const", space);
            }
            _ => {}
        }
        Ok(vec![Statement::Instruction(instruction)])
    }

    fn needs_opencl(&self, instruction: &Instruction) -> bool {
        let operands = instruction.operands.iter();
        operands.flat_map(|operand| operand.split(|next| !is_in_name(next))).any(|name| {
            name.starts_with("%envreg")
                || self.addresses.contains_key(name)
                || self.images.knows(name)
        })
    }
}

/// 90 for `sm_90a, texmode_independent`.
fn target_number(target: &str) -> Option<u32> {
    target.strip_prefix("sm_")?.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
}

fn alignment(words: &[&str]) -> u64 {
    let stated = words.iter().skip_while(|&&word| word != ".align").nth(1);
    stated.and_then(|bytes| bytes.parse().ok()).unwrap_or(LARGEST_ALIGNMENT)
}
