//! The way in through a loader that has no layers: what the dynamic linker has bound to one of its
//! functions, and what it binds later, leads to the tracer, which calls that function.

use crate::runtime::elf::{self, Object};
use crate::wire::Call;

pub struct Redirection {
    pub call: Call,
    /// The loader's function.
    pub from: usize,
    pub to: usize,
}

/// `None` if some of the calls will still go straight to the loader.
pub fn redirect(loader: &Object, redirections: &[Redirection]) -> Option<()> {
    let sources = redirections.iter().map(|it| it.from);
    let sources = sources.clone().min()?..=sources.max()?;
    // Two functions with the same code may share an address, so the name counts too.
    let target = |owner: &Object, symbol: &elf::Symbol, address| {
        let name = sources.contains(&address).then(|| owner.name_of(symbol))??;
        let is_meant =
            |entry: &&Redirection| entry.from == address && entry.call.name().as_bytes() == name;
        redirections.iter().find(is_meant).map(|it| it.to)
    };

    // For `dlsym`, lazy binding, and libraries that are loaded later.
    let symbols = loader.symbols()?.to_vec().leak();
    for symbol in symbols.iter_mut() {
        if let Some(to) = target(loader, symbol, loader.bias.wrapping_add(symbol.value)) {
            symbol.value = to.wrapping_sub(loader.bias);
        }
    }
    loader.replace_symbols(symbols)?;

    let mut is_whole = true;
    elf::find_map(|user| {
        // The loader's calls to itself are not the program's.
        for (slot, address, symbol) in user.bindings().filter(|_| user.bias != loader.bias) {
            if let Some(to) = target(user, symbol, address) {
                is_whole &= user.write(slot, to).is_some();
            }
        }
        None::<()>
    });
    is_whole.then_some(())
}
