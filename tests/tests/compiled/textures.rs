//! Texture fetches against the formulas of the CUDA programming guide, and surfaces.

use warpsim_isa::{parse, print};
use warpsim_sim::texture::{AddressMode, Filter, Texel, Texture};
use warpsim_sim::{Error, Gpu};
use warpsim_tests::{Case, Random, config};
use warpsim_workloads::Loaded;

use crate::gpu;

const SIZE: [u32; 3] = [5, 4, 3];
/// Texels from a row to the next.
const PITCH: u32 = 8;

/// A GPU whose texture 1 has `100 z + 10 y + x` at each place, as an f32 or a u32.
fn gpu_with(functional: bool, texel: Texel, change: impl Fn(&mut Texture)) -> Gpu {
    let mut gpu = gpu(functional);
    let value = |at: u32| at / PITCH / SIZE[1] * 100 + at / PITCH % SIZE[1] * 10 + at % PITCH;
    let bits = |value: u32| if texel == Texel::F32 { (value as f32).to_bits() } else { value };
    let texels: Vec<_> = (0..PITCH * SIZE[1] * SIZE[2]).map(value).map(bits).collect();
    let buffer = gpu.memory_mut().allocate("texels", 4 * texels.len()).unwrap();
    gpu.memory_mut().write(buffer, &texels).unwrap();
    let mut texture = Texture::new(buffer.address(), texel, 1, SIZE);
    texture.pitch = 4 * u64::from(PITCH);
    change(&mut texture);
    assert_eq!(gpu.memory_mut().create_texture(texture), Ok(1));
    gpu
}

/// `%r1` to `%r4` after `body`, in which `%rd2` is texture 1. The printer's text is what runs.
fn results(gpu: &mut Gpu, body: &str) -> Result<[u32; 4], Error> {
    let body = format!("mov.u64 %rd2, 1; {body}; st.global.v4.b32 [%rd0], {{%r1, %r2, %r3, %r4}};");
    let mut case = Case::kernel(1, 1, &body.replace("ALL", "{%r1, %r2, %r3, %r4}"));
    case.ptx = print(&parse(&case.ptx).unwrap());
    Ok(case.run_on(gpu)?.words()[..4].try_into().unwrap())
}

/// The texel on one axis that stands at `at`.
fn addressed(mode: AddressMode, mut at: i32, size: i32) -> Option<i32> {
    while !(0..size).contains(&at) {
        at = match (mode, at < 0) {
            (AddressMode::Wrap, below) => at + if below { size } else { -size },
            (AddressMode::Mirror, below) => (if below { -1 } else { 2 * size - 1 }) - at,
            (AddressMode::Clamp, below) => (size - 1) * i32::from(!below),
            _ => return None,
        };
    }
    Some(at)
}

fn model(texture: &Texture, place: [f32; 3]) -> f64 {
    let mut weighted = vec![(1.0, Some(0))];
    for (axis, unit) in [1, 10, 100].into_iter().enumerate() {
        let size = SIZE[axis] as i32;
        let x =
            f64::from(place[axis] * if texture.normalized_coordinates { size as f32 } else { 1.0 });
        let (below, alpha) =
            ((x - 0.5).floor(), ((x - 0.5).rem_euclid(1.0) * 256.0).round() / 256.0);
        let taps = match texture.filter {
            Filter::Point => vec![(x.floor(), 1.0)],
            _ => vec![(below, 1.0 - alpha), (below + 1.0, alpha)],
        };
        let step = |&(weight, value): &(f64, Option<i32>), &(at, share): &(f64, f64)| {
            let at = addressed(texture.address_modes[axis], at as i32, size);
            (weight * share, value.zip(at).map(|(value, at)| value + unit * at))
        };
        weighted =
            weighted.iter().flat_map(|old| taps.iter().map(move |tap| step(old, tap))).collect();
    }
    weighted.iter().map(|&(weight, value)| weight * value.map_or(-7.0, f64::from)).sum()
}

#[test]
fn every_filter_and_address_mode_follows_the_guide() {
    use AddressMode::{Border, Clamp, Mirror, Wrap};
    let body = "mov.u64 %rd2, 1; mad.wide.u32 %rd3, %r0, 16, %rd0;
        ld.global.v4.f32 {%f0, %f1, %f2, %f3}, [%rd3];
        tex.3d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%rd2, {%f0, %f1, %f2, %f3}];
        st.global.f32 [%rd3], %f0;";
    let mut random = Random::new(1);
    for round in 0..24 {
        let modes = [(); 3].map(|()| random.pick(&[Wrap, Clamp, Mirror, Border]));
        let mut gpu = gpu_with(round % 3 > 0, Texel::F32, |it| {
            (it.address_modes, it.border) = (modes, [-7.0; 4]);
            it.filter = [Filter::Point, Filter::Linear][round % 2];
            it.normalized_coordinates = round % 4 < 2;
        });
        let texture = *gpu.memory().texture(1).unwrap();
        let scale = if texture.normalized_coordinates { 4096.0 } else { 1024.0 };
        let inputs: Vec<_> =
            (0..400).map(|_| (random.below(12_000) as f32 - 3000.0) / scale).collect();
        let mut case = Case::kernel(1, 100, body);
        case.buffers[0] = inputs.iter().flat_map(|it| it.to_le_bytes()).collect();
        let got = case.run_on(&mut gpu).unwrap().words();
        for (input, got) in inputs.chunks(4).zip(got.chunks(4)) {
            let expected = model(&texture, [input[0], input[1], input[2]]) as f32;
            assert_eq!(f32::from_bits(got[0]), expected, "{texture:?} at {input:?}");
        }
    }
}

#[test]
fn each_form_of_fetch_and_query_finds_its_texels() {
    let mut gpu = gpu_with(false, Texel::U32, |_| {});
    for (body, expected) in [
        ("tex.1d.v4.u32.s32 ALL, [%rd2, {9}]", [4, 0, 0, 0]),
        ("tex.2d.v4.u32.f32 ALL, [%rd2, {1.9, 2.0}], {2, -1}", [13, 0, 0, 0]),
        ("tex.a1d.v4.u32.f32 ALL, [%rd2, {3, 1.5}]", [31, 0, 0, 0]),
        ("tex.a2d.v4.u32.s32 ALL, [%rd2, {7, 1, 2, 2}]", [221, 0, 0, 0]),
        ("tex.level.2d.v4.u32.f32 ALL, [%rd2, {1.0, 1.0}], 3.0, {1, 1}", [22, 0, 0, 0]),
        ("tex.grad.1d.v4.u32.f32 ALL, [%rd2, {2.0}], {1.0}, {1.0}", [2, 0, 0, 0]),
        ("tex.cube.v4.u32.f32 ALL, [%rd2, {-2.0, 1.0, 1.0, 0.0}]", [113, 0, 0, 0]),
        ("tld4.r.2d.v4.u32.f32 ALL, [%rd2, {2.0, 1.0}]", [11, 12, 2, 1]),
        (
            "txq.width.b32 %r1, [%rd2]; txq.height.b32 %r2, [%rd2]; suq.depth.b32 %r3, [%rd2]",
            [5, 4, 3, 0],
        ),
    ] {
        assert_eq!(results(&mut gpu, body), Ok(expected), "{body}");
    }
    let mut linear = gpu_with(true, Texel::U32, |it| {
        (it.linear_memory, it.channels, it.size) = (true, 2, [2, 1, 1])
    });
    for (at, expected) in [(1, [2, 3, 0, 0]), (2, [0; 4]), (-1, [0; 4])] {
        let body = format!("tex.1d.v4.u32.s32 ALL, [%rd2, {{{at}}}]");
        assert_eq!(results(&mut linear, &body), Ok(expected));
    }

    let fetch = "tex.2d.v4.u32.s32 ALL, [%rd2, {0, 0}]";
    let texels = gpu.memory().buffers().next().unwrap();
    gpu.memory_mut().free(texels).unwrap();
    assert!(results(&mut gpu, fetch).unwrap_err().to_string().contains("has been freed"));
    gpu.memory_mut().destroy_texture(1).unwrap();
    assert!(results(&mut gpu, fetch).unwrap_err().to_string().contains("0x1 is no texture"));
}

#[test]
fn surfaces_are_read_and_written_by_byte_coordinates() {
    let mut gpu = gpu_with(false, Texel::U32, |_| {});
    for (body, expected) in [
        ("suld.b.3d.v2.b32.trap {%r1, %r2}, [%rd2, {8, 1, 2, 0}]", [212, 213, 0, 0]),
        ("suld.b.a1d.b32.clamp {%r1}, [%rd2, {9, 400}]", [34, 0, 0, 0]),
        ("mov.u32 %r1, 5; suld.b.2d.b32.zero {%r1}, [%rd2, {20, 0}]", [0; 4]),
        (
            "sust.b.2d.v2.b8.trap [%rd2, {6, 1}], {1, 2}; sust.b.2d.b32.zero [%rd2, {4, -3}], {9};
            suld.b.2d.v4.b8.trap ALL, [%rd2, {4, 1}]",
            [11, 0, 1, 2],
        ),
    ] {
        assert_eq!(results(&mut gpu, body), Ok(expected), "{body}");
    }
    let error = results(&mut gpu, "sust.b.2d.b32.trap [%rd2, {20, 0}], {1}").unwrap_err();
    assert!(error.to_string().contains("(20, 0, 0) is outside a surface of 20 bytes x 4 x 3"));
}

#[test]
fn the_texture_cache_fetches_a_line_once_and_hits_take_its_latency() {
    let fetch = "tex.1d.v4.u32.s32 {%r1, %r2, %r3, %r4}, [%rd2, {%r5}]; add.u32 %r5, %r1, %r0;";
    let case =
        Case::kernel(1, 64, &format!("mov.u64 %rd2, 1; mov.u32 %r5, %r0; {}", fetch.repeat(10)));
    let config = |latency| config("gtx480", &[&format!("texture.latency={latency}")]);
    let cold = case.simulate(&config(35), Default::default()).stats.counters;
    assert_eq!((cold.texture_reads, cold.texture_misses, cold.l1d_global_reads), (20, 2, 0));
    assert_eq!(cold.energy_texture, 22 * 5200);
    let [quick, slow] = [100, 300].map(|it| case.simulate_warm(&config(it)).stats.counters.cycles);
    assert_eq!(slow - quick, 10 * 200);
}

#[test]
fn a_workload_declares_textures_and_passes_them() {
    let ptx = ".version 7.8 .target sm_70 .address_size 64
        .entry k(.param .u64 image, .param .u64 out) { .reg .b64 t, o; .reg .f32 r;
        ld.param.u64 t, [image]; ld.param.u64 o, [out];
        tex.2d.v4.f32.f32 {r, _, _, _}, [t, {0.0, 0.5}]; st.global.f32 [o], r; }";
    let run = |fields: &str, argument: &str| {
        let folder = tempfile::tempdir().unwrap();
        let text = format!(
            r#"Workload(ptx: "k.ptx", buffers: [(name: "pixels", dtype: U8, len: 12, init: Fill(51)),
                (name: "out", dtype: F32, len: 1, init: Zeros, output: true)],
            textures: [(name: "image", filter: Linear, address_modes: (Border, Clamp, Clamp), {fields})],
            steps: [Launch(kernel: "k", grid: (1, 1, 1), block: (1, 1, 1), args: [{argument}, Buffer("out")])])"#
        );
        std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
        std::fs::write(folder.path().join("workload.ron"), text).unwrap();
        let (loaded, mut gpu) =
            (Loaded::load(folder.path()).map_err(|it| it.to_string())?, gpu(false));
        let outcome = loaded.prepare(&mut gpu).map_err(|it| it.to_string())?.run().unwrap();
        Ok::<_, String>(gpu.memory().read::<f32>(outcome.outputs[0].buffer))
    };
    let good = r#"buffer: "pixels", size: (4, 3, 1), normalized_reads: true"#;
    assert_eq!(run(good, r#"Texture("image")"#), Ok(vec![0.1]));
    assert_eq!(run(&format!("{good}, handle: 77"), "U64(77)"), Ok(vec![0.1]));
    for (fields, argument, expected) in [
        (good, r#"Texture("imag")"#, "did you mean `image`?"),
        (&good.replace("pixels", "pixel"), "U64(1)", "did you mean `pixels`?"),
        (&good.replace("4, 3", "4, 4"), "U64(1)", "across the end of `pixels`"),
        (&good.replace("true", "false"), "U64(1)", "a linear filter needs"),
        (&format!("{good}, pitch: 3"), "U64(1)", "less than a row"),
    ] {
        let message = run(fields, argument).unwrap_err();
        assert!(message.contains(expected) && message.contains("workload.ron:"), "{message}");
    }
}
