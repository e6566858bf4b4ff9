//! Finds a frame's caller, by an ELF file's unwind tables.

use addr2line::gimli::{
    self, BaseAddresses, CfaRule, DebugFrame, EhFrame, EhFrameHdr, LittleEndian, Register,
    RegisterRule, UnwindContext, UnwindSection, UnwindTableRow,
};
use object::{Object, ObjectSection};

use super::interrupts::{Interruption, Registers};

/// The stack pointer, the frame pointer and the return address.
#[cfg(target_arch = "x86_64")]
const NUMBERS: [Register; 3] = [gimli::X86_64::RSP, gimli::X86_64::RBP, gimli::X86_64::RA];
#[cfg(not(target_arch = "x86_64"))]
const NUMBERS: [Register; 3] = [gimli::AArch64::SP, gimli::AArch64::X29, gimli::AArch64::X30];

/// How to leave the frame at one address.
#[derive(Clone, Copy)]
pub struct UnwindRule {
    /// The caller's stack pointer is the frame pointer, or else the stack pointer, plus `offset`.
    uses_frame_pointer: bool,
    offset: i64,
    /// Where each was saved, from the caller's stack pointer.
    frame_pointer: Option<i64>,
    return_address: Option<i64>,
}

impl UnwindRule {
    /// `None` if the file has no rule, or one that needs other registers.
    pub fn at(file: &object::File, address: u64) -> Option<Self> {
        let section = |name| {
            let section = file.section_by_name(name)?;
            Some((section.address(), section.data().ok()?))
        };
        let from_eh_frame = || {
            let ((start, bytes), context) = (section(".eh_frame")?, &mut UnwindContext::new());
            let (frames, bases) =
                (EhFrame::new(bytes, LittleEndian), BaseAddresses::default().set_eh_frame(start));
            let entry = match section(".eh_frame_hdr") {
                Some((start, index)) => {
                    let bases = bases.clone().set_eh_frame_hdr(start);
                    let index = EhFrameHdr::new(index, LittleEndian).parse(&bases, 8).ok()?;
                    index.table()?.fde_for_address(
                        &frames,
                        &bases,
                        address,
                        EhFrame::cie_from_offset,
                    )
                }
                None => frames.fde_for_address(&bases, address, EhFrame::cie_from_offset),
            };
            Self::of(entry.ok()?.unwind_info_for_address(&frames, &bases, context, address).ok()?)
        };
        from_eh_frame().or_else(|| {
            let frames = DebugFrame::new(section(".debug_frame")?.1, LittleEndian);
            let (bases, context) = (BaseAddresses::default(), &mut UnwindContext::new());
            Self::of(
                frames
                    .unwind_info_for_address(&bases, context, address, DebugFrame::cie_from_offset)
                    .ok()?,
            )
        })
    }

    fn of(row: &UnwindTableRow<usize>) -> Option<Self> {
        let [stack_pointer, frame_pointer, return_address] = NUMBERS;
        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let saved = |register| match row.register(register) {
            Some(RegisterRule::Offset(offset)) => Some(offset),
            _ => None,
        };
        [stack_pointer, frame_pointer].contains(&register).then(|| Self {
            uses_frame_pointer: register == frame_pointer,
            offset,
            frame_pointer: saved(frame_pointer),
            return_address: saved(return_address),
        })
    }

    /// `None` beyond the part of the stack that was kept.
    pub fn caller(self, frame: Registers, interruption: &Interruption) -> Option<Registers> {
        let base = if self.uses_frame_pointer { frame.frame } else { frame.stack };
        let stack = base.checked_add_signed(self.offset)?;
        let saved = |offset| interruption.word_at(stack.checked_add_signed(offset)?);
        Some(Registers {
            instruction: self.return_address.map_or(Some(frame.link), saved)?,
            stack,
            // An epilogue may have popped it already.
            frame: self.frame_pointer.and_then(saved).unwrap_or(frame.frame),
            link: 0,
        })
    }
}
