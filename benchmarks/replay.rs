//! Checks `cltop replay` on cltop's own benchmark kernels, whose limits are known, and times the
//! answer to a saved edit of a launch with 100 MB of data.
//!
//!     cargo bench --bench replay [-- DIRECTORY]
//!
//! It uses the first GPU, or else the first device. The captures stay in DIRECTORY if one is given.
//! `CLTOP` names another binary to check.

#[allow(dead_code)]
#[path = "../tests/replay/builder.rs"]
mod builder;
#[allow(dead_code, unused_imports)]
#[path = "../src/capture/mod.rs"]
mod capture;
#[allow(dead_code, unused_imports)]
#[path = "../src/units.rs"]
mod units;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs, ptr};

use anyhow::Context as _;
use bytemuck::cast_slice;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::Platform;
use opencl3::program::Program;
use serde_json::Value;

use builder::CaptureBuilder;
use capture::ArgumentValue;

const COMMON: &str = include_str!("../kernels/common.cl");
const MEMORY: &str = include_str!("../kernels/memory.cl");
const GROUP: u64 = 256;
const MAX_ANSWER_SECONDS: f64 = 2.0;

fn main() -> anyhow::Result<ExitCode> {
    // `cargo test --all-targets` starts benchmarks too, without this argument.
    if !env::args().any(|it| it == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let temporary = tempfile::tempdir()?;
    let directory = env::args()
        .skip(1)
        .find(|it| it != "--bench")
        .map_or(temporary.path().into(), std::path::PathBuf::from);
    let devices = [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL]
        .map(|kind| get_all_devices(kind).unwrap_or_default());
    let device = Device::new(*devices.concat().first().context("there is no device")?);
    println!("{}", device.name()?);
    let mut holds = true;
    for (expected, case) in cases(&device)? {
        let path = directory.join(format!("{}.clcap", case.launch.kernel));
        let traced_ns = record(&device, case, &path)?;
        for flags in [&[][..], &["--no-gpm"]] {
            let output =
                cltop().arg(&path).arg("--json").args(flags).stderr(Stdio::inherit()).output()?;
            let report: Value = serde_json::from_slice(&output.stdout)?;
            let is_right = report["verdict"] == expected && report["matches"] == true;
            let ratio = report["median_ns"].as_f64().unwrap_or(f64::NAN) / traced_ns as f64;
            let counters = if report["evidence"]["counters"].is_null() { "bounds" } else { "GPM" };
            let (mark, kernel, verdict) =
                (if is_right { "ok" } else { "WRONG" }, &report["kernel"], &report["verdict"]);
            println!(
                "{mark:5} {kernel} by {counters}: {verdict}, {ratio:.2}× its traced time. {}",
                report["reason"]
            );
            holds &= is_right;
        }
    }
    let seconds = time_an_edit(&device, &directory)?;
    println!("a saved edit with 100 MB is answered in {seconds:.2} s, compiling included");
    Ok(ExitCode::from(u8::from(!holds || seconds > MAX_ANSWER_SECONDS)))
}

fn cltop() -> Command {
    let mut command =
        Command::new(env::var_os("CLTOP").unwrap_or(env!("CARGO_BIN_EXE_cltop").into()));
    command.arg("replay");
    command
}

fn cases(device: &Device) -> anyhow::Result<[(&'static str, CaptureBuilder); 4]> {
    let new = |kernel, source: &str, items| {
        CaptureBuilder::new(kernel, &format!("{COMMON}{source}"), &[items])
    };
    let (is_gpu, units) =
        (device.dev_type()? == CL_DEVICE_TYPE_GPU, u64::from(device.max_compute_units()?));
    let compute = format!(
        "#define REAL float\n{}COMPUTE(fp32, 4, 8)\n",
        include_str!("../kernels/compute.cl")
    );
    let items = units * if is_gpu { 8192 } else { 1024 };
    let seeds = Vec::from_iter(0..2048_u32);
    let fp32 = new("fp32", &compute, items)
        .local(&[GROUP])
        .output(&vec![0; items as usize * 16], &[])
        .input(cast_slice(&seeds));
    // One cycle through 2^18 lines of 32 words, as in the latency benchmark.
    let links =
        Vec::from_iter((0..1 << 23).map(|word: u32| {
            ((word / 32).wrapping_mul(0x2c1b_3c6d).wrapping_add(1) & 0x3ffff) * 32
        }));
    Ok([
        ("memory", copy(128 << 20, is_gpu)),
        ("compute", fp32.value(-0.999_f32).value(0.5_f32).value(32_u32)),
        (
            "latency",
            new("chase", MEMORY, 1)
                .local(&[1])
                .input(cast_slice(&links))
                .output(&[0; 4], &[])
                .value(64_u32),
        ),
        ("launch", new("empty", include_str!("../kernels/launch.cl"), 1).local(&[1])),
    ])
}

/// Each work-item copies 8 vectors of 16 bytes within its group's region.
fn copy(bytes: usize, is_gpu: bool) -> CaptureBuilder {
    let (group, items) = (if is_gpu { GROUP } else { 64 }, bytes as u64 / 16 / 8);
    let region = group as u32 * 8;
    CaptureBuilder::new("copy_4", &format!("{COMMON}{MEMORY}"), &[items])
        .local(&[group])
        .input(&(0..=250).collect::<Vec<u8>>().repeat(bytes / 251 + 1)[..bytes])
        .output(&vec![0; bytes], &[])
        .value(region)
        .value(region - 1)
        .value(group as u32)
        .value(1_u32)
}

/// Launches the kernel, and saves it with its real output. Returns its median time.
fn record(device: &Device, mut case: CaptureBuilder, path: &Path) -> anyhow::Result<u64> {
    let context = Context::from_device(device)?;
    let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
    let launch = &mut case.launch;
    let program =
        Program::create_and_build_from_source(&context, str::from_utf8(&launch.program.code)?, "")
            .map_err(anyhow::Error::msg)?;
    let kernel = Kernel::create(&program, &launch.kernel)?;
    let (global, local) =
        (launch.global[0] as usize, launch.local.as_ref().map_or(1, |it| it[0] as usize));
    let (mut buffers, mut durations) = (Vec::new(), Vec::new());
    // SAFETY: transfers block, each argument has its parameter's size, and the cases keep the
    // kernels within their buffers.
    unsafe {
        for (before, _) in &case.contents {
            let buffer = buffers.push_mut(Buffer::create(
                &context,
                CL_MEM_READ_WRITE,
                before.len(),
                ptr::null_mut(),
            )?);
            queue.enqueue_write_buffer(buffer, 1, 0, before, &[])?;
        }
        for (argument, index) in launch.arguments.iter().zip(0..) {
            match &argument.value {
                ArgumentValue::Memory { allocation, .. } => {
                    kernel.set_arg(index, &buffers[*allocation].get())?
                }
                ArgumentValue::Bytes(word) => {
                    kernel.set_arg(index, &<[u8; 4]>::try_from(&word[..])?)?
                }
                other => anyhow::bail!("no case has {other:?}"),
            }
        }
        for run in 0..21 {
            let event = queue.enqueue_nd_range_kernel(
                kernel.get(),
                1,
                ptr::null(),
                &global,
                &local,
                &[],
            )?;
            event.wait()?;
            durations.push(event.profiling_command_end()? - event.profiling_command_start()?);
            for ((before, after), buffer) in
                case.contents.iter_mut().zip(&buffers).filter(|_| run == 0)
            {
                if let Some(after) = after {
                    *after = vec![0; before.len()];
                    queue.enqueue_read_buffer(buffer, 1, 0, after, &[])?;
                }
            }
        }
    }
    durations.sort_unstable();
    let median = durations[durations.len() / 2];
    (launch.device.name, launch.device.platform_name) =
        (device.name()?, Platform::new(device.platform()?).name()?);
    case.timing.traced_median_ns = Some(median);
    case.save(path);
    Ok(median)
}

fn time_an_edit(device: &Device, directory: &Path) -> anyhow::Result<f64> {
    let (capture, source) = (directory.join("edit.clcap"), directory.join("edit.cl"));
    let case = copy(48 << 20, device.dev_type()? == CL_DEVICE_TYPE_GPU);
    fs::write(&source, &case.launch.program.code)?;
    record(device, case, &capture)?;
    let mut watcher = cltop()
        .arg(capture)
        .args(["--watch", "--source"])
        .arg(&source)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut errors =
        BufReader::new(watcher.stderr.take().context("no pipe")?).lines().map_while(Result::ok);
    errors.find(|line| line.contains("watching")).context("the first report failed")?;
    fs::write(
        &source,
        fs::read_to_string(&source)?
            .replace("to[index] = from[index]", "to[index] = from[index] + 0u"),
    )?;
    let (start, mut lines) = (
        Instant::now(),
        BufReader::new(watcher.stdout.take().context("no pipe")?).lines().map_while(Result::ok),
    );
    lines.find(|line| line.starts_with("Saved at")).context("the edit got no answer")?;
    let (seconds, answer) = (start.elapsed().as_secs_f64(), lines.next().unwrap_or_default());
    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(watcher.id() as i32),
        nix::sys::signal::SIGTERM,
    )?;
    watcher.wait()?;
    anyhow::ensure!(answer.contains("matches"), "the edit was answered with {answer}");
    Ok(seconds)
}
