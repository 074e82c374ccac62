//! A branch with the tests that follow it at once, which is how a `switch` or a chain of `else if`
//! is compiled.

use std::collections::BTreeMap;

use warpsim_isa::{Op, Operand};

use super::kernel::Kernel;
use super::key::{Key, KeyWriter};
use super::profile::Profile;
use super::values::is_pure;

/// The most instructions between two tests of a tree, and in an arm that is not worth a warp.
const SHORT: usize = 8;
const MOST_TESTS: usize = 32;

/// Where some of a tree's threads go.
pub struct Leaf {
    pub head: usize,
    /// How many went there in the profile.
    pub lanes: u64,
    /// Whether there is next to nothing to do.
    pub is_light: bool,
}

pub struct Tree {
    /// From the root. Each is a branch, and where its successors lead: to a test or to a leaf.
    pub tests: Vec<(usize, Vec<usize>)>,
    /// Those that ran, in the order of the body. Beside heavy ones, the light are joined as the last.
    pub arms: Vec<Leaf>,
    light_heads: Vec<usize>,
    /// Where the arms meet, and then where any of them leave the loop around them.
    pub ends: Vec<usize>,
}

impl Tree {
    /// Without `may_grow`, `root` is its only test.
    pub fn new(
        kernel: &Kernel,
        profile: &Profile,
        root: usize,
        ends: Vec<usize>,
        may_grow: bool,
    ) -> Self {
        let graph = &kernel.graph;
        // After an `if` without an `else`, a further test is better served as a root of its own.
        let heavy_sides = graph.successors[root].iter().filter(|&&it| !is_light(kernel, it, &ends));
        let most_tests = if may_grow && heavy_sides.count() > 1 { MOST_TESTS } else { 1 };
        let mut writer = KeyWriter::new(kernel, root, &ends, false);
        // By rank, so that all lanes have come to a test before they are passed on.
        let mut pending = BTreeMap::from([(graph.rank[root], profile.at(root).lanes)]);
        let (mut tests, mut leaves) = (Vec::new(), BTreeMap::<usize, u64>::new());
        while let Some((rank, arrived)) = pending.pop_first() {
            let (branch, mut sides) = (graph.order[rank], Vec::new());
            // Other code may come to a test too.
            let share = arrived as f64 / profile.at(branch).lanes.max(1) as f64;
            for &side in &graph.successors[branch] {
                let lanes = (share * profile.lanes(graph, branch, side) as f64).round() as u64;
                let head = past_jumps(kernel, side, &ends);
                let has_room = tests.len() + pending.len() + 1 < most_tests;
                let test = test_after(kernel, head, &ends).filter(|&test| {
                    lanes > 0
                        && has_room
                        && graph.rank[test] > rank
                        && writer.decider(test).is_some()
                });
                sides.push(test.unwrap_or(head));
                *match test {
                    Some(test) => pending.entry(graph.rank[test]).or_default(),
                    None => leaves.entry(head).or_default(),
                } += lanes;
            }
            tests.push((branch, sides));
        }
        let leaf = |(head, lanes)| Leaf { head, lanes, is_light: is_light(kernel, head, &ends) };
        let leaves = leaves.into_iter().filter(|&(_, lanes)| lanes > 0).map(leaf);
        let (mut light, mut arms): (Vec<_>, Vec<_>) = leaves.partition(|leaf| leaf.is_light);
        let light_heads = light.iter().map(|leaf| leaf.head).collect();
        if arms.is_empty() {
            arms.append(&mut light);
        }
        arms.extend(
            light.into_iter().reduce(|all, it| Leaf { lanes: all.lanes + it.lanes, ..all }),
        );
        Self { tests, arms, light_heads, ends }
    }

    pub fn heavy_arms(&self) -> usize {
        self.arms.iter().filter(|arm| !arm.is_light).count()
    }

    pub fn root(&self) -> usize {
        self.tests[0].0
    }

    /// The code that finds a thread's arm, unless not even the root's way is known to `writer`.
    pub fn key(&self, mut writer: KeyWriter) -> Option<Key> {
        writer.decider(self.root())?;
        let mut chosen: Vec<(usize, Option<Operand>)> = Vec::new();
        for (branch, sides) in self.tests.iter().rev() {
            let arm = |&side: &usize| match chosen.iter().find(|(test, _)| *test == side) {
                Some(&(_, arm)) => arm,
                None => self.arm_of(side).map(|arm| Operand::Imm(arm as u64)),
            };
            let arms: Vec<_> = sides.iter().map(arm).collect();
            chosen.push((*branch, writer.choose(*branch, &arms)));
        }
        Some(writer.finish(chosen.pop()?.1?))
    }

    fn arm_of(&self, head: usize) -> Option<usize> {
        let is_light = self.light_heads.contains(&head);
        self.arms.iter().position(|arm| if is_light { arm.is_light } else { arm.head == head })
    }
}

/// The instructions that a thread at `head` is sure to run next, up to [`SHORT`] and one more.
fn straight_on<'a>(kernel: &'a Kernel, head: usize) -> impl Iterator<Item = usize> + 'a {
    let next = |&index: &usize| match kernel.graph.successors[index][..] {
        [only] => Some(only),
        _ => None,
    };
    std::iter::successors(Some(head), next).take(SHORT + 1)
}

fn is_jump(kernel: &Kernel, index: usize) -> bool {
    kernel.graph.successors[index].len() == 1 && matches!(kernel.body[index].op, Op::Branch { .. })
}

fn past_jumps(kernel: &Kernel, head: usize, ends: &[usize]) -> usize {
    straight_on(kernel, head).find(|&at| ends.contains(&at) || !is_jump(kernel, at)).unwrap_or(head)
}

fn is_light(kernel: &Kernel, head: usize, ends: &[usize]) -> bool {
    let is_call =
        |&at: &usize| !ends.contains(&at) && matches!(kernel.body[at].op, Op::Call { .. });
    straight_on(kernel, head).take_while(|at| !is_call(at)).any(|at| ends.contains(&at))
}

/// The branch that follows `head`, if only a little arithmetic comes between.
fn test_after(kernel: &Kernel, head: usize, ends: &[usize]) -> Option<usize> {
    let is_idle = |at| is_jump(kernel, at) || is_pure(kernel.function, &kernel.body[at]);
    let stop = straight_on(kernel, head).find(|&at| ends.contains(&at) || !is_idle(at))?;
    let is_test = !ends.contains(&stop) && kernel.graph.successors[stop].len() > 1;
    (is_test && !kernel.graph.until(&kernel.graph.successors[stop], ends).has(stop)).then_some(stop)
}
