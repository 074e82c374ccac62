//! Where a branch's threads can change places, and the cost model's view of each place.

use warpsim_isa::Op;

use super::kernel::Kernel;
use super::key::{Key, KeyWriter};
use super::limits::{Shape, WARP};
use super::profile::Profile;
use super::tree::Tree;

/// The warps that an arm fills only in part, on average.
const RAGGED_WARPS: f64 = 0.6;

pub struct Site {
    pub start: usize,
    /// The first places where the threads can take over again.
    pub ends: Vec<usize>,
    /// Whether it is before a loop in which each thread keeps to one arm.
    pub is_before_loop: bool,
    pub key: Key,
    /// For each arm that gets slots, the share of a block's threads that it has in one exchange.
    pub shares: Vec<f64>,
    /// How many exchanges the profiled run would have had, over all blocks.
    pub exchanges: f64,
    /// The work that it would have saved.
    pub saving: f64,
}

pub struct Surveyor<'a> {
    pub kernel: &'a Kernel<'a>,
    pub profile: &'a Profile,
    pub shape: Shape,
    pub tree: &'a Tree,
}

impl Surveyor<'_> {
    /// At the branch itself, and before each loop that does not change its outcome.
    pub fn sites(&self) -> Vec<Site> {
        let (kernel, tree, root) = (self.kernel, self.tree, self.tree.root());
        let keyed = |start, ends: &[usize], is_before_loop| {
            let key = tree.key(KeyWriter::new(kernel, start, ends, is_before_loop))?;
            Some(self.site(start, ends, key, tree.arms.len(), is_before_loop))
        };
        let in_place = match tree.heavy_arms() {
            // Threads that skip the one arm are simply on a detour.
            1 => Some(self.site(tree.arms[0].head, &tree.ends, Key::of_one_arm(), 1, false)),
            _ => keyed(self.start_of_test(), &tree.ends, false),
        };
        let in_place = in_place.filter(|site| !site.ends.contains(&site.start));
        let loops = kernel.graph.loops_around(root);
        let before_loops = loops.iter().map_while(|it| keyed(it.header, &[it.end], true));
        in_place.into_iter().chain(before_loops).collect()
    }

    /// The root, or its comparison if that leaves less to send.
    fn start_of_test(&self) -> usize {
        let (kernel, root) = (self.kernel, self.tree.root());
        let live = |index| kernel.regions.live_before(index).len();
        match kernel.graph.predecessors[root][..] {
            [test]
                if matches!(kernel.body[test].op, Op::Setp { .. })
                    && kernel.body[test].guard.is_none()
                    && !self.tree.ends.contains(&test)
                    && live(test) <= live(root) =>
            {
                test
            }
            _ => root,
        }
    }

    fn site(
        &self,
        start: usize,
        ends: &[usize],
        key: Key,
        arms: usize,
        is_before_loop: bool,
    ) -> Site {
        let Self { kernel: Kernel { graph, .. }, profile, tree, .. } = self;
        let at_root = profile.at(tree.root());
        // How often a thread comes to the branch for each exchange.
        let rounds = if is_before_loop {
            let outside =
                graph.predecessors[start].iter().filter(|&&it| graph.rank[it] < graph.rank[start]);
            let entries: u64 = outside.map(|&from| profile.lanes(graph, from, start)).sum();
            at_root.lanes as f64 / entries.max(profile.blocks).max(1) as f64
        } else {
            1.0
        };
        let by_issues = at_root.issues as f64 / rounds / f64::from(self.shape.warps());
        let by_blocks = (profile.blocks as f64).min(at_root.issues as f64);
        let exchanges = by_issues.max(by_blocks).max(1.0);
        let threads = |arm: usize| tree.arms[arm].lanes as f64 / rounds / exchanges;

        // Code that several arms share is put down to the last of them.
        let mut order: Vec<_> = (0..arms).filter(|&arm| !tree.arms[arm].is_light).collect();
        order.sort_by_key(|&arm| std::cmp::Reverse(graph.rank[tree.arms[arm].head]));
        let (mut is_counted, mut saving) = (vec![false; graph.exit()], 0.0);
        for arm in order {
            let head = tree.arms[arm].head;
            let own =
                graph.after(&[head], |index| !tree.ends.contains(&index) && !is_counted[index]);
            own.iter().for_each(|index| is_counted[index] = true);
            let warps = threads(arm) / f64::from(WARP) + RAGGED_WARPS * threads(arm).min(1.0);
            // An arm may start with a loop, whose rounds are no entries.
            let entries = profile.at(head).issues.min(at_root.issues).max(1) as f64;
            saving +=
                profile.work(own.iter()) * (1.0 - warps * exchanges * rounds / entries).max(0.0);
        }
        let shares = (0..arms).map(|arm| threads(arm) / f64::from(self.shape.threads())).collect();
        Site { start, ends: ends.to_vec(), is_before_loop, key, shares, exchanges, saving }
    }
}
