//! Damaged workloads, arrays, pictures, configs and results.

use std::fs;

use tempfile::TempDir;
use warpsim_sim::{Config, FileError};
use warpsim_tests::fuzz::{TextMutator, damage, fuzz};
use warpsim_tests::{Case, Random, config};
use warpsim_workloads::{Loaded, Outputs};

use crate::{impatient_gpu, in_repository, small_machines, text_of};

/// Every field and step of the format.
const WORKLOAD: &str = r#"Workload(
    format: 1,
    lenient_reads: true,
    ptx: "kernel.ptx",
    buffers: [
        (name: "a", dtype: U32, len: 64, init: Uniform(seed: 1, low: 0, high: 9.5), output: true,
         image: (width: 8, height: 8, range: (0, 96)), metric: MeanRelativeError),
        (name: "b", dtype: U32, len: 64, init: Fill(7), address: 0xD0000000),
        (name: "flag", dtype: I64, len: 1, init: Zeros, output: true),
        (name: "array", dtype: F32, len: 5, init: File("a.npy"), output: true),
        (name: "picture", dtype: U8, len: 48, init: File("a.png"), output: true,
         image: (width: 4, height: 4, channels: 3)),
    ],
    symbols: [(name: "table", dtype: F64, len: 2, init: Uniform(seed: 2, low: -1.0, high: 1.0))],
    textures: [(name: "t", buffer: "picture", size: (4, 2, 1), texel: U8, channels: 2, offset: 16,
                pitch: 8, filter: Linear, normalized_reads: true, address_modes: (Wrap, Border, Mirror),
                normalized_coordinates: true, handle: 5)],
    steps: [
        Repeat(name: "outer", times: 2, steps: [
            RepeatUntilClear(flag: "flag", max_times: 3, steps: [
                Launch(kernel: "kernel", grid: (2, 1, 1), block: (16, 2, 1), registers: 7, shared_bytes: 64,
                       args: [Buffer("a"), Texture("t"), F32(2.5), Counter(of: "outer", start: 1, step: 2, dtype: I32)]),
            ]),
            Swap("a", "b"),
            Fill(buffer: "flag", value: 0),
        ]),
    ],
)
"#;

fn kernel() -> String {
    let body = "ld.param.u64 %rd2, [texture]; ld.param.f32 %f0, [x];
        tex.2d.v4.f32.f32 {%f1, %f2, %f3, %f4}, [%rd2, {%f0, %f0}]; st.global.f32 [%rd1], %f1;";
    let parameters = ".u64 data, .param .u64 texture, .param .f32 x, .param .s32 round";
    Case::kernel_after(".const .f64 table[2];", 1, 1, body).ptx.replace(".u64 data", parameters)
}

/// A folder in which [`WORKLOAD`] runs.
struct Folder(TempDir, Config);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap(), small_machines().remove(0));
        folder.write("kernel.ptx", kernel());
        let array = fs::read(in_repository("tests/reference/apps/stencil/weights.npy")).unwrap();
        folder.write("a.npy", array);
        folder.write("workload.ron", WORKLOAD.replace(r#"File("a.png")"#, "Fill(9)"));
        let mut gpu = impatient_gpu(&folder.1, true);
        let loaded = Loaded::load(folder.0.path()).unwrap_or_else(|error| panic!("{error}"));
        let outcome = loaded.prepare(&mut gpu).unwrap().run().unwrap();
        let mut picture = Vec::new();
        outcome.outputs[3].write_png(gpu.memory(), &mut picture).unwrap();
        folder.write("a.png", picture);
        folder.write("workload.ron", WORKLOAD);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// Does what `run --dump` does. A refusal must name `culprit`.
    fn accepts(&self, culprit: &str) -> bool {
        let mut gpu = impatient_gpu(&self.1, true);
        let mut run = || {
            let loaded = Loaded::load(self.0.path())?;
            // Gigabytes are allowed, and take long to fill.
            if loaded.workload().buffers.iter().any(|it| (1 << 20..=1 << 32).contains(&it.len)) {
                return Ok(());
            }
            let Ok(outcome) = loaded.prepare(&mut gpu)?.run() else { return Ok(()) };
            let outputs = Outputs::new(&outcome, gpu.memory());
            assert_eq!(outputs.quality(&outputs).loss, 0.0);
            outputs.pictures(&outputs);
            Ok(())
        };
        run().inspect_err(|error| assert_is_clear(error, culprit)).is_ok()
    }
}

fn assert_is_clear(error: &FileError, culprit: &str) {
    assert!(error.to_string().contains(culprit), "{error}");
}

#[test]
fn a_damaged_workload_is_refused_with_its_place_or_runs() {
    let (folder, mutator) = (Folder::new(), TextMutator::new(vec![WORKLOAD.to_owned()]));
    let read = |text: &String| {
        folder.write("workload.ron", text);
        folder.accepts("workload.ron:")
    };
    fuzz("workload.ron", 400, |random| mutator.mutant(random), read);
}

#[test]
fn a_damaged_array_is_refused_by_name_or_read() {
    let folder = Folder::new();
    let whole = folder.read("a.npy");
    let (header, numbers) = whole[10..].split_at(whole[8].into());
    let mutator = TextMutator::new(vec![String::from_utf8_lossy(header).replace("  ", "")]);
    let make = |random: &mut Random| {
        let header = mutator.mutant(random);
        let size = (header.len() as u16).to_le_bytes();
        let mut bytes = [&whole[..8], &size, header.as_bytes(), numbers].concat();
        if random.one_in(3) {
            bytes.clone_from(&whole);
            damage(&mut bytes, random);
        }
        bytes
    };
    fuzz("a.npy", 100, make, |bytes| {
        folder.write("a.npy", bytes);
        folder.accepts("a.npy")
    });
}

#[test]
fn a_damaged_picture_with_good_checksums_is_refused_by_name_or_read() {
    let folder = Folder::new();
    let whole = folder.read("a.png");
    let make = |random: &mut Random| {
        let (mut bytes, mut rest) = (whole[..8].to_vec(), &whole[8..]);
        while let Some((size, after)) = rest.split_first_chunk() {
            let (chunk, after) = after.split_at(4 + u32::from_be_bytes(*size) as usize);
            let mut data = chunk[4..].to_vec();
            if random.one_in(2) {
                damage(&mut data, random);
            }
            let chunk = [&chunk[..4], &data].concat();
            let [size, checksum] = [data.len() as u32, crc32fast::hash(&chunk)];
            bytes.extend([&size.to_be_bytes()[..], &chunk, &checksum.to_be_bytes()].concat());
            rest = &after[4..];
        }
        bytes
    };
    fuzz("a.png", 100, make, |bytes| {
        folder.write("a.png", bytes);
        folder.accepts("a.png")
    });
}

#[test]
fn a_damaged_config_is_refused_with_its_place_or_prints_as_it_reads() {
    let presets = ["gtx480-card", "v100", "gtx480-pwr", "gtx480-termination"];
    let mut samples = presets.map(|name| text_of(&format!("configs/{name}.ron"))).to_vec();
    let lists = ["approx.termination=(sites:Only([4,7]),target:Budget(0.5))"];
    samples.push(config("gtx480", &lists).to_ron());
    let (folder, mutator) = (tempfile::tempdir().unwrap(), TextMutator::new(samples));
    let path = folder.path().join("machine.ron");
    let read = |text: &String| {
        fs::write(&path, text).unwrap();
        let loaded = Config::load(&path).inspect_err(|it| assert_is_clear(it, "machine.ron:"));
        let Ok(config) = loaded else { return false };
        fs::write(&path, config.to_ron()).unwrap();
        assert_eq!(Config::load(&path).unwrap(), config);
        true
    };
    fuzz("machine.ron", 100, |random| mutator.mutant(random), read);
}

#[test]
fn a_damaged_result_is_refused_or_drawn() {
    let stored = ["run", "comparison"].map(|it| text_of(&format!("tools/report/stored/{it}.json")));
    let mutator = TextMutator::new(stored.to_vec());
    fuzz(
        "result.json",
        100,
        |random| mutator.mutant(random),
        |text| {
            let Ok(result) = warpsim_report::Stored::read(text.as_bytes(), "") else {
                return false;
            };
            let page = result.page().finish();
            assert!(page.len() < 8 << 20, "a page of {} bytes", page.len());
            for coordinate in ["=\"NaN", ",NaN", "=\"inf", ",inf", "-inf\""] {
                assert!(!page.contains(coordinate), "the page has {coordinate}");
            }
            true
        },
    );
}
