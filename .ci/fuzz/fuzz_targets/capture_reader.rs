//! The reader must refuse any input, or accept one that replay can index safely.
#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../../src/capture/mod.rs"]
mod capture;
#[allow(dead_code)]
#[path = "../../../src/units.rs"]
mod units;

use std::io::Write;

use lz4_flex::frame::FrameEncoder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check(input);
    check(&around_description(input));
});

fn check(file: &[u8]) {
    let mut contents = Vec::new();
    let Ok(capture::Capture { launch, .. }) = capture::read(file, &mut contents) else { return };
    assert_eq!(contents.len() as u64, launch.contents_bytes());
    let sections = launch.sections();
    for capture::Sections { before, after } in &sections {
        assert!(before.end <= contents.len());
        assert!(after.iter().all(|it| it.len() == before.len() && it.end <= contents.len()));
    }
    for (allocation, range) in launch.arguments.iter().filter_map(|it| it.value.region()) {
        assert!(range.end <= sections[allocation].before.len() as u64);
    }
}

/// A sound file with the input as its description. The checksum would stop mutations short of it.
fn around_description(description: &[u8]) -> Vec<u8> {
    let launch = serde_json::from_slice::<capture::Launch>(description).unwrap_or_default();
    let bytes = if launch.data_bytes() < 1 << 16 { launch.contents_bytes() } else { 0 };
    let section = |bytes: &[u8]| [&(bytes.len() as u64).to_le_bytes(), bytes].concat();
    let body = [section(description), section(b"code"), vec![0; bytes as usize], section(b"{}")];
    let mut encoder = FrameEncoder::new(b"CLTOPCAP\x01\0\0\0".to_vec());
    encoder.write_all(&body.concat()).unwrap();
    [&encoder.finish().unwrap()[..], b"CLTOPCAP"].concat()
}
