use crate::{assert_words, machine, timed};
use warpsim_sim::VectorPath;
use warpsim_tests::{Case, HEADER, Simulated, functional};

/// Thread `t` loads word `indices[t]` of a table of `words` words, in which word `i` is `i`.
/// `load` reads it into `%r1` from `%rd2`.
fn gather_with(load: &str, words: u32, indices: &[u32]) -> Case {
    let ptx = format!(
        "{HEADER}.entry gather(.param .u64 out, .param .u64 table, .param .u64 indices) {{
        .reg .pred %p; .reg .b16 %h<2>; .reg .b32 %r<3>; .reg .b64 %rd<4>;
        mov.u32 %r0, %tid.x;
        ld.param.u64 %rd0, [out]; ld.param.u64 %rd2, [table]; ld.param.u64 %rd1, [indices];
        mad.wide.u32 %rd1, %r0, 4, %rd1;
        ld.global.u32 %r2, [%rd1];
        mad.wide.u32 %rd2, %r2, 4, %rd2;
        mov.u32 %r1, 0;
        {load}
        mad.wide.u32 %rd0, %r0, 4, %rd0;
        st.global.u32 [%rd0], %r1;
        }}"
    );
    let bytes = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let table: Vec<_> = (0..words).collect();
    let buffers = vec![vec![0; 4 * indices.len()], bytes(&table), bytes(indices)];
    Case::new(ptx, 1, indices.len() as u32, buffers)
}

const LOAD: &str = "ld.global.u32 %r1, [%rd2];";

/// Runs a case with timing and without, which must agree.
fn herded(case: &Case, settings: &str) -> Simulated {
    let config = machine("gtx480-data-herding", settings);
    let got = timed(case, &config);
    assert!(got.buffers == case.simulate(&config, functional(VectorPath::best())).buffers);
    got
}

/// Blocks 0, 2, 5 and 9 of 32 words, with 1, 3, 2 and 1 lanes.
const SCATTERED: [u32; 7] = [7, 64, 161, 65, 95, 170, 300];

#[test]
fn lanes_read_the_most_popular_blocks_at_their_own_offsets() {
    let case = gather_with(LOAD, 320, &SCATTERED);
    for (blocks, expected, moved) in [
        (1, [71, 64, 65, 65, 95, 74, 76], 4),
        // Each goes to the nearer of blocks 2 and 5.
        (2, [71, 64, 161, 65, 95, 170, 172], 2),
        // Of the equally popular, the lower lane's block is kept.
        (3, [7, 64, 161, 65, 95, 170, 172], 1),
        (4, SCATTERED, 0),
    ] {
        let got = herded(&case, &format!("data_herding.blocks={blocks}"));
        assert_eq!(got.words(), expected);
        assert_eq!(got.line(case.line(LOAD)).memory_requests, blocks);
        let counters = got.stats.counters;
        assert_eq!(counters.l1d_global_reads, 1 + blocks);
        assert_eq!((counters.herded_loads, counters.herded_load_lanes), (moved.min(1), moved));
    }
}

#[test]
fn every_form_of_load_is_herded() {
    let expected = [71, 64, 65, 65, 95, 74, 76];
    for load in [
        "ld.u32 %r1, [%rd2];",
        "ld.global.nc.u32 %r1, [%rd2];",
        "ld.global.s16 %r1, [%rd2];",
        "sub.u64 %rd2, %rd2, 1000; ld.global.u32 %r1, [%rd2+1000];",
        "ld.global.u32 %rd2, [%rd2]; cvt.u32.u64 %r1, %rd2;",
        "ld.global.v2.u16 {%h0, %h1}, [%rd2]; mov.b32 %r1, {%h0, %h1};",
    ] {
        assert_eq!(herded(&gather_with(load, 320, &SCATTERED), "").words(), expected, "{load}");
    }
}

#[test]
fn lanes_whose_guard_fails_neither_vote_nor_load() {
    let load = "setp.gt.u32 %p, %r2, 100; @%p ld.global.u32 %r1, [%rd2];";
    assert_eq!(
        herded(&gather_with(load, 320, &SCATTERED), "").words(),
        [0, 0, 161, 0, 0, 170, 172]
    );
}

#[test]
fn a_lane_never_leaves_its_allocation() {
    // The last block has 4 words, so offset 9 does not exist there.
    assert_eq!(
        herded(&gather_with(LOAD, 68, &[64, 65, 66, 3, 9]), "").words(),
        [64, 65, 66, 67, 9]
    );
    // Lane 0 reads another buffer.
    let load = "setp.eq.u32 %p, %r0, 0; @%p mov.u64 %rd2, %rd1; ld.global.u32 %r1, [%rd2];";
    assert_eq!(herded(&gather_with(load, 320, &[7, 64, 65, 3]), "").words(), [7, 64, 65, 67]);
}

#[test]
fn stores_atomics_and_volatile_loads_are_never_herded() {
    for access in [
        "ld.volatile.global.u32 %r1, [%rd2];",
        "ld.relaxed.gpu.global.u32 %r1, [%rd2];",
        "atom.global.add.u32 %r1, [%rd2], 1;",
        "st.global.u32 [%rd2], %r0;",
    ] {
        let case = gather_with(access, 320, &SCATTERED);
        let exact = timed(&case, &machine("gtx480", ""));
        assert!(herded(&case, "allow_unsafe=true").buffers == exact.buffers, "{access}");
    }
}

#[test]
fn a_regrouped_warp_is_herded_as_one_under_a_lane_permutation() {
    // Lanes 0-1 of warp 0 read block 1, and lanes 0-2 of warp 1 read block 4.
    let load = "setp.eq.u32 %p, %r2, 0;
        @%p bra SKIP;
        ld.global.u32 %r1, [%rd2];
        SKIP:";
    let mut indices = [0; 64];
    indices[..2].copy_from_slice(&[33, 34]);
    indices[32..35].copy_from_slice(&[135, 136, 137]);
    let case = gather_with(load, 320, &indices);
    let mut config = machine("gtx480-tbc", "data_herding.enabled=true");
    config.set("divergence.lane_permutation=Balanced").unwrap();
    let got = timed(&case, &config);
    assert_words(
        &got,
        64,
        |thread| if thread < 2 { 129 + thread } else { indices[thread as usize] },
    );
    assert_eq!(got.line(case.line(LOAD)).memory_requests, 1);
}

#[test]
fn only_the_chosen_loads_are_herded() {
    let case = gather_with(LOAD, 320, &SCATTERED);
    for (load, moved) in [(LOAD, 4), ("ld.global.u32 %r2", 0)] {
        let got = herded(&case, &format!("data_herding.sites=Only([{}])", case.line(load)));
        assert_eq!(got.stats.counters.herded_load_lanes, moved);
    }
}
