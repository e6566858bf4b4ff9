use std::sync::atomic::Ordering::Relaxed;

use super::*;

fn entry(number: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(number);
    (0..random.usize(..100)).map(|_| random.u8(..)).collect()
}

#[test]
fn entries_cross_threads_whole_and_in_order() {
    const ENTRIES: u64 = 5_000;
    let ring = Ring::<64>::empty();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut writer = RingWriter::default();
            for number in 0..ENTRIES {
                while !writer.push(&ring, 8, |out| out.extend(entry(number))) {
                    std::thread::yield_now();
                }
            }
        });
        let (mut reader, mut received) = (RingReader::default(), Vec::new());
        while received.len() < ENTRIES as usize {
            reader.drain(&ring, 3, |bytes| received.push(bytes.to_vec())).unwrap();
            std::thread::yield_now();
        }
        assert!(received.into_iter().eq((0..ENTRIES).map(entry)));
    });
}

#[test]
fn a_low_priority_leaves_room_for_a_high_one() {
    let (ring, mut writer) = (Ring::<64>::empty(), RingWriter::default());
    let mut fill = |eighths| (0..99).filter(|_| writer.push(&ring, eighths, |_| ())).count();
    assert_eq!([fill(5), fill(5), fill(8)], [40, 0, 24]);
    assert_eq!(RingReader::default().drain(&ring, 99, |_| ()), Ok(64));
}

#[test]
fn a_reader_that_keeps_up_leaves_the_later_words_untouched() {
    let (ring, mut writer, mut reader) =
        (Ring::<64>::empty(), RingWriter::default(), RingReader::default());
    for number in 0..200 {
        assert!(writer.push(&ring, 8, |out| out.extend(entry(number))));
        let mut expected = [entry(number), vec![7]].into_iter();
        let read_and_write = |bytes: &[u8]| {
            assert_eq!(Some(bytes), expected.next().as_deref());
            assert!(expected.len() == 0 || writer.push(&ring, 8, |out| out.push(7)));
        };
        assert_eq!(reader.drain(&ring, 9, read_and_write), Ok(2));
    }
    assert!((14..64).all(|offset| ring.word(offset).load(Relaxed) == 0));
}

#[test]
fn both_ends_outlive_scribbling_and_then_agree_again() {
    let mut random = fastrand::Rng::with_seed(6);
    let (ring, mut writer, mut reader) =
        (Ring::<64>::empty(), RingWriter::default(), RingReader::default());
    for number in 0..2_000 {
        writer.push(&ring, 8, |out| out.extend(entry(number)));
        let targets = [&ring.written.0, &ring.read.0, &ring.origin.0, ring.word(random.u64(..))];
        targets[random.usize(..4)].store(random.u64(..) >> random.u32(..64), Relaxed);
        let _ = reader.drain(&ring, 99, |bytes| assert!(bytes.len() < 64 * size_of::<u64>()));
    }
    ring.written.0.store(writer.position, Relaxed);
    let _ = reader.drain(&ring, 99, |_| ());
    assert!(writer.push(&ring, 8, |out| out.push(7)));
    assert_eq!(reader.drain(&ring, 99, |bytes| assert_eq!(bytes, [7])), Ok(1));
}
