//! What nvcc compiled: `kernels.cu`, the built-in workloads and the reference cases.

use std::collections::BTreeSet;
use std::path::Path;

use warpsim_isa::print;
use warpsim_rewrite::recombine::{Branch, Layout, Model, Plan, Shape};
use warpsim_sim::{Options, VectorPath};
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{Case, Random, config, functional};
use warpsim_workloads::{Loaded, Step};

use super::generated::MACHINES;
use super::{Subject, branches};
use crate::{assert_assembles, builtins};

const KERNELS: &str = include_str!("kernels.ptx");
const ENTRY: &str = ".visible .entry ";
const BLOCKS: [[u32; 3]; 3] = [[128, 1, 1], [10, 9, 1], [4, 5, 3]];

fn names() -> impl Iterator<Item = &'static str> {
    KERNELS.split(ENTRY).skip(1).filter_map(|text| text.split('(').next())
}

/// Two blocks of one kernel, on random words.
fn subject(name: &str, block: [u32; 3]) -> Subject {
    let mut parts = KERNELS.split(ENTRY);
    let shared = parts.next().unwrap();
    let kernel = parts.find(|text| text.starts_with(&format!("{name}("))).unwrap();
    let (ptx, mut random) = (format!("{shared}{ENTRY}{kernel}"), Random::new(7));
    let buffers = vec![random.bytes(2048), random.bytes(2048)];
    Subject::new(Case { ptx, grid: [2, 1, 1], block, shared_bytes: 0, buffers })
}

/// The branch that promises most.
fn best(name: &str) -> (Branch, Vec<Plan>) {
    let branches = subject(name, BLOCKS[0]).branches(false).into_iter();
    let planned = branches.filter_map(|branch| Some((branch.clone(), branch.plans.ok()?)));
    planned.max_by(|(_, a), (_, b)| a[0].gain.total_cmp(&b[0].gain)).expect("a branch that pays")
}

#[test]
fn every_plan_is_exact_on_inputs_far_from_its_profile() {
    let mut random = Random::new(1);
    let blocks = |number: usize| [BLOCKS[number % 3], BLOCKS[(number + 1) % 3]];
    for (name, block) in names().enumerate().flat_map(|(at, name)| blocks(at).map(|it| (name, it)))
    {
        let original = subject(name, block);
        // All threads on one arm, then on another, and one arm with far more than its warps hold.
        let lopsided =
            (0..512).flat_map(|word| if word % 4 == 0 { random.bytes(4) } else { vec![0xff; 4] });
        let inputs = [vec![0; 2048], vec![0xff; 2048], lopsided.collect()];
        let plans = original.plans();
        assert!(!plans.is_empty(), "{name}");
        let rewritten: Vec<_> = plans.iter().map(|plan| original.with(plan).case).collect();
        for input in inputs {
            let on_input = |case: &Case| Case {
                buffers: vec![input.clone(), case.buffers[1].clone()],
                ..case.clone()
            };
            let expected = interpret(&on_input(&original.case)).buffers;
            for case in rewritten.iter().map(on_input) {
                let machine = config(random.pick(&MACHINES), &["sm.count=1"]);
                case.assert_same_buffers(
                    name,
                    &case.simulate(&machine, Options::default()).buffers,
                    &expected,
                );
                case.assert_same_buffers(name, &interpret(&case).buffers, &expected);
            }
        }
    }
}

#[test]
fn each_model_is_recognised_with_its_probabilities() {
    for (name, model, expected) in [
        ("single", Model::Single, &[0.25, 0.75][..]),
        ("binary", Model::Binary, &[0.5, 0.5]),
        ("grid_stride", Model::Multiple, &[1.0 / 6.0; 6]),
    ] {
        let (branch, _) = best(name);
        assert_eq!((branch.model, branch.arms.len()), (model, expected.len()), "{name}");
        for (arm, expected) in branch.arms.iter().zip(expected) {
            assert!((arm.probability - expected).abs() < 0.08, "{name}: {arm:?}");
        }
    }
}

#[test]
fn a_jump_table_is_one_multiple_branch() {
    let arm = |name, factor| {
        format!("{name}: {} bra END;", format!("mad.lo.u32 %r2, %r2, {factor}, %r0;").repeat(40))
    };
    let arms = [arm("A", 3), arm("B", 5), arm("C", 7)].concat();
    let body = format!(
        "and.b32 %r1, %r0, 3; mov.u32 %r2, 1; TABLE: .branchtargets B, A, C, B; brx.idx %r1, TABLE;
        {arms} END: st.global.u32 [%rd1], %r2;"
    );
    let original = Subject::new(Case::kernel(1, 128, &body));
    let [branch] = &original.branches(true)[..] else { panic!("there is one branch") };
    let probabilities: Vec<_> = branch.arms.iter().map(|arm| arm.probability).collect();
    assert_eq!((branch.model, probabilities), (Model::Multiple, vec![0.25, 0.5, 0.25]));
    let run = |subject: &Subject| {
        subject.case.simulate(&config("gtx480", &[]), Options::default()).words()
    };
    for rewritten in original.plans().iter().map(|plan| original.with(plan)) {
        assert_eq!(run(&rewritten), run(&original));
        assert_eq!(rewritten.branches(true)[0].divergences, 0);
    }
}

#[test]
fn threads_move_before_a_loop_only_if_they_keep_their_arms() {
    assert!(best("same_every_round").1[0].before_loop.is_some());
    assert!(best("grid_stride").1.iter().all(|plan| plan.before_loop.is_none()));
}

#[test]
fn reserved_warps_keep_the_arms_apart() {
    let original = subject("binary", BLOCKS[0]);
    let (branch, plans) = best("binary");
    assert_eq!(branch.arms.iter().map(|arm| arm.warps.unwrap()).sum::<u32>(), 5);
    let plan = plans.iter().find(|plan| plan.layout == Layout::Reserved).unwrap();
    assert_eq!((plan.redundant_warps, plan.shape.block), (1, [160, 1, 1]));
    let divergences = |subject: &Subject| {
        let same = subject.branches(true).into_iter().find(|it| it.line == branch.line);
        same.unwrap().divergences
    };
    assert_eq!([&original, &original.with(plan)].map(divergences), [8, 0]);
}

/// Visits the most promising plans of each kernel's branches, whether or not they pay.
fn for_each_rewrite(workload: &Loaded, count: usize, mut visit: impl FnMut(Loaded)) {
    let (module, options) = (workload.ptx().module(), functional(VectorPath::best()));
    let printed = print(module);
    let reprinted = workload.with_ptx(&printed, |_, registers| registers).unwrap();
    let outcome = reprinted.measure(&config("gtx480", &[]), &options).unwrap().outcome;
    for kernel in &outcome.kernels {
        let mut stats =
            outcome.launches.iter().find(|it| it.kernel == kernel.kernel).unwrap().clone();
        (stats.counters, stats.lines) = (kernel.counters.clone(), kernel.lines.clone());
        let shapes = launches(&workload.workload().steps, &kernel.kernel);
        let &[(block, shared_bytes)] = &Vec::from_iter(shapes)[..] else { continue };
        let shape = Shape::new(block, stats.registers, shared_bytes);
        let branches = branches(module, &printed, shape, &stats, true).into_iter();
        let mut plans: Vec<_> = branches.flat_map(|branch| branch.plans).flatten().collect();
        plans.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        for plan in plans.iter().take(count) {
            let rewritten =
                workload.with_launches(&print(&plan.apply(module)), |name, block, registers| {
                    if name == kernel.kernel {
                        (*block, *registers) = (plan.shape.block, Some(plan.shape.registers));
                    }
                });
            visit(rewritten.unwrap());
        }
    }
}

/// The blocks and the dynamic shared memory with which a kernel is launched.
fn launches(steps: &[Step], name: &str) -> BTreeSet<([u32; 3], u32)> {
    let of_step = |step: &Step| match step {
        Step::Launch { kernel, block, shared_bytes, .. } if kernel == name => {
            BTreeSet::from([(*block, *shared_bytes)])
        }
        Step::Repeat { steps, .. } | Step::RepeatUntilClear { steps, .. } => launches(steps, name),
        _ => BTreeSet::new(),
    };
    steps.iter().flat_map(of_step).collect()
}

fn reference_cases() -> Vec<Loaded> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("reference");
    let cases =
        ["apps", "extra", "micro"].iter().flat_map(|it| folder.join(it).read_dir().unwrap());
    cases.map(|case| Loaded::load(case.unwrap().path()).unwrap()).collect()
}

/// Returns how many rewrites there were.
fn assert_exact(
    workloads: impl IntoIterator<Item = Loaded>,
    count: usize,
    check: fn(&str),
) -> usize {
    let (config, options, mut rewrites) = (config("gtx480", &[]), Options::default(), 0);
    for workload in workloads {
        let mut expected = None;
        for_each_rewrite(&workload, count, |rewritten| {
            let expected =
                expected.get_or_insert_with(|| workload.exact_outputs(&config, &options).unwrap());
            let got = rewritten.exact_outputs(&config, &options).unwrap();
            assert!(got == *expected, "{}", rewritten.ptx().module().text());
            check(rewritten.ptx().module().text());
            rewrites += 1;
        });
    }
    rewrites
}

#[test]
fn the_reference_cases_keep_their_outputs() {
    assert!(assert_exact(reference_cases(), 1, |_| {}) >= 12);
}

#[test]
#[ignore = "needs ptxas"]
fn the_built_in_workloads_keep_their_outputs_and_ptxas_accepts_them() {
    assert!(assert_exact(builtins(), 2, assert_assembles) >= 30);
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_every_plan() {
    for original in names().map(|name| subject(name, BLOCKS[1])) {
        original.plans().iter().for_each(|plan| assert_assembles(&original.with(plan).case.ptx));
    }
}
