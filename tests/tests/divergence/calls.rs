//! Random functions that call each other in cycles, directly and through pointers, and choose their
//! paths with `brx.idx`. Every mechanism must compute what plain recursion in Rust does.

use warpsim_sim::{Options, VectorPath};
use warpsim_tests::{Case, Random, config, functional};

use crate::{MECHANISMS, pinned};

const DEPTH: u32 = 4;

/// One case of a function's `brx.idx`.
#[derive(Clone, Copy)]
enum Step {
    Add(u32),
    Call(usize),
    /// Of the function that the value chooses; if `guarded`, only for an odd value.
    CallIndirect {
        guarded: bool,
    },
    Return,
}

struct Function {
    /// The case that each index leads to.
    table: Vec<usize>,
    /// Each with whether it falls through to the next.
    cases: Vec<(Step, bool)>,
}

fn generate(random: &mut Random) -> Vec<Function> {
    let mut below = |bound: usize| random.below(bound);
    let count = 1 + below(4);
    let function = |_| {
        let case = |_| {
            let step = match below(8) {
                0 | 1 => Step::Add(below(100) as u32),
                2..5 => Step::Call(below(count)),
                5 | 6 => Step::CallIndirect { guarded: below(2) == 0 },
                _ => Step::Return,
            };
            (step, below(3) == 0)
        };
        let cases: Vec<_> = (0..5).map(case).collect();
        Function { table: (0..1 + below(7)).map(|_| below(5)).collect(), cases }
    };
    (0..count).map(function).collect()
}

/// A function gets a depth, a value, and a pointer to a local variable of its caller.
fn evaluate(all: &[Function], index: usize, depth: u32, value: u32, outer: &mut u32) -> u32 {
    let Function { table, cases } = &all[index];
    let (mut local, mut sum, is_odd) = (value, index as u32, value % 2 == 1);
    *outer = outer.wrapping_add(value);
    let first = if depth == 0 { cases.len() } else { table[value as usize / 2 % table.len()] };
    for &(step, falls_through) in &cases[first..] {
        let argument = value.wrapping_mul(5).wrapping_add(sum) >> 1;
        let mut call = |callee| evaluate(all, callee, depth - 1, argument, &mut local);
        let result = match step {
            Step::Add(number) => number,
            Step::Call(callee) => call(callee),
            Step::CallIndirect { guarded: true } if !is_odd => 1,
            Step::CallIndirect { .. } => call(value as usize % all.len()),
            Step::Return => return sum,
        };
        sum = sum.wrapping_mul(3).wrapping_add(result);
        if !falls_through {
            break;
        }
    }
    (sum ^ local).wrapping_add(if is_odd { 1000 } else { 0 })
}

fn signature(index: usize) -> String {
    format!(".func (.reg .b32 sum) f{index}(.reg .b32 depth, .param .b32 given, .reg .b64 outer)")
}

fn definition(all: &[Function], index: usize) -> String {
    let Function { table, cases } = &all[index];
    let case = |(number, &(step, falls_through)): (usize, &(Step, bool))| {
        let arguments = "(less, argument, own)";
        let work = match step {
            Step::Add(number) => format!("mov.u32 result, {number};"),
            Step::Call(callee) => format!("call (result), f{callee}, {arguments};"),
            Step::CallIndirect { guarded } => format!(
                "rem.u32 t, value, {}; mov.u64 at, functions; mad.wide.u32 at, t, 8, at;
                ld.global.u64 at, [at]; mov.u32 result, 1;
                {} call (result), at, {arguments}, form;",
                all.len(),
                if guarded { "@odd" } else { "" },
            ),
            Step::Return => "ret;".to_owned(),
        };
        format!(
            "CASE{number}: mad.lo.u32 argument, value, 5, sum; shr.u32 argument, argument, 1;
            {work} mad.lo.u32 sum, sum, 3, result; {}\n",
            if falls_through { "" } else { "bra END;" }
        )
    };
    let labels: Vec<_> = table.iter().map(|case| format!("CASE{case}")).collect();
    format!(
        "{} {{
        .reg .pred odd, deeper; .reg .b32 value, less, argument, result, t; .reg .b64 own, at;
        .local .b32 local;
        form: .callprototype (.reg .b32 _) _ (.reg .b32 _, .param .b32 _, .reg .b64 _);
        cases: .branchtargets {};
        ld.param.b32 value, [given]; st.local.b32 [local], value; cvta.local.u64 own, local;
        ld.u32 t, [outer]; add.u32 t, t, value; st.u32 [outer], t;
        and.b32 t, value, 1; setp.eq.u32 odd, t, 1; mov.u32 sum, {index}; sub.u32 less, depth, 1;
        shr.u32 t, value, 1; rem.u32 t, t, {}; setp.ne.u32 deeper, depth, 0;
        @deeper brx.idx t, cases;
        bra END;
        {}
        END: ld.local.b32 t, [local]; xor.b32 sum, sum, t; @odd add.u32 sum, sum, 1000;
        }}\n",
        signature(index),
        labels.join(", "),
        table.len(),
        cases.iter().enumerate().map(case).collect::<String>(),
    )
}

fn case(all: &[Function], threads: u32) -> Case {
    let each = |text: &dyn Fn(usize) -> String| (0..all.len()).map(text).collect::<Vec<_>>();
    let declarations = format!(
        "{}; .global .u64 functions[] = {{{}}};\n{}",
        each(&signature).join(";\n"),
        each(&|index| format!("f{index}")).join(", "),
        each(&|index| definition(all, index)).concat(),
    );
    let body = format!(
        ".local .b32 total; st.local.b32 [total], 0; cvta.local.u64 %rd2, total;
        call (%r1), f0, ({DEPTH}, %r0, %rd2);
        ld.local.b32 %r2, [total]; add.u32 %r1, %r1, %r2; st.global.u32 [%rd1], %r1;"
    );
    Case::kernel_after(&declarations, 2, threads, &body)
}

#[test]
fn recursion_and_indirect_jumps_give_the_same_under_every_mechanism() {
    const THREADS: u32 = 100;
    let one_sm = ["sm.count=1", "dram.channels=1"];
    let mut configs = vec![config("gtx480", &one_sm)];
    configs.extend(MECHANISMS.iter().flat_map(|it| [config(it, &one_sm), pinned(it, &one_sm)]));
    for seed in 0..12 {
        let all = generate(&mut Random::new(seed));
        let expected = (0..THREADS).map(|t| evaluate(&all, 0, DEPTH, t, &mut 0).wrapping_add(t));
        let (case, expected) = (case(&all, THREADS), expected.collect::<Vec<_>>());
        let printed = Case { ptx: warpsim_isa::print(&case.module()), ..case.clone() };
        let untimed = printed.simulate(&configs[0], functional(VectorPath::Portable));
        assert_eq!(untimed.words()[..THREADS as usize], expected, "seed {seed}");
        for config in &configs {
            let timed = case.simulate(config, Options::default());
            let what = format!("seed {seed}, {:?}", config.divergence);
            case.assert_same_buffers(&what, &timed.buffers, &untimed.buffers);
            let counts = [&timed, &untimed].map(|it| it.stats.counters.thread_instructions);
            assert_eq!(counts[0], counts[1], "{what}");
        }
    }
}

#[test]
fn lanes_with_one_target_run_it_together() {
    let body = "and.b32 %r1, %r0, 3; table: .branchtargets A, B, C, A; brx.idx %r1, table;
        A: activemask.b32 %r2; bra END;
        B: activemask.b32 %r2; bra END;
        C: activemask.b32 %r2;
        END: activemask.b32 %r3; and.b32 %r2, %r2, %r3; st.global.u32 [%rd1], %r2;";
    let run = Case::kernel(1, 32, body).simulate(&config("gtx480", &[]), Options::default());
    assert_eq!(run.words()[..4], [0x9999_9999, 0x2222_2222, 0x4444_4444, 0x9999_9999]);
}
