//! Builds the tracer, which the binary embeds.
//!
//! Cargo cannot depend on a shared library, and `cargo package` drops nested packages, so this
//! runs rustc itself. It links separately because rustc gives the linker a version script of its
//! own, and GNU ld takes only one.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// Linked programs ask their loader for these versions. A symbol in no node satisfies any of them.
const VERSION_SCRIPT: &str = "OPENCL_1.0 { local: _*; rust_*; };
OPENCL_1.1 {}; OPENCL_1.2 {}; OPENCL_2.0 {}; OPENCL_2.1 {}; OPENCL_2.2 {};
OPENCL_3.0 {}; OPENCL_3.1 {};";

fn main() {
    println!("cargo::rerun-if-changed=tracer");
    println!("cargo::rerun-if-changed=src/wire");
    // src/wire derives serde's traits in cltop, and not in the tracer, which has no dependencies.
    println!("cargo::rustc-check-cfg=cfg(has_serde)");
    println!("cargo::rustc-cfg=has_serde");
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    // The tracer passes arguments on as 64-bit words, and finds the loader in glibc's link map.
    let target =
        ["OS", "ENV", "POINTER_WIDTH"].map(|key| env::var(format!("CARGO_CFG_TARGET_{key}")));
    if target.map(Result::unwrap_or_default) != ["linux", "gnu", "64"] {
        println!("cargo::error=cltop needs 64-bit Linux with glibc");
        return;
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    let (archive, script) = (out.join("libtracer.a"), out.join("versions.map"));
    fs::write(&script, VERSION_SCRIPT).expect("OUT_DIR is writable");

    run(Command::new(variable("RUSTC"))
        .args(["tracer/lib.rs", "--crate-name=cltop_tracer", "--crate-type=staticlib"])
        .args(["--edition=2024", "--cap-lints=allow", "-Cpanic=unwind"])
        .args(["-Copt-level=3", "-Clto=fat", "-Ccodegen-units=1", "--target"])
        .args([variable("TARGET"), "-o".into(), archive.clone().into()]));

    let link = |soname: &str, file: &str| {
        let mut linker = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
        linker
            // Function symbols stay, so that a backtrace through the tracer can be read.
            .arg("-Wl,--strip-debug")
            .args(["-shared", "-Wl,--gc-sections,-Bsymbolic,-z,nodelete,-z,defs"])
            // tracer/loader.rs finds the system's directories after this one in its search path.
            .arg("-Wl,--enable-new-dtags,-rpath,$ORIGIN")
            .args([&format!("-Wl,-soname,{soname}"), "-Xlinker", "--version-script", "-Xlinker"])
            .args([script.clone(), "-o".into(), out.join(file)]);
        linker
    };
    run(link("libOpenCL.so.1", "tracer.so").args(["-Wl,-u,clInitLayer".into(), archive]).args([
        "-lgcc_s",
        "-lpthread",
        "-ldl",
    ]));
    // An empty library that only needs the tracer, which thereby learns the name that was asked for.
    run(link("libOpenCL.so", "alias.so").args(["-Wl,--no-as-needed".into(), out.join("tracer.so")]));
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {status}");
}
