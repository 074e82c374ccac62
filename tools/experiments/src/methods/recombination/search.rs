//! Chooses the branches to recombine: profile, plan, time the plans, and keep the fastest.

use std::collections::BTreeMap;

use warpsim_isa::{Module, parse, print};
use warpsim_rewrite::recombine::{
    Branch, Counts, Limits, Plan, Profile, Recombiner, Settings, Shape,
};
use warpsim_sim::Config;
use warpsim_workloads::KernelStats;

use crate::failure::Failure;
use crate::workers::Workers;

/// The plans that are timed for one step, from the most promising.
const TRIALS: usize = 10;
/// The most branches of one kernel that are recombined.
const STEPS: usize = 4;
/// A smaller gain would not hold on other inputs.
const LEAST_SPEEDUP: f64 = 1.01;

/// A module, and how its kernels are launched.
#[derive(Clone)]
pub struct Program {
    /// Its PTX.
    pub module: Module,
    /// The kernels that may be rewritten.
    pub shapes: BTreeMap<String, Shape>,
}

/// How to run a program.
#[derive(Clone, Copy)]
pub enum RunMode {
    /// Without timing.
    Functional,
    /// Timed, and given up after so many cycles.
    Timed(u64),
}

/// A run that gave the original's outputs.
pub struct Timing {
    /// The cycles that it takes.
    pub cycles: u64,
    /// The statistics of each kernel, by PTX line.
    pub kernels: Vec<KernelStats>,
}

/// Why a run does not count.
#[derive(Clone)]
pub enum Rejection {
    /// It was given up at its cycle limit.
    Slower,
    /// Threads of the original race, so that its outputs depend on timing.
    Differs,
    /// It failed with this message.
    Failed(String),
}

/// Runs PTX text as the program says.
pub type Evaluator<'a> = dyn Fn(&str, &Program, RunMode) -> Result<Timing, Rejection> + Sync + 'a;

/// The search for branches to recombine, for any program that `evaluator` can run.
pub struct Search<'a> {
    /// The machine.
    pub config: &'a Config,
    /// What the rewriter may do.
    pub settings: Settings,
    /// The threads that share the runs.
    pub workers: &'a Workers,
    /// Runs each rewritten form.
    pub evaluator: &'a Evaluator<'a>,
}

/// A plan that was timed.
pub struct Trial {
    /// How the branch was recombined.
    pub plan: Plan,
    /// The cycles of the whole program with it.
    pub cycles: Result<u64, Rejection>,
}

/// What became of a branch.
pub struct Verdict {
    /// The name of its kernel.
    pub kernel: String,
    /// The branch, with its plans or the reason that it has none.
    pub branch: Branch,
    /// The cycles of the program that the trials had to beat.
    pub cycles_before: u64,
    /// The plans that were timed.
    pub trials: Vec<Trial>,
    /// The one that was kept.
    pub taken: Option<usize>,
}

/// The result of a [`Search`].
pub struct Found {
    /// The fastest form of the program.
    pub program: Program,
    /// Its text, unless it is the original.
    pub ptx: Option<String>,
    /// The cycles that it takes.
    pub cycles: u64,
    /// For each branch that ran, by kernel and line.
    pub verdicts: Vec<Verdict>,
}

impl Search<'_> {
    /// `program` took `cycles` as it is.
    pub fn run(&self, program: Program, cycles: u64) -> Result<Found, Failure> {
        let mut kernels: Vec<_> = program.shapes.keys().cloned().collect();
        let mut found = Found { program, ptx: None, cycles, verdicts: Vec::new() };
        // Printed PTX has one instruction a line, so its lines tell instructions apart.
        let printed = print(&found.program.module);
        let run = |mode| (self.evaluator)(&printed, &found.program, mode);
        // Threads that wait for each other may need the timed machine to get through.
        let profiled =
            run(RunMode::Functional).or_else(|_| run(RunMode::Timed(cycles.saturating_mul(2))));
        let mut profile = match profiled {
            Ok(timing) => (reprinted(&found.program.module)?, timing.kernels),
            Err(Rejection::Failed(why)) => return Err(Failure::Program(why).during("profiling")),
            Err(_) => return Ok(found),
        };
        // The profile may have no cycles, so instructions stand for each kernel's share of the time.
        let work = |kernel: &String| {
            profile.1.iter().find(|it| it.kernel == *kernel).map(|it| it.counters.warp_instructions)
        };
        kernels.sort_by_key(|kernel| std::cmp::Reverse(work(kernel)));
        for kernel in kernels {
            for _ in 0..STEPS {
                let Some(timing) = self.step(&mut found, &kernel, &profile.0, &profile.1)? else {
                    break;
                };
                profile = (reprinted(&found.program.module)?, timing.kernels);
            }
        }
        found.verdicts.sort_by_key(|it| (it.kernel.clone(), it.branch.line));
        let mut taken = found.verdicts.iter().filter(|it| it.taken.is_some()).peekable();
        if taken.peek().is_some() {
            let notes = taken.map(|it| format!("//   line {}, in {}\n", it.branch.line, it.kernel));
            found.ptx = Some(format!(
                "// Recombined by warpsim, at these branches of the original:\n{}\n{}",
                notes.collect::<String>(),
                print(&found.program.module)
            ));
        }
        Ok(found)
    }

    /// Recombines one more branch of `kernel` if that pays, and then returns the new profile.
    fn step(
        &self,
        found: &mut Found,
        kernel: &str,
        ran: &Module,
        profile: &[KernelStats],
    ) -> Result<Option<Timing>, Failure> {
        let is_this = |it: &Verdict, line| it.kernel == kernel && it.branch.line == line;
        let is_taken =
            |line| found.verdicts.iter().any(|it| is_this(it, line) && it.taken.is_some());
        let is_first = !found.verdicts.iter().any(|it| it.kernel == kernel);
        let branches = self.branches(&found.program, kernel, ran, profile);
        let verdict = |branch| {
            let (kernel, cycles_before) = (kernel.to_owned(), found.cycles);
            Verdict { kernel, branch, cycles_before, trials: Vec::new(), taken: None }
        };
        let mut verdicts: Vec<_> =
            branches.into_iter().filter(|it| !is_taken(it.line)).map(verdict).collect();

        let plans = verdicts.iter().enumerate().flat_map(|(index, verdict)| {
            verdict.branch.plans.iter().flatten().map(move |plan| (index, plan.clone()))
        });
        let mut plans: Vec<_> = plans.collect();
        plans.sort_by(|(_, a), (_, b)| b.gain.total_cmp(&a.gain));
        plans.truncate(TRIALS);
        // Forcing is for one branch of each kernel.
        let is_forced = self.settings.is_forced && is_first;
        let most_cycles = found.cycles.saturating_mul(if is_forced { 1000 } else { 2 });
        let runs = self.workers.map("timing rewrites", &plans, |(_, plan)| {
            let program = found.program.with(kernel, plan);
            Ok((self.evaluator)(&print(&program.module), &program, RunMode::Timed(most_cycles)))
        })?;

        let mut best: Option<(usize, usize, Timing)> = None;
        for ((index, plan), run) in plans.into_iter().zip(runs) {
            let trials = &mut verdicts[index].trials;
            let cycles = run.as_ref().map(|timing| timing.cycles).map_err(Rejection::clone);
            trials.push(Trial { plan, cycles });
            if let Ok(timing) = run
                && (is_forced || pays(found.cycles, timing.cycles))
                && best.as_ref().is_none_or(|(.., best)| timing.cycles < best.cycles)
            {
                best = Some((index, trials.len() - 1, timing));
            }
        }
        if let Some((index, trial, timing)) = &best {
            verdicts[*index].taken = Some(*trial);
            found.program = found.program.with(kernel, &verdicts[*index].trials[*trial].plan);
            found.cycles = timing.cycles;
        }
        // A branch is reported as the original had it, unless a later step timed it anew.
        for verdict in verdicts {
            match found.verdicts.iter_mut().find(|it| is_this(it, verdict.branch.line)) {
                Some(old) if !is_first && old.taken.is_none() && !verdict.trials.is_empty() => {
                    *old = verdict
                }
                _ if is_first || verdict.taken.is_some() => found.verdicts.push(verdict),
                _ => {}
            }
        }
        Ok(best.map(|(.., timing)| timing))
    }

    fn branches(
        &self,
        program: &Program,
        kernel: &str,
        ran: &Module,
        profile: &[KernelStats],
    ) -> Vec<Branch> {
        let stats = profile.iter().find(|stats| stats.kernel == kernel);
        let (Some(stats), Some(id)) = (stats, program.module.function(kernel)) else {
            return Vec::new();
        };
        let of_line = |line| match stats.lines.binary_search_by_key(&line, |it| it.line) {
            Ok(at) => {
                let it = &stats.lines[at];
                Counts::new(it.issues, it.lanes, it.divergent_branches)
            }
            Err(_) => Counts::default(),
        };
        let profile = Profile::new(ran, id, stats.counters.blocks, of_line);
        let mut recombiner = Recombiner::new(&program.module, id, program.shapes[kernel], &profile);
        (recombiner.limits, recombiner.settings) = (limits(self.config), self.settings);
        recombiner.settings.is_forced &= !program.is_rewritten(kernel);
        recombiner.branches()
    }
}

impl Program {
    /// Whether any branch of `kernel` has been recombined.
    pub fn is_rewritten(&self, kernel: &str) -> bool {
        // New instructions are on line 0.
        let body = self.module.function(kernel).map_or(&[][..], |id| &self.module[id].body);
        body.iter().any(|instruction| instruction.line == 0)
    }

    fn with(&self, kernel: &str, plan: &Plan) -> Self {
        let mut shapes = self.shapes.clone();
        shapes.insert(kernel.to_owned(), plan.shape);
        Self { module: plan.apply(&self.module), shapes }
    }
}

/// Whether the gain is large enough to hold on other inputs.
pub fn pays(cycles_before: u64, cycles: u64) -> bool {
    cycles_before as f64 >= LEAST_SPEEDUP * cycles as f64
}

fn reprinted(module: &Module) -> Result<Module, Failure> {
    let text = print(module);
    parse(&text).map_err(|error| Failure::Input(error.render("the printed PTX", &text)))
}

fn limits(config: &Config) -> Limits {
    let mut limits = Limits::default();
    (limits.blocks, limits.warps) = (config.sm.blocks, config.sm.warps);
    (limits.registers, limits.register_granule) = (config.sm.registers, config.sm.register_granule);
    limits.shared_bytes = config.shared_memory.bytes;
    limits
}
