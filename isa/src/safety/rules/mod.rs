//! The rules that turn a function into edges of the dependence graph.

pub(super) mod builder;
mod control;
mod data;

use rustc_hash::FxHashMap;

use super::budget::Exhausted;
use super::code::Code;
use super::demands::Demands;
use super::graph::Graph;
use builder::{Candidate, Context, Rules};
pub(super) use data::is_herdable;

/// Adds a function to the graph, and returns its sites.
pub(super) fn apply(
    code: &Code,
    context: &Context,
    graph: &mut Graph,
) -> Result<Vec<Candidate>, Exhausted> {
    let blocks = code.shape.cfg.blocks().len();
    let mut rules = Rules {
        code,
        context,
        demands: Demands::new(code),
        reads_local: code.reads_local(),
        values: graph.nodes(code.values.all.len()),
        forced: graph.nodes(blocks),
        skipped: graph.nodes(blocks),
        abandoned: graph.nodes(blocks),
        forgotten: graph.nodes(blocks),
        misdirected: graph.nodes(blocks),
        graph,
        unmet: FxHashMap::default(),
        hazards: FxHashMap::default(),
        candidates: Vec::new(),
    };
    rules.link_data()?;
    rules.link_control()?;
    Ok(rules.candidates)
}
