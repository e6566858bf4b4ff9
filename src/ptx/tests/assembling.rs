//! NVIDIA's assembler judges what the rewriter makes of recorded PTX. It needs no GPU.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{RECORDED, facts};
use crate::ptx::{KernelFacts, instrument, parse};

fn ptxas() -> PathBuf {
    let libraries = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/venv/lib");
    let pythons = libraries.read_dir().into_iter().flatten().flatten();
    let mut paths =
        pythons.map(|python| python.path().join("site-packages/nvidia/cuda_nvcc/bin/ptxas"));
    paths.find(|path| path.exists()).expect("ptxas is missing; run scripts/test --install-only")
}

/// Returns its log.
fn run_ptxas(ptx: &str, target: &str, cubin: &Path) -> String {
    // A recorded driver may be newer than the assembler, though the kernels need nothing new.
    let version = ptx.lines().find(|line| line.starts_with(".version")).unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(ptx.replace(version, ".version 8.0").as_bytes()).unwrap();
    let options = ["--verbose", "--gpu-name", target, "--generate-line-info", "--output-file"];
    let output = Command::new(ptxas()).args(options).arg(cubin).arg(file.path()).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains("warning"), "{log}\n{ptx}");
    log.into_owned()
}

pub fn machine_code(ptx: &str, target: &str) -> Vec<u8> {
    let cubin = tempfile::NamedTempFile::new().unwrap();
    run_ptxas(ptx, target, cubin.path());
    std::fs::read(cubin).unwrap()
}

/// Returns the kernel's local memory as `ptxas` words it, and its registers.
fn assemble(ptx: &str, target: &str) -> (Option<String>, u32) {
    let log = run_ptxas(ptx, target, Path::new("/dev/null"));
    let usage = log.lines().find_map(|line| line.split_once("Used ")).unwrap().1;
    let local = usage.split(", ").find(|part| part.ends_with("smem")).map(str::to_owned);
    (local, usage.split(' ').next().unwrap().parse().unwrap())
}

fn check_every_kernel(target: &str, is_long: bool) {
    for ptx in RECORDED {
        let whole = parse(&ptx.replace(".target sm_90", &format!(".target {target}"))).unwrap();
        for kernel in whole.functions().filter(|function| function.is_kernel()) {
            let mut module = whole.clone();
            module.keep_only(&kernel.name);
            let (counting, _) =
                instrument(&module, &KernelFacts { is_long, ..facts(&kernel.name) }).unwrap();
            let (local, registers) = assemble(&counting, target);
            assert_eq!(local, assemble(&module.to_string(), target).0, "{}", kernel.name);
            assert!(registers <= 64 || kernel.attributes.contains("ntid"), "{}", kernel.name);
        }
    }
}

#[test]
fn ptxas_takes_every_rewritten_kernel() {
    check_every_kernel("sm_90", false);
}

#[test]
fn ptxas_takes_every_kernel_rewritten_as_a_long_one_on_a_card_before_volta() {
    check_every_kernel("sm_52", true);
}
