//! Strip-mines a loop with uneven trip counts, so that the threads which still run can be gathered.
//!
//! ```text
//!          left = rounds + 1; the kernel up to the loop; go to header
//! pause:   go to strip
//! strip:   left = rounds + 1
//! header:  left -= 1; if none is left, go to pause
//!          the loop's body
//! ```
//!
//! All threads run the first strip in place. Each later one is an arm from `strip` to `pause`, or
//! to a way out of the loop, and is recombined as any other is.
//!
//! A thread that is through could go round an outer loop and start on the inner one again, at
//! another time than its neighbours. So the block meets at an outer loop that it runs as one.

use warpsim_isa::{Compare, Function, IntOp, Op, Operand, Type};

use super::graph::Loop;
use super::kernel::Kernel;
use super::key::Key;
use super::limits::{Shape, WARP};
use super::profile::Profile;
use super::site::Site;
use crate::patch::{Patch, Point};
use Operand::{Imm, Reg};

/// The new instructions at the kernel's start, before the header, and in each round.
const AT_START: usize = 1;
const BEFORE_HEADER: usize = 3;
const IN_ROUND: usize = 3;
/// Those in each round of the outer loop.
const IN_OUTER_ROUND: usize = 2;
/// About what an exchange with results takes, before its code is known.
const EXCHANGE_INSTRUCTIONS: f64 = 50.0;

/// A loop, and how it ran.
pub struct UnevenLoop<'a> {
    kernel: &'a Kernel<'a>,
    profile: &'a Profile,
    inner: &'a Loop,
    /// The header of the loop around it, if all threads of a block come there equally often.
    outer: Option<usize>,
    /// How often a warp entered it, and how many rounds all warps ran.
    entries: f64,
    rounds: f64,
    /// The work of one round of a warp.
    work: f64,
}

/// A kernel whose loop pauses every so many rounds.
pub struct StripMined {
    pub function: Function,
    pub profile: Profile,
    pub site: Site,
}

impl<'a> UnevenLoop<'a> {
    /// `varying` are the branches at which the threads of a block may part.
    pub fn new(
        kernel: &'a Kernel<'a>,
        profile: &'a Profile,
        inner: &'a Loop,
        varying: &[usize],
    ) -> Self {
        let outside = kernel.graph.predecessors[inner.header].iter().filter(|&&it| !inner.has(it));
        let entries: u64 = outside.map(|&from| profile.at(from).issues).sum();
        let rounds = profile.at(inner.header).issues.max(1) as f64;
        let work = profile.work(kernel.graph.instructions().filter(|&it| inner.has(it))) / rounds;
        let entries = (entries.max(profile.blocks).max(1) as f64).min(rounds);
        let outer = kernel.graph.loops_around(inner.header).first().map(|it| it.header);
        let is_for_all =
            |&header: &usize| varying.iter().all(|&it| !kernel.graph.sides(it).has(header));
        Self { kernel, profile, inner, outer: outer.filter(is_for_all), entries, rounds, work }
    }

    /// The strip lengths worth timing. A thread idles for half a strip when it is through, and the
    /// first length makes that cost as much as the exchanges. The second allows for their barriers.
    pub fn strip_lengths(&self) -> [u32; 2] {
        let trips = self.rounds / self.entries;
        let balanced = (2.0 * trips * EXCHANGE_INSTRUCTIONS / self.work.max(1.0)).sqrt();
        let shortest = balanced.min(trips / 4.0).clamp(1.0, f64::from(u16::MAX)) as u32;
        [shortest, 3 * shortest]
    }

    pub fn strip_mined(&self, length: u32, shape: Shape) -> StripMined {
        let Self { kernel: Kernel { graph, .. }, inner, .. } = self;
        let header = inner.header;
        let moved = |old| {
            let by_outer = if self.outer.is_some_and(|it| old > it) { IN_OUTER_ROUND } else { 0 };
            old + AT_START + by_outer + if old < header { 0 } else { BEFORE_HEADER + IN_ROUND }
        };
        let (pause, strip) = (moved(header) - IN_ROUND - 2, moved(header) - IN_ROUND - 1);
        let body = graph.instructions().filter(|&it| inner.has(it));
        let ways_out = graph.frontier(body, |it| !inner.has(it)).into_iter().map(moved);

        let length_in_rounds = f64::from(length);
        let lanes = self.profile.at(header).lanes as f64;
        let needed = lanes / f64::from(WARP) + self.entries * length_in_rounds / 2.0;
        let site = Site {
            start: strip,
            ends: [pause].into_iter().chain(ways_out).collect(),
            is_before_loop: false,
            key: Key::of_one_arm(),
            shares: vec![lanes / f64::from(WARP) / self.rounds],
            exchanges: (self.rounds / length_in_rounds / f64::from(shape.warps())).max(1.0),
            saving: ((self.rounds - needed) * self.work - needed * IN_ROUND as f64).max(0.0),
        };
        let function = self.with_pauses(length, pause, strip);
        StripMined { profile: self.profile.moved(function.body.len(), moved), function, site }
    }

    fn with_pauses(&self, length: u32, pause: usize, strip: usize) -> Function {
        let (mut function, header) = (self.kernel.function.clone(), self.inner.header);
        let places = [("$header", strip + 1), ("$strip", strip), ("$pause", pause)];
        let labels = places.map(|(name, _)| function.add_label(name, header));
        let [to_header, to_strip, to_pause] = labels;
        let mut patch = Patch::new(&mut function, false);
        let (set, full) = (Op::Mov { ty: Type::U32 }, [Imm(u64::from(length) + 1)]);
        let left = patch.at(Point::Start).compute("left", Type::B32, set, &full);
        if let Some(outer) = self.outer {
            let mut code = patch.at(Point::Before(outer));
            code.perform(self.kernel.barrier(), &[]);
            code.assign(left, set, &full);
        }

        let mut code = patch.at(header.checked_sub(1).map_or(Point::Start, Point::After));
        code.perform(Op::Branch { target: to_header, uniform: true }, &[]);
        code.perform(Op::Branch { target: to_strip, uniform: true }, &[]);
        code.assign(left, set, &full);

        let mut code = patch.at(Point::Before(header));
        code.assign(left, Op::Int { op: IntOp::Sub, ty: Type::U32 }, &[Reg(left), Imm(1)]);
        let is_over = code.test(Reg(left), Compare::Eq, Imm(0), None);
        code.perform(Op::Branch { target: to_pause, uniform: false }, &[]);
        code.guard_last(is_over, false);
        patch.apply();
        for (label, (_, position)) in labels.into_iter().zip(places) {
            function.labels[label.index()].position = position;
        }
        function
    }
}
