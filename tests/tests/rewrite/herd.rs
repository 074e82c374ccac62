//! Software branch herding: outputs derived by hand, and no fault on generated programs.

use warpsim_isa::safety::{Binding, Hazard, Place};
use warpsim_isa::{Module, print};
use warpsim_rewrite::{Herder, Refusal, Rule, added_registers};
use warpsim_sim::{Options, VectorPath};
use warpsim_tests::generator::generate;
use warpsim_tests::{Case, Random, config, functional, seeds};

use crate::{assert_assembles, builtins};

const RULES: [Rule; 3] = [Rule::Majority, Rule::StrongMajority(3), Rule::Stragglers(8)];
const CAP: u32 = 50;

fn herder<'a>(module: &'a Module, case: &Case) -> Herder<'a> {
    let kernel = module.function(&module.kernels().next().unwrap().name).unwrap();
    let launch = Binding::new(kernel, (0..case.buffers.len() as u64).map(Some).collect());
    Herder::new(module, &[launch], |buffer| case.buffers[buffer as usize].len() as u64, CAP)
}

/// `case` with its first branch herded.
fn rewritten(case: &Case, rule: Rule) -> Result<Case, Refusal> {
    let module = case.module();
    let herder = herder(&module, case);
    let herded = herder.rewrite(&[(herder.branches().next().unwrap(), rule)])?;
    Ok(Case { ptx: print(&herded), ..case.clone() })
}

/// The word that each thread stores once the first branch is herded, with and without `.sync`.
fn outputs(case: &Case, rule: Rule) -> Vec<u32> {
    let [new, old] = ["sm_70", "sm_52"].map(|target| {
        let case = Case { ptx: case.ptx.replace("sm_70", target), ..case.clone() };
        let herded = rewritten(&case, rule).unwrap();
        assert_eq!(herded.ptx.contains("vote.sync"), target == "sm_70");
        herded.simulate(&config("gtx480", &["sm.count=1"]), Options::default()).words()
    });
    assert_eq!(new, old);
    new[..case.block[0] as usize].to_vec()
}

/// The first `takers` threads take a branch and store 1, and the others 2.
fn choice(threads: u32, takers: u32) -> Case {
    let body = format!(
        "setp.ge.u32 %p0, %r0, {takers}; mov.u32 %r1, 1; @!%p0 bra END; mov.u32 %r1, 2;
        END: st.global.u32 [%rd1], %r1;"
    );
    Case::kernel(1, threads, &body)
}

/// Thread t goes round t + 1 times, and stores that number.
fn staircase(threads: u32, exit: &str) -> Case {
    let body =
        format!("mov.u32 %r1, 0; TOP: add.u32 %r1, %r1, 1; {exit} st.global.u32 [%rd1], %r1;");
    Case::kernel(1, threads, &body)
}

const EXITS: [&str; 2] = [
    "setp.le.u32 %p0, %r1, %r0; @%p0 bra TOP;",
    "setp.gt.u32 %p0, %r1, %r0; @%p0 bra END; bra TOP; END:",
];

fn runs(parts: &[(u32, usize)]) -> Vec<u32> {
    parts.iter().flat_map(|&(value, count)| vec![value; count]).collect()
}

#[test]
fn each_warp_follows_the_majority_of_its_active_lanes() {
    assert_eq!(outputs(&choice(32, 17), Rule::Majority), [1; 32]);
    assert_eq!(outputs(&choice(32, 16), Rule::Majority), [2; 32]);
    // The second warp has five lanes.
    assert_eq!(outputs(&choice(37, 35), Rule::Majority), [1; 37]);
    assert_eq!(outputs(&choice(37, 34), Rule::Majority), runs(&[(1, 32), (2, 5)]));
}

#[test]
fn without_a_strong_majority_the_warp_diverges() {
    let strong = |takers| outputs(&choice(32, takers), Rule::StrongMajority(3));
    assert_eq!((strong(25), strong(24)), (vec![1; 32], runs(&[(1, 24), (2, 8)])));
    assert_eq!((strong(7), strong(8)), (vec![2; 32], runs(&[(1, 8), (2, 24)])));
}

#[test]
fn a_tie_leaves_a_loop() {
    // After round r, r lanes want to leave.
    for exit in EXITS {
        assert_eq!(outputs(&staircase(32, exit), Rule::Majority), [16; 32]);
        assert_eq!(outputs(&staircase(7, exit), Rule::Majority), [4; 7]);
    }
}

#[test]
fn stragglers_leave_with_the_rest() {
    for (exit, threads) in EXITS.into_iter().zip([32, 8]) {
        let expected: Vec<_> = (1..=threads).map(|rounds| rounds.min(threads * 3 / 4)).collect();
        assert_eq!(outputs(&staircase(threads, exit), Rule::Stragglers(8)), expected);
    }
}

#[test]
fn a_loop_that_herding_would_keep_going_is_capped() {
    // Only one lane wants to leave in each round.
    let case = staircase(32, "sub.u32 %r2, %r1, 1; setp.ne.u32 %p0, %r2, %r0; @%p0 bra TOP;");
    assert_eq!(outputs(&case, Rule::Majority), [CAP; 32]);
}

/// Of five lanes, the first three read the last three of the words 10 to 14.
fn look_up(declarations: &str, base: &str, load: &str) -> Case {
    let body = format!(
        "cvt.rn.f32.u32 %f0, %r0; setp.ge.f32 %p0, %f0, 3.0; mov.u32 %r1, 0; @%p0 bra END;
        {base} mad.wide.u32 %rd2, %r0, 4, %rd2; {load}
        END: bar.sync 0; st.global.u32 [%rd1], %r1;"
    );
    let mut case = Case::kernel_after(declarations, 1, 5, &body);
    case.buffers[0] = (10..15u32).flat_map(u32::to_le_bytes).collect();
    case
}

fn look_ups() -> [Case; 4] {
    let table = ".const .align 4 .u32 table[5] = {10, 11, 12, 13, 14};";
    [
        look_up(table, "mov.u64 %rd2, table;", "ld.const.u32 %r1, [%rd2+8];"),
        look_up(table, "cvta.const.u64 %rd2, table;", "ld.u32 %r1, [%rd2+8];"),
        look_up("", "add.u64 %rd2, %rd0, 12;", "ld.global.u32 %r1, [%rd2+-4];"),
        look_up("", "add.u64 %rd2, %rd0, 8;", "ld.u32 %r1, [%rd2];"),
    ]
}

#[test]
fn a_forced_load_is_clamped_into_its_allocation() {
    for case in look_ups() {
        assert_eq!(outputs(&case, Rule::Majority), [12, 13, 14, 14, 14]);
    }
}

#[test]
fn a_forced_write_is_dropped_outside_its_allocation() {
    for write in ["st.global.u32 [%rd2+8], 7;", "@!%p1 atom.add.u32 %r2, [%rd2+8], 7;"] {
        let mut case = look_up("", "setp.eq.u32 %p1, %r0, 99; add.u64 %rd2, %rd0, 12;", write);
        case.buffers[0] = vec![0; 32];
        let got = rewritten(&case, Rule::Majority)
            .unwrap()
            .simulate(&config("gtx480", &[]), Options::default());
        assert_eq!(got.words(), [0, 0, 0, 0, 0, 7, 7, 7]);
    }
}

#[test]
fn what_cannot_be_made_safe_is_refused() {
    let refusal = |case: Case, rule| rewritten(&case, rule).err();
    let guarded = Case::kernel(
        1,
        32,
        "setp.ge.u32 %p0, %r0, 20; @%p0 bra END; st.global.u32 [%rd1], 1; END:",
    );
    assert_eq!(refusal(guarded, Rule::Majority), Some(Refusal::Unsafe(Hazard::BoundsGuard)));
    assert_eq!(refusal(choice(32, 3), Rule::Stragglers(4)), Some(Refusal::NotASite));
    let unsized_array =
        look_up(".extern .shared .b32 all[];", "mov.u64 %rd2, all;", "ld.shared.u32 %r1, [%rd2];");
    assert!(matches!(refusal(unsized_array, Rule::Majority), Some(Refusal::UnknownBounds(_))));
}

#[test]
fn the_votes_cost_registers() {
    let case = choice(32, 3);
    let (before, after) =
        (case.module(), rewritten(&case, Rule::StrongMajority(3)).unwrap().module());
    // The address and the result take three, to which come two counts and their multiples.
    assert_eq!(added_registers(&before, &after, before.function("kernel").unwrap()), 4);
}

/// Every branch that can be herded, by a rule drawn for it.
fn everything(herder: &Herder, random: &mut Random) -> Vec<(Place, Rule)> {
    let draw = |branch| {
        let allowed = RULES.into_iter().filter(|&rule| herder.safeguards(branch, rule).is_ok());
        let allowed: Vec<_> = allowed.collect();
        (!allowed.is_empty()).then(|| (branch, random.pick(&allowed)))
    };
    herder.branches().filter_map(draw).collect()
}

/// A generated program with all of that herded, and the number of such branches.
fn herded_program(seed: u64) -> (Case, usize) {
    let case = generate(seed);
    let module = case.module();
    let herder = herder(&module, &case);
    let choice = everything(&herder, &mut Random::new(seed));
    (Case { ptx: print(&herder.rewrite(&choice).unwrap()), ..case }, choice.len())
}

#[test]
fn herded_programs_neither_fault_nor_hang() {
    let (config, mut branches) = (config("gtx480", &[]), 0);
    for seed in seeds(0, 300) {
        let (case, herded) = herded_program(seed);
        let got = case.simulate(&config, functional(VectorPath::available()[0]));
        assert!(got.buffers[0] == case.buffers[0], "seed {seed}: the input changed");
        branches += herded;
    }
    assert!(branches > 100, "only {branches} branches were herded");
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_herded_modules() {
    for builtin in builtins() {
        let herder = Herder::new(builtin.ptx().module(), &builtin.bindings(), |_| 4096, CAP);
        for seed in 0..2 {
            let choice = everything(&herder, &mut Random::new(seed));
            assert_assembles(&print(&herder.rewrite(&choice).unwrap()));
        }
    }
    look_ups()
        .iter()
        .for_each(|case| assert_assembles(&rewritten(case, Rule::Majority).unwrap().ptx));
    (0..20).for_each(|seed| assert_assembles(&herded_program(seed).0.ptx));
}
