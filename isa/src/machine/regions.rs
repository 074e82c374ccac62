//! Divides machine code into regions. A short branch becomes a predicate, and any other that may diverge gets
//! a convergence barrier.

use super::code::{MachineOp, Region, Widths};
use super::expansions::{expansion, has_slow_path};
use super::facts::Facts;
use crate::{Cfg, Function, Instruction, MemoryOrder, Op, PostDominators};
use std::collections::BTreeSet;

/// A branch over so many machine instructions or fewer is predicated.
const MOST_PREDICATED: usize = 7;
/// The PTX instructions that are looked at for those.
const LONGEST_SKIP: usize = 32;

/// Whether other instructions may pass it.
fn is_movable(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Load(access) | Op::Store(access) => {
            access.order.is_none_or(|it| it == MemoryOrder::Weak)
        }
        Op::Texture(_) => true,
        _ => instruction.is_pure() && !has_slow_path(expansion(instruction, false)),
    }
}

/// `selected` has the machine instructions of each PTX instruction.
pub(super) fn divide(
    function: &Function,
    facts: &Facts,
    mut selected: Vec<Vec<MachineOp>>,
    widths: &mut Widths,
    keeps: &dyn Fn(usize) -> bool,
) -> Vec<Region> {
    let (body, cfg) = (&function.body, Cfg::new(function));
    let post_dominators = PostDominators::new(&cfg);
    let can_move = |index: usize| is_movable(&body[index]) && !keeps(index);
    let leaves =
        |index: usize| body.get(index).is_none_or(|it| matches!(it.op, Op::Return | Op::Exit));
    let (mut entries, mut meetings) = (facts.entries.clone(), BTreeSet::new());
    let mut skips = vec![None; body.len()];
    for (index, instruction) in body.iter().enumerate() {
        let (Op::Branch { target, uniform }, Some(guard)) = (instruction.op, instruction.guard)
        else {
            continue;
        };
        let skipped = index + 1..function[target].position;
        let is_short = (1..=LONGEST_SKIP).contains(&skipped.len())
            && skipped.clone().all(|it| can_move(it) && facts.entries[it] == 0)
            && selected[skipped.clone()].iter().map(Vec::len).sum::<usize>() <= MOST_PREDICATED;
        if is_short && !keeps(index) && !leaves(skipped.end) {
            let predicate = std::mem::take(&mut selected[index])[0].guard;
            for op in selected[skipped.clone()].iter_mut().flatten() {
                op.reads.extend(std::mem::replace(&mut op.guard, predicate));
            }
            entries[skipped.end] -= 1;
            skips[index] = Some(index..skipped.end);
        } else if let Some(meeting) = post_dominators.reconvergence(index)
            && !uniform
            && facts.varies(guard.register)
            && !leaves(meeting)
            && meetings.insert(meeting)
        {
            selected[index].insert(0, MachineOp::new("BSSY", index));
        }
    }

    let mut regions: Vec<Region> = Vec::new();
    for (index, ops) in selected.into_iter().enumerate() {
        if entries[index] > 0
            || meetings.contains(&index)
            || regions.last().is_none_or(|it| it.has_fixed_end)
        {
            let ops =
                Vec::from_iter(meetings.contains(&index).then(|| MachineOp::new("BSYNC", index)));
            regions.push(Region {
                instructions: index..index,
                predicated: Vec::new(),
                ops,
                has_fixed_end: false,
            });
        }
        let region = regions.last_mut().expect("one was started");
        // A collective may issue several times, so nothing else can be counted on to run with it.
        if body[index].op.is_collective()
            && region.ops.is_empty()
            && !region.instructions.is_empty()
        {
            region.ops.push(MachineOp::new("MOV", index - 1));
        }
        region.instructions.end = index + 1;
        region.has_fixed_end = !can_move(index) && skips[index].is_none() && !ops.is_empty();
        region.predicated.extend(skips[index].take());
        region.ops.extend(ops);
    }
    for region in &mut regions {
        if region.ops.is_empty() {
            let writes = vec![widths.add(1)];
            region
                .ops
                .push(MachineOp { writes, ..MachineOp::new("MOV", region.instructions.start) });
        }
        balance(&mut region.ops);
    }
    regions
}

/// The multiplier can move and add too, and does so where the integer unit has more work.
fn balance(ops: &mut [MachineOp]) {
    let is_for_multiplier = |op: &MachineOp| {
        ["IMAD", "FADD", "FMUL", "FFMA"].iter().any(|it| op.opcode.starts_with(it))
    };
    let is_for_integer_unit = |op: &MachineOp| {
        [
            "IADD3", "LOP3", "SHF", "LEA", "ISETP", "FSETP", "SEL", "MOV", "PRMT", "IMNMX",
            "FMNMX", "PLOP3",
        ]
        .contains(&op.family())
    };
    let count = |is: &dyn Fn(&MachineOp) -> bool| ops.iter().filter(|op| is(op)).count();
    let surplus = count(&is_for_integer_unit).saturating_sub(count(&is_for_multiplier)) / 2;
    let is_flexible = |op: &&mut MachineOp| {
        matches!(op.opcode, "MOV" | "IADD3" | "IADD3.X") && op.reads.len() <= 2
    };
    for op in ops.iter_mut().filter(is_flexible).take(surplus) {
        op.opcode = if op.opcode == "MOV" { "IMAD.MOV" } else { "IMAD.IADD" };
    }
}

/// What follows a jump or a barrier waits for its latency, as if for a result.
pub(super) fn add_control_waits(function: &Function, regions: &mut [Region], widths: &mut Widths) {
    let control = widths.add(0);
    for region in regions {
        region.ops[0].reads.push(control);
        let last = region.ops.last_mut().expect("none is empty");
        let op = function.body[last.instruction].op;
        if last.has_effect && (op.ends_block() || matches!(last.opcode, "CALL" | "BAR")) {
            last.writes.push(control);
        }
    }
}
