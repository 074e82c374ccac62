//! Says from the counters why an answer to divergence gained nothing.

use std::cmp::Reverse;

use warpsim_sim::Config;
use warpsim_sim::config::Mechanism;
use warpsim_sim::stats::Counters;

/// A smaller speed-up does not count as a gain.
pub const LEAST_GAIN: f64 = 1.01;
/// With this share of the lanes active, there is little to win.
pub const CONVERGED: f64 = 0.95;
/// From these shares of the issue slots and of the DRAM bus, memory sets the time.
const MEMORY_BOUND: (f64, f64) = (0.5, 0.6);
/// Under this occupancy, latency sets the time.
const FEW_WARPS: f64 = 1.0 / 3.0;
/// So many more issues than on the baseline, or so much more of the slots spent waiting for other warps,
/// undo a gain.
const MORE_COST: f64 = 0.05;

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Whether `config` has any answer to divergence that `baseline` lacks.
pub fn has_method(config: &Config, baseline: &Config) -> bool {
    config.divergence.mechanism != Mechanism::Pdom && config.divergence != baseline.divergence
        || config.approximates() && config.approx != baseline.approx
}

/// As in `8.0 of 48 warps an SM, limited by the grid`.
pub fn occupancy(total: &Counters, config: &Config) -> String {
    let limits = [
        (total.cycles_limited_by_grid, "the grid"),
        (total.cycles_limited_by_warps, "warp slots"),
        (total.cycles_limited_by_registers, "registers"),
        (total.cycles_limited_by_shared, "shared memory"),
        (total.cycles_limited_by_blocks, "block slots"),
    ];
    let (_, limit) = limits.into_iter().max_by_key(|it| it.0).unwrap_or_default();
    let warps = config.sm.warps;
    format!(
        "{:.1} of {warps} warps an SM, limited by {limit}",
        total.occupancy() * f64::from(warps)
    )
}

/// The issues that were refused, by cause and from the weightiest.
fn refused(total: &Counters) -> Vec<(u64, &'static str)> {
    let mut causes = vec![
        (total.refused_bounds_guard, "as bounds guards"),
        (total.refused_synchronising, "for synchronisation"),
        (total.refused_address, "for an address"),
        (total.refused_other, "for a trap, call or loop"),
    ];
    causes.retain(|it| it.0 > 0);
    causes.sort_by_key(|it| Reverse(it.0));
    causes
}

fn refused_issues(total: &Counters) -> u64 {
    refused(total).iter().map(|it| it.0).sum()
}

/// As in `sites refused: 63% as bounds guards, 12% for an address`. The shares are of the divergent
/// branches and scattered loads that a unit would act on.
pub fn refusals(total: &Counters) -> Option<String> {
    let all = total.approximable_issues + refused_issues(total);
    let causes = refused(total)
        .into_iter()
        .map(|(count, cause)| format!("{} {cause}", percent(share(count, all))));
    (refused_issues(total) > 0)
        .then(|| format!("sites refused: {}", Vec::from_iter(causes).join(", ")))
}

/// What in the program keeps the method of a run on `config` from paying, if the counters show it.
/// `baseline` is the run without the method, or else the same run.
pub fn obstacle(total: &Counters, baseline: &Counters, config: &Config) -> Option<String> {
    let approx = &config.approx;
    let is_for_loads = approx.data_herding.enabled
        && !(approx.branch_herding.enabled || approx.termination.enabled)
        && config.divergence.mechanism == Mechanism::Pdom;
    let memory = share(baseline.slots_memory, baseline.issue_slots);
    Some(if !is_for_loads && baseline.simd_efficiency() >= CONVERGED {
        format!(
            "little or no divergence: {} of the lanes are active",
            percent(baseline.simd_efficiency())
        )
    } else if refused_issues(total) > total.approximable_issues {
        refusals(total)?
    } else if is_for_loads {
        return (total.approximable_issues == 0).then(|| "no load scatters".to_owned());
    } else if baseline.divergent_branches == 0 && total.herded_branches == 0 {
        "no divergence: the idle lanes are those of warps that start partly empty".to_owned()
    } else if !total.is_timed() {
        return None;
    } else if memory >= MEMORY_BOUND.0 || baseline.dram_utilisation() >= MEMORY_BOUND.1 {
        let bus = percent(baseline.dram_utilisation());
        format!(
            "bound by memory: {} of the slots wait for it, and DRAM is {bus} busy",
            percent(memory)
        )
    } else if baseline.occupancy() < FEW_WARPS {
        format!("too few warps: {}", occupancy(baseline, config))
    } else {
        return None;
    })
}

/// Why a run gains nothing over the baseline: what its method costs, or else the obstacle, or else how little
/// it changed.
pub fn cause(total: &Counters, baseline: &Counters, config: &Config) -> String {
    let issues =
        share(total.machine_instructions - total.free_issues, baseline.machine_instructions);
    let [waiting, waited] = [total, baseline].map(|it| share(it.slots_barrier, it.issue_slots));
    if issues >= 1.0 + MORE_COST {
        return format!("it issues {} more instructions than the baseline", percent(issues - 1.0));
    } else if waiting >= waited + MORE_COST {
        return format!(
            "warps wait for each other in {} of the slots, against {}",
            percent(waiting),
            percent(waited)
        );
    }
    obstacle(total, baseline, config).unwrap_or_else(|| {
        let used = percent(share(baseline.machine_instructions, baseline.issue_slots));
        format!(
            "it issues {} as much as the baseline, which uses {used} of its slots",
            percent(issues)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Half the lanes, half the warps, and nothing in the way.
    fn divergent() -> Counters {
        let mut it = Counters::default();
        (it.cycles, it.issue_slots, it.warp_instructions, it.lane_instructions) =
            (10, 100, 50, 800);
        it.machine_instructions = 50;
        (it.divergent_branches, it.warp_cycles, it.warp_slot_cycles) = (5, 24, 48);
        it
    }

    #[test]
    fn a_cost_of_the_method_comes_before_an_obstacle() {
        let (config, mut baseline) = (Config::preset("gtx480-dwf").unwrap(), divergent());
        baseline.slots_memory = 50;
        let mut total = baseline.clone();
        assert!(cause(&total, &baseline, &config).starts_with("bound by memory"));
        total.slots_barrier = 10;
        assert!(cause(&total, &baseline, &config).ends_with("in 10% of the slots, against 0%"));
        total.machine_instructions = 60;
        assert!(cause(&total, &baseline, &config).starts_with("it issues 20% more"));
    }

    #[test]
    fn each_obstacle_is_told_from_its_counters() {
        let said = |preset, change: fn(&mut Counters)| {
            let mut total = divergent();
            change(&mut total);
            obstacle(&total, &total, &Config::preset(preset).unwrap()).unwrap_or_default()
        };
        assert_eq!(said("gtx480-pwr", |_| {}), "");
        assert!(said("gtx480-pwr", |it| it.lane_instructions = 1600).contains("100% of the lanes"));
        assert!(said("gtx480-pwr", |it| it.slots_memory = 50).starts_with("bound by memory: 50%"));
        assert_eq!(
            said("gtx480-pwr", |it| (it.warp_cycles, it.cycles_limited_by_grid) = (8, 10)),
            "too few warps: 8.0 of 48 warps an SM, limited by the grid"
        );
        assert_eq!(
            said("gtx480-termination", |it| (
                it.approximable_issues,
                it.refused_address,
                it.refused_bounds_guard
            ) = (1, 6, 3)),
            "sites refused: 60% for an address, 30% as bounds guards"
        );
        assert_eq!(said("gtx480-data-herding", |_| {}), "no load scatters");
    }
}
