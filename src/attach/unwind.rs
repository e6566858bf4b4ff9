//! Walks the stack of a stopped thread, by the unwind tables in its process's memory.

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameOffset, LittleEndian, Register, RegisterRule,
    UnwindContext, UnwindSection,
};

use super::modules::Module;
use super::ptrace::Registers;
use super::target::Target;

const STACK_POINTER: usize = 7;
const RETURN_ADDRESS: usize = 16;
/// Version 1, with 32-bit offsets throughout, which is all that linkers write.
const INDEX_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
const MAX_FRAMES: usize = 256;
const MAX_ENTRY_BYTES: u32 = 1 << 16;
const MAX_SECTION_BYTES: u32 = 1 << 28;

/// In DWARF's order.
type FrameRegisters = [u64; RETURN_ADDRESS + 1];

/// The module of each frame, the innermost first. `None` unless the walk reaches the thread's
/// start. It does not pass a signal handler's frame, or code without tables.
pub fn walk<'a>(target: &Target, modules: &'a [Module], r: &Registers) -> Option<Vec<&'a Module>> {
    let mut frame: FrameRegisters = [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15, r.rip,
    ];
    let mut owners = Vec::new();
    while owners.len() < MAX_FRAMES {
        // One byte before a return address is inside its call.
        let address = frame[RETURN_ADDRESS].checked_sub(u64::from(!owners.is_empty()))?;
        let module = modules.iter().find(|module| module.code.contains(&address))?;
        owners.push(module);
        match caller(target, module, address, &frame)? {
            Some(caller) => frame = caller,
            None => return Some(owners),
        }
    }
    None
}

/// `Some(None)` for the outermost frame.
fn caller(
    target: &Target,
    module: &Module,
    address: u64,
    frame: &FrameRegisters,
) -> Option<Option<FrameRegisters>> {
    let (start, offset, bytes) =
        entries(target, entry_for(target, module.unwind_index?, address)?)?;
    let (section, bases) =
        (EhFrame::new(&bytes, LittleEndian), BaseAddresses::default().set_eh_frame(start));
    let entry =
        section.fde_from_offset(&bases, EhFrameOffset(offset), EhFrame::cie_from_offset).ok()?;
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;
    let (&CfaRule::RegisterAndOffset { register, offset }, false) =
        (row.cfa(), entry.is_signal_trampoline())
    else {
        return None;
    };
    let base = frame.get(usize::from(register.0))?.checked_add_signed(offset)?;
    let mut caller = *frame;
    caller[STACK_POINTER] = base;
    for (number, value) in caller.iter_mut().enumerate() {
        match row.register(Register(number as u16)) {
            Some(RegisterRule::Offset(offset)) => {
                *value = target.read(base.checked_add_signed(offset)?).ok()?
            }
            Some(RegisterRule::Register(other)) => *value = *frame.get(usize::from(other.0))?,
            None | Some(RegisterRule::Undefined) if number == RETURN_ADDRESS => return Some(None),
            None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => {}
            _ => return None,
        }
    }
    Some(Some(caller))
}

/// Searches `.eh_frame_hdr` in place, since a driver's has megabytes and a thread is waiting.
fn entry_for(target: &Target, index: u64, address: u64) -> Option<u64> {
    let [format, _section, count] = target.read::<[u32; 3]>(index).ok()?;
    (format.to_le_bytes() == INDEX_FORMAT).then_some(())?;
    let (mut rows, mut entry) = (0..u64::from(count), None);
    while !rows.is_empty() {
        let middle = rows.start.midpoint(rows.end);
        let row = target.read::<[i32; 2]>(index.wrapping_add(12 + middle * 8)).ok()?;
        let [function, its_entry] = row.map(|offset| index.wrapping_add_signed(offset.into()));
        match function <= address {
            true => (rows.start, entry) = (middle + 1, Some(its_entry)),
            false => rows.end = middle,
        }
    }
    entry
}

/// The part of `.eh_frame` from an entry's common part to its end, with zeros between the two.
/// Gives its address, the entry's offset in it, and its bytes.
fn entries(target: &Target, entry: u64) -> Option<(u64, usize, Vec<u8>)> {
    let [length, back] = target.read::<[u32; 2]>(entry).ok()?;
    let offset = back
        .checked_sub(4)
        .filter(|&offset| offset < MAX_SECTION_BYTES && length < MAX_ENTRY_BYTES)?;
    let start = entry.checked_sub(offset.into())?;
    let common_length =
        target.read::<u32>(start).ok().filter(|&length| length < MAX_ENTRY_BYTES)?;
    let mut bytes = vec![0; (offset + 4 + length) as usize];
    let (before, own) = bytes.split_at_mut(offset as usize);
    target.read_into(start, before.get_mut(..4 + common_length as usize)?).ok()?;
    target.read_into(entry, own).ok()?;
    Some((start, offset as usize, bytes))
}
