use super::*;

/// Instructions on the words `%r1` to `%r3` and the double words `%d1` to `%d3`, which leave their
/// result in `%r0`, `%d0` or `%p0`.
fn instructions() -> Vec<String> {
    let mut all = Vec::new();
    let mut add = |names: &str, types: &str, operands: &str| {
        for name in names.split(' ') {
            for ty in types.split(' ') {
                let register = match &ty[1..] {
                    "64" => "%d",
                    "16" => "%h",
                    _ => "%r",
                };
                all.push(format!("{name}.{ty} {}", operands.replace('#', register)));
            }
        }
    };
    let (integers, floats) = ("u16 s16 u32 s32 u64 s64", "f32 f64");
    add("add sub mul.lo mul.hi div rem min max", integers, "#0, #1, #2");
    add("mad.lo mad.hi", integers, "#0, #1, #2, #3");
    add("setp.eq setp.lt setp.ge", integers, "%p0, #1, #2");
    add("mul.wide", "u32 s32", "%d0, #1, #2");
    add("abs neg", "s16 s32 s64 f32 f64", "#0, #1");
    add("and or xor", "b32 b64", "#0, #1, #2");
    add("shl", "b16 b32 b64", "#0, #1, %r4");
    add("shr", integers, "#0, #1, %r4");
    add("bfe", "u32 s32 u64 s64", "#0, #1, %r4, %r5");
    add("bfi", "b32 b64", "#0, #1, #2, %r4, %r5");
    add("popc", "b32 b64", "%r0, #1");
    add("selp", "b32 b64", "#0, #1, #2, %p2");
    add("prmt shf.l.wrap shf.r.wrap shfl.up shfl.down shfl.bfly shfl.idx", "b32", "#0, #1, #2, #3");
    add("lop3", "b32", "#0, #1, #2, #3, 0x2D");
    add("vote.sync.ballot", "b32", "#0, %p2, #1");
    add("add sub mul div.rn min max copysign add.rz mul.rp", floats, "#0, #1, #2");
    add("div.approx add.ftz mul.sat", "f32", "#0, #1, #2");
    add("fma.rn fma.rm", floats, "#0, #1, #2, #3");
    add("sqrt.rn rcp.rn rsqrt.approx", floats, "#0, #1");
    add("sin.approx cos.approx ex2.approx lg2.approx", "f32", "#0, #1");
    add("setp.eq setp.ne setp.lt setp.geu setp.le setp.nan", floats, "%p0, #1, #2");
    add("cvt.rn.f32", "s16 u32 s32 u64 s64 f64", "%r0, #1");
    add("cvt.rn.f64", integers, "%d0, #1");
    add("cvt.rzi.s32 cvt.rni.u32 cvt.rmi.s16 cvt.rpi.u8", floats, "%r0, #1");
    add("cvt.rni.f32 cvt.rzi.f32 cvt.rmi.f32 cvt.rpi.f32", "f32", "#0, #1");
    add("cvt.f64", "f32", "%d0, #1");
    add("cvt.s64", "s16 u16 s32 u32", "%d0, #1");
    all
}

/// Random words, and the edges of integers and floats of both widths.
fn inputs() -> Vec<u32> {
    const EDGES: [u32; 12] = [
        0,
        1,
        31,
        u32::MAX,
        0x8000_0000,
        0x7F80_0000,
        0xFFC0_0001,
        0x7FF0_0000,
        0x3F80_0000,
        0x4020_0000,
        0x4F00_0000,
        0xC004_0000,
    ];
    let mut state = 1_u64;
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let random = (state >> 32) as u32;
        *EDGES.get(random as usize % 24).unwrap_or(&random)
    };
    (0..WORDS).map(next).collect()
}

#[test]
fn every_vector_path_gives_the_bits_of_the_portable_one() {
    for instruction in instructions() {
        let body = format!(
            "ld.global.u32 %r1, [%xt]; ld.global.u32 %r2, [%xt+1024]; ld.global.u32 %r3, [%xt+2048];
            mov.b64 %d1, {{%r3, %r1}}; mov.b64 %d2, {{%r1, %r2}}; mov.b64 %d3, {{%r2, %r3}};
            mov.b32 {{%h1, %h2}}, %r1; cvt.u16.u32 %h3, %r3; rem.u32 %r4, %r2, 70; rem.u32 %r5, %r3, 70;
            rem.u32 %r6, %t, 7; setp.ne.u32 %p1, %r6, 0; setp.lt.s32 %p2, %r3, 0;
            @%p1 {instruction};
            @%p0 not.b32 %r0, %r0; cvt.u32.u16 %r1, %h0; mov.b64 {{%r2, %r3}}, %d0;
            mad.wide.u32 %d0, %t, 16, %y; st.global.v4.u32 [%d0], {{%r0, %r1, %r2, %r3}};"
        );
        let output = |path| {
            let mut bench = Bench::on_path(&wrap("", &body), path).unwrap();
            bench.launch.block = [250, 1, 1];
            bench.memory.write(bench.x, &inputs()).unwrap();
            bench.output(WORDS)
        };
        let portable = output(VectorPath::Portable);
        assert!(portable.iter().any(|&word| word != 0), "{instruction} does nothing");
        for path in VectorPath::available().into_iter().skip(1) {
            assert!(output(path) == portable, "{instruction} differs on {path:?}");
        }
    }
}
