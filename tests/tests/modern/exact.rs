//! Generated programs on the modern presets, against the interpreter and against PTX as it is written.

use crate::small;
use tempfile::NamedTempFile;
use warpsim_sim::stats::Counters;
use warpsim_sim::{Error, FaultKind, Gpu, HostThreads, Options, VectorPath};
use warpsim_tests::generator::{generate, sized, synchronising, unruly};
use warpsim_tests::interpreter::interpret;
use warpsim_tests::{Case, assert_counters_add_up, config, functional, seeds};
use warpsim_traces::{Recorder, Trace};

const MECHANISMS: [&str; 7] = ["Pdom", "Pwr", "Dwf", "Tbc", "DualPath", "Its", "Ideal"];

fn machine(seed: u64, settings: &str) -> warpsim_sim::Config {
    small(["v100", "a100", "h100"][seed as usize % 3], settings)
}

#[test]
fn every_mechanism_matches_the_interpreter() {
    let mut guests = 0;
    for seed in seeds(18_000_000, 10) {
        let case = sized(seed, 5, 100);
        let expected = interpret(&case);
        for mechanism in MECHANISMS {
            let config = machine(
                seed,
                &format!(
                    "divergence.mechanism={mechanism} divergence.pwr.min_path_length=0 divergence.dwf.min_busy_warps=0"
                ),
            );
            let (got, what) =
                (case.simulate(&config, Options::default()), format!("seed {seed}, {mechanism}"));
            case.assert_same_buffers(&what, &got.buffers, &expected.buffers);
            assert_eq!(
                got.stats.counters.thread_instructions, expected.thread_instructions,
                "{what}"
            );
            assert_counters_add_up(&got.stats.counters, &config, &what);
            guests += got.stats.counters.regroup_guest_paths;
        }
    }
    assert!(guests > 0);
}

#[test]
fn the_counters_of_the_ptx_are_those_of_a_run_without_timing() {
    for seed in seeds(18_100_000, 24) {
        let case = if seed % 2 == 0 { unruly(seed, 3, 70) } else { sized(seed, 3, 70) };
        let expected = case
            .simulate(&config("gtx480", &["sm.registers=262144"]), functional(VectorPath::best()));
        let got = case.simulate(&machine(seed, ""), Options::default());
        case.assert_same_buffers(&format!("seed {seed}"), &got.buffers, &expected.buffers);
        let untimed = |it: &Counters| Vec::from_iter(it.values().filter(|it| !it.0.timed));
        assert_eq!(untimed(&got.stats.counters), untimed(&expected.stats.counters), "seed {seed}");
    }
}

#[test]
fn threads_that_wait_for_each_other_finish() {
    for seed in seeds(18_200_000, 42) {
        let case = synchronising(seed, [52, 70][seed as usize % 2]);
        let expected = case
            .simulate(&config("gtx480", &["sm.registers=262144"]), functional(VectorPath::best()));
        let config =
            machine(seed, &format!("divergence.mechanism={}", MECHANISMS[seed as usize % 7]));
        let got = case.simulate(&config, Options::default());
        case.assert_same_buffers(&format!("seed {seed}"), &got.buffers, &expected.buffers);
    }
}

#[test]
fn idle_cycles_threads_and_a_trace_give_the_same_statistics() {
    for seed in seeds(18_300_000, 9) {
        let (case, config) =
            (sized(seed, 6, 96), machine(seed, "launch.latency=70 l2.cache.sets=8"));
        let live = case.simulate(&config, Options::default()).stats;
        let (mut ticking, mut threaded) = (Options::default(), Options::default());
        (ticking.tick_idle, threaded.threads) = (true, HostThreads::Exactly(2));
        for options in [ticking, threaded] {
            assert_eq!(
                case.simulate(&config, options).stats.counters,
                live.counters,
                "seed {seed}"
            );
        }

        let (mut gpu, file) =
            (Gpu::new(small("gtx480", "")).unwrap(), NamedTempFile::new().unwrap());
        let recorder = Recorder::attach(&mut gpu, file.reopen().unwrap()).unwrap();
        case.run_on(&mut gpu).unwrap();
        recorder.finish().unwrap();
        let mut replayed = Vec::new();
        Trace::open(&file)
            .unwrap()
            .replay(&mut Gpu::new(config).unwrap(), &mut |it| replayed.push(it))
            .unwrap();
        assert!(replayed == [live], "seed {seed}");
    }
}

#[test]
fn the_approximating_units_act_and_keep_their_promise() {
    let units = [
        "branch_herding.enabled=true",
        "data_herding.enabled=true",
        "termination=(enabled:true,probability:0.8,instructions:3,max_lanes:31)",
        "termination=(enabled:true,probability:0.3,instructions:2,action:Exit)",
    ];
    let has_acted =
        |it: &Counters| it.herded_branches + it.herded_loads + it.terminated_threads > 0;
    for unit in units {
        let mut total = Counters::default();
        let on_fermi = small("gtx480", &format!("approx.{unit}"));
        let acts_on = |&seed: &u64| {
            has_acted(&generate(seed).simulate(&on_fermi, Options::default()).stats.counters)
        };
        for seed in (5_000_000..).filter(acts_on).take(seeds(0, 7).count()) {
            let mechanism = MECHANISMS[seed as usize % 7];
            let config = machine(seed, &format!("approx.{unit} divergence.mechanism={mechanism}"));
            let case = generate(seed);
            let got = case.simulate(&config, Options::default());
            assert!(got.buffers[0] == case.buffers[0], "seed {seed}, {unit}: the input changed");
            assert_counters_add_up(&got.stats.counters, &config, &format!("seed {seed}, {unit}"));
            total += &got.stats.counters;
        }
        assert!(has_acted(&total), "{unit}");
    }
}

#[test]
fn a_fault_and_a_deadlock_name_their_ptx_lines() {
    let fault = |body: &str, text: &str| {
        let case = Case::kernel(1, 64, body);
        let Err(Error::Fault(fault)) = case.run_on(&mut Gpu::new(small("v100", "")).unwrap())
        else {
            panic!("{body} did not fail")
        };
        assert_eq!(fault.line, case.line(text), "{}", fault.message);
        fault.kind
    };
    let moved_ahead = "ld.global.u32 %r1, [%rd1];\n st.shared.u32 [s], %r1;\n ld.global.u32 %r2, [%rd1+1];\n st.global.u32 [%rd1], %r2;";
    assert_eq!(
        fault(&format!(".shared .u32 s;\n{moved_ahead}"), "[%rd1+1]"),
        FaultKind::Misaligned
    );
    let apart = "div.u32 %r1, 64, %r0; setp.gt.u32 %p0, %r1, 2; shr.u32 %r2, %r0, 5;\n bar.sync %r2, 64;\n st.global.u32 [%rd1], %r1;";
    assert_eq!(fault(apart, "bar.sync"), FaultKind::Deadlock);
}
