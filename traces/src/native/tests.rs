//! Traces that are damaged, by accident or with their checksums made good.

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use proptest::prelude::*;
use warpsim_sim::{Config, Gpu};

use super::frame::{FrameReader, FrameWriter, HEADER_BYTES, Kind};
use crate::{Trace, TraceError};

/// Every space and shape, a divergent loop of more than a page, a call and a barrier.
const STORED: &[u8] = include_bytes!("../../fixtures/format-1.trace");

/// The warp and thread instructions of each launch.
fn replay(path: &Path, config: &Config) -> Result<Vec<[u64; 2]>, TraceError> {
    let (mut gpu, mut counts) = (Gpu::new(config.clone()).unwrap(), Vec::new());
    Trace::open(path)?.replay(&mut gpu, &mut |launch| {
        counts.push([launch.counters.warp_instructions, launch.counters.thread_instructions]);
    })?;
    Ok(counts)
}

fn small(preset: &str) -> Config {
    Config::load_with(preset, &["sm.count=1", "dram.channels=1"]).unwrap()
}

fn file_of(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn frames() -> Vec<(Kind, Vec<u8>, Vec<u8>)> {
    let file = Mutex::new(file_of(STORED).reopen().unwrap());
    let mut reader = FrameReader::new(&file, STORED.len() as u64, 0);
    let (mut frames, mut offset) = (Vec::new(), HEADER_BYTES);
    while offset < STORED.len() as u64 {
        let (frame, key) = reader.frame(offset).unwrap();
        let (key, mut body) = (key.to_vec(), Vec::new());
        reader.body(&frame, &mut body).unwrap();
        frames.push((frame.kind, key, body));
        offset = frame.end();
    }
    frames
}

#[test]
fn a_trace_of_format_1_still_replays() {
    assert!(frames().iter().any(|(kind, ..)| *kind == Kind::Page));
    assert_eq!(
        replay(file_of(STORED).path(), &small("gtx480")).unwrap(),
        [[1298, 32348], [626, 2376]]
    );
}

#[test]
fn a_cut_or_a_changed_byte_is_refused_with_its_place() {
    let (mut gpu, file) = (Gpu::new(small("gtx480")).unwrap(), file_of(STORED));
    for at in (8..STORED.len()).filter(|at| at % 23 == 0 || !(40..STORED.len() - 40).contains(at)) {
        let mut changed = STORED.to_vec();
        changed[at] ^= 1 << (at % 8);
        for bytes in [&changed, &STORED[..at]] {
            std::fs::write(&file, bytes).unwrap();
            let checked = Trace::open(&file).and_then(|trace| trace.check(&mut gpu));
            let Err(TraceError::Input(message)) = checked else { panic!("byte {at} was accepted") };
            assert!(
                message.starts_with(&format!("{}: at byte ", file.path().display())),
                "{message}"
            );
        }
    }
}

#[test]
fn forged_traces_end_in_a_result_or_a_message() {
    let (frames, file) = (frames(), file_of(&[]));
    let machines = ["gtx480", "gtx480-card", "gtx480-dwf", "gtx480-dual-path"].map(small);
    let change = (1..frames.len(), 0..12_u8, any::<prop::sample::Index>(), any::<u8>());
    let refused = std::cell::Cell::new(0);
    proptest!(crate::seeded(300), |(changes in prop::collection::vec(change, 1..4), machine in 0..4_usize)| {
        let mut frames = frames.clone();
        for (frame, how, at, byte) in changes {
            let other = frames[at.index(frames.len())].clone();
            let (_, key, body) = &mut frames[frame];
            let bytes = if how == 0 { key } else { body };
            match at.index(bytes.len().max(1)) {
                _ if how == 1 => frames[frame] = other,
                at if how == 2 => bytes.truncate(at),
                at => bytes.iter_mut().skip(at).take(1).for_each(|it| *it = byte),
            }
        }
        let mut writer = FrameWriter::new(File::create(&file).unwrap()).unwrap();
        frames.iter().for_each(|(kind, key, body)| writer.write(*kind, key, body).unwrap());
        writer.flush().unwrap();
        refused.set(refused.get() + u32::from(replay(file.path(), &machines[machine]).is_err()));
    });
    assert!(refused.get() > 100, "only {} were refused", refused.get());
}
