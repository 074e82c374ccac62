//! The analyses, against their definitions on random programs.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpsim_isa::{BlockId, Cfg, Function, Liveness, Op, PostDominators, RegId, parse};

fn function(body: &str) -> Function {
    let text = format!(
        ".version 7.8 .target sm_70
         .func (.reg .b32 result) f() {{ .reg .pred %p<2>; .reg .b32 %r<4>; {body} }}"
    );
    parse(&text).unwrap().functions.remove(0)
}

/// Any jumps at all: irreducible and endless loops, and dead code.
fn random_body() -> impl Strategy<Value = String> {
    let line = (0..12, 0..3usize, 0..4, 0..4, any::<usize>());
    prop::collection::vec(line, 0..24).prop_map(|lines| {
        let text = lines.iter().enumerate().map(|(index, &(kind, guard, a, b, target))| {
            let instruction = match kind {
                0..4 => format!("bra L{}", target % (lines.len() + 1)),
                4 => ["ret", "exit", "trap"][target % 3].to_owned(),
                5 => format!("setp.eq.u32 %p{}, %r{b}, 0", a % 2),
                6 => format!("mov.u32 result, %r{b}"),
                _ => format!("not.b32 %r{a}, %r{b}"),
            };
            format!("L{index}: {} {instruction};\n", ["", "@%p0", "@!%p1"][guard])
        });
        format!("{}L{}:", text.collect::<String>(), lines.len())
    })
}

/// Where a thread can go from an instruction. The body's length stands for the exit.
fn successors(function: &Function, index: usize) -> Vec<usize> {
    let Some(instruction) = function.body.get(index) else { return Vec::new() };
    let taken = match instruction.op {
        Op::Branch { target, .. } => Some(function[target].position),
        Op::Return | Op::Exit => Some(function.body.len()),
        Op::Trap => None,
        _ => Some(index + 1),
    };
    taken.into_iter().chain(instruction.guard.map(|_| index + 1)).collect()
}

/// Whether a path that starts after `from` reaches a goal without passing through a wall.
fn reaches(
    function: &Function,
    from: usize,
    is_goal: impl Fn(usize) -> bool,
    is_wall: impl Fn(usize) -> bool,
) -> bool {
    let mut seen = vec![false; function.body.len() + 1];
    let mut pending = successors(function, from);
    while let Some(index) = pending.pop() {
        if is_goal(index) {
            return true;
        }
        if !is_wall(index) && !std::mem::replace(&mut seen[index], true) {
            pending.extend(successors(function, index));
        }
    }
    false
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn paths_reconverge_at_the_first_instruction_that_none_avoids(body in random_body()) {
        let function = function(&body);
        let (cfg, exit) = (Cfg::new(&function), function.body.len());
        let post_dominators = PostDominators::new(&cfg);
        let avoids = |from, wall| reaches(&function, from, |i| i == exit, |i| i == wall);
        for block in 0..cfg.exit().0 {
            let last = cfg[BlockId(block)].instructions.end - 1;
            prop_assert!(post_dominators.immediate(BlockId(block)).is_some());
            if avoids(last, exit) {
                let all: Vec<_> = (0..exit).filter(|&i| i != last && !avoids(last, i)).collect();
                let is_first = |&i: &usize| all.iter().all(|&later| later == i || !avoids(i, later));
                let first = all.iter().copied().find(is_first);
                prop_assert_eq!(post_dominators.reconvergence(last), first);
            }
        }
    }

    #[test]
    fn a_register_is_live_if_a_path_reads_it_before_any_sure_write(body in random_body()) {
        let function = function(&body);
        let cfg = Cfg::new(&function);
        let liveness = Liveness::new(&function, &cfg);
        let is_live_after = |from, register: RegId| {
            let reads = |index| match function.body.get::<usize>(index) {
                Some(i) => i.reads().chain(i.guard.map(|g| g.register)).any(|r| r == register),
                None => function[register].name == "result",
            };
            let kills = |index| {
                let instruction = function.body.get::<usize>(index);
                instruction.is_some_and(|i| i.guard.is_none() && i.writes().any(|r| r == register))
            };
            reaches(&function, from, reads, kills)
        };
        let mut visited = 0;
        for block in (0..=cfg.exit().0).map(BlockId) {
            let at_start = liveness.walk_back(block, |index, live| {
                let registers = (0..function.registers.len() as u32).map(RegId);
                assert!(live.iter().eq(registers.filter(|&r| is_live_after(index, r))), "{index}");
                visited += 1;
            });
            prop_assert_eq!(&at_start, liveness.live_in(block));
        }
        prop_assert_eq!(visited, function.body.len());
    }
}

fn reconvergence(body: &str, branch: usize) -> Option<usize> {
    PostDominators::new(&Cfg::new(&function(body))).reconvergence(branch)
}

#[test]
fn arms_that_return_apart_meet_only_at_the_exit() {
    assert_eq!(reconvergence("@%p0 bra A; ret; A: ret;", 0), None);
}

#[test]
fn a_trap_does_not_keep_the_other_paths_apart() {
    assert_eq!(reconvergence("@%p0 bra JOIN; @%p1 bra BAD; JOIN: ret; BAD: trap;", 0), Some(2));
}

#[test]
fn arms_meet_within_an_endless_loop() {
    let body = "TOP: @%p0 bra JOIN; not.b32 %r0, %r0; JOIN: bar.sync 0; bra TOP;";
    assert_eq!(reconvergence(body, 0), Some(2));
}
