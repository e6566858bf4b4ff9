//! The checks that let replay index and allocate by a launch's numbers.

use super::format::{Error, MAX_CODE_BYTES, MAX_DATA_BYTES, check_size};
use super::launch::{Allocation, AllocationKind, ArgumentValue, Launch};

/// For arguments, allocations and includes, each.
const MAX_ITEMS: usize = 4096;

impl Launch {
    /// The writer and the reader both call it. Call it first to refuse before any data is read.
    pub fn validate(&self) -> Result<(), Error> {
        check_size("the launch's memory", self.data_bytes(), MAX_DATA_BYTES)?;
        check_size("the program's code", self.program.code.len() as u64, MAX_CODE_BYTES)?;
        self.check_consistency().map_err(Error::Inconsistent)
    }

    fn check_consistency(&self) -> Result<(), String> {
        let includes = &self.program.includes;
        let most = self.arguments.len().max(self.allocations.len()).max(includes.len());
        require(most <= MAX_ITEMS, "it has over 4,096 arguments, allocations or includes")?;
        require(!self.kernel.is_empty(), "the kernel has no name")?;
        let has_nul = self.kernel.contains('\0') || self.program.options.contains('\0');
        require(!has_nul, "the kernel's name or options hold a NUL")?;
        require(!self.program.code.is_empty(), "the program has no code")?;
        let mut parents = includes.iter().filter_map(|it| it.included_by);
        require(
            parents.all(|parent| parent < includes.len()),
            "an include's parent does not exist",
        )?;
        self.check_work_sizes()?;
        for (index, allocation) in self.allocations.iter().enumerate() {
            check_allocation(allocation).map_err(|why| format!("allocation {index} {why}"))?;
        }
        for (index, argument) in self.arguments.iter().enumerate() {
            self.check_value(&argument.value).map_err(|why| format!("argument {index} {why}"))?;
        }
        Ok(())
    }

    fn check_work_sizes(&self) -> Result<(), String> {
        let dimensions = self.global.len();
        require((1..=3).contains(&dimensions), "the work size does not have 1 to 3 dimensions")?;
        let mut others = self.local.iter().chain(&self.offset);
        require(
            others.all(|sizes| sizes.len() == dimensions),
            "the work sizes differ in dimensions",
        )?;
        for sizes in self.local.iter().chain([&self.global]) {
            let items = sizes.iter().try_fold(1u64, |product, &size| product.checked_mul(size));
            require(items.is_some_and(|count| count > 0), "a work size is 0 or overflows")?;
        }
        let mut ends = self.offset.iter().flatten().zip(&self.global);
        require(ends.all(|(a, b)| a.checked_add(*b).is_some()), "the work offset overflows")
    }

    fn check_value(&self, value: &ArgumentValue) -> Result<(), String> {
        match value {
            ArgumentValue::Bytes(bytes) => return require(!bytes.is_empty(), "is empty"),
            ArgumentValue::Memory { .. } | ArgumentValue::BufferImage { .. } => {}
            _ => return Ok(()),
        }
        let (index, range) = value.region().ok_or("has an impossible size")?;
        let allocation = self.allocations.get(index).ok_or("names a missing allocation")?;
        require(range.end <= allocation.bytes, "reaches past the end of its allocation")?;
        require(!range.is_empty() || allocation.kind.address().is_some(), "is empty")?;
        let is_image = matches!(allocation.kind, AllocationKind::Image(_));
        let is_whole = range == (0..allocation.bytes);
        let is_plain = matches!(value, ArgumentValue::Memory { .. });
        require(!is_image || (is_whole && is_plain), "is a part or a view of an image")
    }
}

fn check_allocation(allocation: &Allocation) -> Result<(), String> {
    require(allocation.bytes > 0, "is empty")?;
    if let AllocationKind::Image(image) = &allocation.kind {
        require(image.bytes() == Some(allocation.bytes), "does not have its image's size")?;
    }
    let address = allocation.kind.address().unwrap_or(0);
    require(address.checked_add(allocation.bytes).is_some(), "has an impossible address")
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}
