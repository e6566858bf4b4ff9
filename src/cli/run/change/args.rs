//! The options that change a run, sorted by the kernel that they name.

use std::path::PathBuf;

use crate::cli::status::UsageError;
use crate::cli::work_sizes::WorkSizes;
use crate::model::KernelSelector;
use crate::wire::change::MAX_CHANGES;

#[derive(Debug, clap::Args)]
pub struct ChangeArgs {
    /// Run this kernel from this file, such as an edit that `cltop replay` has tried. It may be repeated
    #[arg(long, value_name = "KERNEL=FILE", value_parser = parse_source)]
    source: Vec<(KernelSelector, PathBuf)>,
    /// Add these build options: for KERNEL, or else for those that --source and --local name, or else for all
    #[arg(long, value_name = "[KERNEL=]TEXT", allow_hyphen_values = true, value_parser = parse_options)]
    options: Vec<(Option<KernelSelector>, String)>,
    /// Launch this kernel with this work-group size; 0 leaves it to the driver
    #[arg(long, value_name = "KERNEL=X,Y,Z", value_parser = parse_local)]
    local: Vec<(KernelSelector, Vec<u64>)>,
}

#[derive(Debug, PartialEq)]
pub struct Request {
    pub kernel: KernelSelector,
    pub source: Option<PathBuf>,
    pub options: Option<String>,
    pub local: Option<Vec<u64>>,
}

fn parse_source(typed: &str) -> Result<(KernelSelector, PathBuf), &'static str> {
    let parts = typed.split_once('=').filter(|(_, file)| !file.is_empty());
    let (kernel, file) = parts.ok_or("give a kernel and a file, as in blur=blur.cl")?;
    // A shell expands `~` only at the start of a word.
    let at_home = || Some(std::env::home_dir()?.join(file.strip_prefix("~/")?));
    Ok((kernel.parse()?, at_home().unwrap_or(file.into())))
}

fn parse_options(typed: &str) -> Result<(Option<KernelSelector>, String), &'static str> {
    let named = typed.split_once('=').filter(|_| !typed.trim_start().starts_with('-'));
    let options = named.map_or(typed, |(_, options)| options).trim();
    if !options.starts_with('-') {
        return Err("give build options, as in -cl-mad-enable or blur=-DTILE=16");
    }
    Ok((named.map(|(kernel, _)| kernel.parse()).transpose()?, options.to_owned()))
}

fn parse_local(typed: &str) -> Result<(KernelSelector, Vec<u64>), &'static str> {
    let (kernel, sizes) =
        typed.split_once('=').ok_or("give a kernel and its work-group size, as in blur=16,16")?;
    let WorkSizes(mut sizes) = sizes.parse()?;
    // As in replay, a dimension that the launch lacks may be 0.
    while sizes.len() > 1 && sizes.pop_if(|size| *size == 0).is_some() {}
    if sizes.len() > 1 && sizes.contains(&0) {
        return Err("give sizes above 0, or only 0 to leave them to the driver");
    }
    Ok((kernel.parse()?, sizes))
}

impl ChangeArgs {
    /// One for each file, and for each other KERNEL.
    pub fn requests(&self) -> Result<Vec<Request>, UsageError> {
        let blank = |kernel: &KernelSelector| Request {
            kernel: kernel.clone(),
            source: None,
            options: None,
            local: None,
        };
        let with_file =
            |(kernel, file): &(_, PathBuf)| Request { source: Some(file.clone()), ..blank(kernel) };
        let mut requests = Vec::from_iter(self.source.iter().map(with_file));
        let of_options = self.options.iter().filter_map(|(kernel, _)| kernel.as_ref());
        for kernel in self.local.iter().map(|(kernel, _)| kernel).chain(of_options) {
            if requests.iter().all(|request| request.kernel != *kernel) {
                requests.push(blank(kernel));
            }
        }
        if requests.is_empty() && !self.options.is_empty() {
            requests.push(blank(&KernelSelector { pattern: "*".into(), variant: None }));
        }
        for Request { kernel, options, local, .. } in &mut requests {
            let own = self
                .options
                .iter()
                .filter(|(named, _)| named.as_ref().is_none_or(|named| named == kernel));
            *options =
                own.map(|(_, text)| text.clone()).reduce(|all, more| format!("{all} {more}"));
            let mut sizes = self.local.iter().filter(|(named, _)| named == kernel);
            *local = sizes.next().map(|(_, sizes)| sizes.clone());
            if sizes.next().is_some() {
                return Err(UsageError(format!("--local names {kernel} twice")));
            }
        }
        match requests.len() {
            ..=MAX_CHANGES => Ok(requests),
            _ => Err(UsageError(format!("a run takes at most {MAX_CHANGES} changes"))),
        }
    }
}
