use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use warpsim_tests::Random;
use warpsim_tests::fuzz::{damage, fuzz};

use crate::fatbin::{FatBinary, MAGIC};

#[derive(Clone, Copy)]
pub enum Packing {
    Plain,
    Lz4,
    Zstd,
}

/// A kind (1 for PTX, 2 for a cubin), a target, and contents.
pub fn fat_binary(packing: Packing, entries: &[(u16, u32, &[u8])]) -> Vec<u8> {
    with_options(packing, "", entries)
}

/// The same, with options for `ptxas`.
pub fn with_options(packing: Packing, options: &str, entries: &[(u16, u32, &[u8])]) -> Vec<u8> {
    let mut body = Vec::new();
    for &(kind, target, contents) in entries {
        let (flags, mut payload): (u64, _) = match packing {
            Packing::Plain => (0, contents.to_vec()),
            Packing::Lz4 => (0x2000, lz4_flex::compress(contents)),
            Packing::Zstd => (0x8000, compress_to_vec(contents, CompressionLevel::Fastest)),
        };
        let head_bytes = 72 + options.len().next_multiple_of(8);
        let mut head = vec![0; head_bytes];
        let mut set = |at: usize, bytes: &[u8]| head[at..][..bytes.len()].copy_from_slice(bytes);
        if flags != 0 {
            set(16, &(payload.len() as u32).to_le_bytes());
            set(56, &(contents.len() as u64).to_le_bytes());
        }
        payload.resize(payload.len().next_multiple_of(8) + 8, 0);
        set(0, &kind.to_le_bytes());
        set(4, &(head_bytes as u32).to_le_bytes());
        set(20, &64_u32.to_le_bytes());
        set(64, [72, options.len() as u32].map(u32::to_le_bytes).as_flattened());
        set(72, options.as_bytes());
        set(8, &(payload.len() as u32).to_le_bytes());
        set(28, &target.to_le_bytes());
        set(40, &flags.to_le_bytes());
        body.extend(head.into_iter().chain(payload));
    }
    [&MAGIC.to_le_bytes()[..], &[1, 0, 16, 0], &(body.len() as u64).to_le_bytes(), &body].concat()
}

/// An ELF file with the register count of one kernel.
pub fn cubin(kernel: &str, registers: u32) -> Vec<u8> {
    let strings = format!("\0.nv.info\0{kernel}\0").into_bytes();
    let symbols = [&[0; 24][..], &10_u32.to_le_bytes(), &[0; 20]].concat();
    let other_records = [3, 0x1B, 0xFF, 0, 4, 0x11, 4, 0, 9, 9, 9, 9];
    let info =
        [&other_records[..], &[4, 0x2F, 8, 0, 1, 0, 0, 0], &registers.to_le_bytes()].concat();
    let mut file = [&b"\x7FELF\x02\x01\x01"[..], &[0; 57]].concat();
    let mut headers = vec![0; 64];
    for (name, kind, contents) in [(0, 3, strings), (0, 2, symbols), (1, 1, info)] {
        let words = [name | kind << 32, 0, 0, file.len() as u64, contents.len() as u64, 1, 1, 24];
        headers.extend(words.map(u64::to_le_bytes).as_flattened());
        file.extend(contents);
    }
    let start = file.len() as u64;
    file[40..48].copy_from_slice(&start.to_le_bytes());
    file[58..64].copy_from_slice(&[64, 0, 4, 0, 1, 0]);
    [file, headers].concat()
}

fn sample(packing: Packing) -> Vec<u8> {
    let (old, new) = (cubin("k", 21), cubin("k", 40));
    let text = "the older PTX; ".repeat(9) + "\0";
    fat_binary(
        packing,
        &[(2, 80, &new), (1, 80, b"newer"), (1, 52, text.as_bytes()), (2, 52, &old)],
    )
}

#[test]
fn the_ptx_for_a_card_and_its_cubin_are_read_however_they_are_packed() {
    for packing in [Packing::Plain, Packing::Lz4, Packing::Zstd] {
        let bytes = sample(packing);
        let binary = FatBinary::parse(&bytes).unwrap();
        let targets = [50, 80, 90].map(|card| binary.ptx_for(card).unwrap().target());
        assert_eq!(targets, [52, 80, 80]);
        let ptx = binary.ptx_for(75).unwrap();
        assert_eq!((ptx.target(), ptx.text().unwrap()), (52, "the older PTX; ".repeat(9)));
        assert_eq!([52, 86].map(|target| binary.registers(target)["k"]), [21, 40]);
    }
}

#[test]
fn damage_is_refused_or_harmless() {
    for packing in [Packing::Lz4, Packing::Zstd] {
        let (whole, mut refused) = (sample(packing), 0);
        for at in 0..whole.len() {
            assert!(FatBinary::parse(&whole[..at]).is_err());
            let mut bytes = whole.clone();
            bytes[at] ^= 0xFF;
            let read = FatBinary::parse(&bytes).and_then(|binary| {
                binary.registers(52);
                binary.ptx_for(52).ok_or("none")?.text()
            });
            refused += usize::from(read.is_err());
        }
        assert!(refused > 40, "{refused}");
    }
}

#[test]
fn random_damage_within_and_around_the_entries_is_refused_or_harmless() {
    let make = |random: &mut Random| {
        let (mut cubin, is_within) = (cubin("k", 21), random.one_in(2));
        if is_within {
            damage(&mut cubin, random);
        }
        let packing = random.pick(&[Packing::Plain, Packing::Lz4, Packing::Zstd]);
        let mut bytes = fat_binary(packing, &[(1, 52, &[b'x'; 99]), (2, 52, &cubin)]);
        if !is_within {
            damage(&mut bytes, random);
        }
        bytes
    };
    fuzz("fatbin", 300, make, |bytes| {
        FatBinary::parse(bytes).is_ok_and(|binary| {
            binary.registers(52);
            binary.ptx().is_some_and(|ptx| ptx.options().is_empty() && ptx.text().is_ok())
        })
    });
}

#[test]
fn a_claimed_size_is_not_allocated() {
    let mut bytes = fat_binary(Packing::Lz4, &[(1, 52, b"text")]);
    bytes[16 + 56..][..8].copy_from_slice(&(1_u64 << 29).to_le_bytes());
    let error = FatBinary::parse(&bytes).unwrap().ptx().unwrap().text().unwrap_err();
    assert!(error.contains("claims to expand to 536870912 bytes"), "{error}");
}
