//! Damaged traces of both formats.

use std::fs;

use warpsim_tests::Random;
use warpsim_tests::fuzz::{TextMutator, damage, fuzz};
use warpsim_traces::{Trace, TraceError};

use crate::{impatient_gpu, in_repository, small_machines, text_of};

/// Replays what `make` draws as the file `name`, on the first `machines` of the small ones.
fn fuzz_replay(name: &str, count: u64, machines: usize, make: impl Fn(&mut Random) -> Vec<u8>) {
    let (folder, configs) = (tempfile::tempdir().unwrap(), small_machines());
    let path = folder.path().join(name);
    fs::write(folder.path().join("kernel-1.traceg"), sass()).unwrap();
    fuzz(name, count, make, |bytes| {
        fs::write(&path, bytes).unwrap();
        let mut gpu = impatient_gpu(&configs[bytes.len() % machines], false);
        match Trace::open(&path).and_then(|trace| trace.replay(&mut gpu, &mut |_| {})) {
            Ok(_) | Err(TraceError::Fault { .. }) => true,
            Err(error) => {
                let message = error.to_string();
                assert!(message.len() < 4096, "a message of {} bytes", message.len());
                assert!(message.contains(name) || message.contains("kernel-1"), "{message}");
                false
            }
        }
    });
}

#[derive(Clone)]
struct Frame {
    kind: u8,
    key: Vec<u8>,
    body: Vec<u8>,
}

/// Reads a trace as docs/guide/traces.md describes it.
fn frames(trace: &[u8]) -> Vec<Frame> {
    let (mut frames, mut rest) = (Vec::new(), &trace[12..]);
    while let Some((head, after)) = rest.split_first_chunk::<15>() {
        let size = |at: usize| u32::from_le_bytes(head[at..at + 4].try_into().unwrap()) as usize;
        let (key, after) = after.split_at(u16::from_le_bytes([head[1], head[2]]).into());
        let stored;
        (stored, rest) = after[4..].split_at(size(3));
        let body = match size(7) {
            size if size == stored.len() => stored.to_vec(),
            size => lz4_flex::decompress(stored, size).unwrap(),
        };
        frames.push(Frame { kind: head[0], key: key.to_vec(), body });
    }
    frames
}

fn append(trace: &mut Vec<u8>, Frame { kind, key, body }: &Frame) {
    let mut head = [&[*kind][..], &(key.len() as u16).to_le_bytes()].concat();
    for number in [body.len() as u32, body.len() as u32, crc32fast::hash(body)] {
        head.extend(number.to_le_bytes());
    }
    head.extend(key);
    let checksum = crc32fast::hash(&[&(trace.len() as u64).to_le_bytes()[..], &head].concat());
    trace.extend([&head[..], &checksum.to_le_bytes(), body].concat());
}

#[test]
fn a_damaged_trace_with_good_checksums_is_refused_by_name_or_replayed() {
    let stored = fs::read(in_repository("traces/fixtures/format-1.trace")).unwrap();
    let whole = frames(&stored);
    let ptx = TextMutator::new(vec![String::from_utf8(whole[0].body.clone()).unwrap()]);
    fuzz_replay("forged.trace", 150, small_machines().len(), |random| {
        let mut frames = whole.clone();
        let (at, other) = (random.below(frames.len()), random.below(frames.len()));
        match random.below(12) {
            0 => frames.insert(at, whole[other].clone()),
            1 => drop(frames.remove(at)),
            2 => frames.swap(at, other),
            3 => damage(&mut frames[at].key, random),
            // The events are then those of another program.
            4..7 => frames[0].body = ptx.mutant(random).into_bytes(),
            _ => damage(&mut frames[at].body, random),
        }
        let mut trace = stored[..12].to_vec();
        frames.iter().for_each(|frame| append(&mut trace, frame));
        trace
    });
}

/// A kernel file of Accel-Sim's.
fn sass() -> String {
    let mut text = "-kernel name = made_up\n-grid dim = (2,1,1)\n-block dim = (64,1,1)\n\
        -shmem = 256\n-nregs = 16\n-binary version = 70\n-shmem base_addr = 0x00007f0002000000\n\
        -local mem base_addr = 0x00007f0001000000\n-accelsim tracer version = 3\n#traces\n"
        .to_owned();
    for block in 0..2 {
        text += &format!("#BEGIN_TB\nthread block = {block},0,0\n");
        for (warp, lines) in text_of("traces/fixtures/varied.txt").trim().split("\n\n").enumerate()
        {
            text += &format!("warp = {warp}\ninsts = {}\n{lines}\n", lines.lines().count());
        }
        text += "#END_TB\n";
    }
    text
}

#[test]
fn damaged_text_of_accel_sim_is_refused_by_name_or_replayed() {
    let list = "MemcpyHtoD,0x00007f0010000000,4096\nkernel-1.traceg\nkernel-1.traceg\n".to_owned();
    for (name, sample, count) in [("kernel-2.traceg", sass(), 200), ("kernelslist.g", list, 30)] {
        let mutator = TextMutator::new(vec![sample]);
        fuzz_replay(name, count, 2, |random| mutator.mutant(random).into_bytes());
    }
}

#[test]
fn damaged_archives_of_accel_sim_are_refused_by_name_or_replayed() {
    for name in ["blocks.traceg.xz", "plain.tracez", "trained.tracez"] {
        let whole = fs::read(in_repository(&format!("traces/fixtures/{name}"))).unwrap();
        fuzz_replay(name, 40, 2, |random| {
            let mut bytes = whole.clone();
            if !random.one_in(10) {
                damage(&mut bytes, random);
            }
            bytes
        });
    }
}
