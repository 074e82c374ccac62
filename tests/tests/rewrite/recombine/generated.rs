//! Generated programs, against the interpreter. It runs each thread alone and lets a barrier open
//! only when all are there, as independent thread scheduling may.

use warpsim_rewrite::recombine::Layout;
use warpsim_sim::Options;
use warpsim_tests::generator::{generate, movable, synchronising};
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{Case, Random, config, seeds};

use super::Subject;
use crate::assert_assembles;

pub const MACHINES: [&str; 6] =
    ["gtx480", "gtx480-its", "gtx480-pwr", "gtx480-dwf", "gtx480-tbc", "gtx480-dual-path"];

/// `case` with one or two branches recombined, and the layout of the first.
fn recombined(case: &Case, random: &mut Random) -> Option<(Case, Layout)> {
    let mut draw = |subject: &Subject| {
        let plans = subject.plans();
        let plan = plans.get(random.below(plans.len().max(1)))?;
        Some((subject.with(plan), plan.layout, random.one_in(3)))
    };
    let (once, layout, goes_on) = draw(&Subject::new(case.clone()))?;
    let twice = goes_on.then(|| draw(&once)).flatten();
    Some((twice.map_or(once, |(subject, ..)| subject).case, layout))
}

/// Returns the layouts of the programs that were recombined.
fn assert_exact(cases: impl Iterator<Item = (u64, Case)>, takes_any_data: bool) -> Vec<Layout> {
    let mut layouts = Vec::new();
    for (seed, mut case) in cases {
        let mut random = Random::new(seed);
        let Some((mut rewritten, layout)) = recombined(&case, &mut random) else { continue };
        layouts.push(layout);
        // Other data than the profile's, or the same word in every thread.
        for buffer in case.buffers.iter_mut().filter(|_| takes_any_data) {
            *buffer = if seed % 4 == 0 {
                vec![seed as u8; buffer.len()]
            } else {
                random.bytes(buffer.len())
            };
        }
        rewritten.buffers = case.buffers.clone();
        let expected = interpret(&case).buffers;
        let what = format!("seed {seed}");
        rewritten.assert_same_buffers(&what, &interpret(&rewritten).buffers, &expected);
        for machine in [MACHINES[0], random.pick(&MACHINES[1..])] {
            let run = rewritten.simulate(&config(machine, &["sm.count=2"]), Options::default());
            rewritten.assert_same_buffers(&format!("{what} on {machine}"), &run.buffers, &expected);
        }
    }
    layouts
}

#[test]
fn most_movable_programs_are_recombined_and_keep_their_outputs() {
    let seeds = seeds(0, 50);
    let count = seeds.clone().count();
    let layouts = assert_exact(seeds.map(|seed| (seed, movable(seed))), true);
    let reserved = layouts.iter().filter(|&&layout| layout == Layout::Reserved).count();
    println!("{} of {count} were recombined, {reserved} with reserved warps", layouts.len());
    assert!(layouts.len() >= count * 2 / 5 && reserved >= count / 16);
}

#[test]
fn other_programs_are_declined_or_keep_their_outputs() {
    let seeds = seeds(0, 80);
    let count = seeds.clone().count();
    let layouts = assert_exact(seeds.map(|seed| (seed, generate(seed))), true);
    println!("{} of {count} were recombined", layouts.len());
    assert!(layouts.len() >= count / 30);
}

#[test]
fn programs_that_return_among_barriers_and_collectives_keep_their_outputs() {
    let seeds = seeds(0, 200);
    let count = seeds.clone().count();
    let layouts = assert_exact(
        seeds.map(|seed| (seed, synchronising(seed, [52, 70][seed as usize % 2]))),
        false,
    );
    println!("{} of {count} were recombined", layouts.len());
    assert!(layouts.len() >= count / 50);
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_recombined_programs() {
    let cases = seeds(0, 30).filter_map(|seed| recombined(&movable(seed), &mut Random::new(seed)));
    cases.for_each(|(case, _)| assert_assembles(&case.ptx));
}
