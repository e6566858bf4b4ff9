//! A kernel's parameters, read from a SPIR-V module. Its integers have no sign, so they are
//! given as unsigned.

use std::collections::{HashMap, HashSet};

use crate::runtime::Hashing;
use crate::wire::Parameter;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const NAME: u32 = 5;
const ENTRY_POINT: u32 = 15;
const TYPE_VOID: u32 = 19;
const TYPE_INT: u32 = 21;
const TYPE_FLOAT: u32 = 22;
const TYPE_VECTOR: u32 = 23;
const TYPE_IMAGE: u32 = 25;
const TYPE_SAMPLER: u32 = 26;
const TYPE_ARRAY: u32 = 28;
const TYPE_STRUCT: u32 = 30;
const TYPE_POINTER: u32 = 32;
const TYPE_QUEUE: u32 = 37;
const FUNCTION: u32 = 54;
const FUNCTION_PARAMETER: u32 = 55;
const DECORATE: u32 = 71;
const LABEL: u32 = 248;
const PARAMETER_ATTRIBUTE: u32 = 38;
const NO_WRITE: u32 = 6;
const MAX_TYPE_BYTES: usize = 256;

/// `None` unless the module has that kernel, and each of its parameters has a known type.
pub fn parameters(module: &[u8], kernel: &[u8]) -> Option<Vec<Parameter>> {
    let words = Vec::from_iter(module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    let mut rest = words.get(HEADER_WORDS..).filter(|_| words[0] == MAGIC)?;
    let (mut names, mut types) = (HashMap::<_, _, Hashing>::default(), HashMap::default());
    let mut constants = HashSet::<_, Hashing>::default();
    let (mut entry, mut is_inside, mut parameters) = (None, false, Vec::new());
    loop {
        let first = *rest.first()?;
        let instruction;
        (instruction, rest) = rest.split_at_checked((first >> 16) as usize)?;
        match (first & 0xffff, instruction.get(1..)?) {
            (ENTRY_POINT, &[_model, id, ref name @ ..]) if text(name) == kernel => entry = Some(id),
            (NAME, &[id, ref name @ ..]) => _ = names.insert(id, name),
            (DECORATE, &[id, PARAMETER_ATTRIBUTE, NO_WRITE]) => _ = constants.insert(id),
            (FUNCTION, &[_result, id, ..]) => is_inside = entry == Some(id),
            (FUNCTION_PARAMETER, &[type_id, id]) if is_inside => {
                let name =
                    names.get(&id).map(|name| identifier(name)).filter(|name| !name.is_empty());
                let name = name.unwrap_or_else(|| format!("arg{}", parameters.len()));
                let mut parameter = Parameter::parse(&format!("{} {name}", types.get(&type_id)?))?;
                parameter.is_read_only |= constants.contains(&id);
                parameters.push(parameter);
            }
            (LABEL, _) if is_inside => return Some(parameters),
            (opcode, &[id, ref operands @ ..]) => {
                let name = type_name(opcode, operands, &types);
                types
                    .extend(name.filter(|name| name.len() < MAX_TYPE_BYTES).map(|name| (id, name)));
            }
            _ => {}
        }
    }
}

/// As OpenCL C spells it.
fn type_name(
    opcode: u32,
    operands: &[u32],
    types: &HashMap<u32, String, Hashing>,
) -> Option<String> {
    let name = match (opcode, operands) {
        (TYPE_VOID, _) => "void",
        (TYPE_INT, [8, _]) => "uchar",
        (TYPE_INT, [16, _]) => "ushort",
        (TYPE_INT, [32, _]) => "uint",
        (TYPE_INT, [64, _]) => "ulong",
        (TYPE_FLOAT, [16]) => "half",
        (TYPE_FLOAT, [32]) => "float",
        (TYPE_FLOAT, [64]) => "double",
        (TYPE_SAMPLER, _) => "sampler_t",
        (TYPE_QUEUE, _) => "queue_t",
        (TYPE_STRUCT, _) => "struct unnamed",
        (TYPE_ARRAY, [element, _length]) => types.get(element)?,
        (TYPE_VECTOR, [scalar, lanes]) => return Some(format!("{}{lanes}", types.get(scalar)?)),
        (TYPE_IMAGE, &[_sampled, dimensions, _depth, is_array, _, _, _format, access]) => {
            let shape = ["1d", "2d", "3d"].get(dimensions as usize).unwrap_or(&"1d_buffer");
            let access = ["read_only", "write_only", "read_write"].get(access as usize)?;
            let array = if is_array == 1 { "_array" } else { "" };
            return Some(format!("{access} image{shape}{array}_t"));
        }
        (TYPE_POINTER, [storage_class, pointee]) => {
            let space = match storage_class {
                0 => "constant",
                4 => "local",
                5 => "global",
                // A structure that is passed by value.
                _ => return Some("struct unnamed".to_owned()),
            };
            let pointee = types.get(pointee).filter(|name| !name.ends_with('*'));
            return Some(format!("{space} {}*", pointee.map_or("void", String::as_str)));
        }
        _ => return None,
    };
    Some(name.to_owned())
}

fn text(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect()
}

/// Compilers add suffixes such as `.addr`.
fn identifier(words: &[u32]) -> String {
    let letters = text(words).into_iter().map(char::from);
    letters.take_while(|&letter| letter.is_ascii_alphanumeric() || letter == '_').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `k(global float4 *x, const global float4 *, uint)`, after another function.
    fn module() -> Vec<u8> {
        let instructions: [&[u32]; 15] = [
            &[ENTRY_POINT, 6, 9, b'k'.into()],
            &[NAME, 10, u32::from_le_bytes(*b"x.a\0")],
            &[DECORATE, 11, PARAMETER_ATTRIBUTE, NO_WRITE],
            &[TYPE_FLOAT, 1, 32],
            &[TYPE_VECTOR, 2, 1, 4],
            &[TYPE_POINTER, 3, 5, 2],
            &[TYPE_INT, 4, 32, 0],
            &[FUNCTION, 0, 7, 0, 0],
            &[FUNCTION_PARAMETER, 1, 8],
            &[LABEL, 20],
            &[FUNCTION, 0, 9, 0, 0],
            &[FUNCTION_PARAMETER, 3, 10],
            &[FUNCTION_PARAMETER, 3, 11],
            &[FUNCTION_PARAMETER, 4, 12],
            &[LABEL, 21],
        ];
        let mut words = vec![MAGIC, 0, 0, 0, 0];
        for instruction in instructions {
            words.push((instruction.len() as u32) << 16 | instruction[0]);
            words.extend(&instruction[1..]);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    #[test]
    fn a_kernels_parameters_have_their_types_and_names() {
        let declared = ["global float4 *x", "const global float4 *arg1", "uint arg2"];
        assert_eq!(
            parameters(&module(), b"k"),
            declared.into_iter().map(Parameter::parse).collect()
        );
        assert_eq!(parameters(&module(), b"absent"), None);
    }

    #[test]
    fn a_damaged_module_is_refused_or_read_without_harm() {
        let (whole, mut random) = (module(), fastrand::Rng::with_seed(31));
        assert!((0..whole.len()).all(|end| parameters(&whole[..end], b"k").is_none()));
        let is_read = |_: &u32| {
            let mut damaged = whole.clone();
            damaged[random.usize(..whole.len())] = random.u8(..) >> random.u8(..8);
            parameters(&damaged, b"k").is_some()
        };
        assert!((1..5_000).contains(&(0..5_000).filter(is_read).count()));
    }
}
