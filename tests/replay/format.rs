//! The capture file, through its writer and reader.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use crate::capture::*;

const TIMING: Timing =
    Timing { duration_ns: Some(1200), traced_median_ns: None, was_overlapped: false };

fn argument(value: ArgumentValue) -> Argument {
    Argument { name: None, type_name: None, value }
}

/// A buffer with a sub-buffer, and an image.
fn launch() -> Launch {
    let (width, height) = (5, 3);
    let image = Image { object_type: 0x10F1, pixel_bytes: 4, width, height, ..Image::default() };
    let memory = |allocation, offset, bytes| ArgumentValue::Memory { allocation, offset, bytes };
    let values = [memory(0, 0, 256), memory(0, 128, 64), memory(1, 0, 60)];
    Launch {
        kernel: "k".into(),
        program: Program { code: b"kernel void k() {} // \xe9".into(), ..Program::default() },
        global: vec![64],
        arguments: values.map(argument).into(),
        allocations: vec![
            Allocation { kind: AllocationKind::Buffer, bytes: 256, flags: 1, has_after: true },
            Allocation {
                kind: AllocationKind::Image(image),
                bytes: 60,
                flags: 4,
                has_after: false,
            },
        ],
        ..Launch::default()
    }
}

fn contents() -> Vec<u8> {
    (0..572u32).map(|it| (it / 3) as u8).collect()
}

fn file() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), &launch()).unwrap();
    contents().chunks(100).for_each(|chunk| writer.write_all(chunk).unwrap());
    writer.finish(TIMING).unwrap()
}

fn refusal(file: &[u8]) -> String {
    read(file, &mut Vec::new()).unwrap_err().to_string()
}

#[test]
fn what_is_written_is_read() {
    let mut found = Vec::new();
    assert_eq!(
        read(&file()[..], &mut found).unwrap(),
        Capture { launch: launch(), timing: TIMING }
    );
    assert_eq!(found, contents());
    let buffer = Sections { before: 0..256, after: Some(316..572) };
    assert_eq!(launch().sections(), [buffer, Sections { before: 256..316, after: None }]);
}

#[test]
fn the_file_is_private_and_appears_only_when_whole() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("k.clcap");
    std::fs::write(&path, "old").unwrap();
    assert!(Writer::create(&path, &launch()).unwrap().commit(TIMING).is_err());
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    let mut writer = Writer::create(&path, &launch()).unwrap();
    writer.write_all(&contents()).unwrap();
    assert!(writer.write_all(&[0]).is_err());
    writer.commit(TIMING).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn every_prefix_is_called_truncated() {
    let file = file();
    for length in 0..file.len() {
        assert_eq!(refusal(&file[..length]), "it is truncated", "{length} of {}", file.len());
    }
}

#[test]
fn other_files_are_refused_with_their_cause() {
    assert_eq!(refusal(b"{\"version\": 1}"), "it is not a cltop capture");
    assert!(refusal(b"CLTOPCAP\x02\0\0\0").starts_with("it has format version 2"));
    assert!(refusal(&[file(), vec![0]].concat()).ends_with("past its end"));
}

#[test]
fn a_changed_byte_never_changes_what_is_read() {
    let (original, mut random) = (file(), fastrand::Rng::with_seed(1));
    for _ in 0..500 {
        let (mut file, mut found) = (original.clone(), Vec::new());
        file[random.usize(..original.len())] ^= random.u8(1..);
        if let Ok(capture) = read(&file[..], &mut found) {
            assert_eq!((capture.launch, found), (launch(), contents()));
        }
    }
}

#[test]
fn inconsistent_launches_are_refused() {
    let refusal = |change: &dyn Fn(&mut Launch)| {
        let mut launch = launch();
        change(&mut launch);
        launch.validate().unwrap_err().to_string()
    };
    let with_memory = |allocation, offset, bytes| {
        refusal(&|it| it.arguments[1].value = ArgumentValue::Memory { allocation, offset, bytes })
    };
    assert!(with_memory(2, 0, 1).ends_with("argument 1 names a missing allocation"));
    assert!(with_memory(0, 200, 57).ends_with("past the end of its allocation"));
    assert!(with_memory(0, u64::MAX, 2).ends_with("impossible size"));
    assert!(with_memory(1, 4, 4).ends_with("of an image"));
    assert!(refusal(&|it| it.allocations[1].bytes = 64).ends_with("its image's size"));
    assert!(refusal(&|it| it.allocations[0].bytes = u64::MAX).ends_with("the limit is 4 GiB"));
    assert!(refusal(&|it| it.local = Some(vec![8, 8])).ends_with("differ in dimensions"));
    assert!(refusal(&|it| it.global = vec![1 << 40; 2]).ends_with("overflows"));
}
