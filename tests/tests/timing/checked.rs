//! The events of generated programs on drawn machines obey the rules of an independent checker.

use std::sync::{Arc, Mutex};
use warpsim_sim::policy::Event;
use warpsim_sim::stats::LaunchStats;
use warpsim_sim::{Config, Gpu};
use warpsim_tests::checker::{Coverage, Recorder};
use warpsim_tests::generator::{sized, unruly};
use warpsim_tests::{Case, Random, config, seeds};

fn drawn_machine(random: &mut Random) -> Vec<String> {
    let (schedulers, sub_cores) =
        random.pick(&[(1, 1), (2, 1), (2, 1), (2, 2), (3, 1), (4, 2), (4, 4)]);
    let mut settings =
        vec![format!("sm=(schedulers:{schedulers},sub_cores:{sub_cores},registers:262144)")];
    let mut pipeline = || {
        format!(
            "(units:{},collectors:{},latch:{})",
            1 + random.below(3),
            random.below(12).saturating_sub(3),
            1 + random.below(3)
        )
    };
    settings.extend([format!("sm.sp={}", pipeline()), format!("sm.sfu={}", pipeline())]);
    let (extra, mut pipelines) =
        (format!("sm.pipelines={{\"int\":{}}}", pipeline()), vec!["sp", "sp", "sfu"]);
    if random.one_in(2) {
        let class = r#"sm.classes={"logic":(opcodes:["xor","and"],timing:(latency:3,interval:2,pipeline:"int"))}"#;
        settings.extend([extra, class.to_owned()]);
        pipelines.push("int");
    } else {
        settings.push("sm.machine_code=true".to_owned());
    }
    for class in ["simple", "integer.add", "integer.mul", "integer.mad", "f32.add", "f32.mul"] {
        let latency = random.pick(&[1, 2, 4, 9, 20]);
        let (interval, pipeline) =
            (random.pick(&[1, 1, 2, 3, 12]).min(latency), random.pick(&pipelines));
        settings.extend(random.one_in(2).then(|| {
            format!(
                "sm.timing.{class}=(latency:{latency},interval:{interval},pipeline:{pipeline:?})"
            )
        }));
    }
    let choices: [(&str, &[&str]); 17] = [
        ("sm.count", &["1", "2", "3"]),
        ("sm.blocks", &["1", "2", "8"]),
        ("sm.scheduler", &["Gto", "Gto", "Lrr"]),
        ("sm.fetch_width", &["1", "2", "4"]),
        ("sm.register_banks", &["2", "4", "16"]),
        ("sm.result_buses", &["1", "2", "3"]),
        ("sm.load_store.latch", &["1", "2"]),
        ("instruction_cache.sets", &["4", "256", "256"]),
        ("l1d.cache.ways", &["1", "4"]),
        ("l1d.enabled", &["true", "true", "false"]),
        ("l2.enabled", &["true", "false"]),
        ("l2.latency", &["7", "120"]),
        ("dram.channels", &["1", "2"]),
        ("dram.scheduler", &["FrFcfs", "Fcfs"]),
        ("dram.return_queue", &["8", "180", "180"]),
        ("dram.row_bits", &["(9,20)", "(16,27)"]),
        ("dram.timing.rcd", &["5", "12"]),
    ];
    settings.extend(choices.map(|(path, values)| format!("{path}={}", random.pick(values))));
    settings
}

/// Two launches, of which the second has warm caches.
fn recorded(case: &Case, config: &Config) -> [(Recorder, LaunchStats); 2] {
    let (mut gpu, recorder) =
        (Gpu::new(config.clone()).unwrap(), Arc::new(Mutex::new(Recorder::default())));
    gpu.add_observer(Arc::clone(&recorder));
    [(); 2].map(|()| {
        let stats = case.run_on(&mut gpu).unwrap().stats;
        (recorder.lock().unwrap().clone(), stats)
    })
}

#[test]
fn nothing_happens_early_twice_or_needlessly_late() {
    let mut coverage = Coverage::default();
    for seed in seeds(15_000_001, 24) {
        let mut random = Random::new(seed);
        let settings =
            if seed % 6 == 0 { vec!["sm.count=2".to_owned()] } else { drawn_machine(&mut random) };
        let config = config("gtx480", &Vec::from_iter(settings.iter().map(String::as_str)));
        let (blocks, threads) = (random.pick(&[1, 3, 5]), random.pick(&[32, 96, 160]));
        let case = if seed % 4 == 0 {
            unruly(seed, blocks, threads)
        } else {
            sized(seed, blocks, threads)
        };
        let mut unobserved = Gpu::new(config.clone()).unwrap();
        for (recorder, stats) in recorded(&case, &config) {
            if let Err(broken) = recorder.check(&config, &case.module(), &stats, &mut coverage) {
                panic!("seed {seed}, {settings:?}:\n{broken}");
            }
            // An observer takes the SM off its fastest paths, so those must give the same.
            assert_eq!(case.run_on(&mut unobserved).unwrap().stats, stats, "seed {seed}");
        }
    }
    println!("{coverage:?}");
    assert!(coverage.exact_issues > coverage.issues / 2, "{coverage:?}");
    assert!(
        coverage.exact_fetches > coverage.issues / 10 && coverage.exact_dram_commands > 100,
        "{coverage:?}"
    );
}

#[test]
fn a_machine_that_is_a_cycle_off_is_found_out() {
    let base = [
        "sm.count=1",
        "dram.channels=1",
        "dram.return_queue=180",
        "l2.enabled=false",
        "dram.row_bits=(9,20)",
    ];
    let (case, machine) = (sized(2, 2, 160), config("gtx480", &base));
    let [(recorder, stats), _] = recorded(&case, &machine);
    let check = |recorder: &Recorder, config: &Config| {
        recorder.check(config, &case.module(), &stats, &mut Coverage::default())
    };
    assert_eq!(check(&recorder, &machine), Ok(()));
    for (setting, verdict) in [
        ("sm.timing.integer.add.latency=5", "early"),
        ("sm.timing.integer.add.latency=3", "late"),
        ("sm.register_banks=8", ""),
        ("sm.result_buses=1", ""),
        ("sm.scheduler=Lrr", "late"),
        ("l2.latency=125", "early"),
        ("dram.timing.rcd=13", "early"),
        ("dram.timing.rp=11", "late"),
    ] {
        let broken = check(&recorder, &config("gtx480", &[&base[..], &[setting]].concat()))
            .expect_err(setting);
        assert!(broken.contains(verdict), "{setting}: {broken}");
    }
    let kinds: [fn(&Event) -> bool; 5] = [
        |it| matches!(it, Event::Issue(_)),
        |it| matches!(it, Event::Fetch { .. }),
        |it| matches!(it, Event::LoadReturn { .. }),
        |it| matches!(it, Event::BlockEnd(_)),
        |it| matches!(it, Event::Dram(_)),
    ];
    for is_of_kind in kinds {
        let (mut doubled, index) =
            (recorder.clone(), recorder.events.iter().rposition(is_of_kind).unwrap());
        doubled.events.insert(index, recorder.events[index]);
        assert!(check(&doubled, &machine).is_err(), "{:?}", recorder.events[index]);
    }
}
