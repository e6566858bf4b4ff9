//! What the kernel numbers in one process's records stand for.
//!
//! A variant gets its number at its first launch, so that `k #2` is never shown without a `k`.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::model::{
    CodeHash, KernelId, KernelVariant, OTHER_KERNELS, ProgramEvent, VariantNumbers, text,
};
use crate::wire::KernelNamed;

/// Further buffers count as used, but do not list the kernel.
const MAX_WAITING_BUFFERS: usize = 1 << 18;

/// All processes of a run have the same, so that one code has one number.
#[derive(Clone, Default)]
pub struct SharedVariants(Arc<Mutex<VariantNumbers>>);

impl SharedVariants {
    /// Only for a kernel that is being launched.
    pub fn id(&self, name: Arc<str>, code: CodeHash) -> KernelId {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).id(name, code)
    }
}

pub fn kernel_name(bytes: &[u8]) -> Arc<str> {
    text::line(&text::from_c(bytes)).into()
}

#[derive(Default)]
pub struct KernelNames {
    pub variants: SharedVariants,
    kernels: FxHashMap<u32, NamedKernel>,
    waiting_buffers: usize,
}

struct NamedKernel {
    /// It is the plain name until the first launch.
    id: KernelId,
    code: CodeHash,
    created_as: KernelVariant,
    is_launched: bool,
    /// Its arguments before the first launch.
    buffers: Vec<u64>,
}

impl KernelNames {
    pub fn add(&mut self, KernelNamed { kernel, name, variant, code }: KernelNamed) {
        let named = NamedKernel {
            id: KernelId { name: kernel_name(&name), variant: KernelVariant::FIRST },
            code: CodeHash(code),
            created_as: KernelVariant(variant.saturating_add(1)),
            is_launched: false,
            buffers: Vec::new(),
        };
        self.kernels.insert(kernel, named);
    }

    pub fn id(&self, number: u32) -> Option<&KernelId> {
        Some(&self.kernels.get(&number)?.id)
    }

    pub fn code(&self, number: u32) -> Option<CodeHash> {
        Some(self.kernels.get(&number)?.code)
    }

    /// An id that is the same from a kernel's creation to its release, within this process.
    pub fn object_id(&self, number: u32) -> Option<KernelId> {
        let kernel = self.kernels.get(&number)?;
        Some(KernelId { name: kernel.id.name.clone(), variant: kernel.created_as })
    }

    /// There is no number past the tracer's limit on names.
    pub fn launch(&mut self, number: Option<u32>, out: &mut Vec<ProgramEvent>) -> KernelId {
        let Some(kernel) = number.and_then(|number| self.kernels.get_mut(&number)) else {
            return OTHER_KERNELS.into();
        };
        if !std::mem::replace(&mut kernel.is_launched, true) {
            kernel.id = self.variants.id(kernel.id.name.clone(), kernel.code);
            self.waiting_buffers -= kernel.buffers.len();
            for id in std::mem::take(&mut kernel.buffers) {
                out.push(ProgramEvent::BufferBound { id, kernel: Some(kernel.id.clone()) });
            }
        }
        kernel.id.clone()
    }

    pub fn bind(&mut self, number: Option<u32>, buffer: u64) -> ProgramEvent {
        let kernel = match number.and_then(|number| self.kernels.get_mut(&number)) {
            None => Some(OTHER_KERNELS.into()),
            Some(kernel) if kernel.is_launched => Some(kernel.id.clone()),
            Some(kernel) => {
                if self.waiting_buffers < MAX_WAITING_BUFFERS {
                    self.waiting_buffers += 1;
                    kernel.buffers.push(buffer);
                }
                None
            }
        };
        ProgramEvent::BufferBound { id: buffer, kernel }
    }
}
