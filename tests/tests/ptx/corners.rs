//! What no single instruction on random registers shows.

use num_bigint::BigUint;
use warpsim_sim::{Gpu, Options, VectorPath};
use warpsim_tests::{Case, Random, config, functional};

use crate::assert_words;

/// What `body` leaves in `%r1`.
fn value(body: &str) -> u32 {
    let case = Case::kernel(1, 1, &format!("{body}; st.u32 [%rd1], %r1;"));
    case.simulate(&config("gtx480", &[]), functional(VectorPath::Portable)).words()[0]
}

#[test]
fn known_answers() {
    let cases = [
        ("cvt.rn.f16x2.f32 %r1, 65519.0, 65520.0", 0x7BFF_7C00),
        ("cvt.rz.f16x2.f32 %r1, -1e9, 0f7F800000", 0xFBFF_7C00),
        ("cvt.rn.f16x2.f32 %r1, 0f33000000, 0f33000001", 0x0000_0001),
        ("cvt.rn.relu.satfinite.f16x2.f32 %r1, -2.0, 0f7F800000", 0x0000_7BFF),
        ("cvt.rn.bf16x2.f32 %r1, 0f3F808000, 0f3F818000", 0x3F80_3F82),
        ("cvt.rn.bf16x2.f32 %r1, 0fFF800001, -0.0", 0x7FFF_8000),
        ("cvt.rna.tf32.f32 %r1, 0f3F801000", 0x3F80_2000),
        // 1.5 * 0x3F83 is a tie, which the least subnormal decides.
        (
            "mov.b32 %r1, 0x3FC03FC0; mov.b32 %r2, 0x3F833F83; mov.b32 %r3, 0x00018001;
            fma.rn.bf16x2 %r1, %r1, %r2, %r3",
            0x3FC5_3FC4,
        ),
        ("cvt.pack.sat.s8.s32.b32 %r1, -200, 5, 0x12345678", 0x5678_8005),
        ("fns.b32 %r1, 0xAAAAAAAA, 3, -1", 3),
        ("fns.b32 %r1, 0xAAAAAAAA, 2, -1", 1),
        ("bmsk.wrap.b32 %r1, 1, 2", 6),
        ("dp2a.hi.s32.u32 %r1, 0xFFFF0002, 0x03FF0000, 1", 2 * 255 - 3 + 1),
        ("vabsdiff4.u32.u32.u32.add %r1, 0x01FF0A00, 0x02000500, 7", 1 + 255 + 5 + 7),
        ("mov.b32 %r2, 0x04030201; vadd4.u32.u32.u32 %r1.b20, %r2.b0123, 0, -1", 0xFF02_FF04),
        ("fma.rn.f64 %fd1, 2.0, 0d7FF0000000000123, 1.0; mov.b64 {%r1, _}, %fd1", 0x123),
        ("sub.rz.f64 %fd1, 2.0, 0d7FF0000500000000; mov.b64 {_, %r1}, %fd1", 0x7FF8_0005),
        ("sqrt.rn.f64 %fd1, -1.0; mov.b64 {_, %r1}, %fd1", 0xFFF8_0000),
        ("rcp.approx.ftz.f64 %fd1, 3.0; mov.b64 {%r1, _}, %fd1", 0),
        ("mov.v2.u32 {%r1, %r2}, {5, 6}; mov.v2.u32 {%r2, %r1}, {%r1, %r2}", 6),
        ("mov.v4.u32 {%r2, %r1, _, %r3}, %ntid; add.u32 %r1, %r1, %r3", 1),
        (
            ".reg .b128 q; mov.b128 q, {3, 4}; st.b128 [%rd0+16], q; ld.b128 q, [%rd0+16];
            mov.b128 {%rd2, %rd3}, q; cvt.u32.u64 %r1, %rd3",
            4,
        ),
        (
            "createpolicy.fractional.L2::evict_last.b64 %rd2, 0.5; prefetch.global.L2 [0];
            st.global.L1::no_allocate.L2::cache_hint.u32 [%rd0+4], 9, %rd2;
            ld.global.nc.L2::128B.L2::cache_hint.u32 %r1, [%rd0+4], %rd2",
            9,
        ),
    ];
    for (body, expected) in cases {
        assert_eq!(value(body), expected, "{body}");
    }
}

#[test]
fn constants_follow_the_rules_of_ptx() {
    let cases = [
        ("-7 / 2", -3),
        ("-8 >> 62", -1),
        ("(.u64)-8 >> 62", 3),
        ("~0 >> 63", 1),
        ("-1 % 10", 5),
        ("-1 < 1", 1),
        ("-1 < 1U", 0),
        ("1 + 2 * 3 == 7 && !0 || 0", 1),
        ("1.5 * 2.0 >= 3.0 ? 010 : 0b10", 8),
        ("0 ? 1 : 0 ? 2 : WARP_SZ - 1 - 1", 30),
    ];
    for (text, expected) in cases {
        assert_eq!(value(&format!("mov.s32 %r1, {text}")) as i32, expected, "{text}");
    }
    assert_eq!(value("mov.f32 %r1, 1.0 / 4.0 + 1e0"), 1.25_f32.to_bits());
}

#[test]
fn carry_chains_compute_what_big_numbers_do() {
    type Model = fn(&BigUint, &BigUint, usize) -> BigUint;
    let chains: [(&str, Model); 3] = [
        ("add.cc.T a0, a0, b0; addc.cc.T a1, a1, b1; addc.T a2, a2, b2;", |a, b, _| a + b),
        ("sub.cc.T a0, a0, b0; subc.cc.T a1, a1, b1; subc.T a2, a2, b2;", |a, b, bits| {
            a + (BigUint::from(1_u8) << (3 * bits)) - b
        }),
        (
            "mad.lo.cc.U a0, b0, b1, a0; madc.hi.cc.U a1, b0, b1, a1; madc.lo.T a2, 0, 0, a2;",
            |a, b, bits| {
                let limb = |index| (b >> (index * bits)) % (BigUint::from(1_u8) << bits);
                a + limb(0) * limb(1)
            },
        ),
    ];
    let (config, mut random) = (config("gtx480", &[]), Random::new(1));
    for (ty, bits) in [("u32", 32), ("s32", 32), ("u64", 64), ("s64", 64)] {
        for (chain, model) in chains {
            let (bytes, chain) =
                (bits / 8, chain.replace('T', ty).replace('U', &format!("u{bits}")));
            let limbs = ["a0", "a1", "a2", "b0", "b1", "b2"].into_iter().zip((0..).step_by(bytes));
            let load = |(name, at)| format!("ld.b{bits} {name}, [%rd2+{at}];");
            let store = |(name, at)| format!("st.b{bits} [%rd2+{at}], {name};");
            // Between the links, odd lanes take a branch and even ones skip a change of the flag.
            let detour = "{ @%p0 bra OVER; @%p0 sub.cc.u32 %r1, 0, 1; OVER: }";
            let body = format!(
                ".reg .b{bits} a<3>, b<3>; mad.wide.u32 %rd2, %r0, {}, %rd0;
                and.b32 %r1, %r0, 1; setp.eq.u32 %p0, %r1, 1; {} {} {}",
                6 * bytes,
                limbs.clone().map(load).collect::<String>(),
                chain.replace(';', &format!("; {detour}")),
                limbs.map(store).collect::<String>(),
            );
            let mut case = Case::kernel(1, 300, &body);
            for limb in case.buffers[0].chunks_mut(bytes) {
                let any = random.bits();
                limb.copy_from_slice(&random.pick(&[0, 1, !0, !0, any]).to_le_bytes()[..bytes]);
            }
            for path in VectorPath::available() {
                let after = case.simulate(&config, functional(path)).buffers;
                let rows = case.buffers[0].chunks(6 * bytes).zip(after[0].chunks(6 * bytes));
                for (before, after) in rows.take(300) {
                    let [a, b] =
                        [0, 3].map(|at| BigUint::from_bytes_le(&before[at * bytes..][..3 * bytes]));
                    let expected = model(&a, &b, bits) % (BigUint::from(1_u8) << (3 * bits));
                    assert_eq!(BigUint::from_bytes_le(&after[..3 * bytes]), expected, "{chain}");
                }
            }
        }
    }
}

#[test]
fn the_carry_follows_a_thread_that_is_regrouped() {
    let body = "and.b32 %r1, %r0, 1; add.cc.u32 %r1, %r1, -1; rem.u32 %r2, %r0, 5;
        AGAIN: setp.eq.u32 %p0, %r2, 0; @%p0 bra DONE; sub.u32 %r2, %r2, 1; bra AGAIN;
        DONE: addc.u32 %r1, %r0, 0; st.u32 [%rd1], %r1;";
    assert_words(&Case::kernel(1, 128, body), 128, |t| t + t % 2);
}

#[test]
fn launches_are_numbered_and_time_goes_on() {
    let body = "mov.u64 %rd2, %gridid; mov.u64 %rd3, %clock64; mov.u64 %rd4, %globaltimer;
        mov.u32 %r1, %globaltimer_hi; mov.u32 %r2, %clock_hi; mov.u32 %r3, %envreg3;
        st.v2.u64 [%rd0], {%rd2, %rd3}; st.u64 [%rd0+16], %rd4;
        lop3.b32 %r1, %r1, %r2, %r3, 0xFE; st.u32 [%rd0+24], %r1;";
    for options in [Options::default(), functional(VectorPath::Portable)] {
        let mut gpu = Gpu::with_options(config("gtx480", &[]), options).unwrap();
        let mut before = 0;
        for launch in 1..4 {
            let words = Case::kernel(1, 1, body).run_on(&mut gpu).unwrap().words();
            let [id, 0, cycles, 0, nanoseconds, 0, 0] = words[..7] else {
                panic!("{:?}", &words[..7])
            };
            assert!(id == launch && cycles > before);
            // The clock is 700 MHz, and the timer was read a little later.
            assert!((cycles..cycles + 1000).contains(&(nanoseconds * 7).div_ceil(10)));
            before = cycles;
        }
    }
}
