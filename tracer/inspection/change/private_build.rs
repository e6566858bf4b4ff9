//! Builds the changed code as a program of the tracer's own. Each error is a clause for the user.

use std::collections::VecDeque;
use std::sync::Arc;

use super::recipe::{Code, Recipe, Unit, built_devices, options_of};
use super::{parameters, variables};
use crate::driver::Dispatch;
use crate::inspection::readback::owned::Owned;
use crate::runtime::{SpinLock, lock};
use crate::wire::Call::*;
use crate::wire::change::Change;
use crate::wire::source::{definitions, without_comments};
use crate::wire::{build_log, cl};

/// A program may create its kernel anew for each launch, so builds are kept. Kernels keep their own.
const MAX_KEPT_BUILDS: usize = 256;
const MAX_LOG_BYTES: usize = 16 << 10;
const NO_SOURCE: &str = "the program loaded it as a binary or as IL, so the options have no source \
    to act on. Give it with --source";
const SHARED_VARIABLES: &str = "it shares variables at program scope with other kernels, which would \
    not see those of the changed code";
const UNEQUAL_OPTIONS: &str = "one program object is built with different options for its devices";

/// The kernel that is to be replaced.
pub struct Subject<'a> {
    pub dispatch: Dispatch,
    pub original: usize,
    pub name: &'a [u8],
    pub code: &'a Code,
}

/// What stands behind a kernel that the program was given in place of its own.
pub struct Substitute {
    /// It keeps the program's `cl_program` alive, as the program expects of its kernel.
    pub original: Owned,
    /// Intel's runtime forgets the handle of a released program, which a capture needs.
    _program: Arc<Owned>,
}

#[derive(PartialEq)]
struct BuildKey {
    change: usize,
    context: usize,
    devices: Vec<usize>,
    code: u64,
    /// The index of the unit that the user's source replaces.
    unit: usize,
}

type Built = Result<Arc<Owned>, String>;

#[derive(Default)]
pub struct PrivateBuilds(SpinLock<VecDeque<(BuildKey, Built)>>);

impl PrivateBuilds {
    /// Threads that race each build their own, since none may wait for another.
    fn get_or_build(&self, key: BuildKey, build: impl FnOnce() -> Built) -> Built {
        let known =
            lock(&self.0).iter().find(|(other, _)| *other == key).map(|kept| kept.1.clone());
        known.unwrap_or_else(|| {
            let (built, mut kept) = (build(), lock(&self.0));
            kept.push_back((key, built.clone()));
            let oldest = (kept.len() > MAX_KEPT_BUILDS).then(|| kept.pop_front());
            drop(kept);
            drop(oldest);
            built
        })
    }

    /// A kept program would keep its context alive.
    pub fn forget_context(&self, context: usize) {
        let mut kept = lock(&self.0);
        let (ended, others): (VecDeque<_>, _) =
            kept.drain(..).partition(|(key, _)| key.context == context);
        *kept = others;
        drop(kept);
        drop(ended);
    }
}

impl Substitute {
    /// Also returns the changed kernel. If it succeeds, it has taken over the original.
    pub fn make(
        builds: &PrivateBuilds,
        subject: &Subject,
        index: usize,
        change: &Change,
    ) -> Result<(usize, Self), String> {
        let &Subject { dispatch, original, name, code } = subject;
        let devices = built_devices(dispatch, code.program);
        let context =
            dispatch.value(&[original, cl::KERNEL_CONTEXT]).filter(|_| !devices.is_empty());
        let context = context.ok_or("the driver does not say what it was built for")?;
        let own_options = options_of(dispatch, code.program, devices[0]);
        if devices.iter().any(|&device| options_of(dispatch, code.program, device) != own_options) {
            return Err(UNEQUAL_OPTIONS.into());
        }
        let (recipe, unit) = changed_recipe(subject, change, own_options)?;
        let builder = Builder { dispatch, context, devices: &devices };
        let build = || builder.build_any(&recipe, change.source.as_ref().map(|_| unit));
        let program = if builder.has_variables(code.program, &recipe) {
            if dispatch.value(&[code.program, cl::PROGRAM_NUM_KERNELS]) != Some(1usize) {
                return Err(SHARED_VARIABLES.into());
            }
            // Each program object has variables of its own.
            let code = code.hash ^ code.program as u64;
            let key = BuildKey { change: index, context, devices: devices.clone(), code, unit };
            builds.get_or_build(key, build)?
        } else {
            let code = code.identity;
            let key = BuildKey { change: index, context, devices: devices.clone(), code, unit };
            builds.get_or_build(key, build)?
        };
        let kernel = Owned::kernel_of(dispatch, program.handle, name)
            .map_err(|_| "the changed code has no kernel of this name")?;
        parameters::compare(dispatch, original, kernel.handle)?;
        let original = Owned::new(dispatch, original, clReleaseKernel);
        Ok((kernel.into_handle(), Self { original, _program: program }))
    }
}

/// Also returns the index of the unit that has the kernel.
fn changed_recipe(
    subject: &Subject,
    change: &Change,
    own_options: Vec<u8>,
) -> Result<(Recipe, usize), String> {
    let mut recipe = match &subject.code.recipe {
        Some(recipe) => Recipe::clone(recipe),
        None if change.source.is_none() => return Err(NO_SOURCE.into()),
        None => {
            // A program need not repeat its options when it loads the binary.
            let options =
                change.origin.as_ref().map_or(own_options, |origin| origin.options.clone());
            Recipe { units: vec![Unit { options, ..Unit::default() }], link_options: None }
        }
    };
    let name = String::from_utf8_lossy(subject.name);
    let has_kernel = |unit: &Unit| {
        definitions(&without_comments(&String::from_utf8_lossy(&unit.source)), &name)
            .next()
            .is_some()
    };
    let is_replaced_among_several = recipe.units.len() > 1 && change.source.is_some();
    let found = is_replaced_among_several.then(|| recipe.units.iter().position(has_kernel));
    let at = found.flatten().unwrap_or(0);
    if let Some(source) = &change.source {
        recipe.units[at].source.clone_from(source);
    }
    for unit in &mut recipe.units {
        unit.options.extend(change.options.iter().flat_map(|added| [b" ", &added[..]].concat()));
    }
    Ok((recipe, at))
}

struct Builder<'a> {
    dispatch: Dispatch,
    context: usize,
    devices: &'a [usize],
}

impl Builder<'_> {
    fn is_at_least(&self, version: &str) -> bool {
        let has_it =
            |&device: &usize| *self.dispatch.string(&[device, cl::DEVICE_VERSION]) >= *version;
        self.devices.iter().all(has_it)
    }

    /// Only OpenCL C 2 and later have variables at program scope.
    fn has_variables(&self, program: usize, recipe: &Recipe) -> bool {
        let allows_them = |unit: &Unit| {
            let options = String::from_utf8_lossy(&unit.options);
            ["-cl-std=CL2", "-cl-std=CL3", "-cl-std=CLC++"].iter().any(|std| options.contains(std))
        };
        let declares_them =
            |unit: &Unit| variables::are_declared_in(&String::from_utf8_lossy(&unit.source));
        let query = [program, self.devices[0], cl::PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE];
        recipe.units.iter().any(allows_them)
            && (self.is_at_least("OpenCL 2") && self.dispatch.value(&query) > Some(0usize)
                || recipe.units.iter().any(declares_them))
    }

    /// `edited` is the unit that holds the user's source. Replay needs that to be a whole program,
    /// so it may have taken in the other units.
    fn build_any(&self, recipe: &Recipe, edited: Option<usize>) -> Built {
        let whole = |error| match edited.filter(|_| recipe.units.len() > 1) {
            Some(at) => {
                let alone = Recipe { units: vec![recipe.units[at].clone()], ..recipe.clone() };
                self.build_with_names(&alone).or(Err(error))
            }
            None => Err(error),
        };
        self.build_with_names(recipe).or_else(whole).map(Arc::new)
    }

    /// Some compilers print their warnings to the program's standard error, so there are none.
    fn build_with_names(&self, recipe: &Recipe) -> Result<Owned, String> {
        let added = if self.is_at_least("OpenCL 1.2") { " -w -cl-kernel-arg-info" } else { " -w" };
        match self.build(recipe, added) {
            // With names, NVIDIA made invalid PTX of a program with a parameterless kernel.
            Err(error) if error.contains("ptxas") => self.build(recipe, " -w"),
            outcome => outcome,
        }
    }

    fn build(&self, recipe: &Recipe, added: &str) -> Result<Owned, String> {
        let (count, devices) = (self.devices.len(), self.devices.as_ptr() as usize);
        let Some(link_options) = &recipe.link_options else {
            let (unit, program) = (&recipe.units[0], self.create(&recipe.units[0].source)?);
            let options = [&unit.options, added.as_bytes(), b"\0"].concat();
            let arguments = [program.handle, count, devices, options.as_ptr() as usize, 0, 0];
            return self.checked(self.dispatch.status(clBuildProgram, &arguments), program);
        };
        let compiled = recipe.units.iter().map(|unit| self.compile(unit, added));
        let compiled: Vec<_> = compiled.collect::<Result<_, _>>()?;
        let inputs = Vec::from_iter(compiled.iter().map(|unit| unit.handle));
        let options = [link_options, &b"\0"[..]].concat();
        let [options_at, inputs_at] = [options.as_ptr() as usize, inputs.as_ptr() as usize];
        let arguments = [self.context, count, devices, options_at, inputs.len(), inputs_at, 0, 0];
        let linked = self.dispatch.create(clLinkProgram, &arguments);
        let linked = linked.map_err(|status| format!("it does not link (status {status})"))?;
        // A failed link may still give a program, for its log.
        let is_linked = built_devices(self.dispatch, linked).len() == count;
        let status = if is_linked { cl::SUCCESS } else { cl::LINK_PROGRAM_FAILURE };
        self.checked(status, Owned::new(self.dispatch, linked, clReleaseProgram))
    }

    fn compile(&self, unit: &Unit, added: &str) -> Result<Owned, String> {
        let headers = unit.headers.iter().map(|[_, source]| self.create(source));
        let headers: Vec<_> = headers.collect::<Result<_, _>>()?;
        let names =
            Vec::from_iter(unit.headers.iter().map(|[name, _]| [name, &b"\0"[..]].concat()));
        let handles = Vec::from_iter(headers.iter().map(|header| header.handle));
        let pointers = Vec::from_iter(names.iter().map(|name| name.as_ptr() as usize));
        let list = |list: &[usize]| if list.is_empty() { 0 } else { list.as_ptr() as usize };
        let program = self.create(&unit.source)?;
        let options = [&unit.options, added.as_bytes(), b"\0"].concat();
        #[rustfmt::skip]
        let arguments = [
            program.handle, self.devices.len(), list(self.devices), options.as_ptr() as usize,
            handles.len(), list(&handles), list(&pointers), 0, 0,
        ];
        self.checked(self.dispatch.status(clCompileProgram, &arguments), program)
    }

    fn create(&self, source: &[u8]) -> Result<Owned, String> {
        // A length of 0 would mean a text that ends in a NUL.
        let text = [source, b"\0"].concat();
        let start = text.as_ptr();
        let arguments = [self.context, 1, &raw const start as usize, 0];
        match self.dispatch.create(clCreateProgramWithSource, &arguments) {
            Ok(handle) => Ok(Owned::new(self.dispatch, handle, clReleaseProgram)),
            Err(status) => Err(format!("the driver does not take the source (status {status})")),
        }
    }

    fn checked(&self, status: i32, program: Owned) -> Result<Owned, String> {
        if status == cl::SUCCESS {
            return Ok(program);
        }
        let log =
            |&device: &usize| self.dispatch.text(&[program.handle, device, cl::PROGRAM_BUILD_LOG]);
        let log = self.devices.iter().map(log).find(|log| !log.trim_ascii().is_empty());
        let log = log.as_deref().map_or(&[][..], |log| build_log::excerpt(log, MAX_LOG_BYTES));
        let what = match status {
            cl::INVALID_BUILD_OPTIONS | cl::INVALID_COMPILER_OPTIONS => {
                "the driver refuses the options"
            }
            _ => "it does not build",
        };
        Err(format!("{what}\n{}", String::from_utf8_lossy(log)))
    }
}
