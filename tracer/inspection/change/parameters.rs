//! Whether a changed kernel takes the arguments that the program will set.
//!
//! An edit may rename a parameter, add `const` or `restrict`, move a pointer between `global` and
//! `constant`, and read through it in wider vectors.

use crate::driver::{Dispatch, kernel_parameters};
use crate::inspection::readback::owned::Owned;
use crate::wire::{Call, Numeric, Parameter, cl};

/// The largest built-in type is a `double16`.
const ZEROS: [u8; 128] = [0; _];

/// How an argument is passed. A type is `None` where a typedef or a macro hides it.
#[derive(PartialEq)]
enum Passing<'a> {
    Buffer(Option<Element>),
    Local(Option<Element>),
    Value(Element, u32),
    /// An image or a sampler, by its type.
    Object(&'a str),
}

/// Whether it is floating-point, and its bytes.
type Element = (bool, u32);

fn element(numeric: Numeric) -> Element {
    (matches!(numeric.scalar, "half" | "float" | "double"), numeric.scalar_bytes)
}

fn passing(parameter: &Parameter) -> Option<Passing<'_>> {
    let numeric = parameter.numeric();
    let has_space = |space: &str| parameter.is_pointer() && parameter.type_name.starts_with(space);
    Some(match numeric {
        _ if has_space("local ") => Passing::Local(numeric.map(element)),
        _ if has_space("global ") || has_space("constant ") => {
            Passing::Buffer(numeric.map(element))
        }
        _ if parameter.is_pointer() || parameter.is_redefined => return None,
        Some(numeric) => Passing::Value(element(numeric), numeric.bytes()),
        None if parameter.is_image() || parameter.type_name == "sampler_t" => {
            Passing::Object(&parameter.type_name)
        }
        None => return None,
    })
}

fn agree(old: &Passing, new: &Passing) -> bool {
    match (old, new) {
        (Passing::Buffer(old), Passing::Buffer(new))
        | (Passing::Local(old), Passing::Local(new)) => {
            old.is_none() || new.is_none() || old == new
        }
        _ => old == new,
    }
}

/// The error is a clause for the user.
pub fn compare(dispatch: Dispatch, original: usize, changed: usize) -> Result<(), String> {
    let count = |kernel| dispatch.value::<u32>(&[kernel, cl::KERNEL_NUM_ARGS]).unwrap_or(0);
    let (old_count, new_count) = (count(original), count(changed));
    if old_count != new_count {
        return Err(format!("it changes the number of parameters from {old_count} to {new_count}"));
    }
    let [old, new] = [original, changed]
        .map(|kernel| kernel_parameters::of(dispatch, kernel).unwrap_or_default());
    let mut spare = None;
    for (index, parameter) in new.iter().enumerate() {
        let (name, new_type) = (&parameter.name, &parameter.type_name);
        let known = old.get(index);
        if known.is_some_and(|known| known.name != *name)
            && let Some(from) = old.iter().position(|other| other.name == *name)
        {
            return Err(format!("it moves the parameter {name} from place {from} to {index}"));
        }
        let Some(wanted) = passing(parameter) else { continue };
        let old_type = match known.and_then(|known| Some((known, passing(known)?))) {
            Some((_, given)) if agree(&given, &wanted) => continue,
            Some((known, _)) => &known.type_name,
            None => {
                let spare = spare.get_or_insert_with(|| spare_kernel(dispatch, original));
                if spare.as_ref().is_none_or(|spare| accepts(dispatch, spare, index, &wanted)) {
                    continue;
                }
                "another type"
            }
        };
        return Err(format!("it changes parameter {index} ({name}) from {old_type} to {new_type}"));
    }
    Ok(())
}

/// The program may yet get the original, so no argument of that is set.
fn spare_kernel(dispatch: Dispatch, original: usize) -> Option<Owned> {
    let program = dispatch.value(&[original, cl::KERNEL_PROGRAM])?;
    Owned::kernel_of(dispatch, program, &dispatch.text(&[original, cl::KERNEL_FUNCTION_NAME])).ok()
}

/// A binary may not tell its parameters' types, but the driver still checks an argument's size.
fn accepts(dispatch: Dispatch, kernel: &Owned, index: usize, passing: &Passing) -> bool {
    let zeros = ZEROS;
    let (size, value) = match *passing {
        Passing::Buffer(_) => (size_of::<usize>(), 0),
        Passing::Local(_) => (zeros.len(), 0),
        Passing::Value(_, bytes) => (bytes as usize, zeros.as_ptr() as usize),
        Passing::Object(_) => return true,
    };
    dispatch.call(Call::clSetKernelArg, &[kernel.handle, index, size, value])
}
