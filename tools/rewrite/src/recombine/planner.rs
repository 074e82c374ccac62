//! Turns each branch of a kernel into plans, or into the reason for having none.

use std::collections::BTreeSet;

use warpsim_isa::{Cfg, FuncId, Module, Op, Space, VarId};

use super::Decline;
use super::assembler::Design;
use super::effects::{called, variables};
use super::graph::Loop;
use super::kernel::Kernel;
use super::limits::{Limits, Shape, WARP, warps_for};
use super::payload::Payload;
use super::plan::{Arm, Branch, Layout, Model, Plan, Settings, Strips};
use super::profile::Profile;
use super::route::{Route, Rules};
use super::site::{Site, Surveyor};
use super::strips::{StripMined, UnevenLoop};
use super::tree::Tree;
use crate::registers::most_live;

/// The analyses take time in proportion to instructions times branches.
const MOST_INSTRUCTIONS: usize = 20_000;
/// No exchange is shorter, so a branch that saves less needs no closer look.
const LEAST_COST: usize = 16;
const LEAST_SHARE: f64 = 0.01;

pub struct Planner<'a> {
    request: &'a Recombiner<'a>,
    kernel: &'a Kernel<'a>,
    rules: Result<Rules<'a>, Decline>,
    static_bytes: u64,
    most_live: u32,
}

impl<'a> Planner<'a> {
    pub fn new(request: &'a Recombiner<'a>, kernel: &'a Kernel<'a>) -> Self {
        let module = kernel.module;
        let bodies = called(module, kernel.id).into_iter().flat_map(|id| &module[id].body);
        let named: BTreeSet<_> = bodies.flat_map(variables).collect();
        let shared = named.iter().map(|&id| &module[id]).filter(|it| it.space == Space::Shared);
        let static_bytes = shared.map(|it| it.bytes.next_multiple_of(16)).sum();
        let rules = match kernel.body.len() {
            ..=MOST_INSTRUCTIONS => Rules::new(kernel),
            _ => Err(Decline::TooLong(MOST_INSTRUCTIONS)),
        };
        Self { request, kernel, rules, static_bytes, most_live: most_live(kernel.function) }
    }

    pub fn branches(&self) -> Vec<Branch> {
        let (kernel, profile) = (self.kernel, self.request.profile);
        let (mut branches, mut covered) = (Vec::new(), BTreeSet::new());
        let mut uneven_loops = BTreeSet::new();
        // Line 0 is an earlier recombination's.
        let is_wanted = |&root: &usize| profile.at(root).issues > 0 && kernel.line(root) != 0;
        for root in kernel.graph.branches().filter(is_wanted) {
            if covered.contains(&root) {
                continue;
            }
            let (graph, has_diverged) = (&kernel.graph, profile.at(root).divergences > 0);
            let leaves_loop = graph.sides(root).has(root);
            let ends = match leaves_loop && has_diverged {
                // A loop that can be entered midway has no rounds, and so the branch has no arms.
                true => graph.ends_of_round(root).unwrap_or_else(|| graph.successors[root].clone()),
                false => match kernel.barriers_ahead(root)[..] {
                    [barrier] if has_diverged => graph.ends_before(root, barrier),
                    _ => vec![graph.meeting[root]],
                },
            };
            let tree = Tree::new(kernel, profile, root, ends, has_diverged);
            covered.extend(tree.tests.iter().map(|(test, _)| *test));
            let mut branch = self.branch(&tree, leaves_loop);
            // A loop's own plans go with the first of its exits that diverged.
            if leaves_loop
                && has_diverged
                && let Some(inner) = graph.loops_around(root).first()
                && graph.successors[root].iter().any(|&side| !inner.has(side))
                && uneven_loops.insert(inner.header)
            {
                let of_arms = (branch.model != Model::Loop).then_some(branch.plans);
                branch.plans = best_first(of_arms.into_iter().chain([self.strip_plans(inner)]));
            }
            branches.push(branch);
        }
        branches.sort_by_key(|branch| branch.line);
        branches
    }

    fn branch(&self, tree: &Tree, leaves_loop: bool) -> Branch {
        let Recombiner { profile, shape, settings, .. } = *self.request;
        let divergences = tree.tests.iter().map(|(test, _)| profile.at(*test).divergences).sum();
        let sites = if divergences == 0 {
            Err(Decline::Convergent)
        } else if tree.heavy_arms() == 0 {
            Err(if leaves_loop { Decline::EndsLoop } else { Decline::Empty })
        } else {
            Ok(Surveyor { kernel: self.kernel, profile, shape, tree }.sites())
        };
        let lanes: u64 = tree.arms.iter().map(|arm| arm.lanes).sum();
        let shares = sites.iter().flatten().last().map_or(&[][..], |site| &site.shares);
        let arms = tree.arms.iter().enumerate().map(|(number, arm)| Arm {
            line: (!arm.is_light).then(|| self.kernel.line(arm.head)),
            probability: arm.lanes as f64 / lanes as f64,
            warps: shares.get(number).map(|&p| warps_for(shape.threads(), p, settings.margin)),
        });
        Branch {
            line: self.kernel.line(tree.root()),
            divergences,
            model: match tree.heavy_arms() {
                0 if leaves_loop => Model::Loop,
                ..=1 => Model::Single,
                2 => Model::Binary,
                _ => Model::Multiple,
            },
            arms: arms.collect(),
            plans: sites.and_then(|sites| self.plans(&sites)),
        }
    }

    /// The plans that gather the threads of a loop every few rounds.
    fn strip_plans(&self, inner: &Loop) -> Result<Vec<Plan>, Decline> {
        let rules = self.rules.as_ref().map_err(|&decline| decline)?;
        let uneven = UnevenLoop::new(self.kernel, self.request.profile, inner, &rules.varying);
        best_first(uneven.strip_lengths().map(|length| {
            let StripMined { function, profile, site } =
                uneven.strip_mined(length, self.request.shape);
            self.gain(&site, LEAST_COST, self.request.shape.warps())?;
            let (request, cfg) =
                (Recombiner { profile: &profile, ..*self.request }, Cfg::new(&function));
            let kernel = Kernel::new(request.module, request.kernel, &function, &cfg);
            // The counter of rounds is one of the registers that the plan adds.
            let planner = Planner { most_live: self.most_live, ..Planner::new(&request, &kernel) };
            let strips = Some(Strips { line: self.kernel.line(inner.header), rounds: length });
            let plans = planner.plans(&[site])?.into_iter();
            Ok(plans.map(|plan| Plan { strips, returns_at: None, ..plan }).collect())
        }))
    }

    fn plans(&self, sites: &[Site]) -> Result<Vec<Plan>, Decline> {
        let (graph, layout) = (&self.kernel.graph, self.request.settings.layout);
        let mut outcomes = Vec::new();
        for site in sites.iter().rev() {
            let later = graph.after(&site.ends, |_| true);
            let is_last = later.iter().all(|index| self.kernel.body[index].op == Op::Return);
            // Finishing the thread elsewhere would leave later rounds of a loop to diverge.
            let choices = [(&site.ends[..], !is_last), (&[graph.exit()], !later.has(site.start))];
            for (ends, _) in choices.into_iter().filter(|&(_, is_useful)| is_useful) {
                for wanted in [Layout::Packed, Layout::Reserved] {
                    if layout.is_none_or(|only| only == wanted) {
                        outcomes.push(self.plan(site, ends, wanted).map(Vec::from_iter));
                    }
                }
            }
        }
        best_first(outcomes)
    }

    /// `None` if it would be the same as the packed one.
    fn plan(&self, site: &Site, ends: &[usize], layout: Layout) -> Result<Option<Plan>, Decline> {
        let Recombiner { shape: before, settings, .. } = *self.request;
        let rules = self.rules.as_ref().map_err(|&decline| decline)?;
        self.gain(site, LEAST_COST, before.warps())?;
        let warps = site.shares.iter().map(|&p| warps_for(before.threads(), p, settings.margin));
        let warps: Vec<_> = warps.collect();
        let reserved = (layout == Layout::Reserved).then_some(&warps[..]);
        let after = match reserved {
            Some(warps @ [_, _, ..]) => before.grown_to(warps.iter().sum::<u32>() * WARP),
            _ => before,
        };
        let route = rules.route(site.start, ends, after != before, self.request.profile)?;
        // With threads missing, the last of the reserved warps might have no workers.
        let reserved = reserved.filter(|_| !route.has_gaps);
        let is_like_packed = reserved.is_none() || warps.len() <= 2 && after == before;
        if layout == Layout::Reserved && is_like_packed && settings.layout.is_none() {
            return Ok(None);
        }
        // Sending a register is cheaper than computing it again, unless the room costs a block.
        let [sending, recomputing] =
            [false, true].map(|recomputes| self.build(site, &route, reserved, after, recomputes));
        let blocks =
            |plan: &Result<Plan, Decline>| plan.as_ref().map_or(0, |it| it.resident_blocks);
        let mut plan = if blocks(&recomputing) > blocks(&sending) { recomputing } else { sending }?;
        plan.gain = self.gain(site, plan.added_instructions, after.warps())?;
        Ok(Some(plan))
    }

    /// The share of the kernel's work that is saved, if an exchange takes `cost` instructions.
    fn gain(&self, site: &Site, cost: usize, warps: u32) -> Result<f64, Decline> {
        let Recombiner { profile, settings, .. } = *self.request;
        let visits = site.exchanges * f64::from(warps);
        let gain = (site.saving - visits * cost as f64) / profile.work(0..self.kernel.body.len());
        match gain {
            _ if settings.is_forced => Ok(gain),
            LEAST_SHARE.. => Ok(gain),
            0.0.. => Err(Decline::Minor),
            _ => Err(Decline::TooShort { saved: (site.saving / visits) as u32, cost: cost as u32 }),
        }
    }

    fn build(
        &self,
        site: &Site,
        route: &Route,
        reserved: Option<&[u32]>,
        mut after: Shape,
        recomputes: bool,
    ) -> Result<Plan, Decline> {
        let (kernel, before) = (self.kernel, self.request.shape);
        let payload = &Payload::new(kernel, route, recomputes);
        let (key, arms) = (&site.key, site.shares.len());
        let memory = VarId(kernel.module.variables.len() as u32);
        let design = Design { kernel, route, payload, key, arms, reserved, before, after, memory };
        let ((function, added_instructions), shared_bytes) =
            (design.assemble(), design.shared_bytes());
        after.registers += most_live(&function).saturating_sub(self.most_live);
        let (bytes, asked) = (self.static_bytes + shared_bytes, function.bounds.max_registers);
        Ok(Plan {
            layout: if reserved.is_some() { Layout::Reserved } else { Layout::Packed },
            before_loop: site.is_before_loop.then(|| kernel.line(site.start)),
            strips: None,
            returns_at: (route.end != route.graph.exit()).then(|| kernel.line(route.end)),
            resident_blocks: self.request.limits.resident(after, bytes, before.registers, asked)?,
            redundant_warps: after.warps() - before.warps(),
            shape: after,
            shared_bytes,
            added_instructions,
            gain: 0.0,
            kernel: kernel.id,
            function,
        })
    }
}

/// All plans, from the most promising. If there are none, the first reason that was met.
fn best_first(
    outcomes: impl IntoIterator<Item = Result<Vec<Plan>, Decline>>,
) -> Result<Vec<Plan>, Decline> {
    let (mut plans, mut reason) = (Vec::new(), None);
    for outcome in outcomes {
        match outcome {
            Ok(more) => plans.extend(more),
            Err(decline) => reason = reason.or(Some(decline)),
        }
    }
    plans.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    if plans.is_empty() { Err(reason.unwrap_or(Decline::Minor)) } else { Ok(plans) }
}

/// Plans the recombination of one kernel's branches.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Recombiner<'a> {
    /// The module.
    pub module: &'a Module,
    /// The kernel in it.
    pub kernel: FuncId,
    /// How the kernel is launched. A plan holds for this block alone, with any grid and input.
    pub shape: Shape,
    /// A run of the kernel. It decides how fast a plan is, and never what it computes.
    pub profile: &'a Profile,
    /// The machine's.
    pub limits: Limits,
    /// The user's choices.
    pub settings: Settings,
}

impl<'a> Recombiner<'a> {
    /// With the default limits and settings.
    pub fn new(module: &'a Module, kernel: FuncId, shape: Shape, profile: &'a Profile) -> Self {
        let (limits, settings) = Default::default();
        Self { module, kernel, shape, profile, limits, settings }
    }

    /// Every branch of the kernel that ran, by line.
    pub fn branches(&self) -> Vec<Branch> {
        let (function, cfg) = (&self.module[self.kernel], Cfg::new(&self.module[self.kernel]));
        let kernel = Kernel::new(self.module, self.kernel, function, &cfg);
        Planner::new(self, &kernel).branches()
    }
}
