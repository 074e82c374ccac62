//! Finds the instructions at which lanes may have to wait for another path of their warp.
//!
//! From sm_70, the members of a `.sync` instruction, or the lanes at a `barrier`, need not issue it
//! together: each side of a branch may have its own copy.

use std::collections::{BTreeMap, HashMap};
use warpsim_isa::{BlockId, Cfg, FuncId, Instruction, Module, Op, PostDominators};

/// Instructions that can meet each other have the same one.
pub(in crate::exec) type Kind = u8;

/// The kind of each such instruction of `functions`, by function and index.
pub(super) fn sites(
    module: &Module,
    functions: &[FuncId],
    cfgs: &[Cfg],
) -> BTreeMap<(FuncId, usize), Kind> {
    let number =
        |target: &String| target.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok();
    if module.target.iter().filter_map(number).all(|number: u32| number < 70) {
        return BTreeMap::new();
    }
    let (mut kinds, mut found) = (HashMap::new(), Vec::new());
    for (&id, cfg) in functions.iter().zip(cfgs) {
        let function = &module[id];
        // All lanes that have not exited come to these blocks of a kernel together.
        let mut is_common = vec![false; cfg.blocks().len()];
        if function.is_kernel {
            let post_dominators = PostDominators::new(cfg);
            let chain =
                std::iter::successors(Some(BlockId(0)), |&it| post_dominators.immediate(it));
            chain.for_each(|block| is_common[block.index()] = true);
        }
        for (index, instruction) in function.body.iter().enumerate() {
            if let Some(form) =
                form(instruction).filter(|_| !is_common[cfg.block_of(index).index()])
            {
                let next = kinds.len() as Kind;
                let (kind, copies) = kinds.entry(form).or_insert((next, 0));
                // Two paths may call one function.
                *copies += if function.is_kernel { 1 } else { 2 };
                found.push(((id, index), *kind, form));
            }
        }
    }
    let paired = found.into_iter().filter(|(_, _, form)| kinds[form].1 > 1);
    paired.map(|(place, kind, _)| (place, kind)).collect()
}

/// What an instruction has in common with those that it can meet. All barriers meet each other.
fn form(instruction: &Instruction) -> Option<Op> {
    match (instruction.op, instruction.sources.len()) {
        _ if instruction.guard.is_some() => None,
        (Op::Barrier { aligned: false, .. } | Op::NamedBarrier { aligned: false, .. }, _) => {
            Some(Op::Barrier { id: 0, aligned: false })
        }
        (op @ (Op::WarpBarrier | Op::Match { .. } | Op::Redux { .. }), _)
        | (op @ Op::Vote { .. }, 2)
        | (op @ Op::Shuffle { .. }, 4) => Some(op),
        _ => None,
    }
}
