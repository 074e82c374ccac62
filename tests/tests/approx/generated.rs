//! Generated programs under every unit and every divergence mechanism.

use crate::{MECHANISMS, attempt, machine, timed};
use warpsim_isa::safety::{Safety, Technique};
use warpsim_sim::stats::Counters;
use warpsim_sim::{Error, FaultKind, Options, VectorPath};
use warpsim_tests::generator::generate;
use warpsim_tests::{Case, assert_counters_add_up, functional, seeds};

const UNITS: [&str; 6] = [
    "branch_herding.enabled=true",
    "data_herding.enabled=true",
    "termination=(enabled:true,target:SimdEfficiency(0.9),epoch:32)",
    "termination=(enabled:true,probability:0.8,instructions:3,max_lanes:31)",
    "termination=(enabled:true,probability:0.3,instructions:2,action:Exit)",
    "branch_herding=(enabled:true,threshold:0.8) data_herding=(enabled:true,blocks:2) \
        termination=(enabled:true,instructions:1)",
];

/// Programs with a site that `technique` may use.
fn with_sites(technique: Technique) -> Vec<(u64, Case)> {
    let has_site = |(_, case): &(u64, Case)| {
        let module = case.module();
        let safety = Safety::of_launches(&module, &[case.binding(&module)]);
        safety.sites().iter().any(|site| site.technique == technique && site.safeguards().is_some())
    };
    let cases = (5_000_000..).map(|seed| (seed, generate(seed))).filter(has_site);
    cases.take(seeds(0, 8).count()).collect()
}

#[test]
fn no_unit_faults_or_hangs_under_any_mechanism() {
    use Technique::*;
    let techniques =
        [BranchHerding, DataHerding, Termination, Termination, TerminationByExit, Termination];
    for (units, technique) in UNITS.into_iter().zip(techniques) {
        let (cases, mut total) = (with_sites(technique), Counters::default());
        for preset in MECHANISMS {
            let config = machine(preset, units);
            for (seed, case) in &cases {
                let got = timed(case, &config);
                assert!(
                    got.buffers[0] == case.buffers[0],
                    "seed {seed}, {preset}, {units}: the input changed"
                );
                let counters = got.stats.counters;
                assert_counters_add_up(
                    &counters,
                    &config,
                    &format!("seed {seed}, {preset}, {units}"),
                );
                total += &counters;
            }
        }
        let acted = total.herded_branches + total.herded_loads + total.terminated_threads;
        assert!(acted > 0, "{units} never acted");
    }
}

/// Forcing reaches the sites in which the units meet barriers, calls and exits.
#[test]
fn forced_sites_may_fault_but_never_wedge_the_simulator() {
    let mut terminated = 0;
    for preset in MECHANISMS {
        for units in UNITS {
            let config = machine(preset, &format!("{units} allow_unsafe=true"));
            for seed in seeds(6_000_000, 8) {
                let what = format!("seed {seed}, {preset}, {units}");
                match attempt(&generate(seed), &config, Options::default()) {
                    Ok(got) => {
                        assert_counters_add_up(&got.stats.counters, &config, &what);
                        terminated += got.stats.counters.terminated_threads;
                    }
                    Err(Error::Fault(fault)) if fault.kind != FaultKind::Deadlock => {}
                    Err(error) => panic!("{what}: {error}"),
                }
            }
        }
    }
    assert!(terminated > 1000);
}

#[test]
fn units_that_change_nothing_leave_the_outputs_and_cycles_of_each_mechanism() {
    for preset in MECHANISMS {
        for seed in seeds(7_000_000, 5) {
            let case = generate(seed);
            let exact = timed(&case, &machine(preset, ""));
            for units in [
                "termination=(enabled:true,probability:0.0,target:SimdEfficiency(1.0))",
                "termination=(enabled:true,probability:1.0,instructions:1000000) allow_unsafe=true",
                "branch_herding=(enabled:true,threshold:1.0) data_herding=(enabled:true,blocks:32)",
            ] {
                let (got, what) = (
                    timed(&case, &machine(preset, units)),
                    format!("seed {seed}, {preset}, {units}"),
                );
                case.assert_same_buffers(&what, &got.buffers, &exact.buffers);
                let is_of_units = |name: &str| {
                    ["approx", "refused", "termination", "energy_joules"]
                        .iter()
                        .any(|it| name.contains(it))
                };
                let others = |it: &Counters| {
                    Vec::from_iter(it.values().filter(|it| !is_of_units(it.0.name)))
                };
                assert_eq!(others(&got.stats.counters), others(&exact.stats.counters), "{what}");
            }
        }
    }
}

#[test]
fn a_run_depends_on_the_seed_and_not_on_idle_ticks() {
    let mut differing = 0;
    for (seed, preset) in seeds(8_000_000, 12).zip(MECHANISMS.iter().cycle()) {
        let case = generate(seed);
        let config = machine(
            preset,
            "termination=(enabled:true,instructions:2,target:SimdEfficiency(0.8)) allow_unsafe=true",
        );
        let run = |seed, tick_idle| {
            let mut options = Options::default();
            (options.seed, options.tick_idle) = (seed, tick_idle);
            attempt(&case, &config, options).map(|got| (got.buffers, got.stats))
        };
        let first = run(1, false);
        assert!(first == run(1, false) && first == run(1, true), "seed {seed}");
        differing += u32::from(first != run(2, false));
    }
    assert!(differing > 6);
}

/// Data herding is not: here it makes threads read words that others write.
#[test]
fn branch_herding_is_the_same_without_timing() {
    for preset in ["gtx480", "gtx480-dual-path"] {
        let config = machine(preset, UNITS[0]);
        for (seed, case) in with_sites(Technique::BranchHerding) {
            let untimed = case.simulate(&config, functional(VectorPath::best()));
            let what = format!("seed {seed}, {preset}");
            case.assert_same_buffers(&what, &untimed.buffers, &timed(&case, &config).buffers);
        }
    }
}
