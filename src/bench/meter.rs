//! The measuring loop.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};

use super::job::Figure;
use super::rig::Rig;
use super::samples::{Effort, Samples};
use super::{Error, Result, timer};
use crate::model::clock::{self, MILLISECOND};
use crate::model::{Clock, Nanos};
use crate::opencl::session::{Command, DeviceArray, Kernel, Limits, Range};

pub struct Meter<'a> {
    pub rig: &'a Rig,
    pub quick: bool,
    /// The most bytes that one buffer may have: a power of two.
    pub largest_buffer: usize,
    /// Where the transfer sweeps end: a power of two, and no more than that.
    pub largest_transfer: usize,
    pub cancel: &'a AtomicBool,
    /// Large arrays that one group is done with. The first touch of new ones is slow.
    pub spares: RefCell<Vec<DeviceArray<'static>>>,
}

/// How long `work` takes on the host's clock.
pub fn stopwatch<E>(work: impl FnOnce() -> Result<(), E>) -> Result<Nanos, E> {
    let start = clock::now();
    work()?;
    Ok(clock::now() - start)
}

impl Meter<'_> {
    pub fn limits(&self) -> &Limits {
        self.rig.session().limits()
    }

    /// For one size of a sweep.
    pub fn brief(&self) -> Effort {
        self.effort(12, 0.02)
    }

    /// For a row that stands alone.
    pub fn ordinary(&self) -> Effort {
        self.effort(40, 0.01)
    }

    /// For a figure that is set against the hardware's limit.
    pub fn thorough(&self) -> Effort {
        self.effort(300, 0.002)
    }

    fn effort(&self, milliseconds: Nanos, tolerance: f64) -> Effort {
        // Samples on a CPU seldom settle, so its rows take all the time that they are given.
        let thirds = match (self.quick || self.rig.is_slow, self.limits().is_cpu) {
            (true, _) => 1,
            (_, true) => 2,
            (_, false) => 3,
        };
        Effort { budget: milliseconds * MILLISECOND * thirds / 3, tolerance }
    }

    pub fn keep_spare(&self, array: DeviceArray<'static>) {
        self.spares.borrow_mut().push(array);
    }

    /// `len` undefined words, in a spare array if one is long enough.
    pub fn large_array(&self, len: usize) -> Result<DeviceArray<'static>> {
        let spare = self.spares.borrow_mut().pop().filter(|spare| spare.len() >= len);
        let mut array = match spare {
            Some(spare) => spare,
            None => DeviceArray::fixed(self.rig.session(), "benchmark data", len)?,
        };
        array.resize(&self.rig.queue, len)?;
        Ok(array)
    }

    pub fn go_on(&self) -> Result<()> {
        if self.cancel.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Warms up, then samples until the median is stable or the budget is spent.
    pub fn sample(
        &self,
        effort: Effort,
        clock: Clock,
        mut take: impl FnMut() -> Result<Option<Nanos>>,
    ) -> Result<Figure> {
        let start = clock::now();
        take()?;
        while clock::now() - start < effort.budget / 8 {
            take()?;
        }
        self.sample_cold(effort, clock, take)
    }

    /// Without the warm-up.
    pub fn sample_cold(
        &self,
        effort: Effort,
        clock: Clock,
        mut take: impl FnMut() -> Result<Option<Nanos>>,
    ) -> Result<Figure> {
        let (start, mut samples) = (clock::now(), Samples::default());
        while !samples.are_enough(effort, clock::now() - start) {
            self.go_on()?;
            samples.add(take()?);
        }
        Ok(Figure::new(samples, clock))
    }

    pub fn on_host(&self, effort: Effort, mut work: impl FnMut() -> Result<()>) -> Result<Figure> {
        self.sample(effort, Clock::Host, || stopwatch(&mut work).map(Some))
    }

    /// Times commands by their events, or by the host's clock if those cannot be believed.
    pub fn on_device(
        &self,
        effort: Effort,
        mut enqueue: impl FnMut() -> Result<Command>,
    ) -> Result<Figure> {
        let fault = match &self.rig.timer_fault {
            Some(fault) => fault,
            None => {
                let figure = self.sample(effort, Clock::Event, || time_event(&mut enqueue))?;
                match figure.clock_fault() {
                    Some(fault) => fault,
                    None => return Ok(figure),
                }
            }
        };
        let figure = self.on_host(effort, || Ok(enqueue()?.wait()?))?;
        Ok(figure.noting(format!("timed on the host, because {fault}")))
    }

    pub fn launches(&self, effort: Effort, kernel: &Kernel, range: Range) -> Result<Figure> {
        self.on_device(effort, || Ok(self.rig.queue.launch_with_event(kernel, range, None)?))
    }

    /// The power of two, up to `most`, for which `work` first takes about `target`. It starts small
    /// so that no command is long, however slow the device.
    pub fn fit(
        &self,
        target: Nanos,
        most: usize,
        mut work: impl FnMut(usize) -> Result<()>,
    ) -> Result<usize> {
        let mut amount = 1;
        while amount < most {
            self.go_on()?;
            let mut took = Nanos::MAX;
            // A slow try may be the driver compiling, or the host busy with something else.
            for _ in 0..3 {
                took = took.min(stopwatch(|| work(amount))?);
                if took < target / 2 {
                    break;
                }
            }
            if took >= target / 2 {
                break;
            }
            amount <<= (target / took.max(1)).ilog2().clamp(1, 4);
        }
        Ok(amount.min(most))
    }
}

fn time_event(enqueue: impl FnOnce() -> Result<Command>) -> Result<Option<Nanos>> {
    let start = clock::now();
    let command = enqueue()?;
    command.wait()?;
    let host = clock::now() - start;
    Ok(command.timestamps()?.running_ns().filter(|&running| timer::fits_within(running, host)))
}
