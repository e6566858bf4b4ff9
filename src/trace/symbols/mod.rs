//! Turns the addresses in traced programs' stacks into functions, files and lines.
//!
//! Reading a large program's debug information takes seconds, so it has a thread of its own. Only
//! files are read, and the program may have ended by then.

mod module;
mod packages;
mod site;
mod wrappers;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use addr2line::Loader;

use crate::model::{Event, EventSink, Frame, ProcessId, ProgramEvent, SiteRules, StackTrace};
pub use module::ModuleFile;
use module::Symbol;
use packages::InstalledPackages;

/// Stacks that find the queue full keep their modules and offsets.
const MAX_WAITING: usize = 20_000;
/// Files are closed after this long without a request. It frees their tables, and releases mappings
/// that the next build may overwrite.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_OPEN_FILES: usize = 64;

pub enum Address {
    InModule(Arc<ModuleFile>, u64),
    /// A Python line, or a bare address.
    Known(Arc<Frame>),
}

struct SymbolRequest {
    process: ProcessId,
    stack: u32,
    addresses: Vec<Address>,
}

pub struct Symbolizer {
    requests: SyncSender<SymbolRequest>,
    thread: JoinHandle<()>,
}

impl Symbolizer {
    pub fn start(sink: EventSink, rules: SiteRules) -> Self {
        let (requests, waiting) = mpsc::sync_channel(MAX_WAITING);
        Self { requests, thread: thread::spawn(move || serve(&waiting, &sink, &rules)) }
    }

    /// The stack with its symbols will go to the sink, in place of the one that is there.
    pub fn request(&self, process: ProcessId, stack: u32, addresses: Vec<Address>) {
        let _ = self.requests.try_send(SymbolRequest { process, stack, addresses });
    }

    /// Returns once every request has been answered.
    pub fn finish(self) {
        drop(self.requests);
        let _ = self.thread.join();
    }
}

/// The stack as modules and offsets, without reading any file.
pub fn unsymbolized(addresses: &[Address]) -> StackTrace {
    let symbol = |address: &Address| match address {
        Address::InModule(module, offset) => module.raw_frame(*offset).into(),
        Address::Known(frame) => Frame::clone(frame).into(),
    };
    site::trace(addresses.iter().map(symbol).collect(), &SiteRules::default())
}

fn serve(waiting: &Receiver<SymbolRequest>, sink: &EventSink, rules: &SiteRules) {
    let (mut open, mut packages) = (HashMap::new(), InstalledPackages::default());
    loop {
        let request = match waiting.recv_timeout(IDLE_TIMEOUT) {
            Err(RecvTimeoutError::Timeout) => {
                open.clear();
                waiting.recv().ok()
            }
            received => received.ok(),
        };
        let Some(SymbolRequest { process, stack, addresses }) = request else { return };
        if open.len() > MAX_OPEN_FILES {
            open.clear();
        }
        let symbols = addresses.iter().flat_map(|address| look_up(&mut open, address));
        let mut symbols = Vec::from_iter(symbols);
        if symbols.iter().any(|symbol| symbol.frame.is_python()) {
            symbols
                .iter_mut()
                .for_each(|symbol| symbol.frame.package = packages.package_of(&symbol.frame));
        }
        let trace = site::trace(symbols, rules);
        sink.send(Event::Program(process, ProgramEvent::StackSeen { stack, trace }));
    }
}

fn look_up(open: &mut HashMap<Arc<ModuleFile>, Option<Loader>>, address: &Address) -> Vec<Symbol> {
    match address {
        Address::InModule(module, offset) => {
            let loader = open.entry(module.clone()).or_insert_with(|| module.open());
            module.look_up(loader.as_ref(), *offset)
        }
        Address::Known(frame) => vec![Frame::clone(frame).into()],
    }
}
