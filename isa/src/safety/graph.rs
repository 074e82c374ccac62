//! The dependence graph. A node is something that can go wrong, and an edge says what follows.

use std::collections::VecDeque;
use std::rc::Rc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::site::{Hazard, Place, Safeguard, Verdict};
use crate::limits;

/// The most instructions in the chain of an unsafe site.
const CHAIN: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node(u32);

impl Node {
    /// Another of the nodes that [`Graph::nodes`] made together.
    pub fn plus(self, index: usize) -> Self {
        Self(self.0 + index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub(super) struct Graph {
    count: u32,
    edges: Vec<(Node, Node)>,
    /// The nodes that chains show.
    places: FxHashMap<Node, Place>,
    hazards: Vec<(Node, Hazard)>,
    safeguards: Vec<(Node, Safeguard)>,
    /// The nodes that are made from now on are another module's. No verdict can name its
    /// instructions or give it a safeguard, so all that would need one is a hazard.
    pub is_in_other_module: bool,
}

impl Graph {
    /// Makes `count` nodes, and returns the first.
    pub fn nodes(&mut self, count: usize) -> Node {
        self.count += count as u32;
        Node(self.count - count as u32)
    }

    /// A node that stands for an instruction.
    pub fn node_at(&mut self, place: Place) -> Node {
        let node = self.nodes(1);
        if !self.is_in_other_module {
            self.places.insert(node, place);
        }
        node
    }

    /// A node that makes all that reaches it unsafe.
    pub fn hazard(&mut self, place: Place, hazard: Hazard) -> Node {
        if self.is_in_other_module {
            return self.hazard_in_other_module();
        }
        let node = self.node_at(place);
        self.hazards.push((node, hazard));
        node
    }

    pub fn hazard_in_other_module(&mut self) -> Node {
        let node = self.nodes(1);
        self.hazards.push((node, Hazard::OtherModule));
        node
    }

    /// A node that makes all that reaches it need a safeguard.
    pub fn safeguard(&mut self, place: Place, safeguard: Safeguard) -> Node {
        if self.is_in_other_module {
            return self.hazard_in_other_module();
        }
        let node = self.node_at(place);
        self.safeguards.push((node, safeguard));
        node
    }

    pub fn link(&mut self, from: Node, to: Node) {
        self.edges.push((from, to));
    }

    /// Follows the edges back from the hazards and safeguards.
    pub fn solve(self) -> Solution {
        let causes = Causes::new(&self);
        let mut harms = vec![None; self.count as usize];
        let mut pending = VecDeque::new();
        for &(node, hazard) in &self.hazards {
            harms[node.index()] = Some(Harm { hazard, next: node, last: node });
            pending.push_back(node);
        }
        while let Some(node) = pending.pop_front() {
            let Some(mut harm) = harms[node.index()] else { continue };
            if self.places.contains_key(&node) {
                harm.next = node;
            }
            for &cause in causes.of(node) {
                harms[cause.index()].get_or_insert_with(|| {
                    pending.push_back(cause);
                    harm
                });
            }
        }
        let needs = self.needs(&causes, |node| harms[node.index()].is_none());
        Solution { places: self.places, harms, needs }
    }

    /// The safeguards that each harmless node reaches. The nodes of a cycle share theirs.
    fn needs(&self, causes: &Causes, is_harmless: impl Fn(Node) -> bool) -> FxHashMap<Node, Needs> {
        let mut guarded = DiGraph::<(Node, Needs), ()>::new();
        let mut copies = vec![None; self.count as usize];
        for &(node, safeguard) in self.safeguards.iter().filter(|(node, _)| is_harmless(*node)) {
            copies[node.index()] = Some(guarded.add_node((node, Rc::from([safeguard]))));
        }
        let nothing = Needs::default();
        let mut next = 0;
        while let Some(&(node, _)) = guarded.node_weight(NodeIndex::new(next)) {
            for &cause in causes.of(node).iter().filter(|&&cause| is_harmless(cause)) {
                let copy = &mut copies[cause.index()];
                let copy = *copy.get_or_insert_with(|| guarded.add_node((cause, nothing.clone())));
                guarded.add_edge(copy, NodeIndex::new(next), ());
            }
            next += 1;
        }

        // Each component comes after those that it reaches.
        for component in kosaraju_scc(&guarded) {
            let reached = component.iter().flat_map(|&at| guarded.neighbors(at).chain([at]));
            let needs = reached.fold(nothing.clone(), |needs, at| union(needs, &guarded[at].1));
            component.iter().for_each(|&at| guarded[at].1 = needs.clone());
        }
        guarded.into_nodes_edges().0.into_iter().map(|node| node.weight).collect()
    }
}

/// Sorted. Past the limit it need not be complete.
type Needs = Rc<[Safeguard]>;

fn union(a: Needs, b: &Needs) -> Needs {
    let (small, large) = if a.len() < b.len() { (&a, b) } else { (b, &a) };
    let is_missing = |safeguard: &&Safeguard| large.binary_search(safeguard).is_err();
    let mut missing = small.iter().filter(is_missing).peekable();
    if Rc::ptr_eq(small, large) || large.len() > limits::SAFEGUARDS || missing.peek().is_none() {
        return large.clone();
    }
    let mut all: Vec<_> = large.iter().chain(missing).copied().collect();
    all.sort();
    all.into()
}

/// The edges, by the node that they lead to.
struct Causes {
    starts: Vec<u32>,
    nodes: Vec<Node>,
}

impl Causes {
    fn new(graph: &Graph) -> Self {
        let mut starts = vec![0; graph.count as usize + 1];
        graph.edges.iter().for_each(|(_, to)| starts[to.index()] += 1);
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut nodes = vec![Node(0); graph.edges.len()];
        for &(from, to) in graph.edges.iter().rev() {
            starts[to.index()] -= 1;
            nodes[starts[to.index()] as usize] = from;
        }
        Self { starts, nodes }
    }

    fn of(&self, node: Node) -> &[Node] {
        &self.nodes[self.starts[node.index()] as usize..self.starts[node.index() + 1] as usize]
    }
}

/// The way from a node to the nearest hazard.
#[derive(Clone, Copy)]
struct Harm {
    hazard: Hazard,
    /// The next node on it that has a place.
    next: Node,
    last: Node,
}

pub(super) struct Solution {
    places: FxHashMap<Node, Place>,
    harms: Vec<Option<Harm>>,
    needs: FxHashMap<Node, Needs>,
}

impl Solution {
    /// The verdict on the site at `place`, whose wrong outcome is `node`.
    pub fn verdict(&self, node: Node, place: Place) -> Verdict {
        if let Some(Harm { hazard, next, last }) = self.harms[node.index()] {
            let after = |node: &Node| self.harms[node.index()].map(|harm| harm.next);
            let way = std::iter::successors(Some(next), after).take_while(|&node| node != last);
            let way = way.take(2 * CHAIN).map(|node| self.places[&node]);
            let mut chain: Vec<_> = std::iter::once(place).chain(way).collect();
            chain.dedup();
            chain.truncate(CHAIN - 1);
            chain.extend(self.places.get(&last));
            chain.dedup();
            return Verdict::Unsafe { hazard, chain };
        }
        match self.needs.get(&node) {
            None => Verdict::Safe,
            Some(needs) if needs.len() <= limits::SAFEGUARDS => Verdict::Guarded(needs.to_vec()),
            Some(_) => Verdict::Unsafe { hazard: Hazard::TooLarge, chain: vec![place] },
        }
    }
}
